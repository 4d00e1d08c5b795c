//! Reads and writes operands.
//!
//! A register only has to have the size of the instruction's type, not its kind. The values of `.f32` and
//! `.f64` are floats in the IR, and those of every other type integers.

use super::scope::{Binding, undeclared};
use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::ir::{Space, Type, Value, Values, Variable};
use crate::syntax::ast::{self, Operand, ScalarType, Selector, Spanned, TypeClass};

pub fn ir_type(ty: ScalarType) -> Type {
    match ty {
        ScalarType::Pred => Type::Bool,
        ScalarType::F32 => Type::F32,
        ScalarType::F64 => Type::F64,
        _ => Type::integer(ty.bytes()),
    }
}

pub fn is_signed(ty: ScalarType) -> bool {
    ty.class() == TypeClass::Signed
}

/// The untyped PTX type of an integer or a boolean.
pub fn untyped(ty: Type) -> ScalarType {
    match ty.bits() {
        1 => ScalarType::Pred,
        8 => ScalarType::B8,
        16 => ScalarType::B16,
        32 => ScalarType::B32,
        _ => ScalarType::B64,
    }
}

/// Whether a register may be wider than the instruction's type, as for `ld`, `st` and `cvt`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    Exact,
    OrWider,
}

impl Lowering<'_> {
    /// Lowers `op d, a, b…`, where the sources have the given types.
    pub fn compute_from<const N: usize>(
        &mut self,
        instruction: &Instruction,
        types: [ScalarType; N],
        compute: impl FnOnce(&mut Self, [Value; N]) -> Value,
    ) -> Result {
        let Some((destination, sources)) =
            instruction.operands.split_first().filter(|(_, sources)| sources.len() == N)
        else {
            let (opcode, found) = (instruction.opcode, instruction.operands.len());
            return Err(Error::invalid(format!("`{opcode}` takes {} operands here, not {found}", N + 1)));
        };
        let values = sources
            .iter()
            .zip(types)
            .map(|(source, ty)| self.read(source, ty))
            .collect::<Result<Values>>()?;
        let result = compute(self, std::array::from_fn(|index| values[index]));
        self.write(destination, result)
    }

    pub fn read(&mut self, operand: &Spanned<Operand>, ty: ScalarType) -> Result<Value> {
        self.read_fitting(operand, ty, Fit::Exact)
    }

    pub fn read_fitting(&mut self, operand: &Spanned<Operand>, ty: ScalarType, fit: Fit) -> Result<Value> {
        let value = match &operand.node {
            Operand::Name(name) => self.read_part(name, None, ty, fit),
            Operand::Select(name, Selector::Component(index)) => self.read_part(name, Some(*index), ty, fit),
            Operand::Constant(constant) => match constant.to_bits(ty) {
                Some(bits) => Ok(self.constant(ir_type(ty), bits)),
                None => Err(Error::invalid(format!("this constant cannot be a `{ty}`"))),
            },
            Operand::Not(predicate) if ty == ScalarType::Pred => {
                self.read(predicate, ty).map(|holds| self.not(holds))
            }
            Operand::Offset(name, offset) if ir_type(ty).is_integer() => {
                self.read_part(name, None, ty, fit).map(|base| self.add(base, offset.cast_unsigned()))
            }
            Operand::Element(..) if ir_type(ty).is_integer() => {
                self.element_address(operand).map(|(_, address)| self.resize(address, ir_type(ty), false))
            }
            Operand::Vector(only) if only.len() == 1 => self.read_fitting(&only[0], ty, fit),
            _ => Err(Error::invalid(format!("expected a register or a constant of type `{ty}`"))),
        };
        value.map_err(|error| error.at(operand.span))
    }

    pub fn read_name(&mut self, name: &str, ty: ScalarType) -> Result<Value> {
        self.read_part(name, None, ty, Fit::Exact)
    }

    fn read_part(&mut self, name: &str, component: Option<u8>, ty: ScalarType, fit: Fit) -> Result<Value> {
        let number = match self.find(name)? {
            Some(Binding::Register(_)) => {
                let register = self.register(name, component)?;
                let contents = self.get(register);
                check_size(name, self.ty(contents), ir_type(ty), fit)?;
                return Ok(self.reinterpret(contents, ir_type(ty), false));
            }
            Some(Binding::Memory(place)) if place.space == Space::Global && ty.bits() < 64 => {
                return Err(Error::unsupported(format!("the address of `{name}` needs 64 bits")));
            }
            Some(Binding::Memory(place)) => {
                self.took_parameter_address |=
                    place.declared == ast::StateSpace::Param && place.space == Space::Local;
                self.address_of(place)
            }
            Some(Binding::Function(function)) => {
                let address = self.program.address_of(function);
                self.constant(Type::I64, address)
            }
            Some(_) => return Err(Error::invalid(format!("`{name}` has no value"))),
            None => self.special_register(name, component)?.ok_or_else(|| undeclared(name))?,
        };
        if ty == ScalarType::Pred {
            return Err(Error::invalid(format!("`{name}` is not a predicate")));
        }
        Ok(self.reinterpret(number, ir_type(ty), false))
    }

    /// The same bits as another type, extended or truncated to its size.
    pub fn reinterpret(&mut self, value: Value, ty: Type, signed: bool) -> Value {
        if self.ty(value).bits() == ty.bits() {
            return self.bitcast(value, ty);
        }
        let bits = self.bits(value);
        let resized = self.resize(bits, ty.as_integer(), signed);
        self.bitcast(resized, ty)
    }

    pub fn register(&mut self, name: &str, component: Option<u8>) -> Result<Variable> {
        let Binding::Register(components) = self.lookup(name)? else {
            return Err(Error::invalid(format!("`{name}` is not a register")));
        };
        match (&components[..], component) {
            (&[only], None) => Ok(only),
            (_, None) => Err(Error::invalid(format!("`{name}` is a vector, where a scalar is expected"))),
            (_, Some(index)) => components
                .get(usize::from(index))
                .copied()
                .ok_or_else(|| Error::invalid(format!("`{name}` has no such component"))),
        }
    }

    pub fn write(&mut self, operand: &Spanned<Operand>, value: Value) -> Result {
        self.write_fitting(operand, value, Fit::Exact, false)
    }

    /// `signed` says how the value fills a wider register.
    pub fn write_fitting(
        &mut self,
        operand: &Spanned<Operand>,
        value: Value,
        fit: Fit,
        signed: bool,
    ) -> Result {
        let (name, component) = match &operand.node {
            Operand::Sink => return Ok(()),
            Operand::Name(name) => (name, None),
            Operand::Select(name, Selector::Component(index)) => (name, Some(*index)),
            Operand::Vector(only) if only.len() == 1 => {
                return self.write_fitting(&only[0], value, fit, signed);
            }
            _ => return Err(Error::invalid("expected a register to write to").at(operand.span)),
        };
        let register = self.register(name, component).map_err(|error| error.at(operand.span))?;
        let ty = self.function.variables[register];
        check_size(name, ty, self.ty(value), fit).map_err(|error| error.at(operand.span))?;
        let contents = self.reinterpret(value, ty, signed);
        self.set(register, contents);
        Ok(())
    }

    /// Writes `d` or `d|p`.
    pub fn write_pair(&mut self, operand: &Spanned<Operand>, first: Value, second: Value) -> Result {
        let Operand::Pair(pair) = &operand.node else { return self.write(operand, first) };
        self.write(&pair[0], first)?;
        self.write(&pair[1], second)
    }

    /// The components of `{a, b}` or of a vector register, or else the operand alone.
    pub fn components(&mut self, operand: &Spanned<Operand>) -> Result<Vec<Spanned<Operand>>> {
        Ok(match &operand.node {
            Operand::Vector(components) => components.clone(),
            Operand::Name(name) => {
                let length = match self.find(name).map_err(|error| error.at(operand.span))? {
                    Some(Binding::Register(components)) if components.len() > 1 => components.len() as u8,
                    None if super::special::is_vector(name) => 4,
                    _ => return Ok(vec![operand.clone()]),
                };
                let select = |index| Operand::Select(name.clone(), Selector::Component(index));
                (0..length).map(|index| Spanned { node: select(index), span: operand.span }).collect()
            }
            _ => vec![operand.clone()],
        })
    }

    /// The components of an operand that must have this many.
    pub fn vector(&mut self, operand: &Spanned<Operand>, length: usize) -> Result<Vec<Spanned<Operand>>> {
        let components = self.components(operand)?;
        if components.len() == length {
            return Ok(components);
        }
        Err(Error::invalid(format!("expected {length} components, not {}", components.len()))
            .at(operand.span))
    }
}

fn check_size(name: &str, register: Type, wanted: Type, fit: Fit) -> Result {
    let is_wider = fit == Fit::OrWider && wanted != Type::Bool && register.bits() > wanted.bits();
    if register.bits() == wanted.bits() || is_wider {
        return Ok(());
    }
    let describe =
        |ty: Type| if ty == Type::Bool { "a predicate".to_owned() } else { format!("{} bits", ty.bits()) };
    Err(Error::invalid(format!(
        "`{name}` holds {}, but the instruction needs {}",
        describe(register),
        describe(wanted)
    )))
}
