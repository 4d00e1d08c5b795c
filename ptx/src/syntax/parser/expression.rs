//! Constant expressions, evaluated as they are read.

use super::input::{Expected, Input, Parsed, invalid};
use super::lexical::name_length;
use super::token::{literal, token};
use crate::abi::WARP_SIZE;
use crate::syntax::ast::Constant;
use crate::syntax::constant::{BinaryOperator, UnaryOperator};

/// The one name that is a constant.
const WARP_SZ: &str = "WARP_SZ";

/// Whether a name comes next that cannot start an expression.
pub(super) fn at_symbol(input: Input<'_>) -> bool {
    !matches!(&input.rest[..name_length(input.rest.as_bytes())], "" | WARP_SZ)
}

pub(super) fn expression(start: Input<'_>) -> Parsed<'_, Constant> {
    let (input, condition) = binary(start, 0)?;
    if input.first() != Some(b'?') {
        return Ok((input, condition));
    }
    let (input, then) = input.advance(1).nested(expression)?;
    let (input, ()) = token(":")(input)?;
    let (input, otherwise) = input.nested(expression)?;
    evaluated(start, input, condition.select(then, otherwise))
}

/// An expression whose value is an integer, as two's complement bits.
pub(super) fn integer_expression(start: Input<'_>) -> Parsed<'_, i64> {
    let (input, value) = expression(start)?;
    let bits = value.integer().ok_or_else(|| invalid(input.since(start), "expected an integer"))?;
    Ok((input, bits as i64))
}

/// The `+4` or `+-4` that can follow a name, or 0.
pub(super) fn offset(input: Input<'_>) -> Parsed<'_, i64> {
    match input.first() {
        Some(b'+') => integer_expression(input.advance(1)),
        Some(b'-') => integer_expression(input),
        _ => Ok((input, 0)),
    }
}

fn evaluated<'a>(start: Input<'a>, end: Input<'a>, value: Result<Constant, &str>) -> Parsed<'a, Constant> {
    Ok((end, value.map_err(|reason| invalid(end.since(start), reason))?))
}

/// Operands joined by operators that bind at least as tightly as `floor`.
fn binary(start: Input<'_>, floor: u8) -> Parsed<'_, Constant> {
    let (mut input, mut left) = unary(start)?;
    while let Some((operator, precedence)) = binary_operator(input.token())
        && precedence >= floor
    {
        let (rest, right) = input.skip_token().nested(|input| binary(input, precedence + 1))?;
        (input, left) = evaluated(start, rest, left.binary(operator, right))?;
    }
    Ok((input, left))
}

fn binary_operator(token: &str) -> Option<(BinaryOperator, u8)> {
    use BinaryOperator::*;
    Some(match token {
        "*" => (Multiply, 9),
        "/" => (Divide, 9),
        "%" => (Remainder, 9),
        "+" => (Add, 8),
        "-" => (Subtract, 8),
        "<<" => (ShiftLeft, 7),
        ">>" => (ShiftRight, 7),
        "<" => (Less, 6),
        ">" => (Greater, 6),
        "<=" => (LessOrEqual, 6),
        ">=" => (GreaterOrEqual, 6),
        "==" => (Equal, 5),
        "!=" => (NotEqual, 5),
        "&" => (BitAnd, 4),
        "^" => (BitXor, 3),
        "|" => (BitOr, 2),
        "&&" => (And, 1),
        "||" => (Or, 0),
        _ => return None,
    })
}

fn unary(start: Input<'_>) -> Parsed<'_, Constant> {
    let (input, operator) = match start.first() {
        Some(b'0'..=b'9' | b'.') => return literal(start),
        Some(b'+') => (start.advance(1), UnaryOperator::Plus),
        Some(b'-') => (start.advance(1), UnaryOperator::Minus),
        Some(b'!') => (start.advance(1), UnaryOperator::Not),
        Some(b'~') => (start.advance(1), UnaryOperator::Complement),
        Some(b'(') => {
            let inside = start.advance(1);
            let cast = match inside.token() {
                ".s64" => UnaryOperator::ToSigned,
                ".u64" => UnaryOperator::ToUnsigned,
                _ => {
                    let (input, value) = inside.nested(expression)?;
                    return Ok((token(")")(input)?.0, value));
                }
            };
            (token(")")(inside.skip_token())?.0, cast)
        }
        _ if start.token() == WARP_SZ => return Ok((start.skip_token(), Constant::Signed(WARP_SIZE.into()))),
        _ => return start.mismatch(Expected::Thing("a value")),
    };
    let (input, operand) = input.nested(unary)?;
    evaluated(start, input, operand.unary(operator))
}
