//! Functions, their signatures and their bodies.

use nom::Parser;
use nom::branch::alt;
use nom::combinator::{cut, opt, value};
use nom::multi::many0;
use nom::sequence::terminated;

use super::annotation::{dwarf, loc, pragma, target};
use super::initializer::initializer;
use super::input::{Expected, Input, Parsed, invalid};
use super::instruction::instruction;
use super::token::{commas, identifier, integer, keyword, list_until, name, peek_dotted, token};
use super::variable::{at_declaration, attributes, declaration, parameter, range};

use crate::syntax::ast::{
    Annotation, Block, Function, FunctionDirective, Linkage, Name, Signature, Spanned, StateSpace, Statement,
    Tuning, Variable,
};

pub(super) fn linkage(input: Input<'_>) -> Parsed<'_, Option<Linkage>> {
    opt(keyword("a linkage", Linkage::from_name)).parse(input)
}

/// A function from `.entry` or `.func` up to its body.
pub(super) fn header<B>(input: Input<'_>, linkage: Option<Linkage>) -> Parsed<'_, Function<B>> {
    let kind = alt((value(true, token(".entry")), value(false, token(".func"))));
    let (input, (is_kernel, attributes)) = (kind, opt(attributes)).parse(input)?;
    let (input, (name, signature)) = signature(input, name)?;

    if is_kernel && let Some(result) = signature.returns.first() {
        return Err(invalid(result.name.span, "a kernel cannot return a value"));
    }
    if is_kernel && let Some(register) = signature.parameters.iter().find(|p| p.space != StateSpace::Param) {
        return Err(invalid(register.name.span, "a kernel's parameters must be in `.param` space"));
    }
    if linkage == Some(Linkage::Common) {
        return Err(invalid(name.span, "a function cannot be `.common`"));
    }
    let attributes = attributes.unwrap_or_default();
    Ok((input, Function { linkage, is_kernel, attributes, name, signature, body: None }))
}

fn signature<'a, N>(
    input: Input<'a>,
    name: impl Fn(Input<'a>) -> Parsed<'a, N>,
) -> Parsed<'a, (N, Signature)> {
    let directive = alt((pragma.map(FunctionDirective::Pragma), tuning));
    (parameters, name, parameters, many0(directive))
        .map(|(returns, name, parameters, directives)| (name, Signature { returns, parameters, directives }))
        .parse(input)
}

fn parameters(input: Input<'_>) -> Parsed<'_, Vec<Variable>> {
    match input.first() {
        Some(b'(') => list_until(input.advance(1), b')', parameter),
        _ => Ok((input, Vec::new())),
    }
}

fn tuning(start: Input<'_>) -> Parsed<'_, FunctionDirective> {
    let (input, tuning) = keyword("a directive", Tuning::from_name)(start)?;
    let (most, takes) = match tuning {
        Tuning::NoReturn | Tuning::ExplicitCluster | Tuning::BlocksAreClusters => {
            return Ok((input, FunctionDirective::Tuning(tuning, Vec::new())));
        }
        Tuning::MaxThreads | Tuning::RequiredThreads | Tuning::RequiredBlocksPerCluster => {
            (3, "up to three numbers")
        }
        _ => (1, "one number"),
    };
    let (input, numbers) = commas(integer).parse(input)?;
    if numbers.len() > most {
        return Err(invalid(input.since(start), format!("`{tuning}` takes {takes}")));
    }
    Ok((input, FunctionDirective::Tuning(tuning, numbers)))
}

/// Statements with their braces.
pub(super) fn block(input: Input<'_>) -> Parsed<'_, Block> {
    let (mut input, ()) = token("{")(input)?;
    let mut statements = Vec::new();
    loop {
        input = match input.first() {
            Some(b'}') => return Ok((input.advance(1), Block { statements })),
            Some(b'{') => {
                let (input, inner) = input.nested(block)?;
                statements.push(Statement::Block(inner));
                input
            }
            Some(_) => flat_statements(input, &mut statements)?.0,
            None => return input.mismatch(Expected::Token("}")),
        };
    }
}

/// Adds the next statement, or several for a declaration of several names. This is apart from [`block`] to
/// keep its large frame out of the recursion.
fn flat_statements<'a>(input: Input<'a>, statements: &mut Vec<Statement>) -> Parsed<'a, ()> {
    let (input, statement) = match peek_dotted(input) {
        "" if input.rest.starts_with("@@") => dwarf.map(Statement::Annotation).parse(input)?,
        "" if terminated(identifier, token(":")).parse(input).is_ok() => labelled(input)?,
        "" => instruction.map(Statement::Instruction).parse(input)?,
        ".loc" => loc.map(Statement::Annotation).parse(input)?,
        ".pragma" => pragma.map(Annotation::Pragma).map(Statement::Annotation).parse(input)?,
        ".target" => target.map(Annotation::Target).map(Statement::Annotation).parse(input)?,
        ".func" | ".extern" | ".visible" | ".weak" => inner_function(input)?,
        _ if at_declaration(input) => {
            let (input, variables) = declaration(input, None, initializer)?;
            statements.extend(variables.into_iter().map(Box::new).map(Statement::Variable));
            return Ok((input, ()));
        }
        _ => return input.mismatch(Expected::Thing("an instruction, a label or a declaration")),
    };
    statements.push(statement);
    Ok((input, ()))
}

fn inner_function(input: Input<'_>) -> Parsed<'_, Statement> {
    let (input, linkage) = linkage(input)?;
    let (input, function) = header(input, linkage)?;
    let (input, _) = opt(token(";")).parse(input)?;
    Ok((input, Statement::Function(Box::new(function))))
}

fn labelled(input: Input<'_>) -> Parsed<'_, Statement> {
    let (input, label) = terminated(name, token(":")).parse(input)?;
    let (input, statement) = match peek_dotted(input) {
        ".callprototype" => {
            let (input, ((), signature)) = signature(input.skip_token(), token("_"))?;
            (input, Statement::CallPrototype { label, signature: Box::new(signature) })
        }
        ".calltargets" => {
            let (input, targets) = commas(name).parse(input.skip_token())?;
            (input, Statement::CallTargets { label, targets })
        }
        ".branchtargets" => {
            let (input, targets) = branch_targets(input.skip_token())?;
            (input, Statement::BranchTargets { label, targets })
        }
        _ => return Ok((input, Statement::Label(label))),
    };
    Ok((cut(token(";")).parse(input)?.0, statement))
}

fn branch_targets(input: Input<'_>) -> Parsed<'_, Vec<Spanned<Name>>> {
    let (input, entries) = commas(|input| range(input, true)).parse(input)?;
    Ok((input, entries.iter().flat_map(|(label, count)| label.spelled_out(*count)).collect()))
}
