//! A host-side queue in front of an in-order command list.
//!
//! Commands pass straight through to the device unless one of them [needs the host](Command::needs_host).
//! Then it and all that follow are held, and a worker thread passes them on in order until none is left.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use std::{mem, thread};

use parking_lot::{Mutex, MutexGuard};

use super::command::{Command, InUse};
use super::device_runtime::family;
use super::health::Health;
use super::marker::{self, Marker, MarkerPool};
use super::platform;
use super::timeline::{Label, Timeline};
use crate::error::{Error, Result};
use crate::ze;

pub struct Queue {
    state: Mutex<State>,
    markers: Arc<MarkerPool>,
    health: Arc<Health>,
    timeline: Option<Timeline>,
}

struct State {
    /// Absent while a thread [waits on it](Queue::wait_on_list).
    list: Option<ze::CommandList>,
    /// Whether another thread has ever come with a command during such a wait.
    is_shared: bool,
    /// The worker's commands; `Some` for as long as there is a worker, or no list.
    held: Option<VecDeque<Command<'static>>>,
    /// Each signal that may be pending, with what the commands just before it use.
    signals: VecDeque<(Arc<Marker>, InUse)>,
    /// What the commands after the last signal use, or `None` if there are no such commands.
    unsignalled: Option<InUse>,
    /// Empty ones, so that a warm queue allocates nothing.
    spare: Vec<InUse>,
}

impl Queue {
    /// How many markers and buffers may await a signal that tells when they are free again.
    const MAX_UNSIGNALLED: usize = 16;

    pub fn new(
        mut list: ze::CommandList,
        markers: Arc<MarkerPool>,
        health: Arc<Health>,
    ) -> Result<Arc<Self>> {
        let timeline = Timeline::start(&mut list, &markers)?;
        let state = State {
            list: Some(list),
            is_shared: false,
            held: None,
            signals: VecDeque::new(),
            unsignalled: None,
            spare: Vec::new(),
        };
        Ok(Arc::new(Self { state: Mutex::new(state), markers, health, timeline }))
    }

    pub fn submit(self: &Arc<Self>, command: Command) -> Result {
        let mut state = self.state.lock();
        if let Some(held) = &mut state.held {
            held.push_back(command.into_owned());
        } else if command.needs_host() {
            self.start_worker()?;
            state.held = Some([command.into_owned()].into());
        } else {
            self.append(&mut state, &command)?;
        }
        Ok(())
    }

    /// A marker after everything submitted so far, or `None` if all of that is known to have ended.
    pub fn tail(&self) -> Result<Option<Arc<Marker>>> {
        let mut state = self.state.lock();
        let Some(held) = &mut state.held else { return self.device_tail(&mut state) };
        if let Some(Command::Signal(marker)) = held.back() {
            return Ok(Some(marker.clone()));
        }
        let marker = self.markers.take(false)?;
        held.push_back(Command::Signal(marker.clone()));
        Ok(Some(marker))
    }

    /// Waits without holding the lock, so that other threads can go on submitting. Even after an error, the
    /// commands no longer use the caller's memory.
    pub fn synchronize(self: &Arc<Self>) -> Result {
        let state = self.state.lock();
        if state.held.is_none() && state.unsignalled.is_some() && !state.is_shared {
            return self.wait_on_list(state).inspect_err(|_| _ = self.drain());
        }
        drop(state);
        let Ok(tail) = self.tail() else { return self.drain() };
        if let Some(marker) = tail {
            marker.wait().inspect_err(|_| _ = self.drain())?;
            self.state.lock().retire()?;
        }
        Ok(())
    }

    /// Cheaper than a marker, but nothing can be appended meanwhile. What other threads submit is held.
    fn wait_on_list(self: &Arc<Self>, mut state: MutexGuard<State>) -> Result {
        marker::check_may_wait()?;
        let mut list = state.list.take().ok_or(Error::UNKNOWN)?;
        state.held = Some(VecDeque::new());
        let waited = MutexGuard::unlocked(&mut state, || list.synchronize());
        state.list = Some(list);
        if waited.is_ok() {
            state.retire_all();
        }
        state.is_shared = state.held.take_if(|held| held.is_empty()).is_none();
        if state.is_shared && self.start_worker().is_err() {
            drop(state);
            self.clone().work();
        }
        Ok(waited?)
    }

    /// Waits without a marker, which a failing driver may refuse.
    pub fn drain(&self) -> Result {
        marker::check_may_wait()?;
        loop {
            platform::check_alive()?;
            let mut state = self.state.lock();
            if state.held.is_none() {
                return Ok(state.list.as_mut().ok_or(Error::UNKNOWN)?.synchronize()?);
            }
            drop(state);
            thread::sleep(Duration::from_millis(1));
        }
    }

