//! The twins' side: Intel's OpenCL runtime, called directly. `OPENCL_DYLIB_PATH` names it.

use std::path::Path;
use std::{array, fs, ptr};

use anyhow::{Context as _, Result, anyhow};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_CPU, Device, get_all_devices};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_USE_HOST_PTR, ClMem};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;
use ptx::abi::Processor;

use crate::case::{Argument, Case, Side};
use crate::memory::HugePages;

/// CUDA's division and square root are correctly rounded, so the twins' must be.
pub const FLAGS: &str = "-cl-std=CL3.0 -cl-fp32-correctly-rounded-divide-sqrt";

/// A twin's `INDEX` is the type of index for which Intel's compiler for that processor makes the better code.
pub fn twin_source(name: &str, processor: Processor) -> Result<String> {
    let index = match processor {
        Processor::Cpu => "size_t",
        Processor::Gpu | Processor::EmulatedGpu => "int",
    };
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("kernels/{name}.cl"));
    Ok(format!("#define INDEX {index}\n#line 1\n{}", fs::read_to_string(file)?))
}

pub struct OpenCl {
    pub queue: CommandQueue,
    context: Context,
}

pub struct Launch<'a> {
    queue: &'a CommandQueue,
    case: &'a Case,
    kernel: Kernel,
    /// Each buffer, with the memory that must outlive it.
    buffers: Vec<(Buffer<u32>, HugePages)>,
    output: usize,
}

impl OpenCl {
    pub fn open() -> Result<Self> {
        let device =
            Device::new(*get_all_devices(CL_DEVICE_TYPE_CPU)?.first().context("OpenCL has no CPU device")?);
        let context = Context::from_device(&device)?;
        Ok(Self { queue: CommandQueue::create_default_with_properties(&context, 0, 0)?, context })
    }

    pub fn version(&self) -> Result<String> {
        Ok(Device::new(self.context.default_device()).driver_version()?)
    }

    pub fn build_twin(&self, name: &str) -> Result<Program> {
        Program::create_and_build_from_source(&self.context, &twin_source(name, Processor::Cpu)?, FLAGS)
            .map_err(|log| anyhow!("{name}.cl does not compile: {log}"))
    }

    pub fn build_spirv(&self, spirv: &[u32]) -> Result<Program> {
        Ok(Program::create_and_build_from_il(&self.context, bytemuck::cast_slice(spirv), FLAGS)?)
    }

    pub fn load_binary(&self, binary: &[u8]) -> Result<Program> {
        Ok(Program::create_and_build_from_binary(&self.context, &[binary], FLAGS)?)
    }

    /// A buffer that holds `words`, with the memory that must outlive it.
    pub fn buffer(&self, words: &[u32]) -> Result<(Buffer<u32>, HugePages)> {
        let mut memory = HugePages::new(words.len())?;
        // SAFETY: the memory goes with the buffer, and the copy ends before the call does.
        unsafe {
            let start = memory.as_mut_ptr().cast();
            let mut buffer = Buffer::create(&self.context, CL_MEM_USE_HOST_PTR, words.len(), start)?;
            self.queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, words, &[])?;
            Ok((buffer, memory))
        }
    }

    pub fn prepare<'a>(&'a self, program: &Program, name: &str, case: &'a Case) -> Result<Launch<'a>> {
        let kernel = Kernel::create(program, name)?;
        let (mut buffers, mut output) = (Vec::new(), 0);
        for (index, argument) in (0..).zip(&case.arguments) {
            if let Argument::Output(_) = argument {
                output = buffers.len();
            }
            // SAFETY: the case describes the kernel's parameters.
            unsafe {
                match argument {
                    Argument::Scalar(value) => kernel.set_arg(index, value)?,
                    Argument::Input(words) | Argument::Output(words) => {
                        let (buffer, memory) = self.buffer(words)?;
                        kernel.set_arg(index, &buffer.get())?;
                        buffers.push((buffer, memory));
                    }
                }
            }
        }
        Ok(Launch { queue: &self.queue, case, kernel, buffers, output })
    }
}

impl Side for Launch<'_> {
    fn launch(&mut self) -> Result<()> {
        let Case { grid, block, .. } = self.case;
        let threads: [usize; 3] = array::from_fn(|axis| grid[axis] * block[axis]);
        // SAFETY: every argument is set, and the case keeps the kernel inside its buffers.
        unsafe {
            self.queue.enqueue_nd_range_kernel(
                self.kernel.get(),
                3,
                ptr::null(),
                threads.as_ptr(),
                block.as_ptr(),
                &[],
            )?;
        }
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        Ok(self.queue.finish()?)
    }

    fn write_output(&mut self, words: &[u32]) -> Result<()> {
        // SAFETY: the copy ends before the call does, and OpenCL checks its size.
        unsafe {
            self.queue.enqueue_write_buffer(&mut self.buffers[self.output].0, CL_BLOCKING, 0, words, &[])
        }?;
        Ok(())
    }

    fn read_output(&mut self, words: &mut [u32]) -> Result<()> {
        // SAFETY: as in `write_output`.
        unsafe { self.queue.enqueue_read_buffer(&self.buffers[self.output].0, CL_BLOCKING, 0, words, &[]) }?;
        Ok(())
    }
}
