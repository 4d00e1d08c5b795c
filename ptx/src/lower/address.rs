//! Address operands, and `cvta` and `isspacep`.

use super::scope::{Binding, Place};
use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::ir::{Conversion, Input, Op, Space, Type, Unary, Value};
use crate::syntax::ast::{Address, Operand, ScalarType, Spanned, StateSpace, Word};

/// Where we keep what PTX puts in a state space.
fn space_of(space: Option<StateSpace>) -> Result<Space> {
    Ok(match space {
        None => Space::Generic,
        Some(StateSpace::Global | StateSpace::Const) => Space::Global,
        Some(StateSpace::Shared) => Space::Shared,
        Some(StateSpace::Local) => Space::Local,
        Some(StateSpace::Param) => Space::Param,
        Some(other) => return Err(Error::invalid(format!("`{other}` has no addresses"))),
    })
}

impl Lowering<'_> {
    pub fn address_of(&mut self, place: Place) -> Value {
        let base = match place.base {
            Some(input) => self.input(input),
            None => self.i32(0),
        };
        self.add(base, place.offset)
    }

    /// Evaluates `[base+offset]` or `array[index]` for an access to `space`.
    pub fn address(
        &mut self,
        operand: &Spanned<Operand>,
        space: Option<StateSpace>,
    ) -> Result<(Space, Value)> {
        let located = match &operand.node {
            Operand::Address(address) => self.displaced(address, space),
            Operand::Element(..) => self.element_address(operand),
            _ => Err(Error::invalid("expected an address in brackets")),
        };
        located.map_err(|error| error.at(operand.span))
    }

    fn displaced(&mut self, address: &Address, space: Option<StateSpace>) -> Result<(Space, Value)> {
        let binding = address.base.as_ref().map(|name| self.lookup(name)).transpose()?;
        let (space, base) = match binding {
            Some(Binding::Memory(place)) if space.is_none_or(|space| space == place.declared) => {
                (place.space, self.address_of(place))
            }
            Some(Binding::Memory(place)) => {
                return Err(Error::invalid(format!("this variable is in `{}` space", place.declared)));
            }
            _ => {
                let space = self.space_of_register_address(space)?;
                (space, self.base_register(address, space.address_type(), false)?)
            }
        };
        Ok((space, self.add(base, address.offset.cast_unsigned())))
    }

    /// The address of a device function's parameter is a local one.
    fn space_of_register_address(&self, space: Option<StateSpace>) -> Result<Space> {
        if space == Some(StateSpace::Param) && self.took_parameter_address {
            Ok(Space::Local)
        } else {
            space_of(space)
        }
    }

    fn base_register(&mut self, address: &Address, ty: Type, signed: bool) -> Result<Value> {
        let Some(name) = &address.base else { return Ok(self.constant(ty, 0)) };
        let register = self.register(name, None)?;
        let contents = self.get(register);
        if !self.ty(contents).is_integer() {
            return Err(Error::invalid(format!("`{}` is not an integer register", name.node)));
        }
        Ok(self.resize(contents, ty, signed))
    }

    pub fn element_address(&mut self, operand: &Spanned<Operand>) -> Result<(Space, Value)> {
        let Operand::Element(array, index) = &operand.node else {
            return Err(Error::invalid("expected an array's element"));
        };
        let Binding::Memory(place) = self.lookup(array)? else {
            return Err(Error::invalid(format!("`{array}` is not an array")));
        };
        let variable_part = self.base_register(index, place.space.address_type(), true)?;
        let index = self.add(variable_part, index.offset.cast_unsigned());
        let (start, bytes) = (self.address_of(place), self.mul(index, u64::from(place.element_size)));
        Ok((place.space, self.add(start, bytes)))
    }

    pub fn cvta(&mut self, instruction: &mut Instruction) -> Result {
        let to_specific = instruction.flag(Word::To);
        let declared = instruction.space().ok_or_else(|| Error::invalid("`cvta` needs a state space"))?;
        let ty = instruction.ty(&[ScalarType::U64])?;
        let [destination, source] = instruction.operands()?;
        let address = self.read(source, ty)?;
        let space = match &source.node {
            // A variable may be kept in another space than its own.
            Operand::Name(name) | Operand::Offset(name, _)
                if let Some(Binding::Memory(place)) = self.find(name)? =>
            {
                place.space
            }
            _ => self.space_of_register_address(Some(declared))?,
        };
        let converted = match (space, to_specific) {
            (Space::Global, _) => self.unary(Unary::AssumeGlobal, address),
            (Space::Param, true) => {
                let block = self.input(Input::ParameterBlock(Type::I64));
                self.sub(address, block)
            }
            (_, true) => {
                let offset = self.resize(address, Type::I32, false);
                self.resize(offset, Type::I64, false)
            }
            (_, false) => {
                let offset = self.resize(address, Type::I32, false);
                self.compute(Op::ToGeneric(space), &[offset], Type::I64)
            }
        };
        self.write(destination, converted)
    }

    pub fn isspacep(&mut self, instruction: &mut Instruction) -> Result {
        let space = instruction.space().ok_or_else(|| Error::invalid("`isspacep` needs a state space"))?;
        if matches!(space, StateSpace::Const | StateSpace::Param) {
            return Err(Error::unsupported(format!("`isspacep{space}` is not supported")));
        }
        let space = space_of(Some(space))?;
        self.compute_from(instruction, [ScalarType::U64], |this, [address]| {
            let window = this.convert(Conversion::High, address, Type::I32);
            let mut is_in = |space: Space| this.equal(window, space.window().unwrap_or_default());
            if space != Space::Global {
                return is_in(space);
            }
            let (shared, local) = (is_in(Space::Shared), is_in(Space::Local));
            let elsewhere = this.or(shared, local);
            this.not(elsewhere)
        })
    }
}
