//! In-order immediate command lists.
//!
//! An append only queues its steps. One thread at a time runs them and waits for them, so a busy list
//! always has a thread in `clFinish`. That thread is the list's worker, or a guest: a thread of the
//! program that would otherwise sleep until the same steps are done. A launch followed by a
//! synchronisation thus involves no other thread of ours.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Event;
use super::admission::{SHALLOW_BYTES, Seat, admit};
use crate::context::Context;
use crate::error::{Error, Result, catching, ensure};
use crate::kernel::Launch;
use crate::memory::{Transfer, guard};
use crate::opencl::Queues;
use crate::process::threads;

/// While appends keep coming, the worker dozes between looks, which spares each a system call. A look
/// interrupts a core, so the dozes grow for as long as guests do the work.
const SHORTEST_DOZE: Duration = Duration::from_micros(125);
const LONGEST_DOZE: Duration = Duration::from_millis(1);

/// The most launches that share one `clFinish`.
const BATCH: usize = 64;

/// An append that finds this many steps ahead of it gives them time to shrink by half, so that a program which never
/// waits does not fill memory. The time is limited, since a kernel may be waiting for the program.
const BACKLOG: Ticket = 4096;
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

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
    /// The unit of the device that it was made for.
    pub unit: usize,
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
    /// Empty, and kept for its memory.
    batch: Vec<Launch>,
    appended: Ticket,
    completed: Ticket,
    /// The earliest step that a thread is sleeping for.
    awaited: Option<Ticket>,
    /// The last step whose append paused for the backlog.
    paused_at: Ticket,
    /// Whether some thread is running the steps.
    running: bool,
    /// Whether the worker would miss an append unless woken.
    worker_sleeps: bool,
    /// Whether somebody has needed the worker since it last fell asleep.
    hastened: bool,
    retired: bool,
}

impl List {
    pub fn new(context: Arc<Context>, unit: usize, synchronous: bool) -> Result<Arc<Self>> {
        let list = Arc::new(Self {
            queues: Mutex::new(Queues::new(&context.device.runtime)),
            context,
            unit,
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
        let pause_until = state.pause_until();
        drop(state);
        if wake {
            self.work_appeared.notify_one();
        }
        if let Some(ticket) = pause_until {
            _ = self.wait_for(ticket, Some(Instant::now() + LONGEST_PAUSE));
        }
        if self.synchronous { self.synchronize(None) } else { Ok(()) }
    }

    /// Waits for all that has been appended, for ever without a deadline.
    pub fn synchronize(&self, deadline: Option<Instant>) -> Result {
        let ticket = self.state.lock().appended;
        self.wait_for(ticket, deadline)
    }

    fn wait_for(&self, ticket: Ticket, deadline: Option<Instant>) -> Result {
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
                self.run_next(&mut state, ticket);
            }
        }
        if !state.steps.is_empty() {
            state.hastened = true;
            self.work_appeared.notify_one();
        }
    }

    fn serve(&self) {
        let mut state = self.state.lock();
        let (mut seen, mut doze) = (0, SHORTEST_DOZE);
        while !state.retired {
            if !state.running && !state.steps.is_empty() {
                self.run_next(&mut state, Ticket::MAX);
                doze = SHORTEST_DOZE;
            } else if seen != state.appended {
                seen = state.appended;
                self.work_appeared.wait_for(&mut state, doze);
                doze = LONGEST_DOZE.min(doze * 2);
            } else {
                (state.worker_sleeps, state.hastened) = (true, false);
                self.work_appeared.wait(&mut state);
                state.worker_sleeps = false;
                // The thread that appended has a core to itself, and this one may not: let it come as a guest.
                if !state.hastened && !state.retired {
                    self.work_appeared.wait_for(&mut state, SHORTEST_DOZE);
                }
            }
        }
    }

    /// Runs the next step, or a batch of launches that ends at `last` or sooner.
    fn run_next(&self, state: &mut MutexGuard<State>, last: Ticket) {
        let Some(step) = state.steps.pop_front() else { return };
        state.running = true;
        let mut count = 1;
        match step {
            Step::Wait(event) => MutexGuard::unlocked(state, || event.wait()),
            Step::Work(Work::Launch(first)) => {
                let mut launches = state.batch(first, last);
                count = launches.len() as Ticket;
                let (cooperative, stack_bytes) = (launches[0].cooperative, launches[0].stack_bytes);
                self.perform(state, |queues| {
                    admit(cooperative, stack_bytes, || Launch::run_all(&launches, queues))
                });
                launches.clear();
                state.batch = launches;
            }
            Step::Work(Work::Transfer(transfer)) => {
                self.perform(state, move |queues| transfer.run(self.context.device, queues))
            }
            // Under the lock, so that whoever sees the change finds the step completed.
            Step::Work(Work::Reset(event)) => event.change(false),
            Step::Signal(event) => event.change(true),
        }
        state.running = false;
        state.completed += count;
        if state.awaited.is_some_and(|ticket| ticket <= state.completed) {
            state.awaited = None;
            self.progressed.notify_all();
        }
    }

    /// Does `work` with the list unlocked, unless the device is lost. If it fails, the device is.
    fn perform(&self, state: &mut MutexGuard<State>, work: impl FnOnce(&mut Queues) -> Result) {
        let device = self.context.device;
        let attempt = || {
            let _access = device.limits.like_gpu.then(guard::Access::open);
            device.status().and_then(|()| work(&mut self.queues.lock()))
        };
        if let Err(failure) = MutexGuard::unlocked(state, || catching(attempt)) {
            device.lose(&failure);
        }
    }
}

impl State {
    /// The step that the latest append should wait for, if the backlog calls for a pause.
    fn pause_until(&mut self) -> Option<Ticket> {
        if self.appended - self.completed < BACKLOG || self.appended - self.paused_at < BACKLOG / 2 {
            return None;
        }
        self.paused_at = self.appended;
        Some(self.appended - BACKLOG / 2)
    }

    /// `first`, and the launches after it that can go to the runtime with it.
    fn batch(&mut self, first: Launch, last: Ticket) -> Vec<Launch> {
        let ordinary = |launch: &Launch| {
            !launch.cooperative && !launch.has_one_group() && launch.stack_bytes <= SHALLOW_BYTES
        };
        let room = if ordinary(&first) { BATCH.min((last - self.completed) as usize) } else { 1 };
        let mut launches = std::mem::take(&mut self.batch);
        launches.push(first);
        while launches.len() < room
            && let Some(Step::Work(Work::Launch(next))) = self
                .steps
                .pop_front_if(|step| matches!(step, Step::Work(Work::Launch(next)) if ordinary(next)))
        {
            launches.push(next);
        }
        launches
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
