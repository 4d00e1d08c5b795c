//! Turns an initialiser into the offsets and values of a variable's elements.

use crate::syntax::ast::{self, InitialValue, Type};
use crate::syntax::parser::{self, InitializerEvent, MAX_VARIABLE_BYTES};
use crate::{Error, Source, Span};

/// An initialiser that is not yet read, and the shape that it must fit.
pub(super) struct Initial {
    pub source: usize,
    span: Span,
    /// One for each level of braces, outermost first.
    levels: Vec<Level>,
    size: u64,
}

#[derive(Clone, Copy)]
struct Level {
    extent: Option<u64>,
    /// The size of one element at this level.
    stride: u64,
}

/// A pair of braces that is being read.
struct List {
    start: u64,
    length: u64,
}

impl Initial {
    pub fn of<I>(variable: &ast::Variable<I>, source: usize) -> Option<Self> {
        let (components, scalar) = match variable.ty {
            Type::Scalar(scalar) => (None, scalar),
            Type::Vector(length, scalar) => (Some(Some(length.into())), scalar),
            Type::Opaque(_) => return None,
        };
        let span = variable.initializer.as_ref()?.span;
        let mut size = u64::from(scalar.bytes());
        let mut levels = Vec::new();
        for extent in variable.dimensions.iter().copied().chain(components).rev() {
            levels.push(Level { extent, stride: size });
            size *= extent.unwrap_or(0);
        }
        levels.reverse();
        Some(Self { source, span, levels, size })
    }

    /// Hands each value and its offset in the variable to `store`, in ascending order. Returns the
    /// variable's size, which for an open array is known only now.
    pub fn read(
        &self,
        source: &Source,
        mut store: impl FnMut(u64, InitialValue) -> Result<(), Error>,
    ) -> Result<u64, Error> {
        let mut lists = Vec::new();
        let mut size = self.size;
        parser::read_initializer(source, self.span, |event, span| {
            let at_elements = lists.len() == self.levels.len();
            match event {
                InitializerEvent::Open if at_elements => {
                    Err(Error::invalid("expected one value here, not a list"))
                }
                InitializerEvent::Open => {
                    self.next_offset(&mut lists).map(|start| lists.push(List { start, length: 0 }))
                }
                InitializerEvent::Value(value) if at_elements => {
                    self.next_offset(&mut lists).and_then(|offset| store(offset, value))
                }
                InitializerEvent::Value(_) => {
                    Err(Error::invalid("an array or a vector takes a list in braces"))
                }
                InitializerEvent::Close => {
                    let list = lists.pop().expect("the parser pairs braces");
                    size = size.max(list.length * self.levels[lists.len()].stride);
                    Ok(())
                }
            }
            .map_err(|error| error.at(span))
        })?;
        Ok(size)
    }

    /// Takes the next element of the innermost list.
    fn next_offset(&self, lists: &mut [List]) -> Result<u64, Error> {
        let Some((list, outer)) = lists.split_last_mut() else { return Ok(0) };
        let Level { extent, stride } = self.levels[outer.len()];
        if extent == Some(list.length) {
            return Err(Error::invalid(format!("too many values for {} elements", list.length)));
        }
        let offset = list.start + list.length * stride;
        if offset + stride > MAX_VARIABLE_BYTES {
            return Err(Error::limit(format!("a variable of more than {MAX_VARIABLE_BYTES} bytes")));
        }
        list.length += 1;
        Ok(offset)
    }
}
