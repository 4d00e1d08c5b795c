//! Address operands, and `cvta` and `isspacep`.
//!
//! An address in the constant space is an offset in the module's data, so that it fits in 32 bits.

use std::ops::Range;

use super::scope::{Binding, Place};
use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::ir::{Builder, Input, Op, Space, Type, Unary, Value};
use crate::syntax::ast::StateSpace::{self, Const, Global, Local, Param, Shared};
use crate::syntax::ast::{Address, Operand, ScalarType, Spanned, Word};

/// Whether a generic address is one of shared, or of local, memory.
pub fn is_in_window(builder: &mut Builder, address: Value, space: Space) -> Value {
    let start = space.window().expect("a space with a window") << 32;
    is_within(builder, address, start..start + (1 << 32))
}

fn is_within(builder: &mut Builder, value: Value, range: Range<u64>) -> Value {
    let distance = builder.sub(value, range.start);
    builder.less(false, distance, range.end - range.start)
}

/// The address of the aligned `i32` that holds an address's byte, and the position of that byte's bits in it.
pub fn containing_word(builder: &mut Builder, address: Value) -> (Value, Value) {
    let low = builder.resize(address, Type::I32, false);
    let misalignment = builder.and(low, 3);
    let excess = builder.resize(misalignment, builder.ty(address), false);
    (builder.sub(address, excess), builder.mul(misalignment, 8))
}

