//! Each device's primary context.

use std::ffi::{c_int, c_uint};

use cuda_sys::driver::CUcontext;

use super::context::check_context_flags;
use super::convert::Out;
use crate::error::Result;
use crate::runtime::device::Device;
use crate::runtime::marker::check_may_wait;

super::entry_points! {
    cuDevicePrimaryCtxRetain => retain(out, device),
    cuDevicePrimaryCtxRelease_v2 | cuDevicePrimaryCtxRelease => release(device),
    cuDevicePrimaryCtxReset_v2 | cuDevicePrimaryCtxReset => reset(device),
    cuDevicePrimaryCtxSetFlags_v2 | cuDevicePrimaryCtxSetFlags => set_flags(device, flags),
    cuDevicePrimaryCtxGetState => state(device, flags, active),
}

fn retain(out: Out<CUcontext>, device: &'static Device) -> Result {
    out.set_handle(device.retain_primary()?)
}

fn release(device: &Device) -> Result {
    check_may_wait()?;
    device.release_primary()
}

fn reset(device: &Device) -> Result {
    check_may_wait().map(|()| device.reset_primary())
}

fn set_flags(device: &Device, flags: c_uint) -> Result {
    check_context_flags(flags).map(|()| device.set_primary_flags(flags))
}

fn state(device: &Device, flags: Out<c_uint>, active: Out<c_int>) -> Result {
    let state = device.primary_state();
    flags.set(state.0)?;
    active.set(state.1.into())
}
