//! Events and their pools.

use std::collections::HashSet;
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use super::list::{List, Ticket, wait_until};
use crate::context::Context;
use crate::error::{Result, ensure};

pub struct EventPool {
    pub context: Arc<Context>,
    host_visible: bool,
    capacity: u32,
    taken: Mutex<HashSet<u32>>,
}

impl EventPool {
    pub fn new(context: Arc<Context>, capacity: u32, host_visible: bool) -> Result<Self> {
        ensure!(capacity > 0, ZE_RESULT_ERROR_INVALID_SIZE, "an event pool cannot be empty");
        Ok(Self { context, host_visible, capacity, taken: Mutex::default() })
    }

    pub fn retire(&self) -> Result {
        ensure!(
            self.taken.lock().is_empty(),
            ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
            "the pool still has events"
        );
        Ok(())
    }
}

pub struct Event {
    pub pool: Arc<EventPool>,
    index: u32,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    signalled: bool,
    /// Appended signals and resets that have not run.
    pending_changes: usize,
    /// Appended waits that have not passed.
    pending_waits: usize,
    /// The latest appended signal.
    source: Option<(Weak<List>, Ticket)>,
}

impl Event {
    pub fn new(pool: Arc<EventPool>, index: u32) -> Result<Self> {
        let capacity = pool.capacity;
        ensure!(
            index < capacity,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "a pool of {capacity} has no event {index}"
        );
        ensure!(
            pool.taken.lock().insert(index),
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "event {index} exists already"
        );
        Ok(Self { pool, index, state: Mutex::default(), changed: Condvar::new() })
    }

    /// Gives the event's place back to its pool.
    pub fn retire(&self) -> Result {
        let state = self.state.lock();
        ensure!(
            state.pending_changes + state.pending_waits == 0,
            ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
            "a command list still refers to the event"
        );
        self.pool.taken.lock().remove(&self.index);
        Ok(())
    }

    pub fn host_signal(&self) -> Result {
        self.check_host_visible()?;
        self.state.lock().signalled = true;
        self.changed.notify_all();
        Ok(())
    }

    pub fn host_reset(&self) -> Result {
        self.check_host_visible()?;
        let mut state = self.state.lock();
        ensure!(
            state.pending_changes == 0 && !(state.signalled && state.pending_waits > 0),
            ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
            "the reset would race with a command list that has yet to signal the event or to see it"
        );
        state.signalled = false;
        Ok(())
    }

    /// Waits for the signal, for ever without a deadline.
    pub fn host_synchronize(&self, deadline: Option<Instant>) -> Result {
        self.check_host_visible()?;
        if let Some((list, ticket)) = self.awaited_source() {
            list.hasten(ticket, deadline.is_none());
        }
        wait_until(&self.changed, &mut self.state.lock(), deadline, |state| state.signalled)?;
        self.pool.context.device.status()
    }

    fn check_host_visible(&self) -> Result {
        ensure!(
            self.pool.host_visible,
            ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
            "the event's pool is not visible to the host"
        );
        Ok(())
    }

    fn awaited_source(&self) -> Option<(Arc<List>, Ticket)> {
        let state = self.state.lock();
        let (list, ticket) = state.source.as_ref().filter(|_| !state.signalled)?;
        Some((list.upgrade()?, *ticket))
    }

    /// Notes that a signal from `source`, or a reset if there is none, has been appended.
    pub(super) fn expect_change(&self, source: Option<(Weak<List>, Ticket)>) {
        let mut state = self.state.lock();
        state.pending_changes += 1;
        state.source = source;
    }

    pub(super) fn change(&self, signalled: bool) {
        let mut state = self.state.lock();
        state.pending_changes -= 1;
        state.signalled = signalled;
        drop(state);
        self.changed.notify_all();
    }

    pub(super) fn expect_wait(&self) {
        self.state.lock().pending_waits += 1;
    }

    pub(super) fn is_signalled(&self) -> bool {
        self.state.lock().signalled
    }

    /// Carries out an appended wait.
    pub(super) fn wait(&self) {
        if let Some((list, ticket)) = self.awaited_source() {
            list.hasten(ticket, false);
        }
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| !state.signalled);
        state.pending_waits -= 1;
    }
}
