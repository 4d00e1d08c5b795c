//! Declarations, and what names mean.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::operand::ir_type;
use super::{Lowering, Origin, Result, legacy};
use crate::abi::module_header;
use crate::ir::{Access, Block, Frame, Input, SlotData, Space, Type, Value, Variable};
use crate::syntax::ast::{self, Name, ScalarType, Signature, Spanned, StateSpace, Statement};
use crate::{Error, FunctionId, Storage, Symbol, VariableId};

#[derive(Clone)]
pub enum Binding<'a> {
    /// One variable for each component. A `.b128` register has two.
    Register(SmallVec<[Variable; 4]>),
    Memory(Place),
    Function(FunctionId),
    /// A texture or surface reference.
    Reference(VariableId),
    Label(Block),
    Prototype(&'a Signature),
    CallTargets(&'a [Spanned<Name>]),
    BranchTargets(&'a [Spanned<Name>]),
}

/// A variable in memory.
#[derive(Clone, Copy)]
pub struct Place {
    /// The space that PTX knows it by.
    pub declared: StateSpace,
    /// The space in which we keep it.
    pub space: Space,
    pub base: Value,
    pub offset: u64,
    pub size: u64,
    pub element_size: u32,
}

#[derive(Default)]
pub struct Scope<'a> {
    names: FxHashMap<Name, Binding<'a>>,
    /// Declarations like `%r<100>`, by prefix. Their members join `names` when they are first used.
    ranges: FxHashMap<&'a str, &'a ast::Variable>,
}

impl<'a> Scope<'a> {
    /// The range that holds a name, and the name's index in it.
    fn range_of(&self, name: &str) -> Option<(&'a ast::Variable, u32)> {
        let first_digit = name.trim_end_matches(|c: char| c.is_ascii_digit()).len();
        (first_digit..name.len()).find_map(|split| {
            let (range, index) = (*self.ranges.get(&name[..split])?, name[split..].parse().ok()?);
            (Some(index) < range.count).then_some((range, index))
        })
    }
}

impl<'a> Lowering<'a> {
    /// Opens a scope that already holds the block's labels, since jumps can go forwards.
    pub fn enter_scope(&mut self, block: &'a ast::Block) -> Result {
        self.scopes.push(Scope::default());
        for statement in &block.statements {
            match statement {
                Statement::Label(label) => {
                    let target = self.function.add_block();
                    self.bind(label, Binding::Label(target))?;
                }
                Statement::CallPrototype { label, signature } => {
                    self.bind(label, Binding::Prototype(signature))?
                }
                Statement::CallTargets { label, targets } => {
                    self.bind(label, Binding::CallTargets(targets))?
                }
                Statement::BranchTargets { label, targets } => {
                    self.bind(label, Binding::BranchTargets(targets))?
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn innermost(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("a function has a scope")
    }

    pub fn bind(&mut self, name: &Spanned<Name>, binding: Binding<'a>) -> Result {
        match self.innermost().names.insert(name.node.clone(), binding) {
            Some(_) if name.node != "_" => {
                Err(Error::invalid(format!("`{}` is declared twice", name.node)).at(name.span))
            }
            _ => Ok(()),
        }
    }

    /// Returns the variable, unless the declaration is of a range.
    pub fn declare(&mut self, variable: &'a ast::Variable) -> Result<Option<Binding<'a>>> {
        if variable.count.is_some() {
            self.innermost().ranges.insert(&variable.name, variable);
            return Ok(None);
        }
        let binding = self.allocate(variable, 0).map_err(|error| error.at(variable.name.span))?;
        self.bind(&variable.name, binding.clone())?;
        Ok(Some(binding))
    }

    fn allocate(&mut self, variable: &ast::Variable, index: u32) -> Result<Binding<'a>> {
        let (declared, size, align) = (variable.space, variable.size(), u64::from(variable.alignment()));
        let (space, base, offset) = match declared {
            StateSpace::Reg => {
                let components = register_types(variable)?.into_iter().map(|ty| self.variable(ty));
                return Ok(Binding::Register(components.collect()));
            }
            StateSpace::Shared if variable.is_open_array() => (Space::Shared, Some(Input::DynamicShared), 0),
            StateSpace::Shared => (Space::Shared, None, self.unit.place_shared(size, align)),
            StateSpace::Local => (Space::Local, Some(self.slot(size, align)), 0),
            StateSpace::Param if self.program[self.id].version < legacy::EXPLICIT_VERSION => {
                return Err(Error::unsupported(
                    "parameters in a kernel's body need a list instead, and PTX 1.4",
                ));
            }
            // Arguments are copied in pieces of up to 8 bytes.
            StateSpace::Param => (Space::Local, Some(self.slot(size, align.max(8))), 0),
            _ => {
                let first = self
                    .program
                    .body_variable(variable)
                    .ok_or_else(|| Error::internal("a variable was not linked"))?;
                return self
                    .module_variable(VariableId::new(first.index() + index as usize))
                    .map(Binding::Memory);
            }
        };
        let base = self.start_of(base);
        Ok(Binding::Memory(Place { declared, space, base, offset, size, element_size: variable.ty.size() }))
    }

    /// An input, or else the start of shared or local memory.
    fn start_of(&mut self, base: Option<Input>) -> Value {
        match base {
            Some(input) => self.input(input),
            None => self.i32(0),
        }
    }

    pub fn slot(&mut self, size: u64, align: u64) -> Input {
        Input::Slot(self.function.slots.push(SlotData { size, align, frame: Frame::OUTERMOST }))
    }

    fn module_variable(&mut self, id: VariableId) -> Result<Place> {
        let variable = &self.program[id];
        let (name, size) = (&variable.name, variable.size);
        let (space, base, offset) = match variable.storage {
            Storage::Data if self.origin == Origin::Builtin => {
                (Space::Local, Some(self.builtin_data(variable)), 0)
            }
            Storage::Data => (Space::Global, Some(Input::ModuleData(Type::I64)), variable.offset),
            Storage::DynamicShared => {
                let shared = &mut self.unit.module.shared;
                shared.align = shared.align.max(variable.align.into());
                (Space::Shared, Some(Input::DynamicShared), 0)
            }
            Storage::Shared | Storage::Local => {
                let (is_shared, align) = (variable.storage == Storage::Shared, variable.align.into());
                let offset = match self.unit.offsets.get(&id) {
                    Some(&offset) => offset,
                    None if is_shared => self.unit.place_shared(size, align),
                    None => self.unit.module.local.reserve(size, align),
                };
                self.unit.offsets.insert(id, offset);
                (if is_shared { Space::Shared } else { Space::Local }, None, offset)
            }
            Storage::Opaque | Storage::Reference => {
                return Err(Error::unsupported(format!(
                    "`{name}` is a sampler, or a reference that has an initialiser or lies in a function"
                )));
            }
            Storage::Undefined => {
                return Err(Error::unsupported(format!("`{name}` is declared, but no module defines it")));
            }
        };
        let (mut base, mut offset) = (self.start_of(base), offset);
        if variable.managed && variable.storage == Storage::Data {
            let field = self.add(base, module_header::MANAGED);
            base = self.load(Access::weak(Space::Global), field, Type::I64);
            offset -= self.program.data().managed.start;
        }
        Ok(Place { declared: variable.space, space, base, offset, size, element_size: variable.ty.size() })
    }

    /// What a name means here, if it is declared.
    pub fn find(&mut self, name: &str) -> Result<Option<Binding<'a>>> {
        for depth in (0..self.scopes.len()).rev() {
            if let Some(binding) = self.scopes[depth].names.get(name) {
                return Ok(Some(binding.clone()));
            }
            if let Some((range, index)) = self.scopes[depth].range_of(name) {
                let binding = self.allocate(range, index)?;
                self.scopes[depth].names.insert(name.into(), binding.clone());
                return Ok(Some(binding));
            }
        }
        Ok(match self.program.resolve(self.id, name) {
            Some(Symbol::Function(function)) => Some(Binding::Function(function)),
            Some(Symbol::Variable(variable)) if self.program[variable].storage == Storage::Reference => {
                Some(Binding::Reference(variable))
            }
            Some(Symbol::Variable(variable)) => Some(Binding::Memory(self.module_variable(variable)?)),
            None => None,
        })
    }

    pub fn lookup(&mut self, name: &str) -> Result<Binding<'a>> {
        self.find(name)?.ok_or_else(|| undeclared(name))
    }

    pub fn label(&mut self, name: &str) -> Result<Block> {
        match self.lookup(name)? {
            Binding::Label(block) => Ok(block),
            _ => Err(Error::invalid(format!("`{name}` is not a label"))),
        }
    }
}

pub fn undeclared(name: &str) -> Error {
    Error::invalid(format!("`{name}` is not declared"))
}

/// The types of a register's components.
pub fn register_types(register: &ast::Variable) -> Result<Vec<Type>> {
    match register.ty {
        _ if !register.dimensions.is_empty() => Err(Error::invalid("a register cannot be an array")),
        ast::Type::Scalar(ScalarType::B128) | ast::Type::Vector(_, ScalarType::B128) => {
            Ok(vec![Type::I64; 2])
        }
        ast::Type::Scalar(scalar) => Ok(vec![ir_type(scalar)]),
        ast::Type::Vector(length, scalar) => Ok(vec![ir_type(scalar); length.into()]),
        ast::Type::Opaque(_) => Ok(vec![Type::I64]),
    }
}
