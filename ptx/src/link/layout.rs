//! Places the global and constant variables in the module's data, and writes their initial values.

use std::collections::HashMap;

use cranelift_entity::EntityRef;

use super::data::MAX_FILLED_GAP;
use super::initializer::Initial;
use super::symbols::Pending;
use super::{Data, Program, Relocation, Storage, Symbol, Variable, VariableId};
use crate::syntax::ast::{Block, InitialValue, Name, ScalarType, Spanned, StateSpace, Statement, TypeClass};
use crate::syntax::parser::MAX_VARIABLE_BYTES;
use crate::{Error, Span};

/// Ranges let a short text declare very many variables.
const MAX_VARIABLES: usize = 1 << 20;

struct Layout<'a> {
    program: &'a mut Program,
    /// The space whose variables are being placed.
    space: StateSpace,
    /// Whether those are its managed ones.
    managed: bool,
    references: Vec<Reference>,
    /// The variables of the enclosing blocks, while a body is read.
    scopes: Vec<HashMap<Name, VariableId>>,
}

/// An address in an initialiser, which can be completed once its variable is placed.
struct Reference {
    place: Relocation,
    variable: VariableId,
    /// Whether it is an address in the constant space, and so only an offset in the data.
    is_offset: bool,
}

pub(super) fn lay_out(program: &mut Program, pending: Pending) -> Result<(), Error> {
    let outside_bodies: Vec<_> = program.variables.keys().collect();
    let bodies = pending.bodies.iter().map(|&id| Ok((program.body(id)?, program[id].source)));
    let bodies = bodies.collect::<Result<Vec<_>, Error>>()?;
    let mut references = Vec::new();
    for space in [StateSpace::Const, StateSpace::Global] {
        let mut layout = Layout { program, space, managed: false, references, scopes: Vec::new() };
        outside_bodies.iter().try_for_each(|&id| layout.place(id, pending.initializers.get(&id)))?;
        bodies.iter().try_for_each(|(body, source)| layout.place_block(body, *source))?;
        references = layout.references;
        if space == StateSpace::Const {
            program.data.constants_end = program.data.size;
        }
    }

    let size = program.data.size;
    let managed: Vec<_> = outside_bodies.into_iter().filter(|&id| program[id].managed).collect();
    if let Some(align) = managed.iter().map(|&id| program[id].align).max() {
        // The gap keeps a chunk of initial bytes from spanning both allocations.
        let start = (size + MAX_FILLED_GAP + 1).next_multiple_of(align.into());
        program.data.size = start;
        let mut layout =
            Layout { program, space: StateSpace::Global, managed: true, references, scopes: Vec::new() };
        managed.iter().try_for_each(|&id| layout.place(id, pending.initializers.get(&id)))?;
        references = layout.references;
        program.data.managed = start..std::mem::replace(&mut program.data.size, size);
    } else {
        program.data.managed = size..size;
    }

    let mut offsets = Data { chunks: std::mem::take(&mut program.data.chunks), ..Data::default() };
    for Reference { mut place, variable, is_offset } in references {
        place.target = place.target.wrapping_add(program.variables[variable].offset);
        place.managed = program.variables[variable].managed;
        if is_offset { &mut offsets } else { &mut program.data }.relocations.push(place);
    }
    program.data.chunks = offsets.relocated(0, 0).collect();
    Ok(())
}

