//! Contexts, the thread's stack of them, and their settings.

use std::ffi::{c_int, c_uint};
use std::ptr;
use std::sync::Arc;

use cuda_sys::driver::*;

use super::convert::{Out, check_flags, look_up, set_optional};
use super::stream::PRIORITIES;
use crate::error::{Error, Result, require};
use crate::runtime::context::{CONTEXTS, Context};
use crate::runtime::device::Device;
use crate::runtime::event::Event;
use crate::runtime::graph::capture;
use crate::runtime::handle::Handle;
use crate::runtime::pool::registry::release_excess;
use crate::runtime::{current, platform};

super::entry_points! {
    cuCtxCreate_v2 | cuCtxCreate => create(out, flags, device),
    cuCtxCreate_v3 => create_with_affinity(out, affinities, count, flags, device),
    cuCtxCreate_v4 => create_with_parameters(out, parameters, flags, device),
    cuCtxDestroy_v2 | cuCtxDestroy => destroy(context),
    cuCtxAttach => attach(out, flags),
    cuCtxDetach => detach(context),
    cuCtxPushCurrent_v2 | cuCtxPushCurrent => push(context),
    cuCtxPopCurrent_v2 | cuCtxPopCurrent => pop(out),
    cuCtxSetCurrent => set_current(context),
    cuCtxGetCurrent => get_current(out),
    cuCtxGetDevice => device(out; ptr::null_mut()),
    cuCtxGetDevice_v2 => device(out, context),
    cuCtxGetExecAffinity => affinity(out, kind),
    cuCtxGetId => id(context, out),
    cuCtxGetApiVersion => api_version(context, out),
    cuCtxGetFlags => flags(out),
    cuCtxSetFlags => set_flags(new),
    cuCtxSynchronize => synchronize_current(),
    cuCtxSynchronize_v2 => synchronize(context),
    cuCtxRecordEvent => record_event(context, event),
    cuCtxWaitEvent => wait_event(context, event),
    cuCtxGetLimit => limit(out, which),
    cuCtxSetLimit => set_limit(which, value),
    cuCtxGetCacheConfig => cache_config(out),
    cuCtxSetCacheConfig => set_cache_config(config),
    cuCtxGetSharedMemConfig => bank_size(out),
    cuCtxSetSharedMemConfig => set_bank_size(config),
    cuCtxGetStreamPriorityRange => priority_range(least, greatest),
    cuCtxResetPersistingL2Cache => reset_persisting_cache(),
    cuCtxEnablePeerAccess => enable_peer(peer, flags),
    cuCtxDisablePeerAccess => disable_peer(peer),
}

pub fn check_context_flags(flags: c_uint) -> Result {
    check_flags(flags, CUctx_flags::CU_CTX_FLAGS_MASK.0)?;
    require!(
        (flags & CUctx_flags::CU_CTX_SCHED_MASK.0).count_ones() <= 1,
        "give at most one scheduling flag"
    );
    Ok(())
}

pub fn check_cache_config(config: CUfunc_cache) -> Result {
    require!(config.0 <= CUfunc_cache::CU_FUNC_CACHE_PREFER_EQUAL.0, "{} is no cache preference", config.0);
    Ok(())
}

pub fn check_bank_size(config: CUsharedconfig) -> Result {
    require!(
        config.0 <= CUsharedconfig::CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE.0,
        "{} is no bank size",
        config.0
    );
    Ok(())
}

pub fn given_or_current(context: CUcontext) -> Result<Arc<Context>> {
    if context.is_null() { current::any_context() } else { look_up(&CONTEXTS, context) }
}

fn create(out: Out<CUcontext>, flags: c_uint, device: &'static Device) -> Result {
    check_context_flags(flags)?;
    out.set_handle(Context::create(device, flags)?)
}

fn create_with_affinity(
    out: Out<CUcontext>,
    _affinities: *mut CUexecAffinityParam,
    count: c_int,
    flags: c_uint,
    device: &'static Device,
) -> Result {
    if count != 0 {
        return Err(CUresult::CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY.into());
    }
    create(out, flags, device)
}

unsafe fn create_with_parameters(
    out: Out<CUcontext>,
    parameters: *mut CUctxCreateParams,
    flags: c_uint,
    device: &'static Device,
) -> Result {
    // SAFETY: the caller vouches for the parameters, which are optional.
    let given = unsafe { parameters.as_ref() }.copied().unwrap_or_default();
    if !given.cigParams.is_null() {
        return Err(
            Error::NOT_SUPPORTED.because("a context cannot share a graphics queue; leave out cigParams")
        );
    }
    // Without the array, its count means nothing.
    let count = if given.execAffinityParams.is_null() { 0 } else { given.numExecAffinityParams };
    create_with_affinity(out, given.execAffinityParams, count, flags, device)
}

