//! Joins modules into a [`Program`]: resolves their names, lays out their data, and tells what a kernel reaches.
//!
//! Linking reads only the top level of each module. A function's body is parsed when it is asked for.

mod data;
mod entity;
mod initializer;
mod layout;
mod marks;
mod provenance;
mod reach;
mod summary;
mod symbols;

use std::collections::HashMap;
use std::sync::OnceLock;

use cranelift_entity::{EntityRef, PrimaryMap};
pub use data::{Chunk, Data, Relocation};
pub use entity::{Function, FunctionId, Parameter, Storage, Symbol, Variable, VariableId};
pub use provenance::{Line, Provenance};
pub use reach::Resources;

use crate::syntax::ast::{self, Name};
use crate::syntax::parser;
use crate::{Error, Source, Span};

/// The most that a kernel's parameters can take, as in CUDA.
pub const MAX_PARAMETER_BYTES: u32 = 32_764;

/// Linked PTX modules.
#[derive(Debug, Default)]
pub struct Program {
    sources: Vec<Source>,
    /// The module-scope names of each source.
    scopes: Vec<HashMap<Name, Symbol>>,
    /// The names that sources share.
    exports: HashMap<Name, Symbol>,
    functions: PrimaryMap<FunctionId, Function>,
    variables: PrimaryMap<VariableId, Variable>,
    /// The global and constant variables within bodies, by the span of the declared name.
    body_variables: HashMap<Span, VariableId>,
    data: Data,
    gap: u64,
    /// The functions whose addresses are in `data`, and where.
    functions_in_data: Vec<(u64, FunctionId)>,
    address_taken: OnceLock<Vec<FunctionId>>,
    launchable: OnceLock<Vec<FunctionId>>,
}

impl Program {
    /// Indexes and links the sources. A name that is declared but nowhere defined is no error here: it fails
    /// only the kernels that reach it.
    pub fn link(sources: Vec<Source>) -> Result<Self, Error> {
        Self::link_with_gaps(sources, 0)
    }

    /// The same, with `gap` unused bytes after each global and constant variable.
    pub fn link_with_gaps(sources: Vec<Source>, gap: u64) -> Result<Self, Error> {
        let mut program = Self { sources, gap, ..Self::default() };
        match symbols::collect(&mut program).and_then(|pending| layout::lay_out(&mut program, pending)) {
            Ok(()) => Ok(program),
            Err(error) => Err(program.locate(error)),
        }
    }

    /// Checks the syntax of all that linking skipped, function bodies above all.
    pub fn check(&self) -> Result<(), Error> {
        self.sources.iter().try_for_each(parser::check)
    }

    /// The linked sources.
    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// Attaches the source of an error's span, if it is one of this program's.
    pub fn locate(&self, error: Error) -> Error {
        self.sources.iter().fold(error, Error::in_source)
    }

    /// Every kernel and device function, defined or not.
    pub fn functions(&self) -> impl Iterator<Item = FunctionId> {
        self.functions.keys()
    }

    /// The kernels that are defined, in the order of declaration.
    pub fn kernels(&self) -> impl Iterator<Item = FunctionId> {
        self.functions().filter(|&id| self[id].is_kernel && self[id].is_defined())
    }

    /// What the host can mean by a name: the shared symbol, and then those of single sources.
    pub fn lookup<'a>(&'a self, name: &'a str) -> impl Iterator<Item = Symbol> + 'a {
        [&self.exports].into_iter().chain(&self.scopes).filter_map(move |scope| scope.get(name).copied())
    }

    /// The defined kernel of this name.
    pub fn kernel(&self, name: &str) -> Option<FunctionId> {
        self.lookup(name).filter_map(Symbol::function).find(|&id| self[id].is_kernel && self[id].is_defined())
    }

    /// The function behind a handle, as `program[id]` also gives.
    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id]
    }

    /// The module-scope variable of this name in the module's [`data`](Self::data).
    pub fn variable(&self, name: &str) -> Option<&Variable> {
        let mut variables = self.lookup(name).filter_map(Symbol::variable).map(|id| &self[id]);
        variables.find(|variable| variable.storage == Storage::Data)
    }

    /// Every variable in the module's [`data`](Self::data), those of function bodies too.
    pub fn data_variables(&self) -> impl Iterator<Item = &Variable> {
        self.variables.values().filter(|variable| variable.storage == Storage::Data)
    }

    /// The names that other modules can see or must supply, each with whether it is defined here.
    pub fn shared_names(&self) -> impl Iterator<Item = (&str, bool)> {
        self.exports.iter().map(|(name, &symbol)| match symbol {
            Symbol::Function(id) => (&**name, self[id].is_defined()),
            Symbol::Variable(id) => (&**name, self[id].storage != Storage::Undefined),
        })
    }

    /// The memory that holds the global and constant variables.
    pub fn data(&self) -> &Data {
        &self.data
    }

    /// Parses a function's body.
    pub fn body(&self, id: FunctionId) -> Result<ast::Block, Error> {
        let function = &self[id];
        let fail = |error: Error| Err(self.locate(error.at(function.span)));
        let Some(body) = function.body else {
            return fail(Error::invalid(format!(
                "`{}` is declared, but no module defines it",
                function.name
            )));
        };
        if function.parameter_bytes > MAX_PARAMETER_BYTES {
            return fail(Error::limit(format!(
                "a kernel's parameters can take {MAX_PARAMETER_BYTES} bytes at most"
            )));
        }
        parser::body(&self.sources[function.source], body.span)
    }

    /// What a name at module scope means in the source of `function`.
    pub fn resolve(&self, function: FunctionId, name: &str) -> Option<Symbol> {
        self.scopes[self[function].source].get(name).copied()
    }

    /// The variable of a `.global` or `.const` declaration in a [`body`](Self::body). For a range it is the
    /// first, and the others have the handles that follow.
    pub fn body_variable(&self, declaration: &ast::Variable) -> Option<VariableId> {
        self.body_variables.get(&declaration.name.span).copied()
    }

    /// The first function whose address an initialiser puts in this part of the data.
    pub fn function_stored_in(&self, part: std::ops::Range<u64>) -> Option<FunctionId> {
        self.functions_in_data.iter().find(|(offset, _)| part.contains(offset)).map(|&(_, id)| id)
    }

    /// The value of a pointer to the function.
    pub fn address_of(&self, function: FunctionId) -> u64 {
        // C++ marks a pointer to a virtual member function by its low bit.
        (function.index() as u64 + 1) * 8
    }
}

impl std::ops::Index<FunctionId> for Program {
    type Output = Function;

    fn index(&self, id: FunctionId) -> &Function {
        &self.functions[id]
    }
}

impl std::ops::Index<VariableId> for Program {
    type Output = Variable;

    fn index(&self, id: VariableId) -> &Variable {
        &self.variables[id]
    }
}
