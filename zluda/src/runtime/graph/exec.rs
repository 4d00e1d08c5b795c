//! An instantiated graph.

use std::sync::Arc;
use std::{mem, thread};

use cuda_sys::driver::{CUgraphExecUpdateResult, CUgraphInstantiate_flags as Flags};
use parking_lot::Mutex;

use super::plan::{Flaw, Plan, Step};
use super::run::{self, SideStreams};
use super::update::{Refusal, Rules};
use super::work::{Operation, Work};
use super::{Graph, capture, memory};
use crate::error::{Error, Result, require};
use crate::runtime::command::Command;
use crate::runtime::handle::{Handle, Kind, Table};
use crate::runtime::marker::Marker;
use crate::runtime::platform;
use crate::runtime::stream::Stream;

pub static EXECS: Table<Exec> = Table::new(Kind::GraphExec);

/// A point in a stream.
#[derive(Clone)]
pub(super) struct Point {
    lane: u64,
    pub marker: Arc<Marker>,
}

impl Point {
    pub fn now(stream: &Stream) -> Result<Self> {
        Ok(Self { lane: stream.lane.id, marker: stream.mark(false)? })
    }

    /// A marker that has failed holds nothing up.
    pub fn is_reached(&self) -> bool {
        self.marker.is_reached().unwrap_or(true)
    }

    /// Whether the stream's next work comes after it without being told to.
    pub fn precedes(&self, stream: &Stream) -> bool {
        self.lane == stream.lane.id || self.is_reached()
    }

    pub fn make_wait(&self, stream: &Stream) -> Result {
        if self.precedes(stream) { Ok(()) } else { stream.submit(Command::Wait(self.marker.clone())) }
    }
}

/// The end of an instance's latest launch, which the next one follows.
pub(super) type LastLaunch = Mutex<Option<Point>>;

pub struct Exec {
    pub id: u32,
    pub flags: u64,
    side_streams: Arc<SideStreams>,
    state: Mutex<State>,
}

struct State {
    plan: Arc<Plan>,
    last_launch: Arc<LastLaunch>,
}

impl Exec {
    pub fn instantiate(graph: &Graph, flags: u64) -> std::result::Result<Handle, Flaw> {
        capture::check_instantiable(graph)?;
        let plan = Plan::of(graph)?;
        let last_launch = claim(graph, &plan, None).ok_or_else(|| {
            Error::NOT_SUPPORTED.because(
                "a graph with memory or conditional nodes has one instance at a time; destroy the other first",
            )
        })?;
        let state = Mutex::new(State { plan, last_launch });
        Ok(EXECS.insert(Self { id: super::next_id(), flags, side_streams: Arc::default(), state })?)
    }

    fn has_flag(&self, flag: Flags) -> bool {
        self.flags & u64::from(flag.0) != 0
    }

    fn rules(&self) -> Rules {
        Rules { keep_priorities: self.has_flag(Flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY) }
    }

    pub fn launch(&self, stream: &Stream) -> Result {
        let auto_free = self.has_flag(Flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
        self.in_turn(stream, |plan| {
            memory::around_launch(plan, stream, auto_free, || run::submit(plan, stream, &self.side_streams))
        })
    }

    /// Does what a first launch would have to do beyond the work itself.
    pub fn upload(&self, stream: &Stream) -> Result {
        self.in_turn(stream, |plan| memory::upload(plan, stream))
    }

    /// Submits work after that of all earlier launches.
    fn in_turn(&self, stream: &Stream, submit: impl FnOnce(&Plan) -> Result) -> Result {
        stream.check_not_capturing()?;
        let state = self.state.lock();
        let mut last = state.last_launch.lock();
        last.iter().try_for_each(|end| end.make_wait(stream))?;
        let outcome = submit(&state.plan);
        outcome.and(Point::now(stream).map(|end| *last = Some(end)))
    }

    /// Takes the work of a graph with the same shape, or changes nothing.
    pub fn update(&self, graph: &Graph) -> std::result::Result<(), Refusal> {
        let new = Plan::of(graph).map_err(|flaw| Refusal {
            node: flaw.node,
            ..CUgraphExecUpdateResult::CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED.into()
        })?;
        let state = &mut *self.state.lock();
        let plan = self.rules().plan(&state.plan, &new)?;
        let last_launch = claim(graph, &plan, Some(&state.last_launch))
            .ok_or(CUgraphExecUpdateResult::CU_GRAPH_EXEC_UPDATE_ERROR_NOT_SUPPORTED)?;
        if let Some(end) = { state.last_launch.lock().clone() } {
            *last_launch.lock() = Some(end);
        }
        state.last_launch = last_launch;
        let old = mem::replace(&mut state.plan, plan);
        state.retire(old);
        Ok(())
    }

    /// Gives one node other work.
    pub fn set(&self, node: Handle, work: Work) -> Result {
        let mut work = work.try_map(|child| Plan::of(&child.graph))?;
        let state = &mut *self.state.lock();
        let step = state.step_mut(node)?;
        work.inherit(&step.work)?;
        let is_plane = |work: &Work<_>| matches!(work, Work::Single(Operation::Copy(copy)) if copy.transfer.what.extent[1..] != [1, 1]);
        require!(!is_plane(&work) && !is_plane(&step.work), "only a copy in one dimension can be changed");
        let work = self.rules().work(&step.work, work).map_err(|_| {
            Error::INVALID_VALUE.because(
                "an instantiated node keeps its context, its kinds of memory and its form; instantiate the graph again",
            )
        })?;
        if let Work::Child(old) = mem::replace(&mut step.work, work) {
            state.retire(old);
        }
        Ok(())
    }

    /// Whether a node runs, after changing that if `set` is given.
    pub fn enabled(&self, node: Handle, set: Option<bool>) -> Result<bool> {
        let state = &mut *self.state.lock();
        let step = state.step_mut(node)?;
        require!(step.work.can_be_disabled(), "only kernel, memcpy and memset nodes can be disabled");
        step.enabled = set.unwrap_or(step.enabled);
        Ok(step.enabled)
    }
}

/// What orders the launches of an instance of `graph`, unless another instance rules this one out.
fn claim(graph: &Graph, plan: &Plan, own: Option<&Arc<LastLaunch>>) -> Option<Arc<LastLaunch>> {
    if !plan.has(&Work::is_exclusive) {
        return Some(own.cloned().unwrap_or_default());
    }
    let (_alone, shared) = (graph.lock(), &graph.last_launch);
    (Arc::strong_count(shared) == 1 || own.is_some_and(|own| Arc::ptr_eq(own, shared)))
        .then(|| shared.clone())
}

impl State {
    fn step_mut(&mut self, node: Handle) -> Result<&mut Step> {
        self.plan.step_mut(node).ok_or_else(|| {
            Error::INVALID_VALUE.because("the node was not in the graph when this instance was made from it")
        })
    }

    /// Drops a plan once its launches have no more use for it.
    fn retire(&self, plan: Arc<Plan>) {
        let Some(end) = self.last_launch.lock().clone().filter(|end| plan.lends() && !end.is_reached())
        else {
            return;
        };
        // It leaks if there is no thread to be had, or no driver left.
        let plan = mem::ManuallyDrop::new(plan);
        let _ = thread::Builder::new().name("zluda graph".into()).spawn(move || {
            let _ = end.marker.wait_until_exit();
            if let Ok(_alive) = platform::delay_exit() {
                drop(mem::ManuallyDrop::into_inner(plan));
            }
        });
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.retire(self.plan.clone());
    }
}
