//! Writing a word of memory in a stream, and holding the stream until a word has some value.

use std::sync::Arc;
use std::time::Duration;
use std::{mem, thread};

use cuda_sys::driver::CUstreamBatchMemOpParams;

use super::command::Command;
use super::context::Context;
use super::copy::Transfer;
use super::graph::work::Operation;
use super::stream::Stream;
use super::{memory, platform};
use crate::error::{Result, require};

/// A value of four or eight bytes, and where it is or goes.
#[derive(Clone, Copy, Debug)]
pub struct Word {
    pub address: u64,
    pub size: usize,
    pub value: u64,
}

/// How memory must compare with the value.
#[derive(Clone, Copy, Debug)]
pub enum Test {
    /// Cyclically.
    AtLeast,
    Equal,
    And,
    Nor,
}

#[derive(Clone, Copy, Debug)]
pub enum MemOp {
    Wait(Word, Test),
    /// With whether earlier writes must be visible first.
    Write(Word, bool),
    Barrier,
}

pub struct Batch {
    pub context: Arc<Context>,
    pub operations: Vec<MemOp>,
    /// The same, as a graph's node gives them back.
    pub given: Vec<CUstreamBatchMemOpParams>,
}

impl Batch {
    pub fn check(&self) -> Result {
        for operation in &self.operations {
            let (MemOp::Wait(word, _) | MemOp::Write(word, _)) = *operation else { continue };
            let Word { address, size, .. } = word;
            require!(
                address.is_multiple_of(size as u64),
                "the address {address:#x} must be a multiple of {size}"
            );
            memory::expect("word", address)?.check_access(
                "word",
                address,
                size as u64,
                self.context.device,
            )?;
        }
        Ok(())
    }

    /// Whether they differ only in addresses, values and tests.
    pub fn has_form_of(&self, other: &Self) -> bool {
        let form = |operation: &MemOp| match *operation {
            MemOp::Wait(word, _) | MemOp::Write(word, _) => (mem::discriminant(operation), word.size),
            MemOp::Barrier => (mem::discriminant(operation), 0),
        };
        self.operations.iter().map(form).eq(other.operations.iter().map(form))
    }

    pub fn submit(self: &Arc<Self>, stream: &Stream) -> Result {
        self.check()?;
        if stream.is_capturing() {
            return stream.capture(Operation::MemOps(self.clone()));
        }
        // A signal makes all earlier writes visible to the host and to other devices.
        let barrier = || stream.mark(false).map(drop);
        self.operations.iter().try_for_each(|&operation| match operation {
            MemOp::Wait(word, test) => word.hold(stream, test),
            MemOp::Write(word, fenced) => {
                if fenced {
                    barrier()?;
                }
                word.write(stream).and_then(|()| barrier())
            }
            MemOp::Barrier => barrier(),
        })
    }
}

impl Word {
    const LONGEST_PAUSE: Duration = Duration::from_micros(500);

    fn write(self, stream: &Stream) -> Result {
        let source = Arc::new(stream.context.scratch.copy_of(&self.value.to_le_bytes())?);
        stream.submit(Command::Copy(Transfer::linear(self.address, source.address, self.size), Some(source)))
    }

    /// Core Level Zero cannot wait on memory, so the stream's worker polls it.
    fn hold(self, stream: &Stream, test: Test) -> Result {
        let context = Arc::downgrade(&stream.context);
        stream.submit(Command::Host(Arc::new(move || {
            let Some(context) = context.upgrade() else { return };
            let mut pause = Duration::from_micros(1);
            while !self.passes(&context, test).map_err(|error| context.health.poison(error)).unwrap_or(true) {
                thread::sleep(pause);
                pause = Self::LONGEST_PAUSE.min(pause * 2);
            }
        })))
    }

    fn passes(self, context: &Context, test: Test) -> Result<bool> {
        let _alive = platform::delay_exit()?;
        // The kernel that was to write it may have failed.
        context.health.fault().map_or_else(|| context.health.check(), Err)?;
        let bytes = context.download(self.address, self.size)?;
        let found = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        // At the top of 64 bits, both sizes compare alike.
        let unused = u64::BITS as usize - 8 * self.size;
        let (found, value) = (found << unused, self.value << unused);
        Ok(match test {
            Test::AtLeast => found.wrapping_sub(value).cast_signed() >= 0,
            Test::Equal => found == value,
            Test::And => found & value != 0,
            Test::Nor => !(found | value) >> unused != 0,
        })
    }
}
