//! Integer arithmetic. The models compute exactly in `i128`, and a result keeps the bits that fit.

use super::{Batch, Case, Expect, Form, Operand};

pub fn cases() -> Vec<Case> {
    vec![
        Case::forms("integer::arithmetic", arithmetic),
        Case::forms("integer::arithmetic_in_warps", || Batch::from(arithmetic()).in_warps().immediates(0)),
        Case::forms("integer::carries", || {
            [carries::<u32>, carries::<i32>, carries::<u64>, carries::<i64>]
                .iter()
                .flat_map(|forms| forms())
                .collect::<Vec<_>>()
        }),
    ]
}

pub type Arithmetic = fn(i128, i128) -> i128;

pub trait Integer: Operand + Into<i128> {
    /// Such as `s32`.
    fn name() -> String {
        format!("{}{}", if Self::is_signed() { 's' } else { 'u' }, Self::BITS)
    }

    fn is_signed() -> bool {
        Self::wrap(-1).into() < 0
    }

    fn wrap(exact: i128) -> Self {
        Self::from_word(exact as u64)
    }
}

impl<T: Operand + Into<i128>> Integer for T {}

fn unary<T: Integer>(opcode: &str, model: fn(i128) -> i128) -> Form {
    Form::new(format!("{opcode}.{}", T::name()), move |a: T| T::wrap(model(a.into())))
}

fn binary<T: Integer>(opcode: &str, model: Arithmetic) -> Form {
    Form::new(format!("{opcode}.{}", T::name()), move |a: T, b: T| T::wrap(model(a.into(), b.into())))
}

fn ternary<T: Integer>(opcode: &str, model: fn(i128, i128, i128) -> i128) -> Form {
    Form::new(format!("{opcode}.{}", T::name()), move |a: T, b: T, c: T| {
        T::wrap(model(a.into(), b.into(), c.into()))
    })
}

/// The low 128 bits of a product hold both of its halves.
fn high<T: Integer>(a: i128, b: i128) -> i128 {
    a.wrapping_mul(b) >> T::BITS
}

fn saturated(exact: i128) -> i128 {
    exact.clamp(i32::MIN.into(), i32::MAX.into())
}

fn arithmetic() -> Vec<Form> {
    let families = [
        common::<u16>,
        common::<i16>,
        common::<u32>,
        common::<i32>,
        common::<u64>,
        common::<i64>,
        wide::<u16, u32>,
        wide::<i16, i32>,
        wide::<u32, u64>,
        wide::<i32, i64>,
        narrow::<u32>,
        narrow::<i32>,
    ];
    let saturating = [
        binary::<i32>("add.sat", |a, b| saturated(a + b)),
        binary::<i32>("sub.sat", |a, b| saturated(a - b)),
        ternary::<i32>("mad.hi.sat", |a, b, c| saturated(high::<i32>(a, b) + c)),
        ternary::<i32>("mad24.hi.sat", |a, b, c| saturated((product_24::<i32>(a, b) >> 16) + c)),
    ];
    families.iter().flat_map(|forms| forms()).chain(saturating).collect()
}

fn common<T: Integer>() -> Vec<Form> {
    // Dividing by zero gives any value, but must not end the process.
    let division = |opcode: &str, model: fn(i128, i128) -> Option<i128>| {
        let model =
            move |a: T, b: T| model(a.into(), b.into()).map(T::wrap).map_or(Expect::Any, Expect::Exactly);
        // ptxas refuses a constant zero divisor.
        Form::new(format!("{opcode}.{}", T::name()), model).registers_only()
    };
    let mut forms = vec![
        binary::<T>("add", |a, b| a + b),
        binary::<T>("sub", |a, b| a - b),
        binary::<T>("min", i128::min),
        binary::<T>("max", i128::max),
        binary::<T>("mul.lo", i128::wrapping_mul),
        binary::<T>("mul.hi", high::<T>),
        ternary::<T>("mad.lo", |a, b, c| a.wrapping_mul(b).wrapping_add(c)),
        ternary::<T>("mad.hi", |a, b, c| high::<T>(a, b) + c),
        ternary::<T>("sad", |a, b, c| (a - b).abs() + c),
        division("div", i128::checked_div),
        division("rem", i128::checked_rem),
    ];
    if T::is_signed() {
        forms.extend([unary::<T>("abs", i128::abs), unary::<T>("neg", |a| -a)]);
    }
    forms
}

fn wide<T: Integer, W: Integer>() -> Vec<Form> {
    vec![
        Form::new(format!("mul.wide.{}", T::name()), |a: T, b: T| W::wrap(a.into() * b.into())),
        Form::new(format!("mad.wide.{}", T::name()), |a: T, b: T, c: W| {
            W::wrap(a.into() * b.into() + c.into())
        }),
    ]
}

fn product_24<T: Integer>(a: i128, b: i128) -> i128 {
    let least = if T::is_signed() { -(1 << 23) } else { 0 };
    [a, b].map(|factor| (factor - least).rem_euclid(1 << 24) + least).iter().product()
}

fn narrow<T: Integer>() -> Vec<Form> {
    vec![
        binary::<T>("mul24.lo", product_24::<T>),
        binary::<T>("mul24.hi", |a, b| product_24::<T>(a, b) >> 16),
        ternary::<T>("mad24.lo", |a, b, c| product_24::<T>(a, b) + c),
        ternary::<T>("mad24.hi", |a, b, c| (product_24::<T>(a, b) >> 16) + c),
    ]
}

/// Each instruction between one that sets the flag to the last source, and one that reads it out.
fn carries<T: Integer>() -> Vec<Form> {
    let ty = T::name();
    let unsigned = |exact: i128| i128::from(T::wrap(exact).word());
    let mut forms = Vec::new();
    for (base, part) in [("add", ""), ("sub", ""), ("mad", ".lo"), ("mad", ".hi")] {
        for (reads, writes) in [(false, false), (false, true), (true, false), (true, true)] {
            let opcode = format!(
                "{base}{}{part}{}.{ty}",
                if reads { "c" } else { "" },
                if writes { ".cc" } else { "" }
            );
            let sources = if base == "mad" { "%2, %3, %4" } else { "%2, %3" };
            let (set, get) = match base {
                "sub" => ("sub.cc.u32 t, 0, t", "subc.u32 t, 0, 0"),
                _ => ("add.cc.u32 t, t, -1", "addc.u32 t, 0, 0"),
            };
            let text = format!(
                ".reg .u32 t; selp.u32 t, 1, 0, %5; {set}; {opcode} %0, {sources}; {get}; setp.ne.u32 %1, t, 0;"
            );
            forms.push(Form::new(text, move |a: T, b: T, c: T, flag: bool| {
                let (a, b, c, carry) = (a.into(), b.into(), c.into(), i128::from(reads && flag));
                let exact = match (base, part) {
                    ("add", _) => unsigned(a) + unsigned(b) + carry,
                    ("sub", _) => unsigned(a) - unsigned(b) - carry,
                    (_, ".lo") => unsigned(a.wrapping_mul(b)) + unsigned(c) + carry,
                    _ => unsigned(high::<T>(a, b)) + unsigned(c) + carry,
                };
                (T::wrap(exact), if writes { exact != unsigned(exact) } else { flag })
            }));
        }
    }
    forms
}
