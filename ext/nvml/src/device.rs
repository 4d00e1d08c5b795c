//! Finding and describing devices.

use std::ffi::{CStr, c_char, c_uint};
use std::mem::offset_of;

use crate::inventory::Device;
use crate::memory;
use crate::sys::*;
use crate::system::{INVALID_ARGUMENT, Result, answer, answer_text, inventory};

/// A handle is this plus the device's index.
const FIRST_HANDLE: usize = 0x6e76 << 32;

c_api::implement! {
    nvmlDeviceGetCount | nvmlDeviceGetCount_v2 => |out| answer(out, inventory()?.devices.len() as c_uint),
    nvmlDeviceGetHandleByIndex | nvmlDeviceGetHandleByIndex_v2 => |index, out| {
        device(handle(index as usize)).and_then(|_| answer(out, handle(index as usize)))
    },
    nvmlDeviceGetHandleByUUID => |text, out| find(text, out, |device, text| device.uuid.eq_ignore_ascii_case(text)),
    nvmlDeviceGetHandleByPciBusId | nvmlDeviceGetHandleByPciBusId_v2 => |text, out| find(text, out, Device::has_bus_id),
    nvmlDeviceGetIndex => |handle, out| device(handle).and_then(|_| answer(out, index(handle) as c_uint)),
    nvmlDeviceGetName => |handle, out, room| answer_text(out, room, &device(handle)?.name),
    nvmlDeviceGetUUID => |handle, out, room| answer_text(out, room, &device(handle)?.uuid),
    nvmlDeviceGetCudaComputeCapability => |handle, major, minor| {
        let capability = device(handle)?.capability;
        answer(major, capability[0]).and(answer(minor, capability[1]))
    },
    nvmlDeviceGetArchitecture => |handle, out| answer(out, architecture(device(handle)?)),
    nvmlDeviceGetComputeMode => |handle, out| {
        device(handle).and_then(|_| answer(out, nvmlComputeMode_t::NVML_COMPUTEMODE_DEFAULT))
    },
    nvmlDeviceGetPciInfo_v3 => |handle, out| answer(out, pci(device(handle)?)),
    // Their struct ends before the long form of the address.
    nvmlDeviceGetPciInfo | nvmlDeviceGetPciInfo_v2 => |handle, out| {
        // SAFETY: those fields are integers without padding.
        let start: [u8; offset_of!(nvmlPciInfo_t, busId)] = unsafe { std::mem::transmute_copy(&pci(device(handle)?)) };
        answer(out.cast(), start)
    },
    nvmlDeviceGetMemoryInfo => |handle, out| answer(out, memory(device(handle)?)),
    nvmlDeviceGetMemoryInfo_v2 => versioned_memory,
    nvmlDeviceGetMemoryBusWidth => |handle, out| answer(out, known(device(handle)?.memory_bus_bits)?),
    nvmlDeviceGetMaxClockInfo => |handle, clock, out| answer(out, clock_mhz(device(handle)?, clock)?),
}

fn handle(index: usize) -> nvmlDevice_t {
    (FIRST_HANDLE + index) as nvmlDevice_t
}

fn index(handle: nvmlDevice_t) -> usize {
    handle.addr().wrapping_sub(FIRST_HANDLE)
}

fn device(handle: nvmlDevice_t) -> Result<&'static Device> {
    inventory()?.devices.get(index(handle)).ok_or(INVALID_ARGUMENT)
}

fn find(text: *const c_char, out: *mut nvmlDevice_t, is_called: fn(&Device, &str) -> bool) -> Result {
    let devices = &inventory()?.devices;
    if text.is_null() {
        return Err(INVALID_ARGUMENT);
    }
    // SAFETY: only entry points call this, with the program's string.
    let text = unsafe { CStr::from_ptr(text) }.to_string_lossy();
    let index = devices.iter().position(|device| is_called(device, &text));
    answer(out, handle(index.ok_or(nvmlReturn_t::NVML_ERROR_NOT_FOUND)?))
}

/// The one that has the capability which the device reports.
fn architecture(device: &Device) -> nvmlDeviceArchitecture_t {
    match device.capability {
        [3, _] => NVML_DEVICE_ARCH_KEPLER,
        [5, _] => NVML_DEVICE_ARCH_MAXWELL,
        [6, _] => NVML_DEVICE_ARCH_PASCAL,
        [7, 5] => NVML_DEVICE_ARCH_TURING,
        [7, _] => NVML_DEVICE_ARCH_VOLTA,
        [8, 9] => NVML_DEVICE_ARCH_ADA,
        [8, _] => NVML_DEVICE_ARCH_AMPERE,
        [9, _] => NVML_DEVICE_ARCH_HOPPER,
        [10..=12, _] => NVML_DEVICE_ARCH_BLACKWELL,
        _ => NVML_DEVICE_ARCH_UNKNOWN,
    }
}

fn pci(described: &Device) -> nvmlPciInfo_t {
    fn padded<const N: usize>(text: &str) -> [c_char; N] {
        std::array::from_fn(|index| text.as_bytes().get(index).map_or(0, |&byte| byte as c_char))
    }
    let [domain, bus, device] = described.pci;
    let (short, long) = (padded(&described.bus_id(4)), padded(&described.bus_id(8)));
    nvmlPciInfo_t { busIdLegacy: short, domain, bus, device, busId: long, ..Default::default() }
}

fn memory(device: &Device) -> nvmlMemory_t {
    let (total, used) = (device.memory_bytes, memory::used(device));
    nvmlMemory_t { total, used, free: total.saturating_sub(used) }
}

unsafe fn versioned_memory(handle: nvmlDevice_t, out: *mut nvmlMemory_v2_t) -> Result {
    let version = 2 << 24 | size_of::<nvmlMemory_v2_t>() as c_uint;
    let nvmlMemory_t { total, free, used } = memory(device(handle)?);
    // SAFETY: the program has set this field.
    if !out.is_null() && unsafe { (*out).version } != version {
        return Err(nvmlReturn_t::NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    }
    answer(out, nvmlMemory_v2_t { version, total, reserved: 0, free, used })
}

fn clock_mhz(device: &Device, clock: nvmlClockType_t) -> Result<c_uint> {
    match clock {
        nvmlClockType_t::NVML_CLOCK_GRAPHICS | nvmlClockType_t::NVML_CLOCK_SM => known(device.clock_mhz),
        nvmlClockType_t::NVML_CLOCK_MEM => known(device.memory_clock_mhz),
        nvmlClockType_t::NVML_CLOCK_VIDEO => Err(nvmlReturn_t::NVML_ERROR_NOT_SUPPORTED),
        _ => Err(INVALID_ARGUMENT),
    }
}

fn known(figure: u32) -> Result<c_uint> {
    if figure == 0 { Err(nvmlReturn_t::NVML_ERROR_NOT_SUPPORTED) } else { Ok(figure) }
}
