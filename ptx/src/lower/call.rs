//! Calls, and the passing of parameters and results.
//!
//! Everything is passed by value, as integers: a register as its components, and a `.param` variable as pieces
//! of up to 8 bytes. So any two declarations of the same sizes agree, as they do in PTX's ABI.

use super::control::name_of;
use super::operand::{Fit, untyped};
use super::scope::{Binding, Place, register_types};
use super::{Instruction, Lowering, Result};
use crate::abi::Fault;
use crate::ir::{Access, Block, Op, Space, Terminator, Type, Value, Values};
use crate::syntax::ast::{self, Operand, ScalarType, Signature, Spanned, StateSpace, Word};
use crate::{Error, FunctionId};

/// Past this, passing a variable in pieces would take unreasonably long.
const MAX_PARAMETER_BYTES: u64 = 64 << 10;

/// The pieces in which a parameter or a result is passed.
fn pieces(variable: &ast::Variable) -> Result<Vec<Type>> {
    let (size, name) = (variable.size(), &variable.name);
    if variable.space == StateSpace::Reg {
        let as_bits = |ty: Type| if ty.is_float() { ty.as_integer() } else { ty };
        return Ok(register_types(variable)?.into_iter().map(as_bits).collect());
    }
    if variable.is_open_array() {
        return Err(Error::unsupported("a parameter without a size is not supported").at(name.span));
    }
    if size > MAX_PARAMETER_BYTES {
        return Err(
            Error::limit(format!("a parameter can take {MAX_PARAMETER_BYTES} bytes at most")).at(name.span)
        );
    }
    let tail = [4, 2, 1].into_iter().filter(|&bytes| size & u64::from(bytes) != 0).map(Type::integer);
    Ok(std::iter::repeat_n(Type::I64, (size / 8) as usize).chain(tail).collect())
}

/// A signature, as the pieces of its parameters and of its results.
#[derive(PartialEq)]
pub struct Convention {
    pub parameters: Vec<Vec<Type>>,
    pub results: Vec<Vec<Type>>,
}

impl Convention {
    pub fn of(signature: &Signature) -> Result<Self> {
        let all = |variables: &[ast::Variable]| variables.iter().map(pieces).collect::<Result<Vec<_>>>();
        Ok(Self { parameters: all(&signature.parameters)?, results: all(&signature.returns)? })
    }
}

/// `call (results), callee, (arguments), prototype;`
struct Call<'i> {
    results: &'i [Spanned<Operand>],
    callee: &'i Spanned<Operand>,
    arguments: &'i [Spanned<Operand>],
    prototype: Option<&'i Spanned<Operand>>,
}

impl<'i> Call<'i> {
    fn parse(mut operands: &'i [Spanned<Operand>]) -> Result<Self> {
        let list = |operands: &mut &'i [Spanned<Operand>]| match operands.split_first() {
            Some((Spanned { node: Operand::List(items), .. }, rest)) => {
                *operands = rest;
                &items[..]
            }
            _ => &[],
        };
        let results = list(&mut operands);
        let callee = operands.split_off_first().ok_or_else(|| Error::invalid("`call` needs a function"))?;
        let arguments = list(&mut operands);
        match operands {
            [] | [_] => Ok(Self { results, callee, arguments, prototype: operands.first() }),
            [_, extra, ..] => Err(Error::invalid("`call` has too many operands").at(extra.span)),
        }
    }
}

impl<'a> Lowering<'a> {
    pub fn receive_parameters(&mut self) -> Result {
        let function = &self.program[self.id];
        if function.is_kernel {
            for (parameter, layout) in function.signature.parameters.iter().zip(&function.parameters) {
                let (offset, size, element_size) =
                    (layout.offset.into(), layout.size.into(), parameter.ty.size());
                let place = Place {
                    declared: StateSpace::Param,
                    space: Space::Param,
                    base: None,
                    offset,
                    size,
                    element_size,
                };
                self.bind(&parameter.name, Binding::Memory(place))?;
            }
            return Ok(());
        }
        for parameter in &function.signature.parameters {
            let binding = self.declare_passed(parameter)?;
            let values: Values =
                pieces(parameter)?.into_iter().map(|ty| self.function.add_param(Block::ENTRY, ty)).collect();
            self.scatter(&binding, &values)?;
        }
        for result in &function.signature.returns {
            let (binding, pieces) = (self.declare_passed(result)?, pieces(result)?);
            self.function.returns.extend(&pieces);
            self.results.push((binding, pieces));
        }
        Ok(())
    }