    /// Whether everything submitted has ended. It also frees what finished commands used.
    pub fn poll(&self) -> Result<bool> {
        let mut state = self.state.lock();
        state.retire()?;
        if state.signals.is_empty()
            && state.unsignalled.is_some()
            && let Some(list) = &mut state.list
            && list.is_idle()?
        {
            state.retire_all();
        }
        Ok(state.held.is_none() && state.signals.is_empty() && state.unsignalled.is_none())
    }

    /// Like [`tail`](Self::tail), for the commands that the device has been given.
    fn device_tail(&self, state: &mut State) -> Result<Option<Arc<Marker>>> {
        if state.unsignalled.is_some() {
            self.append(state, &Command::Signal(self.markers.take(false)?))?;
        }
        Ok(state.signals.back().map(|(marker, _)| marker.clone()))
    }

    fn append(&self, state: &mut State, command: &Command) -> Result {
        let traced = self.timeline.as_ref().and_then(|timeline| Some((timeline, Label::of(command)?)));
        let Some((timeline, label)) = traced else { return self.append_untimed(state, command) };
        let (start, end) = (self.markers.take(true)?, self.markers.take(true)?);
        for command in [&Command::Signal(start.clone()), command, &Command::Signal(end.clone())] {
            self.append_untimed(state, command)?;
        }
        timeline.add(label, start, end);
        Ok(())
    }

    fn append_untimed(&self, state: &mut State, command: &Command) -> Result {
        let in_use = state.unsignalled.get_or_insert_with(|| state.spare.pop().unwrap_or_default());
        command.append(state.list.as_mut().ok_or(Error::UNKNOWN)?, in_use)?;
        if let Command::Signal(marker) = command {
            let in_use = mem::take(&mut state.unsignalled).unwrap_or_default();
            let retired = state.retire();
            state.signals.push_back((marker.clone(), in_use));
            retired?;
        } else if in_use.count() >= Self::MAX_UNSIGNALLED {
            self.device_tail(state)?;
        }
        Ok(())
    }

    fn start_worker(self: &Arc<Self>) -> Result {
        let queue = self.clone();
        // Host functions are the program's code, and expect the stack of an ordinary thread.
        let worker = thread::Builder::new().name("zluda stream".into()).stack_size(8 << 20);
        worker.spawn(move || queue.work()).map(drop).map_err(|_| Error::OUT_OF_MEMORY)
    }

    fn work(self: Arc<Self>) {
        let mut state = self.state.lock();
        // The lock is kept from the last command to the end, so whoever waited for it finds the queue idle.
        while let Some(command) = state.held.as_mut().and_then(VecDeque::pop_front) {
            let step = std::panic::AssertUnwindSafe(|| self.pass_on(&mut state, &command));
            if let Err(error) = std::panic::catch_unwind(step).unwrap_or(Err(Error::UNKNOWN)) {
                // The call that submitted the command has returned, so the next one gets the error.
                let error = self.health.poison(error);
                if let Command::Signal(marker) = &command {
                    marker.abandon(error);
                }
            }
        }
        state.held = None;
        drop(state);
        if platform::check_alive().is_err() {
            mem::forget(self);
        }
    }

    fn pass_on(&self, state: &mut MutexGuard<State>, command: &Command) -> Result {
        match command {
            Command::Host(step) => return self.on_host(state, || platform::check_alive().map(|()| step())),
            Command::Launch(launch) if launch.is_parent() => {
                return self.on_host(state, || family::run(launch));
            }
            _ => {}
        }
        if let Command::Wait(marker) = command {
            MutexGuard::unlocked(state, || marker.wait_until_appended())?;
        }
        let _alive = platform::delay_exit()?;
        self.append(state, command)
    }

    /// Takes a step once the device has ended all earlier commands.
    fn on_host(&self, state: &mut MutexGuard<State>, step: impl FnOnce() -> Result) -> Result {
        let earlier = platform::delay_exit().and_then(|_alive| self.device_tail(state));
        MutexGuard::unlocked(state, || {
            if let Err(error) =
                earlier.and_then(|marker| marker.map_or(Ok(()), |marker| marker.wait_until_exit()))
            {
                self.health.poison(error);
            }
            step()
        })
    }
}

impl State {
    /// For a list that is idle.
    fn retire_all(&mut self) {
        let ended = self.signals.drain(..).map(|(_, in_use)| in_use).chain(self.unsignalled.take());
        self.spare.extend(ended.map(InUse::cleared));
    }

    fn retire(&mut self) -> Result {
        while let Some((marker, _)) = self.signals.front()
            && marker.is_reached()?
        {
            self.spare.extend(self.signals.pop_front().map(|(_, in_use)| in_use.cleared()));
        }
        Ok(())
    }
}
