//! From an instruction back to the PTX, and to the source that was compiled into it.

use std::fmt;

use super::{FunctionId, Program};
use crate::Span;
use crate::abi::check::Site;
use crate::syntax::ast::{Annotation, Instruction, Item, Location};
use crate::syntax::parser;
use crate::syntax::visit::Visitor;

/// Where an instruction came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Provenance {
    /// Its opcode and modifiers.
    pub instruction: String,
    /// Its place in the PTX.
    pub ptx: Line,
    /// Its line of source, and then the call that was inlined, as far as `.loc` directives give them.
    pub source: Vec<Line>,
}

/// A line of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// The file's name.
    pub file: String,
    /// Counted from 1.
    pub number: usize,
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.number)
    }
}

impl Program {
    pub(crate) fn site(&self, function: FunctionId, instruction: Span) -> Site {
        let start = self[function].body.map_or(0, |body| body.span.range().start);
        Site { function, offset: (instruction.range().start - start) as u32 }
    }

    /// `None` if the program has no such instruction.
    pub fn provenance(&self, site: Site) -> Option<Provenance> {
        let function = self.functions.get(site.function)?;
        let (source, start) = (&self.sources[function.source], function.body?.span.range().start);
        let mut search = Search { start: start + site.offset as usize, locations: Vec::new(), found: None };
        search.visit_block(&self.body(site.function).ok()?);
        let span = search.found?;

        let items = parser::outline(source).ok()?.items;
        let line = |location: &Location| {
            items.iter().find_map(|item| match item {
                Item::Annotation(Annotation::File { index, path, .. }) if *index == location.file => {
                    Some(Line { file: path.clone(), number: location.line as usize })
                }
                _ => None,
            })
        };
        Some(Provenance {
            instruction: source.slice(span).into(),
            ptx: Line { file: source.name().into(), number: source.position(span).line },
            source: search.locations.iter().filter_map(line).collect(),
        })
    }
}

struct Search {
    start: usize,
    /// Those of the last `.loc` before it that has a line.
    locations: Vec<Location>,
    found: Option<Span>,
}

impl Visitor<'_> for Search {
    fn visit_annotation(&mut self, annotation: &Annotation) {
        if let Annotation::Loc { location, inlined } = annotation
            && location.line != 0
            && self.found.is_none()
        {
            self.locations = [*location].into_iter().chain(inlined.as_ref().map(|call| call.at)).collect();
        }
    }

    fn visit_instruction(&mut self, instruction: &Instruction) {
        if instruction.span.range().start == self.start {
            self.found = Some(instruction.span);
        }
    }
}
