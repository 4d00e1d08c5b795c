//! The memory of `malloc` in kernels. The allocator itself runs on the device.

use parking_lot::Mutex;
use ptx::abi::heap;

use crate::error::{Error, Result, require};
use crate::runtime::command::Command;
use crate::runtime::context::Context;
use crate::runtime::device::DeviceMemory;
use crate::runtime::fill::Fill;
use crate::runtime::memory::{self, Backing};

#[derive(Default)]
pub struct Heap(Mutex<State>);

#[derive(Default)]
struct State {
    /// With its capacity.
    memory: Option<(DeviceMemory, usize)>,
    in_use: bool,
}

impl Heap {
    const DEFAULT_CAPACITY: usize = 8 << 20;

    pub fn capacity(&self) -> usize {
        self.0.lock().memory.as_ref().map_or(Self::DEFAULT_CAPACITY, |&(_, capacity)| capacity)
    }

    /// It allocates at once, so that the program learns here if there is not so much memory.
    pub fn set_capacity(&self, context: &Context, capacity: usize) -> Result {
        let mut state = self.0.lock();
        require!(!state.in_use, "set the heap's size before launching a kernel that uses malloc or free");
        if let Some((old, _)) = state.memory.replace((create(context, capacity)?, capacity)) {
            memory::remove(old.address());
        }
        Ok(())
    }

    /// For a kernel, after which the capacity is fixed.
    pub fn address(&self, context: &Context) -> Result<u64> {
        let mut state = self.0.lock();
        let address = match &state.memory {
            Some((memory, _)) => memory.address(),
            None => state
                .memory
                .insert((create(context, Self::DEFAULT_CAPACITY)?, Self::DEFAULT_CAPACITY))
                .0
                .address(),
        };
        state.in_use = true;
        Ok(address)
    }
}

fn create(context: &Context, capacity: usize) -> Result<DeviceMemory> {
    let bookkeeping = heap::bookkeeping_bytes(capacity as u64) as usize;
    let size = capacity.checked_add(bookkeeping).ok_or(Error::OUT_OF_MEMORY)?;
    let memory = context.device.allocate(size, 0)?;
    let address = memory.address();
    context.run(Command::Fill(Fill::zeros(address, bookkeeping)))?;
    context.upload(address, heap::header(address, capacity as u64).map(u64::to_le_bytes).as_flattened())?;
    // Copies can then reach what kernels allocate.
    memory::insert(context, address, size, Backing::Heap, 0);
    Ok(memory)
}
