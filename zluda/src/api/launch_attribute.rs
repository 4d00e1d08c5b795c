//! The attributes of a launch.

use std::ffi::c_int;
use std::sync::Arc;

use cuda_sys::driver::{CUlaunchAttributeID as Id, *};
use smallvec::SmallVec;

use super::convert::{self, look_up};
use crate::error::{Error, Result, require};
use crate::runtime::code::SharedMode;
use crate::runtime::device::Limits;
use crate::runtime::event::{EVENTS, Event};
use crate::runtime::stream::Stream;

/// What the attributes ask for, apart from hints.
#[derive(Default)]
pub struct Attributes {
    pub cooperative: bool,
    pub shared_mode: Option<SharedMode>,
    pub has_cluster_size: bool,
    /// They may fire while the kernel runs, and at the latest when it has ended, which is when ours do.
    pub events: SmallVec<[Arc<Event>; 2]>,
}

impl Attributes {
    /// # Safety
    /// The configuration must have its attributes, and each must have set the member of its value that its id names.
    pub unsafe fn read(config: &CUlaunchConfig, stream: &Stream) -> Result<Self> {
        let mut all = Self::default();
        // SAFETY: the caller vouches for the list.
        let list = unsafe { convert::slice(config.attrs, config.numAttrs as usize) }?;
        for CUlaunchAttribute { id, value, .. } in list {
            all.has_cluster_size |= *id == Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
            // SAFETY: the caller vouches for the member.
            unsafe {
                match *id {
                    Id::CU_LAUNCH_ATTRIBUTE_COOPERATIVE => all.cooperative = value.cooperative != 0,
                    Id::CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE => {
                        all.shared_mode = SharedMode::new(value.sharedMemoryMode)?
                    }
                    Id::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT => {
                        all.add_event(value.programmaticEvent.event, value.programmaticEvent.flags, stream)?;
                    }
                    Id::CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT => {
                        let completion = value.launchCompletionEvent;
                        all.add_event(completion.event, completion.flags, stream)?;
                    }
                    _ => check_passive(*id, value)?,
                }
            }
        }
        Ok(all)
    }

    fn add_event(&mut self, handle: CUevent, flags: c_int, stream: &Stream) -> Result {
        let event = look_up(&EVENTS, handle)?;
        require!(
            flags == 0 && !event.timed && event.context.id == stream.context.id,
            "a launch's event takes no flags, and must be of its context and created with CU_EVENT_DISABLE_TIMING"
        );
        self.events.push(event);
        Ok(())
    }
}

/// Accepts the attributes that are hints, or that ask for what every launch does.
pub unsafe fn check_passive(id: Id, value: &CUlaunchAttributeValue) -> Result {
    match id {
        Id::CU_LAUNCH_ATTRIBUTE_IGNORE
        | Id::CU_LAUNCH_ATTRIBUTE_PRIORITY
        | Id::CU_LAUNCH_ATTRIBUTE_PORTABLE_CLUSTER_SIZE_MODE
        | Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE
        | Id::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
        | Id::CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN
        | Id::CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP
        | Id::CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION
        | Id::CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT
        | Id::CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING => Ok(()),
        // SAFETY: the id says which member is set.
        Id::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW => check_window(unsafe { value.accessPolicyWindow }),
        Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION => {
            // SAFETY: as above.
            let cluster = unsafe { value.clusterDim };
            if cluster.x.max(cluster.y).max(cluster.z) <= 1 {
                return Ok(());
            }
            Err(Error::new(CUresult::CUDA_ERROR_INVALID_CLUSTER_SIZE)
                .because("the device has no clusters of blocks; launch without them"))
        }
        Id::CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE => {
            // SAFETY: as above.
            if unsafe { value.deviceUpdatableKernelNode.deviceUpdatable } == 0 {
                return Ok(());
            }
            Err(Error::NOT_SUPPORTED
                .because("kernels cannot update a graph's nodes; update them from the host"))
        }
        Id(other) => Err(Error::INVALID_VALUE.because(format_args!("{other} is no attribute of a launch"))),
    }
}

pub fn check_window(window: CUaccessPolicyWindow) -> Result {
    require!(
        window.num_bytes <= Limits::ACCESS_POLICY_WINDOW_BYTES && (0.0..=1.0).contains(&window.hitRatio),
        "a window has at most {} bytes, and a hit ratio from 0 to 1",
        Limits::ACCESS_POLICY_WINDOW_BYTES
    );
    Ok(())
}
