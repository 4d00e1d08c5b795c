//! The grammar, in nom.
//!
//! A rule looks at the next token to choose its way, and never goes back over more than a few, so parsing
//! takes linear time and the first mismatch is the error. Each token takes the space that follows it.

mod annotation;
mod expression;
mod function;
mod initializer;
mod input;
mod instruction;
mod lexical;
mod module;
mod token;
mod variable;

pub(crate) use initializer::InitializerEvent;
use input::Input;
pub use input::{MAX_NESTING, MAX_RANGE_BYTES};
pub(crate) use module::SkippedBody;
use module::{Check, Detail, Outline, Whole};
pub use variable::MAX_VARIABLE_BYTES;

use super::ast::{Block, Module};
use crate::{Error, Source, Span};

/// Parses a whole module, or reports its first error.
pub fn parse(source: &Source) -> Result<Module, Error> {
    parse_module::<Whole>(source)
}

/// Finds the first syntax error, without building the whole tree.
pub(crate) fn check(source: &Source) -> Result<(), Error> {
    parse_module::<Check>(source).map(drop)
}

/// Parses a module but for its bodies, initialisers and debugging sections.
pub(crate) fn outline(source: &Source) -> Result<Module<SkippedBody, ()>, Error> {
    // A stray brace in a body misleads the scan, which then stumbles far from the cause.
    parse_module::<Outline>(source).map_err(|error| check(source).err().unwrap_or(error))
}

fn parse_module<D: Detail>(source: &Source) -> Result<Module<D::Body, D::Initializer>, Error> {
    let bytes = source.text().len();
    if bytes > Source::MAX_BYTES {
        let (name, limit) = (source.name(), Source::MAX_BYTES);
        return Err(Error::limit(format!("{name} has {bytes} bytes of PTX, and the limit is {limit}")));
    }
    Input::run(source, source.span(0..bytes), module::module::<D>)
}

/// Parses a body that [`outline`] skipped.
pub(crate) fn body(source: &Source, span: Span) -> Result<Block, Error> {
    Input::run(source, span, function::block)
}

/// Hands the pieces of the initialiser at `span` to `sink`, in order.
pub(crate) fn read_initializer(
    source: &Source,
    span: Span,
    mut sink: impl FnMut(InitializerEvent, Span) -> Result<(), Error>,
) -> Result<(), Error> {
    Input::run(source, span, |input| initializer::events(input, &mut sink))
}
