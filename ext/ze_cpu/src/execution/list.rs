//! In-order immediate command lists.
//!
//! An append only queues its steps. One thread at a time runs them, each to its end, so a busy list
//! always has a thread in `clFinish`. That thread is the list's worker, or a guest: a thread of the
//! program that would otherwise sleep until the same steps are done. A launch followed by a
//! synchronisation thus involves no other thread of ours.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Event;
use super::admission::{SHALLOW_BYTES, Seat, admit};
use crate::context::Context;
use crate::error::{Error, Result, ensure, error};
use crate::kernel::Launch;
use crate::memory::{Transfer, guard};
use crate::opencl::Queues;
use crate::process::threads;

/// While appends keep coming, the worker looks for them this often, which spares each a system call.
const DOZE: Duration = Duration::from_micros(200);

/// A step's position in its list, counted from one.
pub type Ticket = u64;

pub enum Work {
    Launch(Launch),
    Transfer(Transfer),
    Reset(Arc<Event>),
}

#[allow(clippy::large_enum_variant, reason = "a box would be an allocation for each launch")]
enum Step {
    Wait(Arc<Event>),
    Work(Work),
    Signal(Arc<Event>),
}

pub struct List {
    pub context: Arc<Context>,
    /// Whether an append returns only when its command is done.
    synchronous: bool,
    state: Mutex<State>,
    work_appeared: Condvar,
    progressed: Condvar,
    queues: Mutex<Queues>,
}

#[derive(Default)]
struct State {
    steps: VecDeque<Step>,
    appended: Ticket,
    completed: Ticket,
    /// The earliest step that a thread is sleeping for.
    awaited: Option<Ticket>,
    /// Whether some thread is running the steps.
    running: bool,
    /// Whether the worker would miss an append unless woken.
    worker_sleeps: bool,
    retired: bool,
}

impl List {
    pub fn new(context: Arc<Context>, synchronous: bool) -> Result<Arc<Self>> {
        let list = Arc::new(Self {
            queues: Mutex::new(Queues::new(&context.device.runtime)),
            context,
            synchronous,
            state: Mutex::default(),
            work_appeared: Condvar::new(),
            progressed: Condvar::new(),
        });
        let for_worker = list.clone();
        threads::spawn(move || for_worker.serve())?;
        Ok(list)
    }

    /// Appends a command: its waits, its work if it has any, and its signal.
    pub fn append(
        self: &Arc<Self>,
        waits: &[Arc<Event>],
        work: Option<Work>,
        signal: Option<Arc<Event>>,
    ) -> Result {
        self.context.device.status()?;
        for event in waits.iter().chain(&signal) {
            self.context.owns("event", &event.pool.context)?;
        }
        let mut state = self.state.lock();
        let waits = waits.iter().cloned().map(Step::Wait);
        for step in waits.chain(work.map(Step::Work)).chain(signal.map(Step::Signal)) {
            state.appended += 1;
            match &step {
                Step::Wait(event) => event.expect_wait(),
                Step::Work(Work::Reset(event)) => event.expect_change(None),
                Step::Work(_) => {}
                Step::Signal(event) => event.expect_change(Some((Arc::downgrade(self), state.appended))),
            }
            state.steps.push_back(step);
        }
        let wake = state.worker_sleeps && !state.running;
        drop(state);
        if wake {
            self.work_appeared.notify_one();
        }
        if self.synchronous { self.synchronize(None) } else { Ok(()) }
    }

    /// Waits for all that has been appended, for ever without a deadline.
    pub fn synchronize(&self, deadline: Option<Instant>) -> Result {
        let ticket = self.state.lock().appended;
        self.hasten(ticket, deadline.is_none());
        wait_until(&self.progressed, &mut self.state.lock(), deadline, |state| {
            let done = state.completed >= ticket;
            if !done {
                state.awaited = Some(state.awaited.map_or(ticket, |other| other.min(ticket)));
            }
            done
        })?;
        self.context.device.status()
    }

    pub fn check_idle(&self) -> Result {
        let state = self.state.lock();
        ensure!(
            state.completed == state.appended,
            ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
            "the list is still running"
        );
        Ok(())
    }

    /// Ends the worker.
    pub fn retire(&self) -> Result {
        self.check_idle()?;
        self.state.lock().retired = true;
        self.work_appeared.notify_one();
        Ok(())
    }

    /// Gets the steps up to `ticket` going, since somebody waits for them. A caller that has no
    /// deadline can run them itself, `as_guest`.
    pub(super) fn hasten(&self, ticket: Ticket, as_guest: bool) {
        let mut state = self.state.lock();
        if state.running || state.completed >= ticket {
            return;
        }
        if as_guest {
            while state.completed < ticket && state.steps.front().is_some_and(Step::suits_guest) {
                let Some(_seat) = Seat::for_guest() else { break };
                self.run_next(&mut state);
            }
        }
        if !state.steps.is_empty() {
            self.work_appeared.notify_one();
        }
    }

    fn serve(&self) {
        let mut state = self.state.lock();
        let mut seen = 0;
        while !state.retired {
            if !state.running && !state.steps.is_empty() {
                self.run_next(&mut state);
            } else if seen != state.appended {
                seen = state.appended;
                self.work_appeared.wait_for(&mut state, DOZE);
            } else {
                state.worker_sleeps = true;
                self.work_appeared.wait(&mut state);
                state.worker_sleeps = false;
            }
        }
    }

    fn run_next(&self, state: &mut MutexGuard<State>) {
        let Some(step) = state.steps.pop_front() else { return };
        state.running = true;
        match step {
            Step::Wait(event) => MutexGuard::unlocked(state, || event.wait()),
            Step::Work(work) => MutexGuard::unlocked(state, || self.perform(work)),
            // Under the lock, so that whoever sees the signal finds the step completed.
            Step::Signal(event) => event.change(true),
        }
        state.running = false;
        state.completed += 1;
        if state.awaited.is_some_and(|ticket| ticket <= state.completed) {
            state.awaited = None;
            self.progressed.notify_all();
        }
    }

    fn perform(&self, work: Work) {
        let device = self.context.device;
        let attempt = || {
            let _access = device.limits.like_gpu.then(guard::Access::open);
            let queues = &mut self.queues.lock();
            match work {
                Work::Reset(event) => event.change(false),
                _ if device.status().is_err() => {}
                Work::Launch(launch) => admit(launch.cooperative, launch.stack_bytes, || launch.run(queues))?,
                Work::Transfer(transfer) => transfer.run(device, queues)?,
            }
            Ok(())
        };
        let panicked = |_| Err(error!(ZE_RESULT_ERROR_UNKNOWN, "the CPU device panicked in a command"));
        if let Err(failure) = catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(panicked) {
            device.lose(&failure);
        }
    }
}

impl Step {
    fn suits_guest(&self) -> bool {
        match self {
            Self::Wait(event) => event.is_signalled(),
            Self::Work(Work::Launch(launch)) => launch.stack_bytes <= SHALLOW_BYTES,
            Self::Work(_) | Self::Signal(_) => true,
        }
    }
}

/// Sleeps on `signal` until the state is `done`, or fails with `NOT_READY` at the deadline.
pub(super) fn wait_until<T>(
    signal: &Condvar,
    state: &mut MutexGuard<T>,
    deadline: Option<Instant>,
    mut done: impl FnMut(&mut T) -> bool,
) -> Result {
    while !done(state) {
        match deadline {
            None => signal.wait(state),
            Some(deadline) if Instant::now() >= deadline => return Err(Error::NOT_READY),
            Some(deadline) => _ = signal.wait_until(state, deadline),
        }
    }
    Ok(())
}
