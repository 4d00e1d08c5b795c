//! The attributes of a device.

use cuda_sys::driver::CUdevice_attribute as A;

use super::config::CONFIG;
use super::device::{Device, Limits};
use super::{managed, virtual_memory};
use crate::error::{Error, Result};

pub(super) const LAST: u32 = A::CU_DEVICE_ATTRIBUTE_MAX.0 - 1;

impl Device {
    pub fn attribute(&'static self, which: A) -> Result<i32> {
        let (limits, ze) = (&self.limits, &self.ze);
        let value: u64 = match which {
            A::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => (CONFIG.capability / 10).into(),
            A::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => (CONFIG.capability % 10).into(),

            A::CU_DEVICE_ATTRIBUTE_WARP_SIZE => ptx::abi::WARP_SIZE.into(),
            A::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK => limits.threads_per_block.into(),
            A::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X => limits.block[0].into(),
            A::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y => limits.block[1].into(),
            A::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z => limits.block[2].into(),
            A::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X => limits.grid[0].into(),
            A::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y => limits.grid[1].into(),
            A::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z => limits.grid[2].into(),
            A::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK => limits.shared_per_block.into(),
            A::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => limits.shared_per_block_opt_in.into(),
            A::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR => {
                limits.shared_per_multiprocessor.into()
            }
            A::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR => {
                Limits::THREADS_PER_MULTIPROCESSOR.into()
            }
            A::CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR => limits.blocks_per_multiprocessor.into(),
            A::CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK
            | A::CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR => Limits::REGISTERS.into(),
            A::CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY => 64 << 10,
            A::CU_DEVICE_ATTRIBUTE_MAX_PITCH => Limits::PITCH as u64,
            A::CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE => Limits::ACCESS_POLICY_WINDOW_BYTES as u64,

            A::CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT | A::CU_DEVICE_ATTRIBUTE_SURFACE_ALIGNMENT => {
                Limits::PITCH_ALIGNMENT as u64
            }
            _ if let Some(limit) = super::texture::limits::attribute(which) => limit as u64,

            A::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => ze.cores.into(),
            A::CU_DEVICE_ATTRIBUTE_CLOCK_RATE => self.clock_khz()?.into(),
            A::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE => u64::from(ze.memory_clock_mhz) * 1000,
            A::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH => ze.memory_bus_bits.into(),
            A::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE => ze.cache_bytes as u64,
            // Persistence is a hint, so any amount that the cache could hold is accepted.
            A::CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE => ze.cache_bytes as u64,
            A::CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO => {
                if ze.has_f64 {
                    2
                } else {
                    64
                }
            }
            A::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH => self.can_cooperate()?.into(),
            A::CU_DEVICE_ATTRIBUTE_INTEGRATED => ze.integrated.into(),
            A::CU_DEVICE_ATTRIBUTE_ECC_ENABLED => ze.ecc.into(),
            A::CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID => ze.pci.domain.into(),
            A::CU_DEVICE_ATTRIBUTE_PCI_BUS_ID => ze.pci.bus.into(),
            A::CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID => ze.pci.device.into(),
            A::CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD_GROUP_ID => self.ordinal as u64,
            A::CU_DEVICE_ATTRIBUTE_NUMA_ID | A::CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID => return Ok(-1),

            A::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED
            | A::CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED
            | A::CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED => 1,
            A::CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED => {
                virtual_memory::granularity(self).is_ok().into()
            }
            A::CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY => managed::capabilities(self)?.usable.into(),
            A::CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS => {
                managed::capabilities(self)?.concurrent.into()
            }
            A::CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED => ze.host_memory.concurrent_atomics.into(),

            A::CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED
            | A::CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED
            | A::CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM => {
                ze.driver.can_import_memory().into()
            }
            A::CU_DEVICE_ATTRIBUTE_GPU_OVERLAP
            | A::CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT
            | A::CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS
            | A::CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_MEM_OPS_V1
            | A::CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS_V1
            | A::CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR_V1
            | A::CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS
            | A::CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR
            | A::CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY
            | A::CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING
            | A::CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED
            | A::CU_DEVICE_ATTRIBUTE_GLOBAL_L1_CACHE_SUPPORTED
            | A::CU_DEVICE_ATTRIBUTE_LOCAL_L1_CACHE_SUPPORTED
            | A::CU_DEVICE_ATTRIBUTE_MEM_SYNC_DOMAIN_COUNT => 1,

            // The rest are features that we lack, and their limits.
            A(1..=LAST) => 0,
            _ => return Err(Error::INVALID_VALUE),
        };
        Ok(value.try_into().unwrap_or(i32::MAX))
    }
}
