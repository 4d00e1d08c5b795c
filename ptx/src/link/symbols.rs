//! Gives every name its function or variable, choosing among the definitions of names that modules share.

use std::collections::HashMap;

use super::entity::Origin;
use super::initializer::Initial;
use super::{Function, FunctionId, Program, Symbol, Variable, VariableId};
use crate::syntax::ast::{self, Item, Linkage, Name, Spanned};
use crate::syntax::parser::{self, SkippedBody};
use crate::syntax::visit::Visitor;
use crate::{Error, Span};

/// What is left to lay out once all names are known.
#[derive(Default)]
pub(super) struct Pending {
    pub initializers: HashMap<VariableId, Initial>,
    /// The bodies that may declare global or constant variables.
    pub bodies: Vec<FunctionId>,
}

/// How firmly a declaration claims its name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Declared,
    Weak,
    /// The largest wins, unless one has an initialiser.
    Common {
        initialized: bool,
        size: u64,
    },
    Strong,
}

impl Strength {
    fn of_definition(linkage: Option<Linkage>) -> Self {
        if linkage == Some(Linkage::Weak) { Self::Weak } else { Self::Strong }
    }

    fn is_exclusive(self) -> bool {
        matches!(self, Self::Strong | Self::Common { initialized: true, .. })
    }
}

struct Collector<'a> {
    program: &'a mut Program,
    strengths: HashMap<Symbol, Strength>,
    aliases: HashMap<FunctionId, FunctionId>,
    pending: Pending,
    /// The names to which the current source gives a linkage in any of their declarations.
    shared: HashMap<Name, Linkage>,
}

pub(super) fn collect(program: &mut Program) -> Result<Pending, Error> {
    let (strengths, aliases, pending, shared) = Default::default();
    let mut collector = Collector { program, strengths, aliases, pending, shared };
    for source in 0..collector.program.sources.len() {
        collector.add_source(source)?;
    }
    collector.add_inner_declarations()?;

    let Collector { program, aliases, pending, .. } = collector;
    for symbol in program.scopes.iter_mut().chain([&mut program.exports]).flat_map(HashMap::values_mut) {
        if let Some(&target) = symbol.function().and_then(|alias| aliases.get(&alias)) {
            *symbol = Symbol::Function(target);
        }
    }
    Ok(pending)
}