impl Layout<'_> {
    fn place_block(&mut self, block: &Block, source: usize) -> Result<(), Error> {
        self.scopes.push(HashMap::new());
        for statement in &block.statements {
            match statement {
                Statement::Block(inner) => self.place_block(inner, source)?,
                Statement::Variable(variable)
                    if matches!(variable.space, StateSpace::Global | StateSpace::Const) =>
                {
                    let next = self.program.variables.next_key();
                    let first = *self.program.body_variables.entry(variable.name.span).or_insert(next);
                    for (id, name) in (first.index()..).map(VariableId::new).zip(variable.names()) {
                        if first == next {
                            // The host has no name for it, so it need not share it.
                            self.program
                                .variables
                                .push(Variable { managed: false, ..Variable::new(name.clone(), variable)? });
                        }
                        self.scopes.last_mut().expect("pushed above").insert(name.node, id);
                        self.place(id, Initial::of(variable, source).as_ref())?;
                    }
                }
                _ => {}
            }
        }
        self.scopes.pop();
        Ok(())
    }

    fn place(&mut self, id: VariableId, initial: Option<&Initial>) -> Result<(), Error> {
        let Variable { space, storage, ty, mut size, align, span, managed, .. } = self.program[id];
        let (Storage::Data, Some(scalar), true) =
            (storage, ty.scalar(), (space, managed) == (self.space, self.managed))
        else {
            return Ok(());
        };
        let start = self.program.data.size.next_multiple_of(align.into());
        if let Some(initial) = initial {
            let source = self.program.sources[initial.source].clone();
            size = initial
                .read(&source, |offset, value| self.store(start + offset, scalar, value, initial.source))?;
        }
        let variable = &mut self.program.variables[id];
        (variable.offset, variable.size) = (start, size);
        self.grow((start + size).saturating_add(self.program.gap), align, span)
    }

    fn grow(&mut self, end: u64, align: u32, span: Span) -> Result<(), Error> {
        if end > MAX_VARIABLE_BYTES {
            return Err(
                Error::limit(format!("the variables take more than {MAX_VARIABLE_BYTES} bytes")).at(span)
            );
        }
        if self.program.variables.len() > MAX_VARIABLES {
            return Err(Error::limit(format!("more than {MAX_VARIABLES} variables")).at(span));
        }
        let data = &mut self.program.data;
        (data.size, data.align) = (end, data.align.max(align));
        Ok(())
    }

    fn store(
        &mut self,
        offset: u64,
        ty: ScalarType,
        value: InitialValue,
        source: usize,
    ) -> Result<(), Error> {
        let bits = match value {
            _ if matches!(ty, ScalarType::F16 | ScalarType::F16x2) => {
                return Err(Error::invalid(format!(
                    "a `{ty}` variable cannot have an initialiser; declare its bits"
                )));
            }
            InitialValue::Constant(constant) => constant.to_bits(ty),
            InitialValue::Address { name, offset: addend, byte, generic } => {
                let fits = ty.class() != TypeClass::Float
                    && if byte.is_some() { ty.bytes() == 1 } else { matches!(ty.bytes(), 4 | 8) };
                let first = byte.map_or(0, usize::from);
                let place = Relocation {
                    offset,
                    target: addend as u64,
                    managed: false,
                    bytes: first..first + ty.bytes() as usize,
                };
                fits.then(|| self.address(&name, place, generic, source)).transpose()?
            }
            InitialValue::Field { .. } => None,
        };
        let error = || Error::invalid(format!("this is not a value of type `{ty}`"));
        let bits =
            bits.ok_or_else(|| if ty.class() == TypeClass::Bits { error().tolerated() } else { error() })?;
        self.program.data.append(offset, &u128::from(bits).to_le_bytes()[..ty.bytes() as usize]);
        Ok(())
    }

    /// The bits to store now for an address, which for a variable leaves a relocation to complete them.
    fn address(
        &mut self,
        name: &Spanned<Name>,
        place: Relocation,
        generic: bool,
        source: usize,
    ) -> Result<u64, Error> {
        let in_body = self.scopes.iter().rev().find_map(|scope| scope.get(&name.node)).copied();
        let symbol = in_body.map(Symbol::Variable).or(self.program.scopes[source].get(&name.node).copied());
        let error = match symbol {
            Some(Symbol::Function(id)) => {
                self.program.functions_in_data.push((place.offset, id));
                return Ok(self.program.address_of(id).wrapping_add(place.target) >> (8 * place.bytes.start));
            }
            Some(Symbol::Variable(id)) => match self.program[id].storage {
                Storage::Data => {
                    let is_offset = !generic && self.program[id].space == StateSpace::Const;
                    if is_offset || place.bytes.len() != 4 {
                        self.references.push(Reference { place, variable: id, is_offset });
                        return Ok(0);
                    }
                    Error::unsupported(format!("the address of `{name}` does not fit in 32 bits; use `.u64`"))
                }
                Storage::Undefined => {
                    Error::unsupported(format!("`{name}` is declared, but no module defines it"))
                }
                Storage::Opaque | Storage::Reference => {
                    Error::unsupported(format!("`{name}` is opaque, and has no address"))
                }
                _ => Error::invalid(format!(
                    "`{name}` is not a global or constant variable, so has no fixed address"
                )),
            },
            None => Error::invalid(format!("`{name}` is not declared")),
        };
        Err(error.at(name.span))
    }
}
