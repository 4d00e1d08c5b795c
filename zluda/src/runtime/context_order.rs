//! Events that stand for, or hold up, all the work of a context.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;

use super::command::Command;
use super::context::Context;
use super::event::Event;
use super::marker::Marker;
use super::stream::{Lane, Role, Stream};
use crate::error::Result;
use crate::ze::Priority;

/// What a whole context waits for, and so its future streams too.
#[derive(Default)]
pub struct Awaited(Mutex<Vec<Arc<Marker>>>);

impl Awaited {
    pub(super) fn hold_up(&self, lane: &Lane) -> Result {
        self.pending().iter().try_for_each(|marker| hold(lane, marker))
    }

    fn pending(&self) -> parking_lot::MutexGuard<'_, Vec<Arc<Marker>>> {
        let mut markers = self.0.lock();
        markers.retain(|marker| matches!(marker.is_reached(), Ok(false)));
        markers
    }
}

/// An internal lane may yet be given work that comes before the marker, so it must not wait for that.
fn hold(lane: &Lane, marker: &Arc<Marker>) -> Result {
    if lane.role == Role::Internal { Ok(()) } else { lane.queue.submit(Command::Wait(marker.clone())) }
}

impl Context {
    /// The event is recorded in a stream of its own, so that no work of the program comes to wait for other work.
    pub fn record(self: &Arc<Self>, event: &Event) -> Result {
        self.check_same(&event.context, "event and the context")?;
        let lanes = self.lanes.read().clone();
        let own = Stream { lane: self.add_lane(Role::NonBlocking, Priority::Normal)?, context: self.clone() };
        let follow =
            |lane: &Arc<Lane>| lane.queue.tail()?.map_or(Ok(()), |marker| own.submit(Command::Wait(marker)));
        let recorded = lanes.iter().try_for_each(follow).and_then(|()| event.record(&own));
        own.lane.closed.store(true, Ordering::Release);
        recorded
    }

    pub fn wait_for(&self, event: &Event) -> Result {
        self.health.check()?;
        let Some(marker) = event.marker()? else { return Ok(()) };
        self.awaited.pending().push(marker.clone());
        self.lanes.read().iter().try_for_each(|lane| hold(lane, &marker))
    }
}
