//! The stream and the mailbox that one family of grids has to itself.

use std::sync::Arc;

use ptx::abi::device_runtime::{Counts, Header};

use crate::error::{Error, Result};
use crate::runtime::command::Command;
use crate::runtime::context::Context;
use crate::runtime::copy::Transfer;
use crate::runtime::device::DeviceMemory;
use crate::runtime::launch::Launch;
use crate::runtime::platform;
use crate::runtime::stream::{Lane, Role};
use crate::ze::Priority;

/// Its memory holds the mailbox, and after that the list of kernels.
pub struct Nursery {
    pub lane: Arc<Lane>,
    memory: DeviceMemory,
    size: usize,
}

impl Nursery {
    /// Most grids ask for no more, and then take a single round trip.
    const FIRST_READ: usize = 4 << 10;

    /// An idle one with at least `size` bytes, or else a new one.
    pub fn take(context: &Context, size: usize) -> Result<Self> {
        let idle = context.device_runtime.nurseries.lock().pop();
        let lane = match idle {
            Some(nursery) if nursery.size >= size => return Ok(nursery),
            Some(too_small) => too_small.lane,
            None => context.add_lane(Role::Internal, Priority::Normal)?,
        };
        Ok(Self { lane, memory: context.device.allocate(size, 0)?, size })
    }

    pub fn give_back(self, context: &Context) {
        context.device_runtime.nurseries.lock().push(self);
    }

    pub fn address(&self) -> u64 {
        self.memory.address()
    }

    /// Runs a grid to its end, and returns its counts and the bytes of its requests.
    pub fn run_parent(
        &self,
        context: &Context,
        launch: Launch,
        header: &Header,
    ) -> Result<(Counts, Vec<u8>)> {
        {
            let _alive = platform::delay_exit()?;
            let staged = Arc::new(context.scratch.copy_of(&header.to_bytes())?);
            let transfer = Transfer::linear(self.address(), staged.address, Header::BYTES);
            self.lane.queue.submit(Command::Copy(transfer, Some(staged)))?;
            self.lane.queue.submit(Command::Launch(launch.with_mailbox(self.address(), self.size)))?;
        }
        let mut bytes = self.read(Self::FIRST_READ)?;
        let counts = Counts::read(&bytes).ok_or(Error::UNKNOWN)?;
        let end = Header::BYTES + counts.used.min(header.capacity) as usize;
        if end > bytes.len() {
            bytes = self.read(end)?;
        }
        Ok((counts, bytes[Header::BYTES..end].to_vec()))
    }

    fn read(&self, size: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; size];
        let transfer = Transfer::linear(bytes.as_mut_ptr() as u64, self.address(), size);
        platform::delay_exit().and_then(|_alive| self.lane.queue.submit(Command::Copy(transfer, None)))?;
        match self.wait() {
            Ok(()) => Ok(bytes),
            Err(error) => {
                // The copy may yet be made.
                std::mem::forget(bytes);
                Err(error)
            }
        }
    }

    pub fn wait(&self) -> Result {
        let tail = platform::delay_exit().and_then(|_alive| self.lane.queue.tail())?;
        tail.map_or(Ok(()), |marker| marker.wait_until_exit())?;
        platform::delay_exit().and_then(|_alive| self.lane.queue.poll()).map(drop)
    }
}
