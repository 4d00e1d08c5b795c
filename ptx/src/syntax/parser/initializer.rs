//! Initialisers, read as a stream so that the linker needs no tree for a table of megabytes.

use nom::Parser;
use nom::branch::alt;
use nom::sequence::{delimited, preceded};

use super::expression::{at_symbol, expression, offset};
use super::input::{Input, Parsed, fatal, invalid};
use super::token::{identifier, integer, list_until, literal, name, token};
use crate::syntax::ast::{Constant, InitialValue, Initializer, Name, Spanned};
use crate::{Error, Span};

/// A piece of an initialiser.
pub(crate) enum InitializerEvent {
    Open,
    Value(InitialValue),
    Close,
}

pub(super) fn events<'a>(
    start: Input<'a>,
    sink: &mut impl FnMut(InitializerEvent, Span) -> Result<(), Error>,
) -> Parsed<'a, ()> {
    if start.first() != Some(b'{') {
        let (input, value) = value(start)?;
        return Ok((input, sink(InitializerEvent::Value(value), input.since(start)).map_err(fatal)?));
    }
    sink(InitializerEvent::Open, start.advance(1).since(start)).map_err(fatal)?;
    let (input, _) = start.nested(|input| list_until(input.advance(1), b'}', |input| events(input, sink)))?;
    Ok((input, sink(InitializerEvent::Close, input.since(start)).map_err(fatal)?))
}

/// An initialiser as a tree.
pub(super) fn initializer(start: Input<'_>) -> Parsed<'_, Initializer> {
    let (mut current, mut enclosing) = (Vec::new(), Vec::new());
    let (input, ()) = events(start, &mut |event, span| {
        match event {
            InitializerEvent::Open => enclosing.push(std::mem::take(&mut current)),
            InitializerEvent::Value(value) => current.push(Spanned { node: Initializer::Value(value), span }),
            InitializerEvent::Close => {
                let elements = std::mem::replace(&mut current, enclosing.pop().unwrap_or_default());
                current.push(Spanned { node: Initializer::List(elements), span });
            }
        }
        Ok(())
    })?;
    Ok((input, current.pop().expect("an initialiser is one value or one list").node))
}

fn value(input: Input<'_>) -> Parsed<'_, InitialValue> {
    // Large tables are nothing but plain numbers.
    if let Ok((rest, number)) = literal(input)
        && rest.first() == Some(b',')
    {
        return Ok((rest, InitialValue::Constant(number)));
    }
    match input.skip_token().first() {
        Some(b'=') => field(input),
        Some(b'(') if input.first().is_some_and(|first| first.is_ascii_digit()) => masked(input),
        _ => unmasked(input),
    }
}

fn field(input: Input<'_>) -> Parsed<'_, InitialValue> {
    let setting = alt((integer::<u64>.map(|number| number.to_string().into()), identifier.map(Name::new)));
    (identifier, preceded(token("="), setting))
        .map(|(name, value)| InitialValue::Field { name: name.into(), value })
        .parse(input)
}

fn unmasked(input: Input<'_>) -> Parsed<'_, InitialValue> {
    if !at_symbol(input) {
        return expression.map(InitialValue::Constant).parse(input);
    }
    let generic = input.token() == "generic" && input.skip_token().first() == Some(b'(');
    let (input, name) = match generic {
        true => delimited(token("("), name, token(")")).parse(input.skip_token())?,
        false => name(input)?,
    };
    let (input, offset) = offset(input)?;
    Ok((input, InitialValue::Address { name, generic, offset, byte: None }))
}

/// `0xff00(x)`
fn masked(start: Input<'_>) -> Parsed<'_, InitialValue> {
    let (input, mask) = integer::<u64>(start)?;
    let Some(index) = (0..8).find(|index| mask == 0xff << (8 * index)) else {
        return Err(invalid(input.since(start), "a mask must pick one whole byte, as `0xff00` does"));
    };
    let (input, mut value) = delimited(token("("), unmasked, token(")")).parse(input)?;
    match &mut value {
        InitialValue::Address { byte, .. } => *byte = Some(index),
        InitialValue::Constant(constant) if let Some(bits) = constant.integer() => {
            *constant = Constant::Unsigned((bits & mask) >> (8 * index));
        }
        _ => return Err(invalid(input.since(start), "a mask takes an integer or an address")),
    }
    Ok((input, value))
}
