//! Reads and writes operands.
//!
//! A register only has to have the size of the instruction's type, not its kind. The values of `.f32` and
//! `.f64` are floats in the IR, and those of every other type integers.

use super::scope::{Binding, undeclared};
use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::ir::{Type, Value, Values, Variable};
use crate::syntax::ast::{Constant, Operand, ScalarType, Selector, Spanned, TypeClass};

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

/// An operand that must be an integer constant, from zero to `limit`.
pub fn immediate(operand: &Spanned<Operand>, limit: u64) -> Result<u64> {
    match &operand.node {
        Operand::Constant(constant) if let Some(value) = constant.integer() => match value <= limit {
            true => Ok(value),
            false => Err(Error::invalid(format!("expected a constant from 0 to {limit}")).at(operand.span)),
        },
        _ => Err(Error::invalid("expected an integer constant").at(operand.span)),
    }
}

/// The two halves of a constant of `.b128`, or else the operand as it is.
pub fn widen_constant(operand: &Spanned<Operand>) -> Spanned<Operand> {
    let Operand::Constant(constant) = operand.node else { return operand.clone() };
    let high = Constant::Signed(if let Constant::Signed(low) = constant { low >> 63 } else { 0 });
    let halves = [constant, high].map(|half| Spanned { node: Operand::Constant(half), span: operand.span });
    Spanned { node: Operand::Vector(halves.into()), span: operand.span }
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
        self.compute_fitting(instruction, types, Fit::Exact, compute)
    }

    pub fn compute_fitting<const N: usize>(
        &mut self,
        instruction: &Instruction,
        types: [ScalarType; N],
        fit: Fit,
        compute: impl FnOnce(&mut Self, [Value; N]) -> Value,
    ) -> Result {
        let operands = instruction.exactly(N + 1)?;
        let (destination, sources) = (&operands[0], &operands[1..]);
        let values = sources
            .iter()
            .zip(types)
            .map(|(source, ty)| self.read_fitting(source, ty, fit))
            .collect::<Result<Values>>()?;
        let result = compute(self, std::array::from_fn(|index| values[index]));
        self.write_fitting(destination, result, fit, false)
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
                None => {
                    let error = Error::invalid(format!("this constant cannot be a `{ty}`"));
                    Err(if constant.integer().is_none() { error.tolerated() } else { error })
                }
            },
            Operand::Not(predicate) if ty == ScalarType::Pred => {
                self.read(predicate, ty).map(|holds| self.not(holds))
            }
            Operand::Offset(name, offset) if ir_type(ty).is_integer() => self
                .read_part(name, None, ty, fit)
                .map(|base| self.add(base, offset.cast_unsigned()))
                .map_err(Error::tolerated),
            Operand::Element(array, index) if ir_type(ty).is_integer() => {
                self.take_element_address(array, index, ir_type(ty))
            }
            Operand::Vector(only) if only.len() == 1 => self.read_fitting(&only[0], ty, fit),
            other => {
                let error = Error::invalid(format!("expected a register or a constant of type `{ty}`"));
                let is_compound =
                    matches!(other, Operand::Offset(..) | Operand::Element(..) | Operand::Vector(_));
                Err(if is_compound { error.tolerated() } else { error })
            }
        };
        value.map_err(|error| error.at(operand.span))
    }

    pub fn read_name(&mut self, name: &str, ty: ScalarType) -> Result<Value> {
        self.read_part(name, None, ty, Fit::Exact)
    }

    fn read_part(&mut self, name: &str, component: Option<u8>, ty: ScalarType, fit: Fit) -> Result<Value> {
        let number = match self.find(name)? {
            Some(Binding::Register(_)) => {
                let (register, _) = self.fitting_register(name, component, fit)?;
                let contents = self.get(register);
                check_size(name, self.ty(contents), ir_type(ty), fit)?;
                return Ok(self.reinterpret(contents, ir_type(ty), false));
            }
            Some(Binding::Memory(place)) => self.take_address(place, ir_type(ty).as_integer()),
            Some(Binding::Function(function)) => {
                let address = self.program.address_of(function);
                self.constant(Type::I64, address)
            }
            Some(Binding::Reference(reference)) => self.bound_handle(reference),
            Some(_) => return Err(Error::invalid(format!("`{name}` has no value"))),
            None => self.special_register(name, component)?.ok_or_else(|| undeclared(name))?,
        };
        if ty == ScalarType::Pred {
            return Err(Error::invalid(format!("`{name}` is not a predicate")).tolerated());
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

    /// A register. Where a `.b128` one stands for something narrower, its low half and then its high one.
    fn fitting_register(
        &mut self,
        name: &str,
        component: Option<u8>,
        fit: Fit,
    ) -> Result<(Variable, Option<Variable>)> {
        if let (Binding::Register(halves), None, Fit::OrWider) = (self.lookup(name)?, component, fit)
            && let [low, high] = halves[..]
            && self.function.variables[low] == Type::I64
        {
            return Ok((low, Some(high)));
        }
        Ok((self.register(name, component)?, None))
    }

    pub fn register(&mut self, name: &str, component: Option<u8>) -> Result<Variable> {
        let Binding::Register(components) = self.lookup(name)? else {
            return Err(Error::invalid(format!("`{name}` is not a register")));
        };
        match (&components[..], component) {
            (&[only], None) => Ok(only),
            (_, None) => {
                Err(Error::invalid(format!("`{name}` is a vector, where a scalar is expected")).tolerated())
            }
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
            Operand::Pair(pair) if pair[1].node == Operand::Sink => {
                return self.write_fitting(&pair[0], value, fit, signed);
            }
            Operand::Vector(_) => {
                return Err(Error::invalid("expected one register to write to").tolerated().at(operand.span));
            }
            _ => return Err(Error::invalid("expected a register to write to").at(operand.span)),
        };
        if super::special::is_vector(name) && self.find(name)?.is_none() {
            return Err(Error::invalid(format!("`{name}` cannot be written")).tolerated().at(operand.span));
        }
        let (register, high) =
            self.fitting_register(name, component, fit).map_err(|error| error.at(operand.span))?;
        let ty = self.function.variables[register];
        check_size(name, ty, self.ty(value), fit).map_err(|error| error.at(operand.span))?;
        let contents = self.reinterpret(value, ty, signed);
        self.set(register, contents);
        if let Some(high) = high {
            let fill = if signed { self.sshr(contents, 63) } else { self.constant(Type::I64, 0) };
            self.set(high, fill);
        }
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
