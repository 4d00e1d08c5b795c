//! Events. Each record takes a fresh marker, so earlier waits keep the one that they saw.

use std::sync::Arc;

use parking_lot::Mutex;

use super::command::Command;
use super::context::Context;
use super::graph::capture::Snapshot;
use super::handle::{Handle, Kind, Table};
use super::marker::Marker;
use super::stream::Stream;
use crate::error::{Error, Result};

pub static EVENTS: Table<Event> = Table::new(Kind::Event);

pub struct Event {
    pub handle: Handle,
    pub context: Arc<Context>,
    pub timed: bool,
    /// An event without a record counts as complete.
    last: Mutex<Option<Record>>,
}

#[derive(Clone)]
enum Record {
    Submitted(Arc<Marker>),
    Captured(Snapshot),
}

impl Event {
    pub fn create(context: Arc<Context>, timed: bool) -> Result<Handle> {
        Ok(EVENTS.insert_with(|handle| Ok(Self { handle, context, timed, last: Mutex::default() }))?.handle)
    }

    pub fn check_context(&self, stream: &Stream) -> Result {
        self.context.check_same(&stream.context, "event and the stream")
    }

    pub fn record(&self, stream: &Stream) -> Result {
        self.check_context(stream)?;
        let record = match stream.is_capturing() {
            true => Record::Captured(stream.snapshot()?),
            false => Record::Submitted(stream.mark(self.timed)?),
        };
        *self.last.lock() = Some(record);
        Ok(())
    }

    fn last(&self) -> Result<Option<Record>> {
        self.context.health.check()?;
        Ok(self.last.lock().clone())
    }

    pub(super) fn marker(&self) -> Result<Option<Arc<Marker>>> {
        match self.last()? {
            None => Ok(None),
            Some(Record::Submitted(marker)) => Ok(Some(marker)),
            Some(Record::Captured(snapshot)) => Err(snapshot.refuse_query()),
        }
    }

    pub fn make_wait(&self, stream: &Stream) -> Result {
        match self.last()? {
            None => Ok(()),
            Some(Record::Submitted(marker)) => {
                stream.check_may_wait_for_device().and_then(|()| stream.submit(Command::Wait(marker)))
            }
            Some(Record::Captured(snapshot)) => snapshot.make_wait(stream),
        }
    }

    /// The wait of a graph's node, to which a record in a capture is no work.
    pub fn make_launch_wait(&self, stream: &Stream) -> Result {
        let Some(Record::Submitted(marker)) = self.last()? else { return Ok(()) };
        stream.submit(Command::Wait(marker))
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
