//! In-order immediate command lists.
//!
//! Commands take addresses as integers. Like a kernel's, their accesses happen later and on the device, so
//! the runtime checks the ranges beforehand and keeps them allocated until the commands end.

use std::ffi::c_void;
use std::ptr::{self, null_mut};

use level_zero_sys::*;

use super::{Device, Event, Kernel, Raw, Result, Type, call, is_ready};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    Normal,
    High,
}

/// Memory in rows and slices.
#[derive(Clone, Copy, Debug)]
pub struct Strided {
    pub address: u64,
    pub row_pitch: u32,
    pub slice_pitch: u32,
}

/// A list, which must be idle when it is dropped.
pub struct CommandList {
    api: &'static LevelZero,
    handle: Raw<ze_command_list_handle_t>,
}

/// Appends a command that waits for no event but its predecessor, and signals the one given last.
macro_rules! append {
    ($list:expr, $function:ident($($argument:expr),*), $signal:expr) => {
        call!($list.api, $function($list.handle.0, $($argument,)* $signal, 0, null_mut()))
    };
}

impl CommandList {
    pub fn new(device: &Device, priority: Priority) -> Result<Self> {
        let driver = device.driver;
        let descriptor = ze_command_queue_desc_t {
            stype: Type::ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
            pNext: ptr::null(),
            ordinal: device.queue_group,
            index: 0,
            flags: ze_command_queue_flag_t::ZE_COMMAND_QUEUE_FLAG_IN_ORDER.0,
            mode: ze_command_queue_mode_t::ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            priority: match priority {
                Priority::Normal => ze_command_queue_priority_t::ZE_COMMAND_QUEUE_PRIORITY_NORMAL,
                Priority::High => ze_command_queue_priority_t::ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH,
            },
        };
        // SAFETY: the handles are live and the descriptor outlives the call.
        let handle = Raw::create(|list| unsafe {
            call!(
                driver.api,
                zeCommandListCreateImmediate(driver.context.0, device.handle.0, &descriptor, list)
            )
        })?;
        let list = Self { api: driver.api, handle };
        // The validation layer takes an immediate list for a closed one until it has been reset.
        // SAFETY: the list is empty.
        unsafe { call!(list.api, zeCommandListReset(handle.0)) }?;
        Ok(list)
    }

    pub fn copy(&mut self, to: u64, from: u64, size: usize) -> Result<()> {
        let (to, from) = (to as *mut c_void, from as *const c_void);
        // SAFETY: the list is borrowed uniquely; see the module's comment for the addresses.
        unsafe { append!(self, zeCommandListAppendMemoryCopy(to, from, size), null_mut()) }
    }

    /// Copies `[bytes, rows, slices]`.
    pub fn copy_region(
        &mut self,
        to: Strided,
        from: Strided,
        [width, height, depth]: [u32; 3],
    ) -> Result<()> {
        let region = ze_copy_region_t { width, height, depth, ..Default::default() };
        // SAFETY: as in `copy`.
        unsafe {
            append!(
                self,
                zeCommandListAppendMemoryCopyRegion(
                    to.address as *mut c_void,
                    &region,
                    to.row_pitch,
                    to.slice_pitch,
                    from.address as *const c_void,
                    &region,
                    from.row_pitch,
                    from.slice_pitch
                ),
                null_mut()
            )
        }
    }

    /// Hints that shared memory should move to the list's device.
    pub fn prefetch(&mut self, address: u64, size: usize) -> Result<()> {
        // SAFETY: as in `copy`.
        unsafe {
            call!(self.api, zeCommandListAppendMemoryPrefetch(self.handle.0, address as *const c_void, size))
        }
    }

    /// The address and the size must be multiples of the pattern's length.
    pub fn fill(&mut self, to: u64, pattern: &[u8], size: usize) -> Result<()> {
        let (to, bytes) = (to as *mut c_void, pattern.as_ptr().cast());
        // SAFETY: as in `copy`; the pattern is read during the call.
        unsafe { append!(self, zeCommandListAppendMemoryFill(to, bytes, pattern.len(), size), null_mut()) }
    }

    /// All groups of a cooperative launch run at the same time.
    pub fn launch(&mut self, kernel: &mut Kernel, [x, y, z]: [u32; 3], cooperative: bool) -> Result<()> {
        let (kernel, groups) =
            (kernel.handle.0, ze_group_count_t { groupCountX: x, groupCountY: y, groupCountZ: z });
        // SAFETY: the list and the kernel are borrowed uniquely.
        unsafe {
            if cooperative {
                append!(self, zeCommandListAppendLaunchCooperativeKernel(kernel, &groups), null_mut())
            } else {
                append!(self, zeCommandListAppendLaunchKernel(kernel, &groups), null_mut())
            }
        }
    }

    /// Signals an event once all earlier commands have ended, after storing the time if given where.
    pub fn signal(&mut self, event: &Event, timestamp: Option<u64>) -> Result<()> {
        // SAFETY: as in `copy`.
        unsafe {
            match timestamp {
                Some(to) => {
                    append!(self, zeCommandListAppendWriteGlobalTimestamp(to as *mut u64), event.handle.0)
                }
                None => append!(self, zeCommandListAppendBarrier(), event.handle.0),
            }
        }
    }

    pub fn wait_for(&mut self, event: &Event) -> Result<()> {
        let mut events = [event.handle.0];
        // SAFETY: the list is borrowed uniquely, and the array holds one live event.
        unsafe { call!(self.api, zeCommandListAppendWaitOnEvents(self.handle.0, 1, events.as_mut_ptr())) }
    }

    pub fn synchronize(&mut self) -> Result<()> {
        // SAFETY: the list is borrowed uniquely.
        unsafe { call!(self.api, zeCommandListHostSynchronize(self.handle.0, u64::MAX)) }
    }

    pub fn is_idle(&mut self) -> Result<bool> {
        // SAFETY: the list is borrowed uniquely.
        is_ready(unsafe { call!(self.api, zeCommandListHostSynchronize(self.handle.0, 0)) })
    }
}

impl Drop for CommandList {
    fn drop(&mut self) {
        // SAFETY: the list is ours. The wait covers the moment between its last signal and its being idle.
        unsafe {
            self.api.zeCommandListHostSynchronize(self.handle.0, u64::MAX);
            self.api.zeCommandListDestroy(self.handle.0);
        }
    }
}
