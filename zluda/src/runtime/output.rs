//! The buffer in which kernels leave the records of `printf` and `assert` ([`ptx::abi::output`]).
//!
//! It is device memory, since not every GPU has atomics on host memory. A running kernel may have claimed a
//! record without having written it, so the buffer is emptied only while no kernel that prints is under way.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use ptx::abi::output::{CAPACITY, DROPPED, RECORDS, USED};

use super::command::Command;
use super::context::Context;
use super::device::DeviceMemory;
use super::fill::Fill;
use super::{marker, printf};
use crate::error::{Result, require};

#[derive(Default)]
pub struct Output {
    state: Mutex<State>,
    /// Whether a kernel may have printed since the buffer was last emptied.
    dirty: AtomicBool,
    /// Cloned by each [`Writer`].
    writers: Arc<()>,
}

struct State {
    buffer: Option<DeviceMemory>,
    capacity: u32,
    /// Bytes of records that were printed and not removed.
    printed: u32,
    last_attempt: Instant,
}

impl Default for State {
    fn default() -> Self {
        Self { buffer: None, capacity: 8 << 20, printed: 0, last_attempt: Instant::now() }
    }
}

/// Lives while a kernel that prints may be running.
pub struct Writer {
    _count: Arc<()>,
}

impl Output {
    /// A flush costs a round trip to the device, which a launch should seldom pay.
    const LAUNCH_FLUSH_INTERVAL: Duration = Duration::from_millis(100);

    pub fn capacity(&self) -> u32 {
        self.state.lock().capacity
    }

    pub fn set_capacity(&self, bytes: usize) -> Result {
        let mut state = self.state.lock();
        require!(
            state.buffer.is_none(),
            "set the printf buffer's size before launching a kernel that prints"
        );
        state.capacity = bytes.clamp(4 << 10, 1 << 30).next_multiple_of(8) as u32;
        Ok(())
    }

    /// The buffer's address. The first call allocates it.
    pub fn address(&self, context: &Context) -> Result<u64> {
        let mut state = self.state.lock();
        if let Some(buffer) = &state.buffer {
            return Ok(buffer.address());
        }
        let buffer = context.device.allocate(RECORDS as usize + state.capacity as usize, 0)?;
        clear(context, buffer.address(), state.capacity, state.capacity)?;
        Ok(state.buffer.insert(buffer).address())
    }

    pub fn writer(&self) -> Writer {
        let _not_flushing = self.state.lock();
        self.dirty.store(true, Ordering::Release);
        Writer { _count: self.writers.clone() }
    }

    /// Keeps output flowing in a program that launches and never waits.
    pub fn flush_before_launch(&self, context: &Context) -> Result {
        let due = self.dirty.load(Ordering::Acquire)
            && self.state.lock().last_attempt.elapsed() >= Self::LAUNCH_FLUSH_INTERVAL;
        if due { self.flush(context, false) } else { Ok(()) }
    }

    /// Prints the records. After a fault there may be no later chance, so it prints what is there.
    pub fn flush(&self, context: &Context, after_fault: bool) -> Result {
        if !self.dirty.load(Ordering::Acquire) || marker::check_may_wait().is_err() {
            return Ok(());
        }
        // This drops the writers of kernels that have ended.
        context.lanes.read().iter().try_for_each(|lane| lane.queue.poll().map(drop))?;
        let mut state = self.state.lock();
        state.last_attempt = Instant::now();
        let quiet = Arc::strong_count(&self.writers) == 1;
        let Some(address) = state.buffer.as_ref().map(DeviceMemory::address).filter(|_| quiet || after_fault)
        else {
            return Ok(());
        };

        let header = context.download(address, RECORDS as usize)?;
        let field = |offset: u64| printf::word(&header[offset as usize..]).unwrap_or(0);
        let (used, dropped) = (field(USED).min(state.capacity), field(DROPPED));
        if used > state.printed {
            let start = address + RECORDS + u64::from(state.printed);
            let records = context.download(start, (used - state.printed) as usize)?;
            state.printed += printf::format_records(&records, |stream, text| stream.write(text)) as u32;
        }
        if !quiet {
            return Ok(());
        }
        if dropped > 0 {
            c_api::report(format_args!(
                "{dropped} calls of printf in kernels were lost; raise CU_LIMIT_PRINTF_FIFO_SIZE above {}",
                state.capacity
            ));
        }
        if used > 0 || dropped > 0 {
            clear(context, address, state.capacity, used)?;
        }
        state.printed = 0;
        self.dirty.store(false, Ordering::Release);
        Ok(())
    }
}

/// Resets the header, and zeroes the records so that an unwritten one has no size.
fn clear(context: &Context, address: u64, capacity: u32, used: u32) -> Result {
    context.run(Command::Fill(Fill::zeros(address, RECORDS as usize + used as usize)))?;
    context.upload(address + CAPACITY, &capacity.to_le_bytes())
}
