//! Events. Each record takes a fresh marker, so earlier waits keep the one that they saw.

use std::sync::Arc;

use parking_lot::Mutex;

use super::command::Command;
use super::context::Context;
use super::handle::{Handle, Kind, Table};
use super::marker::Marker;
use super::stream::Stream;
use crate::error::{Error, Result};

pub static EVENTS: Table<Event> = Table::new(Kind::Event);

pub struct Event {
    pub context: Arc<Context>,
    pub timed: bool,
    recorded: Mutex<Option<Arc<Marker>>>,
}

impl Event {
    pub fn create(context: Arc<Context>, timed: bool) -> Result<Handle> {
        EVENTS.insert(Self { context, timed, recorded: Mutex::default() })
    }

    pub fn record(&self, stream: &Stream) -> Result {
        self.context.check_same(&stream.context, "event and the stream")?;
        let marker = stream.mark(self.timed)?;
        *self.recorded.lock() = Some(marker);
        Ok(())
    }

    /// The last record. An event without one counts as complete.
    pub(super) fn marker(&self) -> Result<Option<Arc<Marker>>> {
        self.context.health.check()?;
        Ok(self.recorded.lock().clone())
    }

    pub fn make_wait(&self, stream: &Stream) -> Result {
        self.marker()?.map_or(Ok(()), |marker| stream.submit(Command::Wait(marker)))
    }

    pub fn is_complete(&self) -> Result<bool> {
        self.context.settle_if(self.marker()?.map_or(Ok(true), |marker| marker.is_reached()))
    }

    pub fn synchronize(&self) -> Result {
        self.context.settle(self.marker()?.map_or(Ok(()), |marker| marker.wait()))
    }

    pub fn seconds_since(&self, start: &Self) -> Result<f64> {
        self.context.check_same(&start.context, "two events")?;
        let (Some(from), Some(to), true) = (start.marker()?, self.marker()?, start.timed && self.timed)
        else {
            return Err(Error::INVALID_HANDLE.because(
                "both events must have been recorded, and created without CU_EVENT_DISABLE_TIMING",
            ));
        };
        if from.is_reached()? && to.is_reached()? { to.seconds_since(&from) } else { Err(Error::NOT_READY) }
    }
}
