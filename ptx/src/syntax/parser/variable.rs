//! Declarations of variables and parameters.

use nom::Parser;
use nom::branch::alt;
use nom::combinator::{cut, opt, value};
use nom::multi::many0;
use nom::sequence::{delimited, preceded, terminated};

use super::expression::integer_expression;
use super::input::{Expected, Input, Parsed, fatal, invalid, spanned};
use super::token::{commas, integer, keyword, list_until, name, peek_dotted, token};
use crate::Error;
use crate::syntax::ast::{
    Attribute, Linkage, Name, OpaqueType, Pointer, ScalarType, Spanned, StateSpace, Type, Variable,
};

/// The largest variable that can be declared.
pub const MAX_VARIABLE_BYTES: u64 = 1 << 40;

/// What a declaration says before its names.
#[derive(Clone)]
struct Specifiers {
    space: StateSpace,
    attributes: Vec<Attribute>,
    align: Option<u32>,
    ty: Type,
}

pub(super) fn at_declaration(input: Input<'_>) -> bool {
    matches!(peek_dotted(input), ".align" | ".attribute" | ".tex") || space(input).is_ok()
}

/// A declaration after its linkage, through its `;`.
pub(super) fn declaration<'a, I>(
    input: Input<'a>,
    linkage: Option<Linkage>,
    initializer: fn(Input<'a>) -> Parsed<'a, I>,
) -> Parsed<'a, Vec<Variable<I>>> {
    let (input, specifiers) = specifiers(input)?;
    if input.first() == Some(b';') {
        return input.mismatch(Expected::Thing("a name"));
    }
    list_until(input, b';', |input| {
        let (input, (name, count)) = range(input, specifiers.space != StateSpace::Reg)?;
        let (input, variable) = declarator(input, specifiers.clone(), name)?;
        let (input, initializer) = opt(preceded(token("="), cut(spanned(initializer)))).parse(input)?;
        let variable = Variable { linkage, count, initializer, ..variable };
        match flaw(&variable) {
            Some(flaw) => Err(invalid(variable.name.span, flaw)),
            None => Ok((input, variable)),
        }
    })
}

fn flaw<I>(variable: &Variable<I>) -> Option<&'static str> {
    let is_extern = variable.linkage == Some(Linkage::Extern);
    let initialized = variable.initializer.is_some();
    Some(if variable.count.is_some() && (initialized || !variable.dimensions.is_empty()) {
        "a range of variables cannot be arrays or have an initialiser"
    } else if initialized && !matches!(variable.space, StateSpace::Global | StateSpace::Const) {
        "only `.global` and `.const` variables can have an initialiser"
    } else if initialized && is_extern {
        "an `.extern` variable cannot have an initialiser"
    } else if variable.is_open_array() && !initialized && !is_extern {
        "an array needs a size, an initialiser or `.extern`"
    } else if variable.linkage == Some(Linkage::Common) && variable.space != StateSpace::Global {
        "only `.global` variables can be `.common`"
    } else {
        return None;
    })
}

