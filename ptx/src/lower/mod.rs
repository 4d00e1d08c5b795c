//! Lowers PTX to the IR, with a file for each family of instructions.
//!
//! Registers become variables, and `.local` and `.param` variables slots. Each instruction takes the modifiers
//! that it understands, and any that is left over is an error: nothing is ignored.

mod address;
mod async_copy;
mod atomic;
mod barrier;
mod bits;
mod builtins;
mod call;
mod check;
mod compare;
mod control;
mod convert;
mod descriptor;
mod device_runtime;
mod float;
mod function;
mod instruction;
mod integer;
mod legacy;
mod matrix;
mod mbarrier;
mod memory;
mod modifiers;
mod movement;
mod operand;
mod scope;
mod special;
mod stack;
mod surface;
mod texture;
mod video;
mod warp;

use std::ops::Range;

use rustc_hash::FxHashMap;

pub use self::float::directed_fma;
use self::function::Lowering;
use self::modifiers::Instruction;
use crate::abi::check::VARIABLE_GAP;
use crate::abi::{Options, Processor};
use crate::ir::{Func, Function, Module};
use crate::{Error, FunctionId, Program, VariableId};

type Result<T = ()> = std::result::Result<T, Error>;

/// Lowers a kernel and every function that it can reach.
pub fn kernel(program: &Program, kernel: FunctionId, options: &Options) -> Result<Module> {
    let mut unit = Unit {
        parameter_bytes: program[kernel].parameter_bytes,
        static_shared_bytes: program.resources(kernel)?.shared_bytes,
        references: program.references(kernel)?,
        stack_bytes: options.stack_bytes,
        processor: options.processor,
        checked: options.checked,
        ..Unit::default()
    };
    unit.function(Origin::User, kernel);
    if options.checked
        && let Some(routine) = builtins::find(builtins::program()?, check::ROUTINE)
    {
        unit.function(Origin::Builtin, routine);
        // It must know all shared memory, and so be lowered last.
        unit.pending.reverse();
    }
    while let Some((origin, id, func)) = unit.pending.pop() {
        let program = if origin == Origin::User { program } else { builtins::program()? };
        unit.module.functions[func] =
            function::lower(&mut unit, program, origin, id).map_err(|error| program.locate(error))?;
    }
    if let Some(stack) = unit.stack {
        stack.start_empty(unit.module.kernel_mut());
    }
    if let Some(last_error) = unit.last_error {
        last_error.start_clear(unit.module.kernel_mut());
    }
    Ok(unit.module)
}

/// Lowers one function for the sake of its errors.
pub fn check(program: &Program, function: FunctionId) -> Result {
    function::lower(&mut Unit::default(), program, Origin::User, function).map(drop)
}

/// The program that a function belongs to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Origin {
    User,
    Builtin,
}

/// What the functions of one kernel share.
#[derive(Default)]
struct Unit {
    /// The size of the kernel's parameter block.
    parameter_bytes: u32,
    /// The shared memory that the kernel declares.
    static_shared_bytes: u64,
    /// The texture and surface references whose handles follow the parameters.
    references: Vec<VariableId>,
    stack_bytes: u32,
    processor: Processor,
    checked: bool,
    module: Module,
    functions: FxHashMap<(Origin, FunctionId), Func>,
    pending: Vec<(Origin, FunctionId, Func)>,
    /// The offsets of the module-scope shared and local variables that have been used.
    offsets: FxHashMap<VariableId, u64>,
    shared_variables: Vec<Range<u64>>,
    /// The offset of the shared memory that the system reserves, if it has been asked for.
    reserved_shared: Option<u64>,
    /// The stack of `alloca`, if it has been asked for.
    stack: Option<stack::Stack>,
    /// Where the device runtime keeps it, if it has been asked for.
    last_error: Option<device_runtime::LastError>,
}

impl Unit {
    /// Makes room for shared memory that the program can name, and returns its offset.
    fn place_shared(&mut self, size: u64, align: u64) -> u64 {
        let offset = self.module.shared.reserve(size, align);
        self.shared_variables.push(offset..self.module.shared.size);
        if self.checked {
            self.module.shared.reserve(VARIABLE_GAP, 1);
        }
        offset
    }

    /// The IR's handle for a function, which will be lowered in its turn.
    fn function(&mut self, origin: Origin, id: FunctionId) -> Func {
        *self.functions.entry((origin, id)).or_insert_with(|| {
            let func = self.module.functions.push(Function::new(""));
            self.pending.push((origin, id, func));
            func
        })
    }
}
