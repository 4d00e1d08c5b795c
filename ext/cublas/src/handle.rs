//! A handle's state, and the table in which handles are looked up.

use std::collections::BTreeMap;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cuda_sys::driver::{CUcontext, CUstream};
use parking_lot::{Mutex, RwLock};

use crate::argument::Pointer;
use crate::context;
use crate::error::{Error, Result};
use crate::operand::{Element, Scalar};
use crate::scratch::Scratch;
use crate::sys::*;

static LIVE: RwLock<BTreeMap<usize, Arc<Mutex<Handle>>>> = RwLock::new(BTreeMap::new());

pub struct Handle {
    context: CUcontext,
    pub stream: CUstream,
    pub pointer_mode: cublasPointerMode_t,
    pub scratch: Scratch,
    /// The address and size of the program's memory for the stream's use.
    pub workspace: (u64, usize),
    pub math_mode: cublasMath_t,
    pub atomics_mode: cublasAtomicsMode_t,
    pub processor_target: i32,
}

// SAFETY: any thread may use the driver's handles.
unsafe impl Send for Handle {}

impl Handle {
    pub fn scalars_are_on_device(&self) -> bool {
        self.pointer_mode == cublasPointerMode_t::CUBLAS_POINTER_MODE_DEVICE
    }

    pub fn scalar(&self, name: &str, pointer: Pointer, element: Element) -> Result<Scalar> {
        Scalar::new(name, pointer, element, self.scalars_are_on_device())
    }
}

pub fn create() -> Result<cublasHandle_t> {
    // Numbers are not used again, and small ones never.
    static NEXT: AtomicUsize = AtomicUsize::new(0xb1a5 << 32);
    let handle = Handle {
        context: context::current()?,
        stream: null_mut(),
        pointer_mode: cublasPointerMode_t::CUBLAS_POINTER_MODE_HOST,
        scratch: Scratch::new()?,
        workspace: (0, 0),
        math_mode: cublasMath_t::CUBLAS_DEFAULT_MATH,
        atomics_mode: cublasAtomicsMode_t::CUBLAS_ATOMICS_NOT_ALLOWED,
        processor_target: 0,
    };
    let number = NEXT.fetch_add(16, Ordering::Relaxed);
    LIVE.write().insert(number, Arc::new(Mutex::new(handle)));
    Ok(number as cublasHandle_t)
}

pub fn destroy(handle: cublasHandle_t) -> Result {
    let handle = LIVE.write().remove(&handle.addr()).ok_or_else(unknown)?;
    let handle = handle.lock();
    // If the context has gone, it has taken the memory along.
    let _ = context::within(handle.context, || handle.scratch.free());
    Ok(())
}

/// Does `work` with the handle to itself, in the context in which it was created.
pub fn with(handle: cublasHandle_t, work: impl FnOnce(&mut Handle) -> Result) -> Result {
    let handle = LIVE.read().get(&handle.addr()).cloned().ok_or_else(unknown)?;
    let mut handle = handle.lock();
    context::within(handle.context, || work(&mut handle))
}

fn unknown() -> Error {
    Error::new(cublasStatus_t::CUBLAS_STATUS_NOT_INITIALIZED, "the handle is no live one from cublasCreate")
}
