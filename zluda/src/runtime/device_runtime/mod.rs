//! What kernels ask of the driver while they run: a [`heap`], [`facts`] about the device, and the launches that
//! make a grid the head of a [`family`]. A context sets each up when a kernel first needs it.

mod facts;
pub mod family;
pub mod heap;
mod nursery;

use parking_lot::Mutex;

use super::device::DeviceMemory;

#[derive(Default)]
pub struct DeviceRuntime {
    pub heap: heap::Heap,
    facts: Mutex<Option<DeviceMemory>>,
    /// Those that no family is using.
    nurseries: Mutex<Vec<nursery::Nursery>>,
}
