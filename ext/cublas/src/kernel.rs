//! Loads and launches the kernels. Each file's PTX is a library, which serves every context.

use std::collections::BTreeMap;
use std::ffi::{CString, c_void};
use std::ptr::null_mut;

use cuda_sys::driver::{CUfunction, CUkernel, CUlibrary, CUstream};
use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::operand::Element;

/// The most blocks that a grid has along z, where the matrices of a batch lie.
const LARGEST_BATCH: i64 = 65535;

/// A file in `kernels`, with its PTX for each [`Element`] that it is compiled for.
pub struct Source {
    name: &'static str,
    ptx: &'static [(&'static str, &'static str)],
}

macro_rules! sources {
    ($($source:ident: $name:literal for $($element:ident)+;)*) => {$(
        pub static $source: Source = Source {
            name: $name,
            ptx: &[$((
                stringify!($element),
                concat!(include_str!(concat!("../kernels/ptx/", $name, "_", stringify!($element), ".ptx")), "\0"),
            )),+],
        };
    )*};
}

sources! {
    GEMM: "gemm" for f16 bf16 f32 f64;
    GIVENS: "givens" for f32 f64;
    REDUCE: "reduce" for f16 bf16 f32 f64;
    SOLVE: "solve" for f32 f64;
    THIN: "thin" for f16 bf16 f32 f64;
    VECTORS: "vectors" for f16 bf16 f32 f64;
}

/// The driver's handles, by the name of the file or kernel and that of the element.
type Loaded = Mutex<BTreeMap<(&'static str, &'static str), usize>>;

pub struct Kernel {
    pub source: &'static Source,
    pub name: &'static str,
    /// The shape that the C source counts on.
    pub block: [u32; 2],
}

impl Kernel {
    /// `parameters` point to values of the types that the C function takes.
    pub fn launch(
        &self,
        element: Element,
        stream: CUstream,
        [blocks, batch]: [i64; 2],
        parameters: &[*const c_void],
    ) -> Result {
        let blocks = i32::try_from(blocks).map_err(|_| Error::unsupported("the operands are too large"))?;
        let (kernel, [width, height]) = (self.load(element.name())?, self.block);
        let (x, z, parameters) = (blocks as u32, batch as u32, parameters.as_ptr().cast_mut().cast());
        driver!(cuLaunchKernel(kernel, x, 1, z, width, height, 1, 0, stream, parameters, null_mut()))
    }

    fn load(&self, element: &'static str) -> Result<CUfunction> {
        static KERNELS: Loaded = Mutex::new(BTreeMap::new());
        let kernel = load_once(&KERNELS, (self.name, element), || {
            let library = self.source.load(element)?;
            let name = CString::new(format!("cublas_{}_{element}", self.name)).unwrap_or_default();
            driver!(|kernel| cuLibraryGetKernel(kernel, library, name.as_ptr()))
                .map(|kernel: CUkernel| kernel as _)
        });
        Ok(kernel? as CUfunction)
    }
}

impl Source {
    fn load(&self, element: &'static str) -> Result<CUlibrary> {
        static LIBRARIES: Loaded = Mutex::new(BTreeMap::new());
        let library = load_once(&LIBRARIES, (self.name, element), || {
            let Some((_, ptx)) = self.ptx.iter().find(|(name, _)| *name == element) else {
                return Err(Error::unsupported(format_args!(
                    "this routine is not implemented for {element}"
                )));
            };
            let ptx = ptx.as_ptr().cast();
            driver!(|out| cuLibraryLoadData(out, ptx, null_mut(), null_mut(), 0, null_mut(), null_mut(), 0))
                .map(|library: CUlibrary| library as _)
        });
        Ok(library? as CUlibrary)
    }
}

fn load_once(
    loaded: &Loaded,
    key: (&'static str, &'static str),
    load: impl FnOnce() -> Result<usize>,
) -> Result<usize> {
    let mut loaded = loaded.lock();
    match loaded.get(&key) {
        Some(&handle) => Ok(handle),
        None => Ok(*loaded.entry(key).or_insert(load()?)),
    }
}

pub fn parameter<T>(value: &T) -> *const c_void {
    std::ptr::from_ref(value).cast()
}

/// How many blocks cover `items` if each takes `share`.
pub fn blocks(items: i64, share: i64) -> i64 {
    (items - 1).div_euclid(share) + 1
}

/// Splits a batch into those that one launch can take: where each starts, and its length.
pub fn batches(count: i64) -> impl Iterator<Item = (i64, i64)> {
    (0..count).step_by(LARGEST_BATCH as usize).map(move |first| (first, LARGEST_BATCH.min(count - first)))
}
