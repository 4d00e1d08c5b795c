//! The parser's place in a source, and what it reports when the text does not fit.

use std::str::{CharIndices, Chars};

use nom::error::{ErrorKind, ParseError};
use nom::{Needed, Parser};

use super::lexical::{token_length, trivia_length};
use crate::error::quote;
use crate::syntax::ast::Spanned;
use crate::{Error, Source, Span};

/// How deep scopes, operands, initialisers and parentheses can nest, all counted together.
pub const MAX_NESTING: usize = 64;

/// How many characters of names the ranges such as `x<10>` can stand for in one parse. Registers do not count.
pub const MAX_RANGE_BYTES: u32 = 1 << 18;

/// The text that is left, which never starts with space or a comment.
#[derive(Clone, Copy)]
pub(super) struct Input<'a> {
    source: &'a Source,
    pub rest: &'a str,
    /// The offset of `rest` in the source.
    offset: u32,
    /// Where the last token taken ended.
    token_end: u32,
    depth: usize,
    /// How much of [`MAX_RANGE_BYTES`] is spent.
    range_bytes: u32,
}

pub(super) type Parsed<'a, T> = nom::IResult<Input<'a>, T, Problem>;

/// Why a rule failed. A mismatch is formatted only if no other rule fits either.
pub(super) enum Problem {
    Expected(Expected, Span),
    Other(Error),
}

#[derive(Clone, Copy)]
pub(super) enum Expected {
    Token(&'static str),
    Thing(&'static str),
}

impl<'a> Input<'a> {
    /// Runs `rule` on a span of a source, all of which it must take.
    pub fn run<T>(
        source: &'a Source,
        span: Span,
        rule: impl FnOnce(Self) -> Parsed<'a, T>,
    ) -> Result<T, Error> {
        let offset = span.range().start as u32;
        let input =
            Self { source, rest: source.slice(span), offset, token_end: offset, depth: 0, range_bytes: 0 }
                .advance(0);
        let problem = match rule(input) {
            Ok((input, node)) if input.rest.is_empty() => return Ok(node),
            Ok((input, _)) => Problem::Expected(Expected::Thing("nothing more"), input.here()),
            Err(nom::Err::Error(problem) | nom::Err::Failure(problem)) => problem,
            Err(nom::Err::Incomplete(_)) => {
                Problem::Other(Error::internal("the parser asked for more input"))
            }
        };
        Err(problem.into_error(source).in_source(source))
    }

    /// Takes a token of so many bytes, and the space after it.
    pub fn advance(self, bytes: usize) -> Self {
        let skipped = bytes + trivia_length(&self.rest.as_bytes()[bytes..]);
        Self { token_end: self.offset + bytes as u32, ..nom::Input::take_from(&self, skipped) }
    }

    pub fn first(&self) -> Option<u8> {
        self.rest.as_bytes().first().copied()
    }

    /// The next token, which is empty at the end.
    pub fn token(&self) -> &'a str {
        &self.rest[..token_length(self.rest)]
    }

    /// Takes the next token, whatever it is.
    pub fn skip_token(self) -> Self {
        self.advance(token_length(self.rest))
    }

    fn here(&self) -> Span {
        self.source.span(self.offset as usize..self.offset as usize)
    }

    /// The span of the tokens taken since `start`.
    pub fn since(&self, start: Self) -> Span {
        self.source.span(start.offset as usize..self.token_end.max(start.offset) as usize)
    }

    /// Says that the next token does not fit, though another rule may take it.
    pub fn mismatch<T>(&self, expected: Expected) -> Parsed<'a, T> {
        Err(nom::Err::Error(Problem::Expected(expected, self.here())))
    }

