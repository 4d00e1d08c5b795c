//! The device memory that this process uses. libcuda knows of no other's.

use std::ptr::null_mut;
use std::sync::LazyLock;

use anyhow::Result;
use cuda_sys::driver::{CUdevice, Library};

use crate::inventory::{self, Device, check};
use crate::system::own_folder;

/// Opening it does not start CUDA.
static DRIVER: LazyLock<Option<Library>> = LazyLock::new(|| inventory::open_driver(own_folder()).ok());

/// Zero unless the process has started CUDA and has a context on the device.
pub fn used(device: &Device) -> u64 {
    let used = |cuda| {
        let is_it = |ordinal: &CUdevice| inventory::uuid(cuda, *ordinal).ok().map(|uuid| uuid == device.uuid);
        let (ordinal, _) =
            (0..).map_while(|ordinal| Some((ordinal, is_it(&ordinal)?))).find(|(_, is_it)| *is_it)?;
        used_on(cuda, ordinal).ok()
    };
    DRIVER.as_ref().and_then(used).unwrap_or(0)
}

fn used_on(cuda: &Library, device: CUdevice) -> Result<u64> {
    let (mut current, mut flags, mut is_active, mut context) = (-1, 0, 0, null_mut());
    let (mut free, mut total) = (0, 0);
    // SAFETY: each call writes only to the variables that it is given.
    unsafe {
        check(cuda.cuDevicePrimaryCtxGetState(device, &mut flags, &mut is_active))?;
        if check(cuda.cuCtxGetDevice(&mut current)).is_ok() && current == device {
            check(cuda.cuMemGetInfo_v2(&mut free, &mut total))?;
        } else if is_active != 0 {
            check(cuda.cuDevicePrimaryCtxRetain(&mut context, device))?;
            let asked = check(cuda.cuCtxPushCurrent_v2(context)).and_then(|()| {
                check(cuda.cuMemGetInfo_v2(&mut free, &mut total))
                    .and(check(cuda.cuCtxPopCurrent_v2(&mut context)))
            });
            asked.and(check(cuda.cuDevicePrimaryCtxRelease_v2(device)))?;
        }
    }
    Ok(total.saturating_sub(free) as u64)
}
