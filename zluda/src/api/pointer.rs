//! What is known about an address.

use std::ffi::{c_uint, c_void};
use std::sync::atomic::Ordering;

use cuda_sys::driver::CUpointer_attribute as Attribute;
use cuda_sys::driver::*;

use super::convert::{self, FromC};
use crate::error::{Error, Result, require};
use crate::runtime::memory::{self, Allocation, Backing, Residence};
use crate::runtime::{current, platform, virtual_memory};

super::entry_points! {
    cuPointerGetAttribute => attribute(out, which, address),
    cuPointerGetAttributes => attributes(count, which, outs, address),
    cuPointerSetAttribute => set_attribute(value, which, address),
}

#[derive(PartialEq)]
enum Value {
    Narrow(u32),
    Wide(u64),
}

impl Value {
    /// Memory that we do not know has a null value for each attribute.
    fn of(which: Attribute, address: u64, allocation: Option<&Allocation>) -> Result<Self> {
        let narrow = |value: fn(&Allocation) -> u32| Self::Narrow(allocation.map_or(0, value));
        let wide = |value: &dyn Fn(&Allocation) -> u64| Self::Wide(allocation.map_or(0, value));
        let range = || virtual_memory::reservation(address).or(allocation.map(|found| found.range.clone()));
        Ok(match which {
            Attribute::CU_POINTER_ATTRIBUTE_CONTEXT => wide(&|allocation| allocation.context.0 as u64),
            Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE => {
                narrow(|allocation| match allocation.is_on_host() {
                    true => CUmemorytype::CU_MEMORYTYPE_HOST.0,
                    false => CUmemorytype::CU_MEMORYTYPE_DEVICE.0,
                })
            }
            Attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER => {
                wide(&|allocation| if allocation.is_mapped() { address } else { 0 })
            }
            Attribute::CU_POINTER_ATTRIBUTE_HOST_POINTER => {
                wide(&|allocation| if allocation.residence() == Residence::Device { 0 } else { address })
            }
            Attribute::CU_POINTER_ATTRIBUTE_SYNC_MEMOPS => {
                narrow(|allocation| allocation.synchronous.load(Ordering::Relaxed).into())
            }
            Attribute::CU_POINTER_ATTRIBUTE_BUFFER_ID => wide(&|allocation| allocation.id),
            Attribute::CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID => {
                wide(&|allocation| allocation.mapping().map_or(allocation.id, |mapping| mapping.physical.id))
            }
            Attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => Self::Narrow(
                allocation.map_or(CU_DEVICE_INVALID, |allocation| allocation.device.ordinal) as u32,
            ),
            Attribute::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR => {
                Self::Wide(range().map_or(0, |range| range.start))
            }
            Attribute::CU_POINTER_ATTRIBUTE_RANGE_SIZE => {
                Self::Wide(range().map_or(0, |range| range.end - range.start))
            }
            Attribute::CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR => wide(&|allocation| allocation.range.start),
            Attribute::CU_POINTER_ATTRIBUTE_MAPPING_SIZE => wide(&|allocation| allocation.size() as u64),
            Attribute::CU_POINTER_ATTRIBUTE_MAPPED => narrow(|allocation| allocation.is_mapped().into()),
            Attribute::CU_POINTER_ATTRIBUTE_ACCESS_FLAGS => narrow(access),
            Attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED => {
                narrow(|allocation| (allocation.residence() == Residence::Managed).into())
            }
            Attribute::CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE
            | Attribute::CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE
            | Attribute::CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE => Self::Narrow(0),
            Attribute::CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES => Self::Wide(0),
            Attribute::CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE => wide(&|allocation| match &allocation.backing {
                Backing::Pooled(block) => block.pool.handle.0 as u64,
                _ => 0,
            }),
            Attribute::CU_POINTER_ATTRIBUTE_P2P_TOKENS => {
                return Err(Error::NOT_SUPPORTED.because("other PCI devices cannot be given device memory"));
            }
            _ => {
                return Err(
                    Error::INVALID_VALUE.because(format_args!("pointers have no attribute {}", which.0))
                );
            }
        })
    }

    unsafe fn store(self, out: *mut c_void) -> Result {
        // SAFETY: the caller gives room for the attribute's type.
        unsafe {
            match self {
                Self::Narrow(value) => convert::Out::from_c(out.cast::<u32>())?.set(value),
                Self::Wide(value) => convert::Out::from_c(out.cast::<u64>())?.set(value),
            }
        }
    }
}

/// That of the current context's device.
fn access(allocation: &Allocation) -> u32 {
    allocation.access(current::any_context().map_or(allocation.device, |context| context.device)) as u32
}

unsafe fn attribute(out: *mut c_void, which: Attribute, address: CUdeviceptr) -> Result {
    platform::devices()?;
    let allocation = memory::find(address);
    let fits_reservation = matches!(
        which,
        Attribute::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR
            | Attribute::CU_POINTER_ATTRIBUTE_RANGE_SIZE
            | Attribute::CU_POINTER_ATTRIBUTE_MAPPED
    );
    if allocation.is_none() && !(fits_reservation && virtual_memory::reservation(address).is_some()) {
        return Err(Error::INVALID_VALUE);
    }
    let value = Value::of(which, address, allocation.as_deref())?;
    let is_pointer = matches!(
        which,
        Attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER | Attribute::CU_POINTER_ATTRIBUTE_HOST_POINTER
    );
    if is_pointer && value == Value::Wide(0) {
        return Err(Error::INVALID_VALUE);
    }
    // SAFETY: the caller gives room for the attribute's type.
    unsafe { value.store(out) }
}

unsafe fn attributes(
    count: c_uint,
    which: *mut Attribute,
    outs: *mut *mut c_void,
    address: CUdeviceptr,
) -> Result {
    platform::devices()?;
    let allocation = memory::find(address);
    // SAFETY: both arrays have `count` items, and each output has room for its attribute's type.
    unsafe {
        let mut pairs =
            convert::slice(which, count as usize)?.iter().zip(convert::slice(outs, count as usize)?);
        pairs.try_for_each(|(&which, &out)| Value::of(which, address, allocation.as_deref())?.store(out))
    }
}

unsafe fn set_attribute(value: *const c_void, which: Attribute, address: CUdeviceptr) -> Result {
    platform::devices()?;
    require!(
        which == Attribute::CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
        "only the attribute SYNC_MEMOPS can be set"
    );
    // SAFETY: the value is a boolean of at least one byte, whose first byte tells.
    let value = unsafe { <&u8>::from_c(value.cast::<u8>()) }?;
    memory::find(address).ok_or(Error::INVALID_VALUE)?.synchronous.store(*value != 0, Ordering::Relaxed);
    Ok(())
}