    /// Stops with an error about the next token.
    pub fn refuse<T>(&self, error: Error) -> Parsed<'a, T> {
        Err(fatal(error.at(self.skip_token().since(*self))))
    }

    /// Accounts for `count` names like `name`, unless that passes the limit.
    pub fn spell_out(self, name: &str, count: u32) -> Option<Self> {
        let range_bytes = count.checked_mul(name.len() as u32)?.checked_add(self.range_bytes)?;
        (range_bytes <= MAX_RANGE_BYTES).then_some(Self { range_bytes, ..self })
    }

    /// Runs a rule that can lead back to its caller, within the limit that keeps the stack small.
    pub fn nested<T>(self, rule: impl FnOnce(Self) -> Parsed<'a, T>) -> Parsed<'a, T> {
        if self.depth == MAX_NESTING {
            return self.refuse(Error::limit(format!("nested more than {MAX_NESTING} levels deep")));
        }
        let (input, node) = rule(Self { depth: self.depth + 1, ..self })?;
        Ok((Self { depth: self.depth, ..input }, node))
    }
}

/// Stops the parser with an error.
pub(super) fn fatal(error: Error) -> nom::Err<Problem> {
    nom::Err::Failure(Problem::Other(error))
}

/// Stops the parser because the text at `span` is not valid.
pub(super) fn invalid(span: Span, message: impl Into<String>) -> nom::Err<Problem> {
    fatal(Error::invalid(message).at(span))
}

/// Records the span of what `rule` takes.
pub(super) fn spanned<'a, T>(
    mut rule: impl Parser<Input<'a>, Output = T, Error = Problem>,
) -> impl FnMut(Input<'a>) -> Parsed<'a, Spanned<T>> {
    move |start| {
        let (input, node) = rule.parse(start)?;
        Ok((input, Spanned { node, span: input.since(start) }))
    }
}

impl Problem {
    fn into_error(self, source: &Source) -> Error {
        let (expected, start) = match self {
            Self::Other(error) => return error,
            Self::Expected(Expected::Token(token), span) => (quote(token), span.range().start),
            Self::Expected(Expected::Thing(thing), span) => (thing.to_owned(), span.range().start),
        };
        let rest = &source.text()[start..];
        let token = &rest[..token_length(rest)];
        let message = match token {
            "" => {
                let end = source.text().trim_end().len();
                return Error::invalid(format!("expected {expected}, found the end of the text"))
                    .at(source.span(end..end));
            }
            "/*" => "this `/*` comment is never closed".to_owned(),
            "\"" => "this string is never closed".to_owned(),
            "#" => "`#` starts a preprocessor directive; run the C preprocessor on the text first".to_owned(),
            _ => format!("expected {expected}, found {}", quote(token)),
        };
        Error::invalid(message).at(source.span(start..start + token.len()))
    }
}

impl ParseError<Input<'_>> for Problem {
    fn from_error_kind(input: Input<'_>, _: ErrorKind) -> Self {
        Self::Expected(Expected::Thing("something else"), input.here())
    }

    fn append(_: Input<'_>, _: ErrorKind, problem: Self) -> Self {
        problem
    }
}

impl<'a> nom::Input for Input<'a> {
    type Item = char;
    type Iter = Chars<'a>;
    type IterIndices = CharIndices<'a>;

    fn input_len(&self) -> usize {
        self.rest.len()
    }

    fn take(&self, bytes: usize) -> Self {
        Self { rest: &self.rest[..bytes], ..*self }
    }

    fn take_from(&self, bytes: usize) -> Self {
        Self { rest: &self.rest[bytes..], offset: self.offset + bytes as u32, ..*self }
    }

    fn take_split(&self, bytes: usize) -> (Self, Self) {
        (self.take_from(bytes), self.take(bytes))
    }

    fn position<P: Fn(char) -> bool>(&self, predicate: P) -> Option<usize> {
        self.rest.find(predicate)
    }

    fn iter_elements(&self) -> Chars<'a> {
        self.rest.chars()
    }

    fn iter_indices(&self) -> CharIndices<'a> {
        self.rest.char_indices()
    }

    fn slice_index(&self, count: usize) -> Result<usize, Needed> {
        self.rest.slice_index(count)
    }
}