    fn declare_passed(&mut self, variable: &'a ast::Variable) -> Result<Binding<'a>> {
        self.declare(variable)?
            .ok_or_else(|| Error::invalid("a parameter cannot be a range").at(variable.name.span))
    }

    pub fn return_to_caller(&mut self) -> Result {
        let mut values = Vec::new();
        for (binding, pieces) in self.results.clone() {
            values.extend(self.gather(&binding, &pieces)?);
        }
        let is_kernel = self.program[self.id].is_kernel;
        self.leave(if is_kernel { Terminator::Exit } else { Terminator::Return(values) });
        Ok(())
    }

    pub fn call(&mut self, instruction: &mut Instruction) -> Result {
        instruction.flag(Word::Uni);
        let call = Call::parse(instruction.operands)?;
        let direct = match self.lookup(name_of(call.callee)?).map_err(|error| error.at(call.callee.span))? {
            Binding::Function(function) => Some(function),
            _ => None,
        };
        let (convention, candidates) = match direct {
            Some(function) => (Convention::of(&self.program[function].signature)?, Vec::new()),
            None => self.possible_callees(&call)?,
        };
        if (convention.parameters.len(), convention.results.len())
            != (call.arguments.len(), call.results.len())
        {
            let (parameters, results) = (convention.parameters.len(), convention.results.len());
            let message = format!("the function takes {parameters} arguments and returns {results} results");
            return Err(Error::invalid(message).at(call.callee.span));
        }

        let mut arguments = Vec::new();
        for (argument, pieces) in call.arguments.iter().zip(&convention.parameters) {
            arguments.extend(self.argument(argument, pieces).map_err(|error| error.at(argument.span))?);
        }
        let returned = match direct {
            Some(function) => self
                .call_function(function, &arguments, &convention)
                .map_err(|error| error.at(call.callee.span))?,
            None => self.call_indirectly(call.callee, &candidates, &arguments, &convention)?,
        };
        let mut returned = &returned[..];
        for (result, pieces) in call.results.iter().zip(&convention.results) {
            let values = returned.split_off(..pieces.len()).unwrap_or_default();
            if result.node != Operand::Sink {
                let binding = self.lookup(name_of(result)?);
                binding
                    .and_then(|binding| self.scatter(&binding, values))
                    .map_err(|error| error.at(result.span))?;
            }
        }
        Ok(())
    }

    fn call_function(
        &mut self,
        function: FunctionId,
        arguments: &[Value],
        convention: &Convention,
    ) -> Result<Values> {
        let callee = &self.program[function];
        if callee.is_kernel {
            return Err(Error::invalid(format!("`{}` is a kernel, which cannot be called", callee.name)));
        }
        if !callee.is_defined() {
            return self.call_builtin(&callee.name, arguments, &convention.results.concat());
        }
        let func = self.unit.function(self.origin, function);
        Ok(self.emit(Op::Call(func), arguments, &convention.results.concat()))
    }

    /// The convention of an indirect call, and the functions that it can reach.
    fn possible_callees(&mut self, call: &Call) -> Result<(Convention, Vec<FunctionId>)> {
        let invalid =
            || Error::invalid("an indirect call needs a prototype or a list of targets").at(call.callee.span);
        let program = self.program;
        let (signature, functions) = match self.lookup(name_of(call.prototype.ok_or_else(invalid)?)?)? {
            Binding::Prototype(signature) => (signature, program.address_taken().to_vec()),
            Binding::CallTargets(names) => {
                let function = |name: &Spanned<ast::Name>| program.resolve(self.id, name)?.function();
                let functions: Vec<_> =
                    names.iter().map(function).collect::<Option<_>>().ok_or_else(invalid)?;
                (&program[*functions.first().ok_or_else(invalid)?].signature, functions)
            }
            Binding::Memory(_) => {
                return Err(Error::unsupported("a call through a table of targets is not supported"));
            }
            _ => return Err(invalid()),
        };
        let convention = Convention::of(signature)?;
        let fits = |&function: &FunctionId| {
            program[function].is_defined()
                && Convention::of(&program[function].signature).is_ok_and(|own| own == convention)
        };
        let candidates = functions.into_iter().filter(fits).collect();
        Ok((convention, candidates))
    }

    /// SPIR-V has no function pointers that all drivers take, so compare the pointer with each candidate's.
    fn call_indirectly(
        &mut self,
        pointer: &Spanned<Operand>,
        candidates: &[FunctionId],
        arguments: &[Value],
        convention: &Convention,
    ) -> Result<Values> {
        let pointer = self.read(pointer, ScalarType::U64)?;
        let join = self.function.add_block();
        for &candidate in candidates {
            let (address, next) = (self.program.address_of(candidate), self.function.add_block());
            let is_other = self.not_equal(pointer, address);
            self.jump_if(is_other, next);
            let args = self.call_function(candidate, arguments, convention)?.to_vec();
            self.jump(crate::ir::Edge { target: join, args });
            self.block = next;
        }
        self.stop(Fault::InvalidTarget);
        self.block = join;
        Ok(convention.results.concat().into_iter().map(|ty| self.function.add_param(join, ty)).collect())
    }

    fn argument(&mut self, operand: &Spanned<Operand>, pieces: &[Type]) -> Result<Values> {
        if let Operand::Name(name) = &operand.node
            && let Some(binding @ Binding::Memory(Place { declared: StateSpace::Param, .. })) =
                self.find(name)?
        {
            return self.gather(&binding, pieces);
        }
        let components = self.vector(operand, pieces.len())?;
        components
            .iter()
            .zip(pieces)
            .map(|(part, &ty)| self.read_fitting(part, untyped(ty), Fit::OrWider))
            .collect()
    }

    /// Reads a variable as pieces.
    fn gather(&mut self, variable: &Binding, pieces: &[Type]) -> Result<Values> {
        Ok(match variable {
            Binding::Register(components) if components.len() == pieces.len() => {
                let contents: Values = components.iter().map(|&component| self.get(component)).collect();
                contents.into_iter().zip(pieces).map(|(value, &ty)| self.bitcast(value, ty)).collect()
            }
            _ => {
                let (access, addresses) = self.piece_addresses(variable, pieces)?;
                addresses
                    .into_iter()
                    .zip(pieces)
                    .map(|(address, &ty)| self.load(access, address, ty))
                    .collect()
            }
        })
    }

    /// Writes pieces to a variable.
    fn scatter(&mut self, variable: &Binding, values: &[Value]) -> Result {
        let pieces: Vec<_> = values.iter().map(|&value| self.ty(value)).collect();
        if let Binding::Register(components) = variable
            && components
                .iter()
                .map(|&component| self.function.variables[component].bits())
                .eq(pieces.iter().map(|ty| ty.bits()))
        {
            for (&component, &value) in components.iter().zip(values) {
                let ty = self.function.variables[component];
                let contents = self.bitcast(value, ty);
                self.set(component, contents);
            }
            return Ok(());
        }
        let (access, addresses) = self.piece_addresses(variable, &pieces)?;
        if access.space != Space::Local {
            return Err(Error::invalid("a kernel's parameter cannot be written"));
        }
        addresses.into_iter().zip(values).for_each(|(address, &value)| self.store(access, address, value));
        Ok(())
    }

    fn piece_addresses(&mut self, variable: &Binding, pieces: &[Type]) -> Result<(Access, Values)> {
        let bytes: u64 = pieces.iter().map(|ty| u64::from(ty.bytes())).sum();
        let place = match variable {
            &Binding::Memory(place) if place.size >= bytes && !pieces.contains(&Type::Bool) => place,
            _ => return Err(Error::invalid("this does not have the size that the function declares")),
        };
        let mut next = self.address_of(place);
        let addresses = pieces.iter().map(|ty| {
            let following = self.add(next, u64::from(ty.bytes()));
            std::mem::replace(&mut next, following)
        });
        Ok((Access::weak(place.space), addresses.collect()))
    }
}
