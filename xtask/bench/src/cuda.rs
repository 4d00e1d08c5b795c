//! Our side: the driver API of a libcuda.

use std::ffi::{CString, c_void};
use std::path::Path;
use std::ptr;

use anyhow::{Result, ensure};
use cuda_sys::driver::{CUdeviceptr, CUfunction, CUresult, Library};

use crate::case::{Argument, Case, Side};

pub struct Cuda(Library);

pub struct Launch<'a> {
    cuda: &'a Library,
    case: &'a Case,
    kernel: CUfunction,
    /// Each argument's value. A scalar is the low half, which comes first.
    values: Vec<u64>,
    output: CUdeviceptr,
}

impl Cuda {
    pub fn open(library: &Path) -> Result<Self> {
        let (mut device, mut context) = (0, ptr::null_mut());
        // SAFETY: the library is a libcuda, and each call writes only to the variable that it is given.
        unsafe {
            let cuda = Library::open(library)?;
            check(cuda.cuInit(0))?;
            check(cuda.cuDeviceGet(&mut device, 0))?;
            check(cuda.cuDevicePrimaryCtxRetain(&mut context, device))?;
            check(cuda.cuCtxSetCurrent(context))?;
            Ok(Self(cuda))
        }
    }

    pub fn prepare<'a>(&'a self, name: &str, fatbin: &[u8], case: &'a Case) -> Result<Launch<'a>> {
        let (cuda, name) = (&self.0, CString::new(name)?);
        let mut launch = Launch { cuda, case, kernel: ptr::null_mut(), values: Vec::new(), output: 0 };
        let mut module = ptr::null_mut();
        // SAFETY: the image is a whole fatbin, and the name ends in NUL.
        unsafe {
            check(cuda.cuModuleLoadData(&mut module, fatbin.as_ptr().cast()))?;
            check(cuda.cuModuleGetFunction(&mut launch.kernel, module, name.as_ptr()))?;
        }
        for argument in &case.arguments {
            let mut value = 0;
            match argument {
                Argument::Scalar(scalar) => value = u64::from(*scalar),
                // SAFETY: the copy reads just the bytes of `words`.
                Argument::Input(words) | Argument::Output(words) => unsafe {
                    check(cuda.cuMemAlloc_v2(&mut value, size_of_val(&words[..])))?;
                    check(cuda.cuMemcpyHtoD_v2(value, words.as_ptr().cast(), size_of_val(&words[..])))?;
                },
            }
            if let Argument::Output(_) = argument {
                launch.output = value;
            }
            launch.values.push(value);
        }
        Ok(launch)
    }
}

impl Side for Launch<'_> {
    fn launch_and_wait(&mut self) -> Result<()> {
        let [[gx, gy, gz], [bx, by, bz]] =
            [self.case.grid, self.case.block].map(|shape| shape.map(|size| size as u32));
        let mut values: Vec<*mut c_void> =
            self.values.iter_mut().map(|value| ptr::from_mut(value).cast()).collect();
        let (stream, values, extra) = (ptr::null_mut(), values.as_mut_ptr(), ptr::null_mut());
        // SAFETY: the case describes the kernel's parameters, and keeps the kernel inside its buffers.
        unsafe {
            check(self.cuda.cuLaunchKernel(self.kernel, gx, gy, gz, bx, by, bz, 0, stream, values, extra))?;
            check(self.cuda.cuStreamSynchronize(stream))
        }
    }

    fn write_output(&mut self, words: &[u32]) -> Result<()> {
        // SAFETY: the copy reads just the bytes of `words`.
        check(unsafe { self.cuda.cuMemcpyHtoD_v2(self.output, words.as_ptr().cast(), size_of_val(words)) })
    }

    fn read_output(&mut self, words: &mut [u32]) -> Result<()> {
        // SAFETY: the copy writes just the bytes of `words`.
        check(unsafe {
            self.cuda.cuMemcpyDtoH_v2(words.as_mut_ptr().cast(), self.output, size_of_val(words))
        })
    }
}

impl Drop for Launch<'_> {
    fn drop(&mut self) {
        for (argument, &value) in self.case.arguments.iter().zip(&self.values) {
            if !matches!(argument, Argument::Scalar(_)) {
                // SAFETY: `prepare` allocated it, and nothing uses it again.
                let _ = unsafe { self.cuda.cuMemFree_v2(value) };
            }
        }
    }
}

fn check(status: CUresult) -> Result<()> {
    ensure!(
        status == CUresult::CUDA_SUCCESS,
        "{}",
        status.name().unwrap_or(c"an unknown error").to_string_lossy()
    );
    Ok(())
}
