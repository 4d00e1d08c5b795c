//! The context in which runtime calls work: the thread's current one, or else a device's primary one.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};

use cuda_sys::driver::{CUcontext, CUdevice};
use parking_lot::Mutex;

use crate::driver::output;
use crate::error::Result;

/// The primary contexts that we have retained, once each.
static PRIMARY: Mutex<BTreeMap<CUdevice, usize>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// The device that this thread uses while it has no current context.
    static DEFAULT_ORDINAL: Cell<c_int> = const { Cell::new(0) };
}

pub fn initialize() -> Result<()> {
    static DONE: AtomicBool = AtomicBool::new(false);
    if !DONE.load(Ordering::Acquire) {
        driver!(cuInit(0))?;
        DONE.store(true, Ordering::Release);
    }
    Ok(())
}

pub fn device(ordinal: c_int) -> Result<CUdevice> {
    initialize()?;
    output(|device| driver!(cuDeviceGet(device, ordinal)))
}

/// Makes sure that the thread has a context to work in.
pub fn enter() -> Result<()> {
    let context = current()?;
    if context.is_null() {
        return select(DEFAULT_ORDINAL.get());
    }
    check_current().or_else(|error| {
        // A primary context stays current through a reset, and the next call brings it back.
        let device = primary_device(context).ok_or(error)?;
        driver!(cuCtxSetCurrent(primary(device)?))
    })
}

/// Makes a device's primary context current.
pub fn select(ordinal: c_int) -> Result<()> {
    driver!(cuCtxSetCurrent(primary(device(ordinal)?)?))?;
    prefer(ordinal);
    Ok(())
}

pub fn prefer(ordinal: c_int) {
    DEFAULT_ORDINAL.set(ordinal);
}

/// The device that [`enter`] would use. This creates no context.
pub fn current_device() -> Result<CUdevice> {
    let context = current()?;
    if context.is_null() {
        return device(DEFAULT_ORDINAL.get());
    }
    output(|device| driver!(cuCtxGetDevice(device))).or_else(|error| primary_device(context).ok_or(error))
}

/// The thread's current context, which may be null.
pub fn current() -> Result<CUcontext> {
    initialize()?;
    output(|context| driver!(cuCtxGetCurrent(context)))
}

/// A device's primary context, ready for work.
pub fn primary(device: CUdevice) -> Result<CUcontext> {
    let mut retained = PRIMARY.lock();
    // Retaining again is what revives a context after a reset.
    let context = output(|context| driver!(cuDevicePrimaryCtxRetain(context, device)))?;
    if retained.insert(device, context as usize).is_some() {
        driver!(cuDevicePrimaryCtxRelease_v2(device))?;
    }
    Ok(context)
}

pub fn primary_device(context: CUcontext) -> Option<CUdevice> {
    PRIMARY.lock().iter().find_map(|(device, primary)| (*primary == context as usize).then_some(*device))
}

/// Fails if the current context has been reset or destroyed.
fn check_current() -> Result<()> {
    output(|id| driver!(cuCtxGetId(std::ptr::null_mut(), id))).map(drop)
}
