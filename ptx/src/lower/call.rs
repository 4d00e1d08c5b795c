//! Calls, and the passing of parameters and results.
//!
//! Everything is passed by value, as integers: a register as its components, and a `.param` variable as pieces
//! of up to 8 bytes. So any two declarations of the same sizes agree, as they do in PTX's ABI. Only an array
//! without a size is passed as its address in local memory.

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
        return Ok(vec![Space::Local.address_type()]);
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
    /// Whether the last parameter is an array without a size.
    is_variadic: bool,
}

impl Convention {
    pub fn of(signature: &Signature) -> Result<Self> {
        let all = |variables: &[ast::Variable]| variables.iter().map(pieces).collect::<Result<Vec<_>>>();
        let Signature { parameters, returns, .. } = signature;
        let mut sized = parameters.iter().rev().skip(1).chain(returns);
        if let Some(open) = sized.find(|variable| variable.is_open_array()) {
            return Err(Error::invalid("only the last parameter can lack a size").at(open.name.span));
        }
        let is_variadic = parameters.last().is_some_and(ast::Variable::is_open_array);
        Ok(Self { parameters: all(parameters)?, results: all(returns)?, is_variadic })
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
                let start = self.i32(layout.offset);
                self.bind_parameter(parameter, Space::Param, start)?;
            }
            return Ok(());
        }
        for parameter in &function.signature.parameters {
            let values: Values =
                pieces(parameter)?.into_iter().map(|ty| self.function.add_param(Block::ENTRY, ty)).collect();
            if parameter.is_open_array() {
                self.bind_parameter(parameter, Space::Local, values[0])?;
            } else {
                let binding = self.declare_passed(parameter)?;
                self.scatter(&binding, &values)?;
            }
        }
        for result in &function.signature.returns {
            let (binding, pieces) = (self.declare_passed(result)?, pieces(result)?);
            self.function.returns.extend(&pieces);
            self.results.push((binding, pieces));
        }
        Ok(())
    }

    /// Names a parameter that is already in memory.
    fn bind_parameter(&mut self, parameter: &ast::Variable, space: Space, base: Value) -> Result {
        let (size, element_size) = (parameter.size(), parameter.ty.size());
        let place = Place { declared: StateSpace::Param, space, base, offset: 0, size, element_size };
        self.bind(&parameter.name, Binding::Memory(place))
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
        let fixed = convention.parameters.len() - usize::from(convention.is_variadic);
        if !(fixed..=convention.parameters.len()).contains(&call.arguments.len())
            || convention.results.len() != call.results.len()
        {
            let (parameters, results) = (convention.parameters.len(), convention.results.len());
            let message = format!("the function takes {parameters} arguments and returns {results} results");
            return Err(Error::invalid(message).at(call.callee.span));
        }

        let mut arguments = Vec::new();
        for (argument, pieces) in call.arguments.iter().zip(&convention.parameters[..fixed]) {
            arguments.extend(self.argument(argument, pieces).map_err(|error| error.at(argument.span))?);
        }
        if convention.is_variadic {
            arguments.push(self.variadic_argument(call.arguments.get(fixed))?);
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
            // The host can change a table, so it gives only the signature.
            Binding::Memory(table) if table.space == Space::Global => {
                let first = program.function_stored_in(table.offset..table.offset + table.size);
                (&program[first.ok_or_else(invalid)?].signature, program.address_taken().to_vec())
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
        // A function's address fits in 32 bits, and either size of register may hold it.
        let pointer = self.read_fitting(pointer, ScalarType::U32, Fit::OrWider)?;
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

    fn variadic_argument(&mut self, operand: Option<&Spanned<Operand>>) -> Result<Value> {
        let Some(operand) = operand else { return Ok(self.i32(0)) };
        match self.lookup(name_of(operand)?) {
            Ok(Binding::Memory(place @ Place { declared: StateSpace::Param, space: Space::Local, .. })) => {
                Ok(self.address_of(place))
            }
            _ => {
                Err(Error::invalid("expected a `.param` array that this function declares").at(operand.span))
            }
        }
    }

    fn argument(&mut self, operand: &Spanned<Operand>, pieces: &[Type]) -> Result<Values> {
        if let Operand::Name(name) = &operand.node
            && let Some(binding @ Binding::Memory(Place { declared: StateSpace::Param, .. })) =
                self.find(name)?
        {
            return self.gather(&binding, pieces);
        }
        if let (Operand::Constant(constant), [piece @ (Type::I32 | Type::I64)]) = (&operand.node, pieces)
            && constant.integer().is_none()
        {
            let float =
                self.read(operand, if *piece == Type::I32 { ScalarType::F32 } else { ScalarType::F64 })?;
            return Ok(Values::from_slice(&[self.bits(float)]));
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
