//! Instructions and their operands.

use nom::Parser;
use nom::combinator::{cut, opt};
use nom::sequence::{preceded, terminated};
use smallvec::SmallVec;

use super::expression::{at_symbol, expression, integer_expression, offset};
use super::input::{Expected, Input, Parsed, invalid, spanned};
use super::token::{identifier, keyword, list_until, name, peek_dotted, token};
use crate::error::quote;
use crate::syntax::ast::{Address, Guard, Instruction, Modifier, Opcode, Operand, Selector, Spanned};

pub(super) fn instruction(input: Input<'_>) -> Parsed<'_, Instruction> {
    let (start, guard) = opt(guard).parse(input)?;
    let (input, opcode) = opcode(start)?;
    let (input, modifiers) = modifiers(input)?;
    let span = input.since(start);
    // Anywhere else, a parenthesis opens a constant expression.
    let (input, operands) =
        list_until(input, b';', if opcode == Opcode::Call { call_operand } else { operand })?;
    Ok((input, Instruction { guard, opcode, modifiers, operands, span }))
}

fn guard(input: Input<'_>) -> Parsed<'_, Guard> {
    preceded(token("@"), cut((opt(token("!")), name)))
        .map(|(not, predicate)| Guard { predicate, negated: not.is_some() })
        .parse(input)
}

fn opcode(start: Input<'_>) -> Parsed<'_, Opcode> {
    let Ok((input, word)) = identifier(start) else {
        return start.mismatch(Expected::Thing("an instruction"));
    };
    let unknown = || invalid(input.since(start), format!("unknown instruction {}", quote(word)));
    Ok((input, Opcode::from_name(word).ok_or_else(unknown)?))
}

fn modifiers(mut input: Input<'_>) -> Parsed<'_, Vec<Spanned<Modifier>>> {
    let mut modifiers = Vec::new();
    loop {
        let word = peek_dotted(input);
        let Some(name) = word.strip_prefix('.') else { return Ok((input, modifiers)) };
        let rest = input.advance(word.len());
        let span = rest.since(input);
        let unknown = || invalid(span, format!("unknown modifier {}", quote(word)));
        modifiers.push(Spanned { node: Modifier::from_name(name).ok_or_else(unknown)?, span });
        input = rest;
    }
}

fn call_operand(input: Input<'_>) -> Parsed<'_, Spanned<Operand>> {
    match input.first() {
        Some(b'(') => spanned(|input| group(input, b')', Operand::List))(input),
        _ => operand(input),
    }
}

fn operand(start: Input<'_>) -> Parsed<'_, Spanned<Operand>> {
    let (input, first) = single(start)?;
    if input.first() != Some(b'|') {
        return Ok((input, first));
    }
    let (input, second) = single(input.advance(1))?;
    Ok((input, Spanned { node: Operand::Pair(Box::new([first, second])), span: input.since(start) }))
}

/// An operand that is not a pair.
fn single(start: Input<'_>) -> Parsed<'_, Spanned<Operand>> {
    let (input, node) = match start.first() {
        _ if at_symbol(start) => named(start),
        Some(b'[') => bracketed(start),
        Some(b'{') => group(start, b'}', Operand::Vector),
        Some(b'_') => Ok((start.advance(1), Operand::Sink)),
        Some(b'!') if at_symbol(start.advance(1)) => prefixed(start, Operand::Not),
        Some(b'-') if at_symbol(start.advance(1)) => prefixed(start, Operand::Negate),
        Some(b'0'..=b'9' | b'.' | b'(' | b'+' | b'-' | b'!' | b'~' | b'W') => {
            expression.map(Operand::Constant).parse(start)
        }
        _ => start.mismatch(Expected::Thing("an operand")),
    }?;
    Ok((input, Spanned { node, span: input.since(start) }))
}

fn prefixed(input: Input<'_>, wrap: fn(Box<Spanned<Operand>>) -> Operand) -> Parsed<'_, Operand> {
    spanned(named).map(Box::new).map(wrap).parse(input.advance(1))
}

/// The operands between the bracket that comes next and `close`.
fn group(input: Input<'_>, close: u8, wrap: fn(Vec<Spanned<Operand>>) -> Operand) -> Parsed<'_, Operand> {
    let (input, operands) = input.nested(|input| list_until(input.advance(1), close, single))?;
    Ok((input, wrap(operands)))
}

fn named(input: Input<'_>) -> Parsed<'_, Operand> {
    let (input, name) = identifier(input)?;
    match input.first() {
        Some(b'.') => keyword("a component such as `.x`", selector)
            .map(|selector| Operand::Select(name.into(), selector))
            .parse(input),
        Some(b'+' | b'-') => offset.map(|offset| Operand::Offset(name.into(), offset)).parse(input),
        Some(b'[') => address.map(|index| Operand::Element(name.into(), Box::new(index))).parse(input),
        _ => Ok((input, Operand::Name(name.into()))),
    }
}

fn selector(word: &str) -> Option<Selector> {
    let digits = |digits: &[u8], most: usize, highest: u8| -> Option<SmallVec<_>> {
        let valid = digits.len() <= most && digits.iter().all(|digit| (b'0'..=highest).contains(digit));
        valid.then(|| digits.iter().map(|digit| digit - b'0').collect())
    };
    match word.as_bytes() {
        b"x" | b"r" => Some(Selector::Component(0)),
        b"y" | b"g" => Some(Selector::Component(1)),
        b"z" | b"b" => Some(Selector::Component(2)),
        b"w" | b"a" => Some(Selector::Component(3)),
        [b'b', bytes @ ..] => digits(bytes, 4, b'7').map(Selector::Bytes),
        [b'h', halves @ ..] if !halves.is_empty() => digits(halves, 2, b'3').map(Selector::Halves),
        _ => None,
    }
}

fn bracketed(input: Input<'_>) -> Parsed<'_, Operand> {
    if input.advance(1).skip_token().first() == Some(b',') {
        group(input, b']', Operand::Coordinates)
    } else {
        address.map(Operand::Address).parse(input)
    }
}

/// An address, from its `[`.
fn address(input: Input<'_>) -> Parsed<'_, Address> {
    let inside = |input| match at_symbol(input) {
        true => (name.map(Some), offset).parse(input),
        false => integer_expression.map(|offset| (None, offset)).parse(input),
    };
    (terminated(inside, token("]")), opt(token(".unified")))
        .map(|((base, offset), unified)| Address { base, offset, unified: unified.is_some() })
        .parse(input.advance(1))
}
