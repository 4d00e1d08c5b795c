//! Modules, and the entry points in them.

use std::collections::VecDeque;
use std::ffi::{CStr, CString};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::context::Context;
use crate::device::{Device, Limits};
use crate::error::{Error, Result, ensure, error};
use crate::opencl::{self, Input, KernelFacts, Program};
use crate::process::exit::{self, Pass};
use crate::process::threads;
use crate::spirv;

pub struct Module {
    pub context: Arc<Context>,
    pub code: Arc<Code>,
}

pub struct Code {
    pub entries: Vec<Entry>,
    pub program: Program,
}

/// The code of the latest native binaries that have no variables, and so can serve any number of modules. The
/// runtime keeps some memory of each kernel that it has made, and programs load the same ones after each reset.
static LOADED: Mutex<VecDeque<(Vec<u8>, Arc<Code>)>> = Mutex::new(VecDeque::new());
const MOST_LOADED: usize = 8;

pub struct Entry {
    pub name: CString,
    pub facts: KernelFacts,
    /// OpenCL kernels that no launch is using. Each holds the arguments of one launch at a time.
    idle: Mutex<Vec<opencl::Kernel>>,
}

impl Module {
    /// Builds a module. `log` gets the compiler's output, and the reason for a failure.
    pub fn build(context: Arc<Context>, input: Input, flags: &str, log: &mut String) -> Result<Self> {
        let code = threads::with_large_stack(|| Code::find_or_build(context.device, input, flags, log));
        code.map(|code| Self { context, code }).inspect_err(|failure| {
            log.push_str(if log.is_empty() { "error: " } else { "\nerror: " });
            log.push_str(&failure.reason);
        })
    }
}

impl Code {
    fn find_or_build(
        device: &'static Device,
        input: Input,
        flags: &str,
        log: &mut String,
    ) -> Result<Arc<Self>> {
        exit::RUNTIME.check()?;
        let flags = Flags::parse(flags)?;
        let Input::Native(binary) = input else { return Self::build(device, input, &flags, log) };
        if let Some((_, code)) = LOADED.lock().iter().find(|(loaded, _)| loaded == binary) {
            return Ok(code.clone());
        }
        let code = Self::build(device, input, &flags, log)?;
        if !code.program.has_variables()? {
            let mut loaded = LOADED.lock();
            loaded.truncate(MOST_LOADED - 1);
            loaded.push_front((binary.to_vec(), code.clone()));
        }
        Ok(code)
    }

    fn build(device: &'static Device, input: Input, flags: &Flags, log: &mut String) -> Result<Arc<Self>> {
        if let Input::SpirV(bytes) = input {
            let uses_f64 = spirv::inspect(bytes)?.uses_f64;
            ensure!(
                !(uses_f64 && device.limits.like_gpu) || flags.emulate_f64,
                ZE_RESULT_ERROR_MODULE_BUILD_FAILURE,
                "the module uses fp64, which the device lacks; build it with -ze-fp64-gen-emu"
            );
        }
        let program = Program::build(&device.runtime, input, flags.options(), log)
            .map_err(|failure| blame_input(failure, input))?;
        let entries =
            program.kernel_names()?.into_iter().map(|name| Entry::new(&program, name, &device.limits));
        let entries: Vec<_> = entries.collect::<Result<_>>()?;
        // Only the log tells, and the first sub-group operation would abort the process.
        for Entry { name, .. } in entries.iter().filter(|entry| entry.facts.required_sub_group > 1) {
            ensure!(
                !log.contains(&format!("Kernel \"{}\" was not vectorized", name.to_string_lossy())),
                ZE_RESULT_ERROR_MODULE_BUILD_FAILURE,
                "{name:?} needs sub-groups, but the compiler could not vectorise it"
            );
        }
        Ok(Arc::new(Self { entries, program }))
    }
}

impl Entry {
    fn new(program: &Program, name: CString, limits: &Limits) -> Result<Self> {
        let pass = exit::RUNTIME.enter()?;
        let mut kernel = opencl::Kernel::new(program, &name, &pass)?;
        let facts = kernel.facts(limits.group, &pass)?;
        let argument_bytes = facts.parameters.iter().fold(0, |end: usize, parameter| {
            end.next_multiple_of(parameter.size().next_power_of_two().min(8)) + parameter.size()
        });
        ensure!(
            argument_bytes <= limits.argument_bytes,
            ZE_RESULT_ERROR_MODULE_BUILD_FAILURE,
            "the arguments of {name:?} take {argument_bytes} bytes, and the limit is {}",
            limits.argument_bytes
        );
        Ok(Self { name, facts, idle: Mutex::new(vec![kernel]) })
    }

    /// Lends `work` an OpenCL kernel of this entry point, which is in `program`.
    pub fn lend(
        &self,
        program: &Program,
        pass: &Pass,
        work: impl FnOnce(&mut opencl::Kernel) -> Result,
    ) -> Result {
        let idle = self.idle.lock().pop();
        let mut kernel = idle.map_or_else(|| opencl::Kernel::new(program, &self.name, pass), Ok)?;
        let result = work(&mut kernel);
        self.idle.lock().push(kernel);
        result
    }
}

/// Turns the runtime's refusal of a module into the code that Level Zero has for it.
fn blame_input(failure: Error, input: Input) -> Error {
    let reason = &failure.reason;
    match input {
        _ if failure.code != level_zero_sys::ze_result_t::ZE_RESULT_ERROR_UNKNOWN => failure,
        Input::SpirV(_) => error!(ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, "{reason}"),
        Input::Native(_) => error!(ZE_RESULT_ERROR_INVALID_NATIVE_BINARY, "{reason}"),
    }
}

#[derive(Default)]
struct Flags {
    emulate_f64: bool,
    round_correctly: bool,
}

impl Flags {
    fn parse(text: &str) -> Result<Self> {
        let mut flags = Self::default();
        for flag in text.split_whitespace() {
            match flag {
                "-ze-fp64-gen-emu" => flags.emulate_f64 = true,
                "-ze-fp32-correctly-rounded-divide-sqrt" => flags.round_correctly = true,
                // One family of Intel's GPUs needs this besides.
                "-igc_opts" | "'EnableDPEmulation=1'" => {}
                // These choose among a GPU's addressing modes and register files.
                "-ze-opt-greater-than-4GB-buffer-required"
                | "-ze-opt-has-buffer-offset-arg"
                | "-ze-opt-large-register-file"
                | "-ze-intel-enable-auto-large-GRF-mode" => {}
                _ => {
                    return Err(error!(
                        ZE_RESULT_ERROR_INVALID_ARGUMENT,
                        "the build flag {flag} is not supported"
                    ));
                }
            }
        }
        Ok(flags)
    }

    /// Without `-cl-std`, a sub-group barrier in a branch is miscompiled and generic atomics are missing.
    fn options(&self) -> &'static CStr {
        match self.round_correctly {
            true => c"-cl-std=CL3.0 -cl-fp32-correctly-rounded-divide-sqrt",
            false => c"-cl-std=CL3.0",
        }
    }
}
