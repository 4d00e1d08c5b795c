//! Streams, and the implicit order between the legacy default stream and the blocking ones.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::command::Command;
use super::context::Context;
use super::handle::{Handle, Kind, Table};
use super::marker::{self, Marker, Progress};
use super::queue::Queue;
use crate::error::Result;
use crate::ze::Priority;

pub static STREAMS: Table<Stream> = Table::new(Kind::Stream);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Its work waits for all blocking streams.
    Legacy,
    /// Its work waits for the legacy stream.
    Blocking,
    NonBlocking,
    /// Ours, for parts of a command that another stream has been given, and has ordered already.
    Internal,
}

/// The part of a stream that its context keeps until the stream's work has ended.
pub struct Lane {
    pub id: u64,
    pub role: Role,
    pub priority: Priority,
    /// The bytes of each attribute that was set. All are hints.
    pub hints: Mutex<BTreeMap<u32, Vec<u8>>>,
    pub(super) queue: Arc<Queue>,
    /// Set when the program can submit no more.
    pub(super) closed: AtomicBool,
    /// The count of the program's commands.
    submitted: AtomicU64,
    /// How many of the legacy stream's commands this one has waited for.
    seen_of_legacy: AtomicU64,
    /// How many of this stream's commands the legacy one has waited for.
    seen_by_legacy: AtomicU64,
    /// What its latest waits were for, so that pools can give it what those streams have freed.
    pub(super) followed: Mutex<[Option<Progress>; 4]>,
}

impl Lane {
    pub(super) fn new(queue: Arc<Queue>, role: Role, priority: Priority) -> Arc<Self> {
        Arc::new(Self {
            id: super::unique_id(),
            role,
            priority,
            hints: Mutex::default(),
            queue,
            closed: AtomicBool::new(false),
            submitted: AtomicU64::new(0),
            seen_of_legacy: AtomicU64::new(0),
            seen_by_legacy: AtomicU64::new(0),
            followed: Mutex::default(),
        })
    }

    pub(super) fn progress(&self) -> Progress {
        Progress { lane: self.id, commands: self.submitted.load(Ordering::Acquire) }
    }

    /// Makes later work wait for the commands of `other` that `seen` does not count yet.
    fn follow(&self, other: &Self, seen: &AtomicU64) -> Result {
        let submitted = other.submitted.load(Ordering::Acquire);
        if seen.load(Ordering::Acquire) < submitted {
            if let Some(marker) = other.queue.tail()? {
                self.queue.submit(Command::Wait(marker))?;
            }
            seen.fetch_max(submitted, Ordering::Release);
        }
        Ok(())
    }
}

#[derive(Clone)]
pub struct Stream {
    pub context: Arc<Context>,
    pub lane: Arc<Lane>,
}

/// A thread's default stream in one context, which closes when the thread ends.
struct PerThread {
    context: u64,
    lane: Weak<Lane>,
}

impl Drop for PerThread {
    fn drop(&mut self) {
        // Without this check, the last reference might be dropped here while the driver is gone.
        if super::platform::check_alive().is_ok() {
            self.lane.upgrade().inspect(|lane| lane.closed.store(true, Ordering::Release));
        }
    }
}

thread_local! {
    static PER_THREAD: RefCell<Vec<PerThread>> = const { RefCell::new(Vec::new()) };
}

impl Stream {
    pub fn create(context: Arc<Context>, role: Role, priority: Priority) -> Result<Handle> {
        STREAMS.insert(Self { lane: context.add_lane(role, priority)?, context })
    }

    /// Returns at once; the stream's work still runs.
    pub fn destroy(handle: Handle) -> Result {
        let stream = STREAMS.remove(handle)?;
        stream.lane.closed.store(true, Ordering::Release);
        stream.context.remove_finished_lanes();
        Ok(())
    }

    pub fn legacy(context: Arc<Context>) -> Self {
        Self { lane: context.legacy.clone(), context }
    }

    pub fn per_thread(context: Arc<Context>) -> Result<Self> {
        let own = PER_THREAD.try_with(|streams| -> Result<_> {
            let mut streams = streams.borrow_mut();
            if let Some(lane) =
                streams.iter().find(|own| own.context == context.id).and_then(|own| own.lane.upgrade())
            {
                return Ok(lane);
            }
            let lane = context.add_lane(Role::Blocking, Priority::Normal)?;
            streams.retain(|own| own.lane.strong_count() > 0);
            streams.push(PerThread { context: context.id, lane: Arc::downgrade(&lane) });
            Ok(lane)
        });
        // A thread that is ending gets the legacy stream, which follows all that its own stream did.
        Ok(Self { lane: own.unwrap_or_else(|_| Ok(context.legacy.clone()))?, context })
    }

    pub fn submit(&self, command: Command) -> Result {
        self.context.health.check()?;
        self.check_not_capturing()?;
        match self.lane.role {
            Role::Legacy => {
                for lane in self.context.lanes.read().iter().filter(|lane| lane.role == Role::Blocking) {
                    self.lane.follow(lane, &lane.seen_by_legacy)?;
                }
            }
            Role::Blocking => self.lane.follow(&self.context.legacy, &self.lane.seen_of_legacy)?,
            Role::NonBlocking | Role::Internal => {}
        }
        let awaited = if let Command::Wait(marker) = &command { marker.origin.get().copied() } else { None };
        self.lane.queue.submit(command)?;
        self.lane.submitted.fetch_add(1, Ordering::Release);
        if awaited.is_some() {
            let mut followed = self.lane.followed.lock();
            followed.rotate_right(1);
            followed[0] = awaited;
        }
        Ok(())
    }

    /// Submits a command and waits for it.
    pub fn run(&self, command: Command) -> Result {
        marker::check_may_wait()?;
        self.context.health.check()?;
        self.check_not_capturing()?;
        // A part of the command may be under way.
        self.submit(command).inspect_err(|_| _ = self.lane.queue.drain())?;
        self.context.settle(self.lane.queue.synchronize())
    }

    pub fn mark(&self, timed: bool) -> Result<Arc<Marker>> {
        let marker = self.context.markers.take(timed)?;
        marker.origin.get_or_init(|| self.lane.progress());
        self.submit(Command::Signal(marker.clone()))?;
        Ok(marker)
    }

    /// Calls `function` after the work so far, and before any later work, with the context's status.
    pub fn call(&self, function: impl Fn(Result) + Send + Sync + 'static) -> Result {
        let context = Arc::downgrade(&self.context);
        self.submit(Command::Host(Arc::new(move || {
            let status = context.upgrade().map_or(Ok(()), |context| context.settle(Ok(())));
            marker::without_waiting(|| function(status));
        })))
    }

    pub fn synchronize(&self) -> Result {
        self.context.health.check()?;
        self.check_not_capturing()?;
        self.context.settle(self.awaited().iter().try_for_each(|lane| lane.queue.synchronize()))
    }

    pub fn is_idle(&self) -> Result<bool> {
        self.context.health.check()?;
        self.check_not_capturing()?;
        let idle = self.awaited().iter().try_fold(true, |idle, lane| Ok(idle && lane.queue.poll()?));
        self.context.settle_if(idle)
    }

    /// The lanes whose work counts as this stream's when the host waits.
    fn awaited(&self) -> smallvec::SmallVec<[Arc<Lane>; 4]> {
        match self.lane.role {
            Role::Legacy => self
                .context
                .lanes
                .read()
                .iter()
                .filter(|lane| matches!(lane.role, Role::Legacy | Role::Blocking))
                .cloned()
                .collect(),
            _ => [self.lane.clone()].into_iter().collect(),
        }
    }
}
