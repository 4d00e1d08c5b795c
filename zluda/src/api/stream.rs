//! Streams, and host functions in them.

use std::ffi::{c_int, c_uint, c_void};
use std::ops::RangeInclusive;
use std::sync::Arc;

use cuda_sys::driver::*;

use super::convert::{self, Address, Out, check_flags};
use super::launch_attribute::check_window;
use crate::error::{Error, Result, require};
use crate::runtime::current;
use crate::runtime::event::Event;
use crate::runtime::graph::work::{HostFunction, Operation};
use crate::runtime::handle::Handle;
use crate::runtime::pool::registry::release_excess;
use crate::runtime::stream::{Role, Stream};
use crate::ze::Priority;

super::entry_points! {
    cuStreamCreate => create(out, flags; 0),
    cuStreamCreateWithPriority => create(out, flags, priority),
    cuStreamDestroy_v2 | cuStreamDestroy => destroy(stream),
    cuStreamQuery => query(stream),
    cuStreamSynchronize => synchronize(stream),
    cuStreamWaitEvent => wait_event(stream, event, flags),
    cuStreamAddCallback => add_callback(stream, callback, data, flags),
    cuLaunchHostFunc => launch_host_function(stream, function, data),
    cuLaunchHostFunc_v2 => launch_host_function_in_mode(stream, function, data, mode),
    cuStreamGetCtx => context(stream, out),
    cuStreamGetCtx_v2 => contexts(stream, out, green),
    cuStreamGetDevice => device(stream, out),
    cuStreamGetFlags => flags(stream, out),
    cuStreamGetId => id(stream, out),
    cuStreamGetPriority => priority(stream, out),
    cuStreamGetAttribute => attribute(stream, which, out),
    cuStreamSetAttribute => set_attribute(stream, which, value),
    cuStreamCopyAttributes => copy_attributes(to, from),
}

/// From the greatest priority to the least.
pub const PRIORITIES: RangeInclusive<c_int> = -1..=0;
const NON_BLOCKING: c_uint = CUstream_flags::CU_STREAM_NON_BLOCKING.0;

fn create(out: Out<CUstream>, flags: c_uint, priority: c_int) -> Result {
    check_flags(flags, NON_BLOCKING)?;
    let role = if flags == NON_BLOCKING { Role::NonBlocking } else { Role::Blocking };
    let priority = if priority < *PRIORITIES.end() { Priority::High } else { Priority::Normal };
    out.set_handle(Stream::create(current::context()?, role, priority)?)
}

fn destroy(stream: Handle) -> Result {
    Stream::destroy(stream)
}

fn query(stream: Stream) -> Result {
    if stream.is_idle()? { Ok(()) } else { Err(Error::NOT_READY) }
}

fn synchronize(stream: Stream) -> Result {
    stream.synchronize().map(|()| release_excess())
}

fn wait_event(stream: Stream, event: Arc<Event>, flags: c_uint) -> Result {
    if super::event::is_external(flags, &stream)? {
        stream.capture(Operation::Wait(event))
    } else {
        event.make_wait(&stream)
    }
}

unsafe fn add_callback(
    handle: CUstream,
    callback: CUstreamCallback,
    Address(data): Address,
    flags: c_uint,
) -> Result {
    check_flags(flags, 0)?;
    let (stream, handle) = (convert::stream(handle)?, Handle::of(handle));
    let callback = callback.ok_or(Error::INVALID_VALUE)?;
    stream.call(move |status| {
        let status = status.map_or_else(|error| error.code, |()| CUresult::CUDA_SUCCESS);
        // SAFETY: the program gave this function to be called with this data.
        unsafe { callback(handle.to_c(), status, data as *mut c_void) }
    })
}

unsafe fn launch_host_function(stream: Stream, function: CUhostFn, data: *mut c_void) -> Result {
    // SAFETY: the program gave this function to be called with this data.
    unsafe { HostFunction::new(function, data) }?.submit(&stream)
}

