//! Owning wrappers of Intel's OpenCL CPU runtime.

mod ffi;
mod kernel;
mod program;
mod queue;

use std::error::Error as _;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::ptr;

use libloading::Library;

use self::ffi::{Functions, Object, Status};
pub use self::kernel::{Kernel, KernelFacts, Parameter};
pub use self::program::{Input, Program};
pub use self::queue::Queues;
use crate::error::{Result, error};
use crate::process::{self, exit, forked_exit, signals};

/// The runtime's dependencies, in order. Not all of them find each other in a flat folder.
const DEPENDENCIES: [&str; 5] = ["libintlc.so.5", "libimf.so", "libsvml.so", "libirng.so", "libtbb.so.12"];
/// It is opened directly, so that no ICD loader or environment variable is involved.
const RUNTIME: &str = "libintelocl.so";

/// Read by the runtime as it starts. A sub-device would get a thread more than it has cores.
const THREADS_VARIABLE: &str = "DPCPP_CPU_NUM_CUS";

/// The runtime, its device, and the one OpenCL context that everything lives in.
pub struct Runtime {
    functions: Functions,
    folder: PathBuf,
    device: Object,
    context: Object,
}

/// What the runtime says about the processor.
pub struct DeviceFacts {
    pub name: String,
    pub runtime_version: String,
    pub vendor: u32,
    pub cores: u32,
    pub megahertz: u32,
    pub vector_width: u32,
    pub memory_bytes: usize,
    pub allocation_bytes: usize,
    pub cache_bytes: usize,
    pub local_bytes: usize,
    pub argument_bytes: usize,
}

impl Runtime {
    /// Starts the runtime in the folder `opencl` beside this library, or else in the folder above, where pip puts it.
    pub fn start(most_threads: Option<NonZeroU32>) -> Result<Self> {
        let own_file = process::library_at(Self::start as *const c_void)
            .ok_or_else(|| error!(ZE_RESULT_ERROR_UNINITIALIZED, "cannot tell where libze_cpu.so is"))?;
        let (beside, above) = (own_file.with_file_name("opencl"), own_file.with_file_name(".."));
        let folder = if beside.exists() || !above.join(RUNTIME).exists() { beside } else { above };
        if let Some(threads) = most_threads {
            // SAFETY: the runtime can be told in no other way. glibc locks out other writers, and a reader races
            // with this only as it would with any library's `setenv`.
            unsafe { std::env::set_var(THREADS_VARIABLE, threads.to_string()) };
        }
        let runtime = forked_exit::timing_destructors(|| Self::start_in(folder))?;
        exit::watch();
        Ok(runtime)
    }

    fn start_in(folder: PathBuf) -> Result<Self> {
        let functions = load(&folder).map_err(|cause| {
            error!(
                ZE_RESULT_ERROR_UNINITIALIZED,
                "cannot load Intel's OpenCL CPU runtime ({}); `pip install \"zluda[cpu]\"` brings it",
                cause.source().unwrap_or(&cause),
            )
        })?;
        let connection = signals::preserving(&folder, || signals::blocking(|| connect(&functions)));
        let (device, context) = connection.map_err(|cause| {
            error!(
                ZE_RESULT_ERROR_UNINITIALIZED,
                "Intel's OpenCL CPU runtime in {} does not start: {}",
                folder.display(),
                cause.reason
            )
        })?;
        Ok(Self { functions, folder, device, context })
    }

    pub fn facts(&self) -> Result<DeviceFacts> {
        let info = |name| {
            // SAFETY: `value` and `text` pass a buffer of the size that they state.
            move |size, out, needed| unsafe {
                (self.functions.clGetDeviceInfo)(self.device, name, size, out, needed)
            }
        };
        Ok(DeviceFacts {
            name: text(info(ffi::DEVICE_NAME))?,
            runtime_version: text(info(ffi::DRIVER_VERSION))?,
            vendor: value(info(ffi::DEVICE_VENDOR_ID))?,
            cores: value(info(ffi::DEVICE_MAX_COMPUTE_UNITS))?,
            megahertz: value(info(ffi::DEVICE_MAX_CLOCK_FREQUENCY))?,
            vector_width: value(info(ffi::DEVICE_NATIVE_VECTOR_WIDTH_FLOAT))?,
            memory_bytes: value(info(ffi::DEVICE_GLOBAL_MEM_SIZE))?,
            allocation_bytes: value(info(ffi::DEVICE_MAX_MEM_ALLOC_SIZE))?,
            cache_bytes: value(info(ffi::DEVICE_GLOBAL_MEM_CACHE_SIZE))?,
            local_bytes: value(info(ffi::DEVICE_LOCAL_MEM_SIZE))?,
            argument_bytes: value(info(ffi::DEVICE_MAX_PARAMETER_SIZE))?,
        })
    }
}

fn load(folder: &Path) -> std::result::Result<Functions, libloading::Error> {
    // SAFETY: these are the runtime's libraries, and they are never closed.
    unsafe {
        let open = |name| Library::new(folder.join(name)).map(ManuallyDrop::new);
        DEPENDENCIES.into_iter().try_for_each(|name| open(name).map(drop))?;
        Functions::find(&*open(RUNTIME)?)
    }
}

fn connect(functions: &Functions) -> Result<(Object, Object)> {
    let (mut platform, mut device) = (Object::NULL, Object::NULL);
    // SAFETY: each call gets room for one object, and an object that the one before it returned.
    unsafe {
        check("finding the platform", (functions.clGetPlatformIDs)(1, &mut platform, None))?;
        let status = (functions.clGetDeviceIDs)(platform, ffi::DEVICE_TYPE_CPU, 1, &mut device, None);
        check("finding the processor", status)?;
        let context = create("creating a context", |status| {
            (functions.clCreateContext)(None, 1, &device, None, None, status)
        })?;
        Ok((device, context))
    }
}

/// An object that is released on drop, unless the runtime has shut down.
struct Owned {
    object: Object,
    release: unsafe extern "C" fn(Object) -> Status,
}

impl Drop for Owned {
    fn drop(&mut self) {
        if let Ok(_pass) = exit::RUNTIME.enter() {
            // SAFETY: we hold one reference, and `release` is the function for the object's type.
            unsafe { (self.release)(self.object) };
        }
    }
}

fn check(action: &str, status: Status) -> Result {
    match status {
        0 => Ok(()),
        ffi::OUT_OF_HOST_MEMORY => {
            Err(error!(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, "{action} ran out of memory"))
        }
        _ => Err(error!(ZE_RESULT_ERROR_UNKNOWN, "{action} failed with OpenCL error {status}")),
    }
}

fn create(action: &str, call: impl FnOnce(&mut Status) -> Object) -> Result<Object> {
    let mut status = 0;
    let object = call(&mut status);
    check(action, status).map(|()| object)
}

/// The answer to a `clGet*Info` query whose type is made of integers.
fn value<T: Default>(query: impl Fn(usize, *mut c_void, *mut usize) -> Status) -> Result<T> {
    let mut answer = T::default();
    check("a query", query(size_of::<T>(), (&raw mut answer).cast(), ptr::null_mut())).map(|()| answer)
}

/// The answer to a `clGet*Info` query whose type is a string.
fn text(query: impl Fn(usize, *mut c_void, *mut usize) -> Status) -> Result<String> {
    let mut size = 0;
    check("a query", query(0, ptr::null_mut(), &mut size))?;
    let mut bytes = vec![0u8; size];
    check("a query", query(size, bytes.as_mut_ptr().cast(), ptr::null_mut()))?;
    Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\0').trim().to_owned())
}