/// A parameter or result of a function or prototype.
pub(super) fn parameter(start: Input<'_>) -> Parsed<'_, Variable> {
    let (input, specifiers) = specifiers(start)?;
    if !matches!(specifiers.space, StateSpace::Param | StateSpace::Reg) {
        return Err(invalid(input.since(start), "a parameter must be in `.param` or `.reg` space"));
    }
    let pointer =
        preceded(token(".ptr"), (opt(space), opt(align))).map(|(space, align)| Pointer { space, align });
    let placeholder = spanned(value(Name::new_static("_"), token("_")));
    let (input, (pointer, name)) = (opt(pointer), alt((placeholder, name))).parse(input)?;
    let (input, variable) = declarator(input, specifiers, name)?;
    Ok((input, Variable { pointer, ..variable }))
}

/// A name and the `<10>` that can follow it. `spelled_out` says that every name of a range will take memory.
pub(super) fn range(start: Input<'_>, spelled_out: bool) -> Parsed<'_, (Spanned<Name>, Option<u32>)> {
    let count = opt(preceded(token("<"), cut(terminated(integer, token(">")))));
    let (input, (name, count)) = (name, count).parse(start)?;
    match input.spell_out(&name, count.filter(|_| spelled_out).unwrap_or(0)) {
        Some(input) => Ok((input, (name, count))),
        None => Err(fatal(Error::limit("the ranges stand for too many names").at(input.since(start)))),
    }
}

/// The array extents after a name, which complete a plain variable.
fn declarator<I>(start: Input<'_>, specifiers: Specifiers, name: Spanned<Name>) -> Parsed<'_, Variable<I>> {
    let extent = alt((
        value(None, token("]")),
        terminated(integer_expression, token("]")).map(|extent| Some(extent as u64)),
    ));
    let (input, dimensions) = many0(preceded(token("["), cut(extent))).parse(start)?;
    let Specifiers { space, attributes, align, ty } = specifiers;
    let span = name.span.to(input.since(start));

    if dimensions.iter().skip(1).any(Option::is_none) {
        return Err(invalid(span, "only the first extent of an array can be left open"));
    }
    if dimensions.iter().flatten().any(|&extent| extent.cast_signed() < 0) {
        return Err(invalid(span, "an array cannot have a negative size"));
    }
    let extents = dimensions.iter().flatten().map(|&extent| extent.max(1));
    if extents.fold(ty.size().into(), u64::saturating_mul) > MAX_VARIABLE_BYTES {
        return Err(fatal(
            Error::limit(format!("a variable of more than {MAX_VARIABLE_BYTES} bytes")).at(span),
        ));
    }
    if space == StateSpace::Reg && !dimensions.is_empty() {
        return Err(invalid(span, "a register cannot be an array"));
    }
    if space != StateSpace::Reg && ty.scalar() == Some(ScalarType::Pred) {
        return Err(invalid(name.span, "only a register can be a predicate"));
    }
    let (linkage, pointer, count, initializer) = (None, None, None, None);
    Ok((
        input,
        Variable { linkage, space, attributes, align, ty, pointer, name, count, dimensions, initializer },
    ))
}

/// The space, alignment and attributes in any order, and then the type.
fn specifiers(mut input: Input<'_>) -> Parsed<'_, Specifiers> {
    if let Ok((input, ())) = token(".tex")(input) {
        // PTX 1's way to declare a texture.
        let (space, ty) = (StateSpace::Global, Type::Opaque(OpaqueType::Texture));
        let (input, ()) = alt((token(".u32"), token(".u64"))).parse(input)?;
        return Ok((input, Specifiers { space, attributes: Vec::new(), align: None, ty }));
    }
    let (mut declared_space, mut all_attributes, mut declared_align) = (None, Vec::new(), None);
    loop {
        match (peek_dotted(input), declared_space) {
            (".align", _) => (input, declared_align) = align.map(Some).parse(input)?,
            (".attribute", _) => {
                let (rest, more) = attributes(input)?;
                all_attributes.extend(more);
                input = rest;
            }
            (_, None) => (input, declared_space) = space.map(Some).parse(input)?,
            (_, Some(space)) => {
                let (input, ty) = variable_type(input)?;
                return Ok((
                    input,
                    Specifiers { space, attributes: all_attributes, align: declared_align, ty },
                ));
            }
        }
    }
}

fn space(input: Input<'_>) -> Parsed<'_, StateSpace> {
    keyword("a state space", |word| StateSpace::from_name(word).filter(|space| space.base() == *space))(input)
}

fn align(start: Input<'_>) -> Parsed<'_, u32> {
    let (input, bytes) = preceded(token(".align"), cut(integer::<u32>)).parse(start)?;
    if !bytes.is_power_of_two() {
        return Err(invalid(input.since(start), "an alignment must be a power of two"));
    }
    Ok((input, bytes))
}

pub(super) fn attributes(input: Input<'_>) -> Parsed<'_, Vec<Attribute>> {
    let uuid = delimited(token("("), (integer, preceded(token(","), integer)), token(")"));
    let attribute = alt((
        preceded(token(".unified"), cut(uuid)).map(|(upper, lower)| Attribute::Unified(upper, lower)),
        value(Attribute::Managed, token(".managed")),
    ));
    preceded(token(".attribute"), cut(delimited(token("("), commas(attribute), token(")")))).parse(input)
}

fn variable_type(input: Input<'_>) -> Parsed<'_, Type> {
    let scalar =
        || keyword("a variable's type", |word| ScalarType::from_name(word).filter(|ty| ty.is_fundamental()));
    let length = alt((value(2, token(".v2")), value(4, token(".v4"))));
    alt((
        (length, cut(scalar())).map(|(length, scalar)| Type::Vector(length, scalar)),
        keyword("an opaque type", OpaqueType::from_name).map(Type::Opaque),
        scalar().map(Type::Scalar),
    ))
    .parse(input)
}