fn affinity(_out: Out<CUexecAffinityParam>, _kind: CUexecAffinityType) -> Result {
    current::context().and(Err(CUresult::CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY.into()))
}

fn attach(out: Out<CUcontext>, flags: c_uint) -> Result {
    check_flags(flags, 0)?;
    let context = current::any_context()?;
    context.settings.lock().attachments += 1;
    out.set_handle(context.handle)
}

fn detach(context: Arc<Context>) -> Result {
    let mut settings = context.settings.lock();
    if settings.attachments > 0 {
        settings.attachments -= 1;
        return Ok(());
    }
    drop(settings);
    context.destroy()
}

fn destroy(context: Arc<Context>) -> Result {
    context.destroy()
}

/// A primary context can be made current while it is not active, as after a reset.
fn check_known(context: Handle) -> Result {
    let is_primary = platform::devices()?.iter().any(|device| device.is_primary(context));
    if is_primary { Ok(()) } else { CONTEXTS.get(context).map(drop) }
}

fn push(context: Handle) -> Result {
    check_known(context).map(|()| current::push(context))
}

fn pop(out: Option<Out<CUcontext>>) -> Result {
    platform::devices()?;
    set_optional(out, current::pop().ok_or(Error::INVALID_CONTEXT)?.to_c())
}

fn set_current(context: Handle) -> Result {
    if context.0 == 0 {
        current::pop();
    } else if current::handle() != Some(context) {
        check_known(context)?;
        current::pop();
        current::push(context);
    }
    Ok(())
}

fn get_current(out: Out<CUcontext>) -> Result {
    platform::devices()?;
    out.set(current::handle().map_or(ptr::null_mut(), Handle::to_c))
}

fn device(out: Out<CUdevice>, context: CUcontext) -> Result {
    out.set(given_or_current(context)?.device.ordinal)
}

fn id(context: CUcontext, out: Out<u64>) -> Result {
    out.set(given_or_current(context)?.id)
}

fn api_version(context: CUcontext, out: Out<c_uint>) -> Result {
    /// The last release that changed what a context is: it brought 64-bit sizes.
    const CUDA_3_2: c_uint = 3020;
    given_or_current(context)?;
    out.set(CUDA_3_2)
}

fn flags(out: Out<c_uint>) -> Result {
    out.set(current::any_context()?.settings.lock().flags)
}

fn set_flags(flags: c_uint) -> Result {
    check_context_flags(flags)?;
    current::context()?.settings.lock().flags = flags;
    Ok(())
}

fn synchronize_current() -> Result {
    synchronize(ptr::null_mut())
}

fn synchronize(context: CUcontext) -> Result {
    let context = given_or_current(context)?;
    capture::check_none_in(&context)?;
    // After a failure this still waits, so that what the other kernels print is not lost.
    context.synchronize().map(|()| release_excess())
}

fn record_event(context: Arc<Context>, event: Arc<Event>) -> Result {
    capture::check_none_in(&context).and_then(|()| context.record(&event))
}

fn wait_event(context: Arc<Context>, event: Arc<Event>) -> Result {
    capture::check_none_in(&context).and_then(|()| context.wait_for(&event))
}

fn limit(out: Out<usize>, which: CUlimit) -> Result {
    out.set(current::context()?.limit(which)?)
}

fn set_limit(which: CUlimit, value: usize) -> Result {
    current::context()?.set_limit(which, value)
}

fn cache_config(out: Out<CUfunc_cache>) -> Result {
    out.set(current::context()?.settings.lock().cache)
}

fn set_cache_config(config: CUfunc_cache) -> Result {
    check_cache_config(config)?;
    current::context()?.settings.lock().cache = config;
    Ok(())
}

fn bank_size(out: Out<CUsharedconfig>) -> Result {
    current::context()?;
    out.set(CUsharedconfig::CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE)
}

/// It has no effect on a device whose banks have a fixed size.
fn set_bank_size(config: CUsharedconfig) -> Result {
    current::context().and(check_bank_size(config))
}

fn priority_range(least: Option<Out<c_int>>, greatest: Option<Out<c_int>>) -> Result {
    current::context()?;
    set_optional(least, *PRIORITIES.end())?;
    set_optional(greatest, *PRIORITIES.start())
}

/// Access policies are hints that we do not act on, so no cache line persists.
fn reset_persisting_cache() -> Result {
    current::context().map(drop)
}

fn enable_peer(peer: Arc<Context>, flags: c_uint) -> Result {
    check_flags(flags, 0)?;
    current::context()?.enable_peer(&peer)
}

fn disable_peer(peer: Arc<Context>) -> Result {
    current::context()?.disable_peer(&peer)
}
