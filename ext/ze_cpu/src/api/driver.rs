//! The driver and its contexts.

use std::ffi::{CStr, c_char};
use std::iter;

use level_zero_sys::*;

use super::arguments::{Array, DeviceHandle, Handle, Out, Structure};
use super::{LAST_ERROR, c_array, call, check_flags};
use crate::context::Context;
use crate::device::Device;

const EXTENSIONS: [&CStr; 4] = [
    ZE_EXTERNAL_MEMORY_MAPPING_EXT_NAME,
    ZE_FLOAT_ATOMICS_EXT_NAME,
    ZE_KERNEL_MAX_GROUP_SIZE_PROPERTIES_EXT_NAME,
    ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME,
];

#[unsafe(no_mangle)]
pub extern "C" fn zeInit(flags: ze_init_flags_t) -> ze_result_t {
    call(|| {
        check_flags(flags, 0b11)?;
        Device::start().map(drop)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeDriverGet(count: Option<&mut u32>, drivers: Array<DeviceHandle>) -> ze_result_t {
    call(|| Device::get().and_then(|_| drivers.list(count, iter::once(DeviceHandle::new(Some(0))))))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeDriverGetApiVersion(driver: DeviceHandle, version: Out<ze_api_version_t>) -> ze_result_t {
    call(|| {
        // In-order lists are the newest core feature that the driver has.
        driver.get().and_then(|_| version.set(ze_api_version_t::ZE_API_VERSION_1_7))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeDriverGetProperties(
    driver: DeviceHandle,
    mut properties: Structure<ze_driver_properties_t>,
) -> ze_result_t {
    call(|| {
        let (device, properties) = (driver.get()?, properties.get_mut()?);
        properties.uuid.id = device.identity;
        // The digits of the runtime's year, update and build, which rise from release to release.
        let numbers = device.facts.runtime_version.split('.').map(|number| number.parse().unwrap_or(0));
        properties.driverVersion = numbers.take(3).fold(0, |version, number: u32| version << 8 | number);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeDriverGetExtensionProperties(
    driver: DeviceHandle,
    count: Option<&mut u32>,
    extensions: Array<ze_driver_extension_properties_t>,
) -> ze_result_t {
    call(|| {
        driver.get()?;
        let describe = |name: &CStr| ze_driver_extension_properties_t {
            name: c_array(name.to_bytes()),
            version: 1 << 16,
        };
        extensions.list(count, EXTENSIONS.into_iter().map(describe))
    })
}

/// The handle may be null, so that the reason for a failed `zeInit` can be had.
#[unsafe(no_mangle)]
pub extern "C" fn zeDriverGetLastErrorDescription(_: DeviceHandle, text: Out<*const c_char>) -> ze_result_t {
    call(|| text.set(LAST_ERROR.with(|error| error.as_ptr().cast_const().cast())))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeContextCreate(
    driver: DeviceHandle,
    description: Structure<ze_context_desc_t>,
    context: Out<Handle<Context>>,
) -> ze_result_t {
    call(|| {
        check_flags(description.get()?.flags, 0b1)?;
        context.create(|| Ok(Context::new(driver.get()?)))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn zeContextDestroy(context: Handle<Context>) -> ze_result_t {
    call(|| context.destroy(|_| Ok(())))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeContextGetStatus(context: Handle<Context>) -> ze_result_t {
    call(|| context.get()?.device.status())
}