impl Lowering<'_> {
    /// A variable's address in the space in which we keep it.
    pub fn address_of(&mut self, place: Place) -> Value {
        self.add(place.base, place.offset)
    }

    /// The address that a program gets when it names a variable.
    pub fn take_address(&mut self, place: Place, ty: Type) -> Value {
        self.took_parameter_address |= place.declared == Param && place.space == Space::Local;
        let address = match (place.declared, place.space) {
            (Const, Space::Global) => self.constant(Type::I64, place.offset),
            // A built-in routine's data. Programs take a global address to be the generic one.
            (Global, Space::Local) => {
                let offset = self.address_of(place);
                self.compute(Op::ToGeneric(Space::Local), &[offset], Type::I64)
            }
            _ => self.address_of(place),
        };
        self.reinterpret(address, ty, false)
    }

    /// The address that a program gets when it names `array[index]`.
    pub fn take_element_address(&mut self, array: &str, index: &Address, ty: Type) -> Result<Value> {
        let (place, bytes) = self.element(array, index)?;
        let (start, bytes) = (self.take_address(place, ty), self.resize(bytes, ty, true));
        Ok(self.add(start, bytes))
    }

    /// Evaluates `[base+offset]` or `array[index]` for an access to `space`.
    pub fn address(
        &mut self,
        operand: &Spanned<Operand>,
        space: Option<StateSpace>,
    ) -> Result<(Space, Value)> {
        let located = match &operand.node {
            Operand::Address(address) => self.displaced(address, space),
            Operand::Element(array, index) => self.element(array, index).and_then(|(place, bytes)| {
                let (space, start) = self.locate(place, space)?;
                Ok((space, self.add(start, bytes)))
            }),
            _ => Err(Error::invalid("expected an address in brackets")),
        };
        located.map_err(|error| error.at(operand.span))
    }

    fn locate(&mut self, place: Place, space: Option<StateSpace>) -> Result<(Space, Value)> {
        if space.is_some_and(|space| space.base() != place.declared) {
            return Err(Error::invalid(format!("this variable is in `{}` space", place.declared)));
        }
        Ok((place.space, self.address_of(place)))
    }

    fn displaced(&mut self, address: &Address, declared: Option<StateSpace>) -> Result<(Space, Value)> {
        let binding = address.base.as_ref().map(|name| self.lookup(name)).transpose()?;
        if let Some(Binding::Memory(place)) = binding {
            let (space, start) = self.locate(place, declared)?;
            return Ok((space, self.add(start, address.offset.cast_unsigned())));
        }
        let space = match declared {
            None => Space::Generic,
            Some(Global | Const) => Space::Global,
            // The address of a device function's parameter is a local one.
            Some(Local | StateSpace::ParamFunc) => Space::Local,
            Some(Param) if self.took_parameter_address => Space::Local,
            Some(Param | StateSpace::ParamEntry) => Space::Param,
            Some(_) => Space::Shared,
        };
        let mut base = self.base_register(address)?;
        if self.ty(base).bits() < 32 {
            base = self.resize(base, Type::I32, false);
        }
        if self.ty(base).bits() < space.address_type().bits() && declared != Some(Const) {
            return Err(Error::invalid("a global or generic address needs a register of 64 bits").tolerated());
        }
        // A register of 32 bits and its offset wrap together.
        let sum = self.add(base, address.offset.cast_unsigned());
        let sum = self.resize(sum, space.address_type(), false);
        Ok((space, if declared == Some(Const) { self.in_module_data(sum) } else { sum }))
    }

    fn in_module_data(&mut self, offset: Value) -> Value {
        let data = self.input(Input::ModuleData(Type::I64));
        self.add(data, offset)
    }

    fn base_register(&mut self, address: &Address) -> Result<Value> {
        let Some(name) = &address.base else { return Ok(self.constant(Type::I64, 0)) };
        let register = self.register(name, None)?;
        let contents = self.get(register);
        if !self.ty(contents).is_integer() {
            return Err(Error::invalid(format!("`{}` is not an integer register", name.node)));
        }
        Ok(contents)
    }

    /// An array, and the offset in it of an element.
    fn element(&mut self, array: &str, index: &Address) -> Result<(Place, Value)> {
        let Binding::Memory(place) = self.lookup(array)? else {
            return Err(Error::invalid(format!("`{array}` is not an array")));
        };
        let register = self.base_register(index)?;
        let variable_part = self.resize(register, place.space.address_type(), true);
        let index = self.add(variable_part, index.offset.cast_unsigned());
        Ok((place, self.mul(index, u64::from(place.element_size))))
    }

    pub fn cvta(&mut self, instruction: &mut Instruction) -> Result {
        let to_specific = instruction.flag(Word::To);
        let declared = take_window(instruction)?;
        let ty = instruction.ty(&[ScalarType::U64])?;
        let [destination, source] = instruction.operands()?;
        let address = self.read(source, ty)?;
        let variable = match &source.node {
            Operand::Name(name) | Operand::Offset(name, _) | Operand::Element(name, _) => self.find(name)?,
            _ => None,
        };
        let space = match (variable, declared) {
            // A variable may be kept in another space than its own.
            (Some(Binding::Memory(place)), _) if place.declared == declared || place.declared == Param => {
                place.space
            }
            (Some(Binding::Memory(place)), _) => {
                return self.locate(place, Some(declared)).map(drop).map_err(Error::tolerated);
            }
            (_, Global | Const) => Space::Global,
            (_, Shared) => Space::Shared,
            (_, Local) => Space::Local,
            _ => Space::Param,
        };
        let converted = match (space, declared == Const, to_specific) {
            (Space::Global, true, false) => self.in_module_data(address),
            (Space::Global, true, true) => self.distance_from(Input::ModuleData(Type::I64), address),
            (Space::Global, ..) if self.origin == super::Origin::Builtin => address,
            (Space::Global, ..) => self.unary(Unary::AssumeGlobal, address),
            (Space::Param, _, true) => self.distance_from(Input::ParameterBlock(Type::I64), address),
            _ => {
                let offset = self.resize(address, Type::I32, false);
                match to_specific {
                    true => self.resize(offset, Type::I64, false),
                    false => self.compute(Op::ToGeneric(space), &[offset], Type::I64),
                }
            }
        };
        self.write(destination, converted)
    }

    fn distance_from(&mut self, start: Input, address: Value) -> Value {
        let start = self.input(start);
        self.sub(address, start)
    }

    pub fn isspacep(&mut self, instruction: &mut Instruction) -> Result {
        let space = take_window(instruction)?;
        let [destination, source] = instruction.operands()?;
        let address = self.read(source, ScalarType::U64).or_else(|_| self.read(source, ScalarType::U32))?;
        let address = self.resize(address, Type::I64, false);
        let is_inside = self.is_in_space(address, space);
        self.write(destination, is_inside)
    }

    fn is_in_space(&mut self, address: Value, space: StateSpace) -> Value {
        let (start, range) = match space {
            Shared => return is_in_window(self, address, Space::Shared),
            Local => return is_in_window(self, address, Space::Local),
            Const => (Input::ModuleData(Type::I64), self.program.data().constants()),
            Param => (Input::ParameterBlock(Type::I64), 0..self.unit.parameter_bytes.into()),
            _ => {
                let others = [Shared, Local, Const].map(|other| self.is_in_space(address, other));
                let elsewhere = others.into_iter().reduce(|a, b| self.or(a, b)).expect("three spaces");
                return self.not(elsewhere);
            }
        };
        let offset = self.distance_from(start, address);
        is_within(self, offset, range)
    }
}

fn take_window(instruction: &mut Instruction) -> Result<StateSpace> {
    let space = instruction.space_among(&[Global, Shared, Local, Const, Param])?;
    space
        .map(StateSpace::base)
        .ok_or_else(|| Error::invalid(format!("`{}` needs a state space", instruction.opcode)))
}
