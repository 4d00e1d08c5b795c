//! Literals and constant expressions, by the rules of the PTX manual's section 4.5.

use ptx::syntax::ast::Constant::{self, F32, F64, Signed, Unsigned};
use ptx::syntax::ast::{Operand, ScalarType};

use crate::instruction;

fn assert_values(cases: &[(&str, Constant)]) {
    for &(text, value) in cases {
        assert_eq!(
            instruction(&format!("mov a, {text};")).operands[1].node,
            Operand::Constant(value),
            "{text}"
        );
    }
}

fn double(value: f64) -> Constant {
    F64(value.to_bits())
}

#[test]
fn literals() {
    assert_values(&[
        ("0", Signed(0)),
        ("0U", Unsigned(0)),
        ("017", Signed(15)),
        ("0B101", Signed(5)),
        ("0xe+1", Signed(15)),
        ("9223372036854775807", Signed(i64::MAX)),
        ("9223372036854775808", Unsigned(1 << 63)),
        ("0F7fa00001", F32(0x7fa0_0001)),
        ("0dFFF0000000000001", F64(0xfff0_0000_0000_0001)),
        ("1.", double(1.0)),
        ("1.e2", double(100.0)),
        (".25", double(0.25)),
        ("25E-2", double(0.25)),
        ("-0.0", double(-0.0)),
    ]);
}

#[test]
fn operators_bind_as_in_c() {
    assert_values(&[
        ("2 + 3 * 4", Signed(14)),
        ("10 - 3 - 2", Signed(5)),
        ("1 << 2 + 1", Signed(8)),
        ("1 < 2 == 3 >= 3", Signed(1)),
        ("6 & 3 ^ 1 | 8", Signed(11)),
        ("1 || 1 && 0", Signed(1)),
        ("0 ? 1 : 0 ? 2 : 3", Signed(3)),
        ("!5 + !0 - -WARP_SZ", Signed(33)),
        ("1.5 * (2.0 + 2.0) / 4.0 - 1.0", double(0.5)),
        ("1.5 != 1.5", Signed(0)),
    ]);
}

#[test]
fn signedness_follows_the_operands() {
    assert_values(&[
        ("-1U", Unsigned(u64::MAX)),
        ("~0", Unsigned(u64::MAX)),
        ("-7 / 2", Signed(-3)),
        ("-8 / 2U", Unsigned((1 << 63) - 4)),
        ("-7 % 4", Signed(1)),
        ("-8 >> 1U", Signed(-4)),
        ("(.u64)-8 >> 60", Unsigned(15)),
        ("(.s64)~0 < 0", Signed(1)),
        ("-1 < 0U", Signed(0)),
        ("1 ? -1 : 0U", Unsigned(u64::MAX)),
        ("(1 << 63) / -1", Signed(i64::MIN)),
    ]);
}

#[test]
fn constants_convert_to_the_type_of_their_use() {
    assert_eq!(Signed(-2).to_bits(ScalarType::U16), Some(0xfffe));
    assert_eq!(Signed(-2).to_bits(ScalarType::S64), Some(u64::MAX - 1));
    assert_eq!(Signed(256).to_bits(ScalarType::Pred), Some(1));
    assert_eq!(double(0.1).to_bits(ScalarType::F32), Some(0x3dcc_cccd));
    assert_eq!(F32(0x7fa0_0001).to_bits(ScalarType::F32), Some(0x7fa0_0001));
    assert_eq!(F32(0x3f80_0000).to_bits(ScalarType::F64), Some(1.0_f64.to_bits()));
    assert_eq!(Signed(1).to_bits(ScalarType::F32), None);
    assert_eq!(double(1.0).to_bits(ScalarType::U32), None);
}
