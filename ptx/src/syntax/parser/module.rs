//! A module's header and items, read in more or less detail.

use nom::Parser;
use nom::combinator::opt;
use nom::multi::many0;

use super::annotation::{dwarf, file, pragma, section_lines, section_symbol, target};
use super::function::{block, header, linkage};
use super::initializer::{events, initializer};
use super::input::{Expected, Input, Parsed, fatal, invalid};
use super::lexical::braces;
use super::token::{integer, name, token};
use super::variable::{at_declaration, declaration};
use crate::syntax::ast::{Annotation, Block, Function, Initializer, Item, Linkage, Module, SectionLine};
use crate::{Error, Span};

/// What becomes of the parts that make up most of a module's text.
pub(super) trait Detail {
    type Body;
    type Initializer;

    fn body(input: Input<'_>) -> Parsed<'_, Self::Body>;
    fn initializer(input: Input<'_>) -> Parsed<'_, Self::Initializer>;
    fn section(input: Input<'_>) -> Parsed<'_, Vec<SectionLine>>;
}

/// Keeps everything.
pub(super) struct Whole;

impl Detail for Whole {
    type Body = Block;
    type Initializer = Initializer;

    fn body(input: Input<'_>) -> Parsed<'_, Block> {
        block(input)
    }

    fn initializer(input: Input<'_>) -> Parsed<'_, Initializer> {
        initializer(input)
    }

    fn section(input: Input<'_>) -> Parsed<'_, Vec<SectionLine>> {
        section_lines(input)
    }
}

/// Parses everything, and keeps only one part at a time.
pub(super) struct Check;

impl Detail for Check {
    type Body = ();
    type Initializer = ();

    fn body(input: Input<'_>) -> Parsed<'_, ()> {
        block.map(drop).parse(input)
    }

    fn initializer(input: Input<'_>) -> Parsed<'_, ()> {
        events(input, &mut |_, _| Ok(()))
    }

    fn section(input: Input<'_>) -> Parsed<'_, Vec<SectionLine>> {
        section_lines.map(|_| Vec::new()).parse(input)
    }
}

/// Only finds where each part ends.
pub(super) struct Outline;

/// A function's body, not yet parsed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SkippedBody {
    /// Its text, with the braces.
    pub span: Span,
    /// Whether it may declare something that the linker must know of.
    pub has_symbols: bool,
}

impl Detail for Outline {
    type Body = SkippedBody;
    type Initializer = ();

    fn body(start: Input<'_>) -> Parsed<'_, SkippedBody> {
        token("{")(start)?;
        let Some(braces) = braces(start.rest.as_bytes()) else {
            return start.refuse(Error::invalid("this `{` is never closed"));
        };
        let input = start.advance(braces.length);
        Ok((input, SkippedBody { span: input.since(start), has_symbols: braces.has_symbols }))
    }

    fn initializer(input: Input<'_>) -> Parsed<'_, ()> {
        if input.first() == Some(b'{') {
            Self::body.map(drop).parse(input)
        } else {
            Check::initializer(input)
        }
    }

    fn section(input: Input<'_>) -> Parsed<'_, Vec<SectionLine>> {
        Self::body.map(|_| Vec::new()).parse(input)
    }
}

pub(super) fn module<D: Detail>(input: Input<'_>) -> Parsed<'_, Module<D::Body, D::Initializer>> {
    let (mut input, (version, first_target, mut later_targets, ())) =
        (version, target, many0(target), address_size).parse(input)?;
    let mut items = Vec::new();
    while !input.rest.is_empty() {
        (input, ()) = next_items::<D>(input, &mut items)?;
    }
    Ok((input, Module { version, target: later_targets.pop().unwrap_or(first_target), items }))
}

fn version(input: Input<'_>) -> Parsed<'_, (u32, u32)> {
    let Ok((input, ())) = token(".version")(input) else {
        return input.mismatch(Expected::Thing("`.version`, with which PTX starts"));
    };
    let version =
        input.token().split_once('.').and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
    match version {
        Some(version) => Ok((input.skip_token(), version)),
        None => input.mismatch(Expected::Thing("a version such as `8.0`")),
    }
}

/// Without the directive, addresses have 64 bits, as they do for ptxas on a 64-bit host.
fn address_size(start: Input<'_>) -> Parsed<'_, ()> {
    let Ok((input, ())) = token(".address_size")(start) else { return Ok((start, ())) };
    match integer::<u32>(input)? {
        (input, 64) => Ok((input, ())),
        (input, 32) => Err(fatal(
            Error::unsupported("`.address_size 32` is not supported; compile for a 64-bit target")
                .at(input.since(start)),
        )),
        (input, _) => Err(invalid(input.since(start), "the address size must be 32 or 64")),
    }
}

/// Adds the next item, or several for a declaration of several names.
fn next_items<'a, D: Detail>(
    start: Input<'a>,
    items: &mut Vec<Item<D::Body, D::Initializer>>,
) -> Parsed<'a, ()> {
    let (input, linkage) = linkage(start)?;
    let (input, item) = match input.token() {
        ".entry" | ".func" => {
            function::<D>(input, linkage).map(|(input, function)| (input, Item::Function(function)))?
        }
        _ if at_declaration(input) => {
            let (input, variables) = declaration(input, linkage, D::initializer)?;
            items.extend(variables.into_iter().map(Item::Variable));
            return Ok((input, ()));
        }
        _ if linkage.is_some() => return input.mismatch(Expected::Thing("a function or a variable")),
        ".alias" => (name, token(","), name, token(";"))
            .map(|(name, (), target, ())| Item::Alias { name, target })
            .parse(input.skip_token())?,
        ".pragma" => pragma.map(Annotation::Pragma).map(Item::Annotation).parse(input)?,
        ".file" => file.map(Item::Annotation).parse(input)?,
        ".section" => (section_symbol, D::section)
            .map(|(name, lines)| Item::Annotation(Annotation::Section { name, lines }))
            .parse(input.skip_token())?,
        "@@" => dwarf.map(Item::Annotation).parse(input)?,
        _ => return input.mismatch(Expected::Thing("a function, a variable or a directive")),
    };
    items.push(item);
    Ok((input, ()))
}

fn function<D: Detail>(input: Input<'_>, linkage: Option<Linkage>) -> Parsed<'_, Function<D::Body>> {
    let (input, function) = header(input, linkage)?;
    match input.first() {
        Some(b'{') if linkage == Some(Linkage::Extern) => {
            Err(invalid(function.name.span, "an `.extern` function cannot have a body"))
        }
        Some(b'{') => D::body(input).map(|(input, body)| (input, Function { body: Some(body), ..function })),
        // A declaration's semicolon is optional.
        Some(b';' | b'.') | None => Ok((opt(token(";")).parse(input)?.0, function)),
        Some(_) => input.mismatch(Expected::Thing("`{` or `;`")),
    }
}
