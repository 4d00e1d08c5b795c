//! Pragmas, targets and debugging directives.

use nom::Parser;
use nom::combinator::{cut, opt};
use nom::multi::{many_m_n, many0};
use nom::sequence::{delimited, preceded, terminated};

use super::expression::{integer_expression, offset};
use super::input::{Expected, Input, Parsed};
use super::lexical::line_length;
use super::token::{commas, identifier, integer, keyword, peek_dotted, string, token};
use crate::syntax::ast::{
    Annotation, Inlined, Location, Name, ScalarType, SectionLine, SectionValue, Target,
};

pub(super) fn pragma(input: Input<'_>) -> Parsed<'_, Vec<String>> {
    preceded(token(".pragma"), cut(terminated(commas(string), token(";")))).parse(input)
}

pub(super) fn target(input: Input<'_>) -> Parsed<'_, Target> {
    let options = many0(preceded(token(","), cut(identifier.map(Name::new))));
    preceded(token(".target"), cut((architecture, options)))
        .map(|((sm, suffix), options)| Target { sm, suffix, options })
        .parse(input)
}

fn architecture(input: Input<'_>) -> Parsed<'_, (u32, Option<char>)> {
    let word = input.token();
    let architecture = word.strip_prefix("sm_").or(word.strip_prefix("compute_")).and_then(|rest| {
        let suffix = rest.chars().last().filter(char::is_ascii_lowercase);
        Some((rest[..rest.len() - usize::from(suffix.is_some())].parse().ok()?, suffix))
    });
    match architecture {
        Some(architecture) => Ok((input.skip_token(), architecture)),
        None => input.mismatch(Expected::Thing("a target such as `sm_80`")),
    }
}

pub(super) fn file(input: Input<'_>) -> Parsed<'_, Annotation> {
    let details = many_m_n(0, 2, preceded(token(","), cut(integer)));
    preceded(token(".file"), (integer, string, details))
        .map(|(index, path, details)| Annotation::File { index, path, details })
        .parse(input)
}

pub(super) fn loc(input: Input<'_>) -> Parsed<'_, Annotation> {
    let function_name = preceded(token("function_name"), section_value);
    let at = preceded((token(","), token("inlined_at")), location);
    let inlined = (function_name, at).map(|(function_name, at)| Box::new(Inlined { function_name, at }));
    preceded(token(".loc"), (location, opt(preceded(token(","), cut(inlined)))))
        .map(|(location, inlined)| Annotation::Loc { location, inlined })
        .parse(input)
}

fn location(input: Input<'_>) -> Parsed<'_, Location> {
    (integer, integer, integer).map(|(file, line, column)| Location { file, line, column }).parse(input)
}

pub(super) fn dwarf(input: Input<'_>) -> Parsed<'_, Annotation> {
    let length = line_length(input.rest.as_bytes());
    match input.rest[..length].strip_prefix("@@DWARF") {
        Some(text) => Ok((input.advance(length), Annotation::Dwarf(text.trim().to_owned()))),
        None => input.mismatch(Expected::Token("@@DWARF")),
    }
}

/// A name, or a section's name with its dot.
pub(super) fn section_symbol(input: Input<'_>) -> Parsed<'_, Name> {
    match peek_dotted(input) {
        "" => identifier.map(Name::new).parse(input),
        word => Ok((input.advance(word.len()), word.into())),
    }
}

/// A section's contents, with their braces.
pub(super) fn section_lines(input: Input<'_>) -> Parsed<'_, Vec<SectionLine>> {
    use ScalarType::{B8, B16, B32, B64};
    let width = keyword("a width", |word| {
        ScalarType::from_name(word).filter(|ty| matches!(ty, B8 | B16 | B32 | B64))
    });
    let data = (width, commas(section_value)).map(|(ty, values)| SectionLine::Data(ty, values));
    let label = terminated(identifier, cut(token(":"))).map(|label| SectionLine::Label(label.into()));
    delimited(token("{"), many0(data.or(label)), token("}")).parse(input)
}

fn section_value(start: Input<'_>) -> Parsed<'_, SectionValue> {
    let Ok((input, label)) = section_symbol(start) else {
        return integer_expression.map(SectionValue::Integer).parse(start);
    };
    match preceded(token("-"), section_symbol).parse(input) {
        Ok((input, begin)) => Ok((input, SectionValue::Difference(label, begin))),
        Err(_) => offset(input).map(|(input, offset)| (input, SectionValue::Label(label, offset))),
    }
}
