//! Pinned buffers for bytes that the device reads after the call that gave them has returned.

use std::sync::Arc;

use parking_lot::Mutex;

use super::device::Device;
use crate::error::Result;
use crate::ze::HostMemory;

pub struct ScratchPool {
    device: &'static Device,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By the logarithm of their size.
    free: [Vec<HostMemory>; 32],
    lent_bytes: usize,
}

impl ScratchPool {
    const SMALLEST: usize = 4 << 10;
    const LARGEST: usize = 1 << 20;
    const BUDGET: usize = 64 << 20;

    pub fn new(device: &'static Device) -> Arc<Self> {
        Arc::new(Self { device, state: Mutex::default() })
    }

    /// Whether a buffer of this size is worth lending to a caller that could wait instead.
    pub fn has_room(&self, size: usize) -> bool {
        size <= Self::LARGEST && self.state.lock().lent_bytes + size <= Self::BUDGET
    }

    pub fn copy_of(self: &Arc<Self>, bytes: &[u8]) -> Result<Scratch> {
        let size = bytes.len().next_power_of_two().max(Self::SMALLEST);
        let mut state = self.state.lock();
        let mut memory = match state.free[size.ilog2() as usize].pop() {
            Some(memory) => memory,
            None => HostMemory::new(&self.device.ze, size)?,
        };
        state.lent_bytes += size;
        drop(state);
        memory.bytes()[..bytes.len()].copy_from_slice(bytes);
        Ok(Scratch { pool: self.clone(), address: memory.address(), memory: Some(memory) })
    }
}

pub struct Scratch {
    pub address: u64,
    pool: Arc<ScratchPool>,
    /// Present until the buffer goes back to the pool.
    memory: Option<HostMemory>,
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let Some(memory) = self.memory.take() else { return };
        let mut state = self.pool.state.lock();
        state.lent_bytes -= memory.size();
        state.free[memory.size().ilog2() as usize].push(memory);
    }
}
