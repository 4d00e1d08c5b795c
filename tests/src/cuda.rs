//! A small client of the libcuda under test. It needs no toolkit, and panics on any error unless a function
//! returns one.
//!
//! ```no_run
//! use zluda_tests::cuda::{Buffer, Module};
//!
//! let values = Buffer::from_slice(&[1.0f32, 2.0]);
//! Module::load("…").kernel("scale").run(1, 2, &[&values, &3.0f32]);
//! assert_eq!(values.to_vec(), [3.0, 6.0]);
//! ```

use std::ffi::{CStr, CString, c_void};
use std::marker::PhantomData;
use std::ptr::{self, null_mut};
use std::sync::LazyLock;

use bytemuck::Pod;
use cuda_sys::driver::*;

use crate::{environment, or_skip};

/// The library, on which nothing has been called.
pub static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    // SAFETY: the path names a libcuda.
    unsafe { Library::open(or_skip(environment::libcuda())) }.expect("a libcuda that loads")
});

/// Calls a function of the driver API, and gives its status. The arguments must suit the function.
#[macro_export]
macro_rules! cu {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        #[allow(unused_unsafe, clippy::macro_metavars_in_unsafe)]
        // SAFETY: a test passes what it means the driver to get, and has a process to itself.
        let status = unsafe { $crate::cuda::LIBRARY.$function($($argument),*) };
        status
    }};
}

/// Asserts that a call succeeds.
#[macro_export]
macro_rules! ok {
    ($($call:tt)+) => { $crate::cuda::assert_status($crate::cu!($($call)+), "CUDA_SUCCESS", stringify!($($call)+)) };
}

/// Asserts that a call returns an error, named without `CUDA_ERROR_`.
#[macro_export]
macro_rules! fails {
    ($error:ident, $($call:tt)+) => {
        $crate::cuda::assert_status(
            $crate::cu!($($call)+),
            concat!("CUDA_ERROR_", stringify!($error)),
            stringify!($($call)+),
        )
    };
}

/// The result of a call that must succeed: `get!(|count| cuDeviceGetCount(count))`.
#[macro_export]
macro_rules! get {
    (|$out:ident| $($call:tt)+) => { $crate::cuda::output(|$out| $crate::ok!($($call)+)) };
}

#[doc(hidden)]
#[track_caller]
pub fn assert_status(status: CUresult, expected: &str, call: &str) {
    let name = status.name().map_or(format!("{status:?}"), |name| name.to_string_lossy().into());
    assert!(name == expected, "{call} returned {name}, not {expected}");
}

#[doc(hidden)]
pub fn output<T: Default>(call: impl FnOnce(*mut T)) -> T {
    let mut value = T::default();
    call(&mut value);
    value
}

/// Makes the first device's primary context current, unless the thread has a context.
pub fn context() -> CUcontext {
    ok!(cuInit(0));
    if get!(|current| cuCtxGetCurrent(current)).is_null() {
        ok!(cuCtxSetCurrent(get!(|primary| cuDevicePrimaryCtxRetain(primary, 0))));
    }
    get!(|current| cuCtxGetCurrent(current))
}

pub fn attribute(which: CUdevice_attribute) -> i32 {
    ok!(cuInit(0));
    get!(|value| cuDeviceGetAttribute(value, which, 0))
}

pub fn c_string(text: &str) -> CString {
    CString::new(text).expect("text without NUL")
}

/// Device memory.
pub struct Buffer<T> {
    pub address: CUdeviceptr,
    len: usize,
    items: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    #[track_caller]
    pub fn from_slice(items: &[T]) -> Self {
        context();
        let address = get!(|address| cuMemAlloc_v2(address, size_of_val(items).max(1)));
        ok!(cuMemcpyHtoD_v2(address, items.as_ptr().cast(), size_of_val(items)));
        Self { address, len: items.len(), items: PhantomData }
    }

    #[track_caller]
    pub fn zeroed(len: usize) -> Self {
        Self::from_slice(&vec![T::zeroed(); len])
    }

    #[track_caller]
    pub fn to_vec(&self) -> Vec<T> {
        read(self.address, self.len)
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        // The context may have failed or gone, if that is what the case is about.
        cu!(cuMemFree_v2(self.address));
    }
}

