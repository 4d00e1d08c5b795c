//! Rules that take one token, and lists.

use nom::Parser;
use nom::combinator::cut;

use super::input::{Expected, Input, Parsed, Problem, spanned};
use super::lexical::{dotted_length, name_length, number_length, string_length};
use crate::Error;
use crate::error::quote;
use crate::syntax::ast::{Constant, Name, Spanned};

/// Exactly this token.
pub(super) fn token<'a>(text: &'static str) -> impl Fn(Input<'a>) -> Parsed<'a, ()> + Copy {
    move |input| {
        if input.first() == Some(text.as_bytes()[0]) && input.token() == text {
            Ok((input.advance(text.len()), ()))
        } else {
            input.mismatch(Expected::Token(text))
        }
    }
}

/// The next token as a word with a leading dot, which is empty if it is not one.
pub(super) fn peek_dotted<'a>(input: Input<'a>) -> &'a str {
    &input.rest[..dotted_length(input.rest.as_bytes())]
}

/// A dotted word that `lookup` knows, without its dot.
pub(super) fn keyword<'a, T>(
    what: &'static str,
    lookup: impl Fn(&str) -> Option<T>,
) -> impl Fn(Input<'a>) -> Parsed<'a, T> {
    move |input| {
        let word = peek_dotted(input);
        match word.strip_prefix('.').and_then(&lookup) {
            Some(value) => Ok((input.advance(word.len()), value)),
            None => input.mismatch(Expected::Thing(what)),
        }
    }
}

pub(super) fn identifier(input: Input<'_>) -> Parsed<'_, &str> {
    match name_length(input.rest.as_bytes()) {
        0 => input.mismatch(Expected::Thing("a name")),
        length => Ok((input.advance(length), &input.rest[..length])),
    }
}

pub(super) fn name(input: Input<'_>) -> Parsed<'_, Spanned<Name>> {
    spanned(identifier.map(Name::new))(input)
}

/// A string, without its quotes.
pub(super) fn string(input: Input<'_>) -> Parsed<'_, String> {
    match string_length(input.rest.as_bytes()) {
        Some(length) => Ok((input.advance(length), input.rest[1..length - 1].to_owned())),
        None => input.mismatch(Expected::Thing("a string")),
    }
}

pub(super) fn literal(input: Input<'_>) -> Parsed<'_, Constant> {
    let text = &input.rest[..number_length(input.rest.as_bytes())];
    if text.is_empty() {
        return input.mismatch(Expected::Thing("a number"));
    }
    match literal_value(text) {
        Some(value) => Ok((input.advance(text.len()), value)),
        None => {
            let error = Error::invalid(format!("{} is not a valid 64-bit number", quote(text)));
            let overflows = !text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit());
            input.refuse(if overflows { error.tolerated() } else { error })
        }
    }
}

fn literal_value(text: &str) -> Option<Constant> {
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'f' | b'F', digits @ ..] if digits.len() == 8 => {
            return u32::from_str_radix(&text[2..], 16).ok().map(Constant::F32);
        }
        [b'0', b'd' | b'D', digits @ ..] if digits.len() == 16 => {
            return u64::from_str_radix(&text[2..], 16).ok().map(Constant::F64);
        }
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        bytes if bytes.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E')) => {
            return text.parse().ok().map(Constant::float);
        }
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    let unsigned_digits = digits.strip_suffix('U');
    let value = u64::from_str_radix(unsigned_digits.unwrap_or(digits), radix).ok()?;
    Some(match i64::try_from(value) {
        Ok(signed) if unsigned_digits.is_none() => Constant::Signed(signed),
        _ => Constant::Unsigned(value),
    })
}

/// An integer literal that fits `T`.
pub(super) fn integer<T: TryFrom<u64>>(input: Input<'_>) -> Parsed<'_, T> {
    let (rest, value) = literal(input)?;
    match value.integer().and_then(|value| T::try_from(value).ok()) {
        Some(value) => Ok((rest, value)),
        None => input
            .refuse(Error::invalid(format!("expected an integer of at most {} bits", 8 * size_of::<T>()))),
    }
}

/// One or more items with commas between them.
pub(super) fn commas<'a, T>(
    item: impl Parser<Input<'a>, Output = T, Error = Problem>,
) -> impl Parser<Input<'a>, Output = Vec<T>, Error = Problem> {
    nom::multi::separated_list1(token(","), cut(item))
}

/// Any number of items with commas between them, and then `close`, which is one character.
pub(super) fn list_until<'a, T>(
    mut input: Input<'a>,
    close: u8,
    mut item: impl FnMut(Input<'a>) -> Parsed<'a, T>,
) -> Parsed<'a, Vec<T>> {
    let mut items = Vec::new();
    while input.first() != Some(close) {
        if !items.is_empty() {
            if input.first() != Some(b',') {
                return input.mismatch(Expected::Thing(match close {
                    b')' => "`,` or `)`",
                    b']' => "`,` or `]`",
                    b'}' => "`,` or `}`",
                    _ => "`,` or `;`",
                }));
            }
            input = input.advance(1);
        }
        let (rest, next) = item(input)?;
        items.push(next);
        input = rest;
    }
    Ok((input.advance(1), items))
}