impl Collector<'_> {
    fn add_source(&mut self, source: usize) -> Result<(), Error> {
        let module = parser::outline(&self.program.sources[source])?;
        let origin = Origin { source, target: module.target.sm, version: module.version };
        self.program.scopes.push(HashMap::new());
        self.shared = shared_names(&module.items);
        let mut aliases = Vec::new();
        for item in module.items {
            match item {
                Item::Function(function) => self.add_function(function.body, function, origin)?,
                Item::Variable(variable) => {
                    variable.names().try_for_each(|name| self.add_variable(name, &variable, source))?;
                }
                Item::Alias { name, target } => aliases.push((name, target)),
                Item::Annotation(_) => {}
            }
        }
        aliases.iter().try_for_each(|(name, target)| self.add_alias(name, target, source))
    }

    /// The symbol that a name already has, or else `fresh`, which then has the name.
    fn bind(&mut self, name: &Name, source: usize, fresh: Symbol) -> Symbol {
        let Program { scopes, exports, .. } = &mut *self.program;
        *scopes[source].entry(name.clone()).or_insert_with(|| match self.shared.contains_key(name) {
            true => *exports.entry(name.clone()).or_insert(fresh),
            false => fresh,
        })
    }

    /// Whether a declaration takes the symbol over.
    fn claim(&mut self, symbol: Symbol, strength: Strength, span: Span) -> Result<bool, Error> {
        let held = self.strengths.entry(symbol).or_insert(Strength::Declared);
        if held.is_exclusive() && strength.is_exclusive() {
            return Err(self.conflict(symbol, "is already defined", span));
        }
        let wins = strength > *held;
        *held = strength.max(*held);
        Ok(wins)
    }

    fn conflict(&self, symbol: Symbol, problem: &str, span: Span) -> Error {
        let (name, earlier) = match symbol {
            Symbol::Function(id) => (&self.program[id].name, self.program[id].span),
            Symbol::Variable(id) => (&self.program[id].name, self.program[id].span),
        };
        let place = self.program.sources.iter().find(|source| source.contains(earlier));
        let place = place.map(|source| format!(" at {}:{}", source.name(), source.position(earlier).line));
        Error::invalid(format!("`{name}` {problem}{}", place.unwrap_or_default())).at(span)
    }

    fn add_function<B>(
        &mut self,
        body: Option<SkippedBody>,
        declaration: ast::Function<B>,
        origin: Origin,
    ) -> Result<(), Error> {
        let strength = body.map_or(Strength::Declared, |_| Strength::of_definition(declaration.linkage));
        let function = Function::new(declaration, body, origin);
        let fresh = Symbol::Function(self.program.functions.next_key());
        let symbol = self.bind(&function.name, origin.source, fresh);
        match symbol {
            _ if symbol == fresh => {
                self.strengths.insert(symbol, strength);
                self.program.functions.push(function);
            }
            Symbol::Function(id) if self.program[id].is_kernel == function.is_kernel => {
                if self.claim(symbol, strength, function.span)? {
                    self.aliases.remove(&id);
                    self.program.functions[id] = function;
                }
            }
            _ => return Err(self.conflict(symbol, "is declared as something else", function.span)),
        }
        Ok(())
    }

    fn add_variable(
        &mut self,
        name: Spanned<Name>,
        declaration: &ast::Variable<()>,
        source: usize,
    ) -> Result<(), Error> {
        let variable = Variable::new(name, declaration)?;
        let initial = Initial::of(declaration, source);
        let strength = match declaration.linkage {
            Some(Linkage::Extern) => Strength::Declared,
            Some(Linkage::Common) => Strength::Common { initialized: initial.is_some(), size: variable.size },
            linkage => Strength::of_definition(linkage),
        };
        let fresh = Symbol::Variable(self.program.variables.next_key());
        let symbol = self.bind(&variable.name, source, fresh);
        if symbol == fresh {
            self.program.variables.push(variable.clone());
        }
        let Some(id) = symbol.variable().filter(|&id| self.program[id].space == variable.space) else {
            return Err(self.conflict(symbol, "is declared as something else", variable.span));
        };
        // Each module's code relies on the alignment that it declared.
        let align = variable.align.max(self.program[id].align);
        if self.claim(symbol, strength, variable.span)? {
            self.program.variables[id] = variable;
            self.pending.initializers.remove(&id);
            self.pending.initializers.extend(initial.map(|initial| (id, initial)));
        }
        self.program.variables[id].align = align;
        Ok(())
    }

    fn add_alias(
        &mut self,
        name: &Spanned<Name>,
        target: &Spanned<Name>,
        source: usize,
    ) -> Result<(), Error> {
        let function = |name: &Spanned<Name>| {
            let id = self.program.scopes[source].get(&name.node).and_then(|symbol| symbol.function());
            id.filter(|&id| !self.program[id].is_kernel).ok_or_else(|| {
                Error::invalid(format!("`{name}` is not a declared device function")).at(name.span)
            })
        };
        let (alias, aliased) = (function(name)?, function(target)?);
        if !self.program[aliased].is_defined() {
            return Err(Error::invalid(format!("`{target}` needs a body to have an alias")).at(target.span));
        }
        let strength = Strength::of_definition(self.shared.get(&name.node).copied());
        if self.claim(Symbol::Function(alias), strength, name.span)? {
            self.aliases.insert(alias, aliased);
        }
        Ok(())
    }

    /// Declares the functions that bodies declare, and notes the bodies that layout must read.
    fn add_inner_declarations(&mut self) -> Result<(), Error> {
        for id in self.program.functions.keys() {
            let Function { source, target, version, body, .. } = self.program[id];
            // A body that does not parse fails whatever reaches it, and nothing else.
            if body.is_some_and(|body| body.has_symbols)
                && let Ok(body) = self.program.body(id)
            {
                let mut inner = InnerFunctions(Vec::new());
                inner.visit_block(&body);
                for function in inner.0 {
                    self.shared = function
                        .linkage
                        .map(|linkage| (function.name.node.clone(), linkage))
                        .into_iter()
                        .collect();
                    self.add_function(None, function.clone(), Origin { source, target, version })?;
                }
                self.pending.bodies.push(id);
            }
        }
        Ok(())
    }
}

fn shared_names(items: &[Item<SkippedBody, ()>]) -> HashMap<Name, Linkage> {
    let mut names = HashMap::new();
    for item in items {
        match item {
            Item::Function(ast::Function { linkage: Some(linkage), name, .. }) => {
                names.insert(name.node.clone(), *linkage);
            }
            Item::Variable(variable @ ast::Variable { linkage: Some(linkage), .. }) => {
                names.extend(variable.names().map(|name| (name.node, *linkage)));
            }
            _ => {}
        }
    }
    names
}

struct InnerFunctions<'ast>(Vec<&'ast ast::Function>);

impl<'ast> Visitor<'ast> for InnerFunctions<'ast> {
    fn visit_function(&mut self, function: &'ast ast::Function) {
        self.0.push(function);
    }
}