/// The mode is a hint of how the driver's thread should wait.
unsafe fn launch_host_function_in_mode(
    stream: Stream,
    function: CUhostFn,
    data: *mut c_void,
    mode: c_uint,
) -> Result {
    require!(
        mode <= CUhostTaskSyncMode::CU_HOST_TASK_SPINWAIT.0,
        "{mode} is no way for a host function to wait"
    );
    // SAFETY: the caller vouches for the function.
    unsafe { launch_host_function(stream, function, data) }
}

/// No stream belongs to a green context.
fn contexts(stream: Stream, out: Option<Out<CUcontext>>, green: Option<Out<CUgreenCtx>>) -> Result {
    convert::set_optional(out, stream.context.handle.to_c())?;
    convert::set_optional(green, std::ptr::null_mut())
}

fn device(stream: Stream, out: Out<CUdevice>) -> Result {
    out.set(stream.context.device.ordinal)
}

fn context(stream: Stream, out: Out<CUcontext>) -> Result {
    out.set_handle(stream.context.handle)
}

fn flags(stream: Stream, out: Out<c_uint>) -> Result {
    out.set(if stream.lane.role == Role::NonBlocking { NON_BLOCKING } else { 0 })
}

fn id(stream: Stream, out: Out<u64>) -> Result {
    out.set(stream.lane.id)
}

fn priority_number(stream: &Stream) -> c_int {
    if stream.lane.priority == Priority::High { *PRIORITIES.start() } else { *PRIORITIES.end() }
}

fn priority(stream: Stream, out: Out<c_int>) -> Result {
    out.set(priority_number(&stream))
}

/// The bytes of the union that an attribute uses. The rest may be uninitialised.
pub fn attribute_size(which: CUstreamAttrID) -> Result<usize> {
    match which {
        CUstreamAttrID::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW => {
            Ok(std::mem::offset_of!(CUaccessPolicyWindow, missProp) + size_of::<CUaccessProperty>())
        }
        CUstreamAttrID::CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP => Ok(size_of::<CUlaunchMemSyncDomainMap>()),
        CUstreamAttrID::CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY
        | CUstreamAttrID::CU_LAUNCH_ATTRIBUTE_PRIORITY
        | CUstreamAttrID::CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN => Ok(size_of::<c_int>()),
        _ => Err(Error::INVALID_VALUE.because(format_args!("{} is no attribute of a stream", which.0))),
    }
}

unsafe fn attribute(stream: Stream, which: CUstreamAttrID, out: *mut CUstreamAttrValue) -> Result {
    let size = attribute_size(which)?;
    let set = stream.lane.hints.lock().get(&which.0).cloned();
    let bytes = set.unwrap_or_else(|| match which {
        CUstreamAttrID::CU_LAUNCH_ATTRIBUTE_PRIORITY => priority_number(&stream).to_ne_bytes().into(),
        CUstreamAttrID::CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY => {
            CUsynchronizationPolicy::CU_SYNC_POLICY_AUTO.0.to_ne_bytes().into()
        }
        _ => vec![0; size],
    });
    // SAFETY: the union has room for each of its members.
    unsafe { convert::store(out.cast(), size, &bytes) }.map(drop)
}

unsafe fn set_attribute(stream: Stream, which: CUstreamAttrID, value: &CUstreamAttrValue) -> Result {
    if which == CUstreamAttrID::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW {
        // SAFETY: the attribute says which member is set.
        check_window(unsafe { value.accessPolicyWindow })?;
    }
    // SAFETY: the member that the attribute names is set, and has this size.
    let bytes = unsafe { convert::slice(std::ptr::from_ref(value).cast::<u8>(), attribute_size(which)?) }?;
    stream.lane.hints.lock().insert(which.0, bytes.to_vec());
    Ok(())
}

fn copy_attributes(to: Stream, from: Stream) -> Result {
    require!(to.context.id == from.context.id, "the streams belong to different contexts; use one");
    let hints = from.lane.hints.lock().clone();
    *to.lane.hints.lock() = hints;
    Ok(())
}
