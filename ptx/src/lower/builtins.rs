//! The device routines that we supply: those that programs declare and leave undefined, such as `vprintf`, and
//! those that stand in for instructions. They are written in C, in `builtins/`, and compiled to PTX beforehand.

use std::sync::LazyLock;

use super::call::Convention;
use super::{Lowering, Origin, Result, device_runtime};
use crate::abi::{Fault, module_header};
use crate::ir::{Access, Input, Op, Space, Type, Value, Values};
use crate::{Error, FunctionId, Program, Source, Symbol, Variable};

const SOURCES: &[(&str, &str)] = &[
    ("check.ptx", include_str!("../builtins/check.ptx")),
    ("device_launch.ptx", include_str!("../builtins/device_launch.ptx")),
    ("device_query.ptx", include_str!("../builtins/device_query.ptx")),
    ("graph.ptx", include_str!("../builtins/graph.ptx")),
    ("grid.ptx", include_str!("../builtins/grid.ptx")),
    ("heap.ptx", include_str!("../builtins/heap.ptx")),
    ("output.ptx", include_str!("../builtins/output.ptx")),
    ("surface.ptx", include_str!("../builtins/surface.ptx")),
    ("texture.ptx", include_str!("../builtins/texture.ptx")),
];

/// Starts the name of a routine that uses atomics, but ends without help from any other thread.
pub const LOCK_FREE_PREFIX: &str = "lock_free_";

pub fn program() -> Result<&'static Program> {
    static PROGRAM: LazyLock<Result<Program>> = LazyLock::new(|| {
        Program::link(SOURCES.iter().map(|&(name, text)| Source::new(name, text)).collect())
    });
    PROGRAM.as_ref().map_err(Error::clone)
}

pub fn find(program: &Program, name: &str) -> Option<FunctionId> {
    program.lookup(name).filter_map(Symbol::function).find(|&id| program[id].is_defined())
}

impl Lowering<'_> {
    /// Calls a routine by name. Arguments and results are integers, whatever C calls them.
    pub fn call_builtin(&mut self, name: &str, arguments: &[Value], results: &[Type]) -> Result<Values> {
        if self.origin == Origin::Builtin
            && let Some(values) = self
                .intrinsic(name)
                .or_else(|| self.check_intrinsic(name, arguments))
                .or_else(|| self.device_runtime_intrinsic(name, arguments))
        {
            return Ok(values);
        }
        let program = program()?;
        let find = |name: &str| find(program, name);
        let Some(id) = find(name).or_else(|| device_runtime::synonyms(name).find_map(|name| find(&name)))
        else {
            device_runtime::check(name)?;
            return Err(Error::unsupported(format!(
                "no module defines `{name}`, and it is not a function that we supply"
            )));
        };
        let convention = Convention::of(&program[id].signature)?;
        let passed = arguments.iter().map(|&argument| self.ty(argument));
        if !passed.eq(convention.parameters.concat()) || results != convention.results.concat() {
            return Err(Error::invalid(format!("`{name}` is declared with the wrong parameters or results"))
                .tolerated());
        }
        let func = self.unit.function(Origin::Builtin, id);
        if name == super::texture::ROUTINE {
            self.unit.module.fetch = Some(func);
        }
        Ok(self.emit(Op::Call(func), arguments, results))
    }

    /// What the routines cannot say in C.
    fn intrinsic(&mut self, name: &str) -> Option<Values> {
        match name {
            "__zluda_output" => {
                self.unit.module.prints = true;
                let module = self.input(Input::ModuleData(Type::I64));
                let field = self.add(module, module_header::OUTPUT);
                Some(Values::from_slice(&[self.load(Access::weak(Space::Global), field, Type::I64)]))
            }
            "__zluda_fail_assertion" => {
                self.stop(Fault::Assert);
                Some(Values::new())
            }
            _ => None,
        }
    }

    /// The routines have no module data, so a string of theirs is built in local memory where it is used.
    pub fn builtin_data(&mut self, variable: &Variable) -> Input {
        let mut bytes = vec![0; variable.size.next_multiple_of(8) as usize];
        for chunk in &self.program.data().chunks {
            for (address, &byte) in (chunk.offset..).zip(&chunk.bytes) {
                if (variable.offset..variable.offset + variable.size).contains(&address) {
                    bytes[(address - variable.offset) as usize] = byte;
                }
            }
        }
        let slot = self.slot(bytes.len() as u64, 8);
        let start = self.input(slot);
        for (offset, &word) in (0..).step_by(8).zip(bytes.as_chunks().0) {
            let (address, word) =
                (self.add(start, offset), self.constant(Type::I64, u64::from_le_bytes(word)));
            self.store(Access::weak(Space::Local), address, word);
        }
        slot
    }
}
