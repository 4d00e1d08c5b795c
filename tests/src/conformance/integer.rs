//! Integer arithmetic.

use super::{Case, Form};

pub fn cases() -> Vec<Case> {
    vec![Case::forms("integer::add", || {
        vec![
            Form::new("add.s32", i32::wrapping_add),
            Form::new("setp.lt.u32 %0|%1, %2, %3;", |a: u32, b: u32| (a < b, a >= b)),
        ]
    })]
}