/// Copies items from the device, after the work of the default stream.
#[track_caller]
pub fn read<T: Pod>(address: CUdeviceptr, len: usize) -> Vec<T> {
    let mut items = vec![T::zeroed(); len];
    ok!(cuMemcpyDtoH_v2(items.as_mut_ptr().cast(), address, size_of::<T>() * len));
    items
}

/// A loaded module. It lives as long as its context.
#[derive(Clone, Copy)]
pub struct Module(pub CUmodule);

impl Module {
    #[track_caller]
    pub fn load(ptx: &str) -> Self {
        Self::try_load(ptx.as_bytes()).unwrap_or_else(|(status, log)| panic!("{:?}: {log}", status.name()))
    }

    /// Loads PTX, a fatbin or a cubin. An error comes with the JIT's log.
    pub fn try_load(image: &[u8]) -> Result<Self, (CUresult, String)> {
        context();
        let (image, mut log, mut module) = ([image, &[0]].concat(), [0u8; 4096], null_mut());
        let mut options =
            [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len())];
        match cu!(cuModuleLoadDataEx(
            &mut module,
            image.as_ptr().cast(),
            2,
            options.as_mut_ptr(),
            values.as_mut_ptr()
        )) {
            CUresult::CUDA_SUCCESS => Ok(Self(module)),
            status => {
                Err((status, CStr::from_bytes_until_nul(&log).expect("a log").to_string_lossy().into()))
            }
        }
    }

    #[track_caller]
    pub fn kernel(self, name: &str) -> Kernel {
        Kernel::new(get!(|function| cuModuleGetFunction(function, self.0, c_string(name).as_ptr())))
    }

    /// The address and size of a global or constant variable.
    #[track_caller]
    pub fn variable(self, name: &str) -> (CUdeviceptr, usize) {
        let mut size = 0;
        (get!(|address| cuModuleGetGlobal_v2(address, &mut size, self.0, c_string(name).as_ptr())), size)
    }
}

/// A kernel's parameter: plain data, or a buffer for its address.
pub trait Parameter {
    fn bytes(&self) -> &[u8];
}

impl<T> Parameter for Buffer<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(&self.address)
    }
}

impl<T: Pod> Parameter for T {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }
}

/// The size of a grid or a block: a number, or an array of two or three.
pub struct Size([u32; 3]);

impl From<u32> for Size {
    fn from(x: u32) -> Self {
        Self([x, 1, 1])
    }
}

impl<const N: usize> From<[u32; N]> for Size {
    fn from(sizes: [u32; N]) -> Self {
        Self(std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1)))
    }
}

#[derive(Clone, Copy)]
pub struct Kernel {
    pub function: CUfunction,
    shared: u32,
    stream: CUstream,
}

// SAFETY: any thread may use CUDA's handles.
unsafe impl Send for Kernel {}
// SAFETY: as above.
unsafe impl Sync for Kernel {}

impl Kernel {
    pub fn new(function: CUfunction) -> Self {
        Self { function, shared: 0, stream: null_mut() }
    }

    /// With this many bytes of dynamic shared memory.
    pub fn shared(self, shared: u32) -> Self {
        Self { shared, ..self }
    }

    pub fn on(self, stream: CUstream) -> Self {
        Self { stream, ..self }
    }

    /// Launches it, without waiting.
    pub fn try_launch(
        self,
        grid: impl Into<Size>,
        block: impl Into<Size>,
        parameters: &[&dyn Parameter],
    ) -> CUresult {
        let (Size([gx, gy, gz]), Size([bx, by, bz])) = (grid.into(), block.into());
        let mut pointers: Vec<*mut c_void> =
            parameters.iter().map(|one| one.bytes().as_ptr().cast_mut().cast()).collect();
        let Self { function, shared, stream } = self;
        cu!(cuLaunchKernel(
            function,
            gx,
            gy,
            gz,
            bx,
            by,
            bz,
            shared,
            stream,
            pointers.as_mut_ptr(),
            null_mut()
        ))
    }

    #[track_caller]
    pub fn launch(self, grid: impl Into<Size>, block: impl Into<Size>, parameters: &[&dyn Parameter]) {
        assert_status(self.try_launch(grid, block, parameters), "CUDA_SUCCESS", "the launch");
    }

    /// Launches it and waits.
    #[track_caller]
    pub fn run(self, grid: impl Into<Size>, block: impl Into<Size>, parameters: &[&dyn Parameter]) {
        self.launch(grid, block, parameters);
        ok!(cuStreamSynchronize(self.stream));
    }
}
