//! Built programs.

use std::ffi::{CStr, CString};
use std::ptr;

use super::{Owned, Runtime, check, create, ffi, text, value};
use crate::error::Result;
use crate::process::{exit, signals};

#[derive(Clone, Copy)]
pub enum Input<'a> {
    SpirV(&'a [u8]),
    /// What [`Program::binary`] returned.
    Native(&'a [u8]),
}

pub struct Program {
    pub(super) runtime: &'static Runtime,
    pub(super) program: Owned,
}

impl Program {
    /// Builds a program, and leaves the compiler's words in `log` whether or not that succeeds.
    pub fn build(runtime: &'static Runtime, input: Input, options: &CStr, log: &mut String) -> Result<Self> {
        let _pass = exit::RUNTIME.enter()?;
        let mut build = || {
            signals::preserving(&runtime.folder, || {
                let program = Self::create(runtime, input)?;
                program.compile(options, log).map(|()| program)
            })
        };
        match input {
            Input::SpirV(_) => exit::compile(build)?,
            Input::Native(_) => build(),
        }
    }

    fn create(runtime: &'static Runtime, input: Input) -> Result<Self> {
        let Runtime { functions, context, device, .. } = runtime;
        // SAFETY: the runtime copies the bytes, whose length it is given.
        let object = create("reading the module", |status| unsafe {
            match input {
                Input::SpirV(il) => {
                    (functions.clCreateProgramWithIL)(*context, il.as_ptr(), il.len(), status)
                }
                Input::Native(binary) => {
                    let (size, bytes) = (binary.len(), binary.as_ptr());
                    (functions.clCreateProgramWithBinary)(*context, 1, device, &size, &bytes, None, status)
                }
            }
        })?;
        Ok(Self { runtime, program: Owned { object, release: functions.clReleaseProgram } })
    }

    fn compile(&self, options: &CStr, log: &mut String) -> Result {
        let Runtime { functions, device, .. } = self.runtime;
        let program = self.program.object;
        // SAFETY: the objects are alive, and `text` passes a buffer of the size that it states.
        unsafe {
            let status = (functions.clBuildProgram)(program, 1, device, options.as_ptr(), None, None);
            *log = text(|size, out, needed| {
                (functions.clGetProgramBuildInfo)(program, *device, ffi::PROGRAM_BUILD_LOG, size, out, needed)
            })?;
            check("the build", status)
        }
    }

    pub fn kernel_names(&self) -> Result<Vec<CString>> {
        let _pass = exit::RUNTIME.enter()?;
        // SAFETY: `text` passes a buffer of the size that it states.
        let names = text(|size, out, needed| unsafe {
            (self.runtime.functions.clGetProgramInfo)(
                self.program.object,
                ffi::PROGRAM_KERNEL_NAMES,
                size,
                out,
                needed,
            )
        })?;
        Ok(names.split_terminator(';').filter_map(|name| CString::new(name).ok()).collect())
    }

    pub fn has_variables(&self) -> Result<bool> {
        let _pass = exit::RUNTIME.enter()?;
        let (Runtime { functions, device, .. }, name) =
            (self.runtime, ffi::PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE);
        // SAFETY: `value` passes a buffer of the size that it states.
        let bytes: usize = value(|size, out, needed| unsafe {
            (functions.clGetProgramBuildInfo)(self.program.object, *device, name, size, out, needed)
        })?;
        Ok(bytes > 0)
    }

    pub fn binary(&self) -> Result<Vec<u8>> {
        let _pass = exit::RUNTIME.enter()?;
        let (info, program) = (self.runtime.functions.clGetProgramInfo, self.program.object);
        // SAFETY: the program has one device, so one size and one buffer, which has that size.
        unsafe {
            let size =
                value(|size, out, needed| info(program, ffi::PROGRAM_BINARY_SIZES, size, out, needed))?;
            let mut binary = vec![0u8; size];
            let mut buffers = [binary.as_mut_ptr()];
            let out = buffers.as_mut_ptr().cast();
            let status = info(program, ffi::PROGRAM_BINARIES, size_of_val(&buffers), out, ptr::null_mut());
            check("reading the binary", status).map(|()| binary)
        }
    }
}
