//! Our side: the driver API of a libcuda.

use std::ffi::{CString, c_void};
use std::{ptr, slice};

use anyhow::{Result, ensure};
use cuda_sys::driver::{CUdeviceptr, CUfunction, CUmodule, CUresult, Library};

use crate::Setup;
use crate::case::{Argument, Case, Side};

pub struct Cuda(Library);

/// It stays loaded until the process ends.
pub struct Module<'a>(&'a Library, CUmodule);

pub struct Pinned<'a>(&'a Library, &'a mut [u32]);

pub struct Launch<'a> {
    cuda: &'a Library,
    case: &'a Case,
    kernel: CUfunction,
    /// Each argument's value. A scalar is the low half, which comes first.
    pub values: Vec<u64>,
    /// The address of each of `values`.
    addresses: Vec<*mut c_void>,
    output: CUdeviceptr,
}

impl Cuda {
    pub fn open(setup: &Setup) -> Result<Self> {
        let (mut device, mut context) = (0, ptr::null_mut());
        // SAFETY: the library is a libcuda, and each call writes only to the variable that it is given.
        unsafe {
            let cuda = Library::open(setup.libraries.join("libcuda.so.1"))?;
            check(cuda.cuInit(0))?;
            check(cuda.cuDeviceGet(&mut device, 0))?;
            check(cuda.cuDevicePrimaryCtxRetain(&mut context, device))?;
            check(cuda.cuCtxSetCurrent(context))?;
            Ok(Self(cuda))
        }
    }

    /// Loads a fatbin, or PTX that ends in NUL.
    pub fn load(&self, image: &[u8]) -> Result<Module<'_>> {
        let mut module = ptr::null_mut();
        // SAFETY: the image is whole, since NVIDIA's tools or `load_text` made it.
        check(unsafe { self.0.cuModuleLoadData(&mut module, image.as_ptr().cast()) })?;
        Ok(Module(&self.0, module))
    }

    pub fn load_text(&self, ptx: &str) -> Result<Module<'_>> {
        self.load(CString::new(ptx)?.as_bytes_with_nul())
    }

    pub fn pinned(&self, words: usize) -> Result<Pinned<'_>> {
        let mut start = ptr::null_mut();
        // SAFETY: the memory is aligned for any type, filled before it is lent, and ours until the drop.
        unsafe {
            check(self.0.cuMemAllocHost_v2(&mut start, words * size_of::<u32>()))?;
            start.cast::<u32>().write_bytes(0, words);
            Ok(Pinned(&self.0, slice::from_raw_parts_mut(start.cast(), words)))
        }
    }

    pub fn prepare<'a>(&'a self, kernel: CUfunction, case: &'a Case) -> Result<Launch<'a>> {
        let cuda = &self.0;
        let mut launch = Launch { cuda, case, kernel, values: Vec::new(), addresses: Vec::new(), output: 0 };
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
        launch.addresses = launch.values.iter_mut().map(|value| ptr::from_mut(value).cast()).collect();
        Ok(launch)
    }
}

impl Module<'_> {
    pub fn kernel(&self, name: &str) -> Result<CUfunction> {
        let (mut kernel, name) = (ptr::null_mut(), CString::new(name)?);
        // SAFETY: the module is loaded, and the name ends in NUL.
        check(unsafe { self.0.cuModuleGetFunction(&mut kernel, self.1, name.as_ptr()) })?;
        Ok(kernel)
    }
}

impl Pinned<'_> {
    pub fn words(&mut self) -> &mut [u32] {
        self.1
    }
}

impl Drop for Pinned<'_> {
    fn drop(&mut self) {
        // SAFETY: `pinned` allocated it, and nothing uses it again.
        let _ = unsafe { self.0.cuMemFreeHost(self.1.as_mut_ptr().cast()) };
    }
}

impl Side for Launch<'_> {
    fn launch(&mut self) -> Result<()> {
        let [[gx, gy, gz], [bx, by, bz]] =
            [self.case.grid, self.case.block].map(|shape| shape.map(|size| size as u32));
        let (stream, values, extra) = (ptr::null_mut(), self.addresses.as_mut_ptr(), ptr::null_mut());
        // SAFETY: the case describes the kernel's parameters, and keeps the kernel inside its buffers.
        check(unsafe {
            self.cuda.cuLaunchKernel(self.kernel, gx, gy, gz, bx, by, bz, 0, stream, values, extra)
        })
    }

    fn wait(&mut self) -> Result<()> {
        // SAFETY: the null stream always exists.
        check(unsafe { self.cuda.cuStreamSynchronize(ptr::null_mut()) })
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
