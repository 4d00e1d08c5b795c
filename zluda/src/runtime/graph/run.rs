//! Submitting a plan. Its steps go into the launch's stream one after another, just as the program's calls would.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use cuda_sys::driver::CUresult;
use parking_lot::Mutex;

use super::conditional::{Conditional, Form};
use super::exec::Point;
use super::ledger;
use super::plan::Plan;
use super::work::{Operation, Work};
use crate::error::{Error, Result};
use crate::runtime::command::Command;
use crate::runtime::context::{CONTEXTS, Context};
use crate::runtime::copy::{self, Mode};
use crate::runtime::function::FUNCTIONS;
use crate::runtime::stream::{Role, Stream};
use crate::runtime::{launch, platform};
use crate::ze::Priority;

/// Why work cannot go into the launch's stream.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    OtherContext,
    /// That stream is held up until the body has ended.
    Body,
}

/// The streams that an instance has made for itself.
#[derive(Default)]
pub(super) struct SideStreams(Mutex<Vec<(Purpose, Stream)>>);

impl SideStreams {
    fn get(&self, context: &Arc<Context>, purpose: Purpose) -> Result<Stream> {
        if CONTEXTS.find(context.handle).is_none_or(|live| live.id != context.id) {
            return Err(Error::new(CUresult::CUDA_ERROR_CONTEXT_IS_DESTROYED)
                .because("the context of one of the graph's nodes is gone; build the graph again"));
        }
        let mut streams = self.0.lock();
        if let Some((_, own)) =
            streams.iter().find(|(own, stream)| (*own, stream.context.id) == (purpose, context.id))
        {
            return Ok(own.clone());
        }
        let stream =
            Stream { lane: context.add_lane(Role::Internal, Priority::Normal)?, context: context.clone() };
        Ok(streams.push_mut((purpose, stream)).1.clone())
    }
}

impl Drop for SideStreams {
    fn drop(&mut self) {
        self.0.get_mut().iter().for_each(|(_, stream)| stream.lane.closed.store(true, Ordering::Release));
    }
}

pub(super) fn submit(plan: &Plan, stream: &Stream, side_streams: &Arc<SideStreams>) -> Result {
    let mut runner = Runner { home: stream, current: stream.clone(), side_streams, in_body: false };
    runner.plan(plan).and(runner.enter(&stream.context).map(drop))
}

struct Runner<'a> {
    home: &'a Stream,
    /// The stream of the latest step.
    current: Stream,
    side_streams: &'a Arc<SideStreams>,
    /// Whether this is a stream's worker, which may wait, and which the process's exit can overtake.
    in_body: bool,
}

impl Runner<'_> {
    /// A stream of this context, whose next work follows all steps so far.
    fn enter(&mut self, context: &Arc<Context>) -> Result<&Stream> {
        if context.id != self.current.context.id {
            let next = match context.id == self.home.context.id {
                true => self.home.clone(),
                false => self.side_streams.get(context, Purpose::OtherContext)?,
            };
            Point::now(&self.current)?.make_wait(&next)?;
            self.current = next;
        }
        Ok(&self.current)
    }

    fn guarded<T>(&mut self, submit: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let _alive = self.in_body.then(platform::delay_exit).transpose()?;
        submit(self)
    }

    fn plan(&mut self, plan: &Plan) -> Result {
        self.guarded(|own| {
            plan.conditions.iter().try_for_each(|condition| condition.assign_default(&own.current))
        })?;
        plan.steps.values().filter(|step| step.enabled).try_for_each(|step| match &step.work {
            Work::Single(operation) => self.guarded(|own| own.operation(operation)),
            Work::Child(child) => self.plan(child),
            Work::Conditional(conditional, bodies) if self.in_body => self.branch(conditional, bodies),
            Work::Conditional(conditional, bodies) => self.defer(conditional.clone(), bodies.clone()),
        })
    }

    fn operation(&mut self, operation: &Operation) -> Result {
        let stream = match operation.context() {
            Some(context) => self.enter(context)?,
            None => &self.current,
        };
        match operation {
            Operation::Empty => Ok(()),
            Operation::Kernel(kernel) => {
                // The device must not be given code that has been unloaded, since nothing would wait for it.
                FUNCTIONS.get(kernel.function.handle)?;
                launch::launch(kernel.function.clone(), kernel.shape, &kernel.parameters, stream)
            }
            Operation::Copy(copy) => copy::enqueue(stream, copy.transfer.what, copy.claims),
            Operation::Fill(fill) => fill.what.submit(stream, Mode::Asynchronous),
            Operation::Host(function) => function.submit(stream),
            Operation::Record(event) => event.record(stream),
            Operation::Wait(event) => event.make_launch_wait(stream),
            Operation::MemOps(batch) => batch.submit(stream),
            Operation::Allocate(allocation) => allocation.range.allocate(stream),
            Operation::Free(range) => ledger::free(range.address(), Some(stream)),
        }
    }

    /// Leaves a conditional node to the stream's worker, since only the host can choose between commands.
    fn defer(&mut self, conditional: Conditional, bodies: Vec<Arc<Plan>>) -> Result {
        let side_streams = self.side_streams.clone();
        let context = conditional.condition.context.clone();
        let home = side_streams.get(&context, Purpose::Body)?;
        self.enter(&context)?.submit(Command::Host(Arc::new(move || {
            let mut runner =
                Runner { home: &home, current: home.clone(), side_streams: &side_streams, in_body: true };
            if let Err(error) = runner.branch(&conditional, &bodies) {
                home.context.health.poison(error);
            }
        })))
    }

    fn branch(&mut self, conditional: &Conditional, bodies: &[Arc<Plan>]) -> Result {
        self.finish()?;
        while let Some(index) = conditional.choose() {
            self.plan(&bodies[index])?;
            self.finish()?;
            if conditional.form != Form::While {
                break;
            }
        }
        Ok(())
    }

    /// Waits for the steps so far, and fails if one of them has.
    fn finish(&mut self) -> Result {
        let tail = self.guarded(|own| own.current.lane.queue.tail())?;
        let waited = tail.map_or(Ok(()), |marker| marker.wait_until_exit());
        self.guarded(|own| own.current.context.settle(waited.and(own.current.lane.queue.poll().map(drop))))
    }
}
