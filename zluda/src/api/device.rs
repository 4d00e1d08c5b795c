//! Finding and describing devices.

use std::ffi::{CStr, c_char, c_int};

use cuda_sys::driver::*;

use super::convert::{Out, store_text};
use crate::error::{Error, Result};
use crate::runtime::config::CONFIG;
use crate::runtime::device::Device;
use crate::runtime::platform;

super::entry_points! {
    cuDeviceGet => get(out, ordinal),
    cuDeviceGetCount => count(out),
    cuDeviceGetName => name(out, room, device),
    cuDeviceGetUuid_v2 | cuDeviceGetUuid => uuid(out, device),
    cuDeviceTotalMem_v2 => total_memory(out, device),
    cuDeviceGetAttribute => attribute(out, which, device),
    cuDeviceComputeCapability => capability(major, minor, device),
    cuDeviceGetProperties => properties(out, device),
    cuDeviceGetPCIBusId => pci_address(out, room, device),
    cuDeviceGetByPCIBusId => by_pci_address(out, address),
    cuDeviceGetExecAffinitySupport => affinity_support(out, kind, device),
    cuDeviceCanAccessPeer => can_access_peer(out, device, peer),
    cuDeviceGetP2PAttribute => peer_attribute(out, which, device, peer),
}

fn get(out: Out<CUdevice>, device: &Device) -> Result {
    out.set(device.ordinal)
}

fn count(out: Out<c_int>) -> Result {
    out.set(platform::devices()?.len() as c_int)
}

unsafe fn name(out: *mut c_char, room: c_int, device: &Device) -> Result {
    // SAFETY: the caller vouches for the room.
    unsafe { store_text(out, room.max(0) as usize, &device.ze.name) }.map(drop)
}

fn uuid(out: Out<CUuuid>, device: &Device) -> Result {
    out.set(CUuuid { bytes: device.ze.uuid.map(|byte| byte as c_char) })
}

fn total_memory(out: Out<usize>, device: &Device) -> Result {
    out.set(device.ze.memory_bytes as usize)
}

fn attribute(out: Out<c_int>, which: CUdevice_attribute, device: &'static Device) -> Result {
    out.set(device.attribute(which)?)
}

fn capability(major: Out<c_int>, minor: Out<c_int>, _device: &Device) -> Result {
    major.set(CONFIG.capability as c_int / 10)?;
    minor.set(CONFIG.capability as c_int % 10)
}

fn properties(out: Out<CUdevprop>, device: &'static Device) -> Result {
    use CUdevice_attribute as A;
    let limits = &device.limits;
    out.set(CUdevprop {
        maxThreadsPerBlock: limits.threads_per_block as c_int,
        maxThreadsDim: limits.block.map(|size| size as c_int),
        maxGridSize: limits.grid.map(|size| size as c_int),
        sharedMemPerBlock: limits.shared_per_block as c_int,
        totalConstantMemory: device.attribute(A::CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY)?,
        SIMDWidth: device.attribute(A::CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        memPitch: device.attribute(A::CU_DEVICE_ATTRIBUTE_MAX_PITCH)?,
        regsPerBlock: device.attribute(A::CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK)?,
        clockRate: device.attribute(A::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?,
        textureAlign: device.attribute(A::CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)?,
    })
}

unsafe fn pci_address(out: *mut c_char, room: c_int, device: &Device) -> Result {
    let [domain, bus, slot, function] = device.pci_address();
    let text = format!("{domain:04x}:{bus:02x}:{slot:02x}.{function:x}");
    // SAFETY: the caller vouches for the room.
    unsafe { store_text(out, room.max(0) as usize, &text) }.map(drop)
}

fn by_pci_address(out: Out<CUdevice>, address: &CStr) -> Result {
    let devices = platform::devices()?;
    let address = parse_pci_address(&address.to_string_lossy()).ok_or(Error::INVALID_VALUE)?;
    out.set(
        devices.iter().find(|device| device.pci_address() == address).ok_or(Error::INVALID_DEVICE)?.ordinal,
    )
}

/// `[domain:]bus:device[.function]`, in hexadecimal.
fn parse_pci_address(text: &str) -> Option<[u32; 4]> {
    let (text, function) = text.split_once('.').unwrap_or((text, "0"));
    let (text, slot) = text.rsplit_once(':')?;
    let (domain, bus) = text.split_once(':').unwrap_or(("0", text));
    let number = |digits| u32::from_str_radix(digits, 16).ok();
    Some([number(domain)?, number(bus)?, number(slot)?, number(function)?])
}

fn affinity_support(out: Out<c_int>, _kind: CUexecAffinityType, _device: &Device) -> Result {
    out.set(0)
}

fn can_access_peer(out: Out<c_int>, device: &Device, peer: &Device) -> Result {
    out.set(device.has_peer(peer)?.into())
}

fn peer_attribute(out: Out<c_int>, which: CUdevice_P2PAttribute, device: &Device, peer: &Device) -> Result {
    use CUdevice_P2PAttribute as A;
    if device.ordinal == peer.ordinal {
        return Err(Error::INVALID_DEVICE);
    }
    match which {
        A::CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED => can_access_peer(out, device, peer),
        A::CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED => {
            out.set(device.ze.shares_atomics_with(&peer.ze)?.into())
        }
        A::CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK
        | A::CU_DEVICE_P2P_ATTRIBUTE_ONLY_PARTIAL_NATIVE_ATOMIC_SUPPORTED
        | A::CU_DEVICE_P2P_ATTRIBUTE_CUDA_ARRAY_ACCESS_SUPPORTED => out.set(0),
        _ => Err(Error::INVALID_VALUE),
    }
}
