//! The whole pipeline, for one kernel.

use crate::abi::{Compiled, Options};
use crate::ir::{self, MAX_THREADS, Module};
use crate::{Error, ErrorKind, FunctionId, Program, lower, passes, spirv};

/// Translates one kernel of a program, with all that it calls, to SPIR-V.
pub fn compile(program: &Program, kernel: FunctionId, options: &Options) -> Result<Compiled, Error> {
    run(program, kernel, options, |_, _| Ok(()))
}

/// The newest target whose instructions we know well enough to call a form invalid.
const NEWEST_KNOWN_TARGET: u32 = 86;

/// Finds what an assembler would refuse in any function: bad syntax, undeclared names, operands that do not fit.
/// What is valid but unsupported passes, and fails only the kernels that reach it.
pub fn validate(program: &Program) -> Result<(), Error> {
    program.check()?;
    let is_known = |&id: &FunctionId| program[id].is_defined() && program[id].target <= NEWEST_KNOWN_TARGET;
    let mut errors = program.functions().filter(is_known).filter_map(|id| lower::check(program, id).err());
    errors.find(|error| error.kind() == ErrorKind::Invalid).map_or(Ok(()), |error| Err(program.locate(error)))
}

/// The IR as it stood after one pass.
#[derive(Clone, Debug)]
pub struct Stage {
    /// The pass's name.
    pub pass: &'static str,
    /// The IR in text form.
    pub ir: String,
}

/// Like [`compile`], but verifies the IR after every pass, and shows it to `observe`.
pub fn compile_traced(
    program: &Program,
    kernel: FunctionId,
    options: &Options,
    mut observe: impl FnMut(Stage),
) -> Result<Compiled, Error> {
    run(program, kernel, options, |pass, module| {
        observe(Stage { pass, ir: module.to_string() });
        ir::verify(module)
    })
}

fn run(
    program: &Program,
    kernel: FunctionId,
    options: &Options,
    mut after: impl FnMut(&'static str, &Module) -> Result<(), Error>,
) -> Result<Compiled, Error> {
    let mut translate = || {
        check_block(options.block)?;
        let mut module = lower::kernel(program, kernel, options)?;
        after("lower", &module)?;
        let marked = passes::Marked::find(program, kernel, &options.pointees)?;
        let shape = passes::run(&mut module, options, &marked, &mut after)?;
        // A driver's compiler may answer an invalid module by ending the process.
        ir::verify(&module)?;
        Ok(spirv::write(&module, shape))
    };
    translate().map_err(|error: Error| program.locate(error.at(program[kernel].span)))
}

fn check_block(block: Option<[u32; 3]>) -> Result<(), Error> {
    let Some([x, y, z]) = block else { return Ok(()) };
    if (1..=MAX_THREADS).contains(&x.saturating_mul(y).saturating_mul(z)) {
        return Ok(());
    }
    Err(Error::limit(format!("a block has 1 to {MAX_THREADS} threads, not {x} x {y} x {z}")))
}
