//! Kernel objects and their parameters.

use std::ffi::CStr;
use std::ptr;

use super::{Owned, Program, Runtime, check, create, ffi, value};
use crate::error::{Result, error};
use crate::process::exit::Pass;

/// No kernel whose arguments fit the device has a larger one.
const LARGEST_VALUE: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Parameter {
    /// A value of this many bytes.
    Value(usize),
    /// An address in global or constant memory.
    Pointer,
    /// Local memory, whose argument is its size as a `usize`.
    Local,
}

impl Parameter {
    /// The bytes that an argument takes.
    pub fn size(self) -> usize {
        match self {
            Self::Value(size) => size,
            Self::Pointer | Self::Local => size_of::<usize>(),
        }
    }

    /// The number in the argument of a pointer or of local memory.
    pub fn word(argument: &[u8]) -> usize {
        argument.try_into().map_or(0, usize::from_ne_bytes)
    }
}

pub struct KernelFacts {
    pub parameters: Vec<Parameter>,
    pub required_group: Option<[u32; 3]>,
    /// Zero if the kernel leaves it to the compiler.
    pub required_sub_group: u32,
    pub sub_group: u32,
    /// The kernel's own, without what its arguments add.
    pub local_bytes: usize,
    pub private_bytes: usize,
}

pub struct Kernel {
    runtime: &'static Runtime,
    pub(super) kernel: Owned,
    /// The arguments that the runtime has. Comparing is much cheaper than setting them again.
    arguments: Vec<Vec<u8>>,
}

impl Kernel {
    pub fn new(program: &Program, name: &CStr, _: &Pass) -> Result<Self> {
        let runtime = program.runtime;
        // SAFETY: the program is alive, and the kernel keeps it so.
        let object = create("creating a kernel", |status| unsafe {
            (runtime.functions.clCreateKernel)(program.program.object, name.as_ptr(), status)
        })?;
        Ok(Self {
            runtime,
            kernel: Owned { object, release: runtime.functions.clReleaseKernel },
            arguments: Vec::new(),
        })
    }

    /// Describes a kernel whose arguments have not been set, for groups of up to `largest_group` work-items.
    pub fn facts(&mut self, largest_group: u32, pass: &Pass) -> Result<KernelFacts> {
        let Runtime { functions, device, .. } = self.runtime;
        let (kernel, shape) = (self.kernel.object, largest_group as usize);
        let group = |name| {
            // SAFETY: `value` passes a buffer of the size that it states.
            move |size, out, needed| unsafe {
                (functions.clGetKernelWorkGroupInfo)(kernel, *device, name, size, out, needed)
            }
        };
        let sub_group = |name| {
            // SAFETY: as above, and the input is a shape of one dimension.
            value::<usize>(|size, out, needed| unsafe {
                let input_size = size_of_val(&shape);
                (functions.clGetKernelSubGroupInfo)(
                    kernel, *device, name, input_size, &shape, size, out, needed,
                )
            })
        };
        // SAFETY: as above.
        let count: u32 = value(|size, out, needed| unsafe {
            (functions.clGetKernelInfo)(kernel, ffi::KERNEL_NUM_ARGS, size, out, needed)
        })?;
        let required_group: [usize; 3] = value(group(ffi::KERNEL_COMPILE_WORK_GROUP_SIZE))?;
        Ok(KernelFacts {
            required_group: (required_group != [0; 3]).then(|| required_group.map(|size| size as u32)),
            required_sub_group: sub_group(ffi::KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL)? as u32,
            sub_group: sub_group(ffi::KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE)? as u32,
            local_bytes: value(group(ffi::KERNEL_LOCAL_MEM_SIZE))?,
            private_bytes: value(group(ffi::KERNEL_PRIVATE_MEM_SIZE))?,
            parameters: (0..count).map(|index| self.parameter(index, pass)).collect::<Result<_>>()?,
        })
    }

    /// The runtime cannot describe a parameter of a SPIR-V kernel, but each kind accepts different arguments.
    fn parameter(&mut self, index: u32, _: &Pass) -> Result<Parameter> {
        static ZEROS: [u8; LARGEST_VALUE] = [0; _];
        let (set, kernel) = (self.runtime.functions.clSetKernelArg, self.kernel.object);
        // SAFETY: the value is null, or zeros that are at least as long as any size tried.
        let accepts = |size, value| unsafe { set(kernel, index, size, value) == 0 };
        if accepts(size_of::<usize>(), ptr::null()) {
            return Ok(if accepts(1, ptr::null()) { Parameter::Local } else { Parameter::Pointer });
        }
        (1..=LARGEST_VALUE).find(|&size| accepts(size, ZEROS.as_ptr())).map(Parameter::Value).ok_or_else(
            || {
                error!(
                    ZE_RESULT_ERROR_MODULE_BUILD_FAILURE,
                    "parameter {index} is not a value of at most {LARGEST_VALUE} bytes"
                )
            },
        )
    }

    pub fn set_argument(
        &mut self,
        position: usize,
        parameter: Parameter,
        argument: &[u8],
        _: &Pass,
    ) -> Result {
        self.arguments.resize(self.arguments.len().max(position + 1), Vec::new());
        if self.arguments[position] == argument {
            return Ok(());
        }
        let (functions, kernel, index) = (&self.runtime.functions, self.kernel.object, position as u32);
        // SAFETY: the runtime copies a value of the length that it is given, and does not follow a pointer.
        let status = unsafe {
            match parameter {
                Parameter::Value(_) => {
                    (functions.clSetKernelArg)(kernel, index, argument.len(), argument.as_ptr())
                }
                Parameter::Pointer => {
                    (functions.clSetKernelArgMemPointerINTEL)(kernel, index, Parameter::word(argument))
                }
                // OpenCL refuses the size zero, and Level Zero does not.
                Parameter::Local => {
                    (functions.clSetKernelArg)(kernel, index, Parameter::word(argument).max(1), ptr::null())
                }
            }
        };
        check("setting an argument", status).map(|()| argument.clone_into(&mut self.arguments[position]))
    }
}
