//! Nodes whose graphs run if, or while, a kernel says so.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::edge::Dependency;
use super::work::Work;
use super::{Embedded, Graph, Role};
use crate::error::{Error, Result, require};
use crate::runtime::command::Command;
use crate::runtime::context::Context;
use crate::runtime::fill::Fill;
use crate::runtime::handle::Handle;
use crate::runtime::stream::Stream;
use crate::ze;

/// A value in host memory. Its address is its handle, so `cudaGraphSetConditional` is one store.
pub struct Condition {
    word: ze::HostMemory,
    pub context: Arc<Context>,
    /// What it is set to whenever its graph starts.
    default: Option<u32>,
    has_node: AtomicBool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Its second body, if it has one, runs otherwise.
    If,
    While,
    Switch,
}

#[derive(Clone)]
pub struct Conditional {
    pub condition: Arc<Condition>,
    pub form: Form,
    /// The program gets a pointer to them.
    pub bodies: Arc<[Handle]>,
}

impl Condition {
    pub fn handle(&self) -> u64 {
        self.word.address()
    }

    pub(super) fn release(&self) {
        self.has_node.store(false, Ordering::Relaxed);
    }

    pub(super) fn assign_default(&self, stream: &Stream) -> Result {
        let Some(value) = self.default else { return Ok(()) };
        stream.submit(Command::Fill(Fill { value, value_bytes: 4, ..Fill::zeros(self.handle(), 1) }))
    }
}

impl Conditional {
    /// The body to run now. All work that comes before the node must have ended.
    pub(super) fn choose(&self) -> Option<usize> {
        let value = self.condition.word.load(0) as u32;
        let index = if self.form == Form::Switch { value as usize } else { usize::from(value == 0) };
        (index < self.bodies.len()).then_some(index)
    }
}

impl Graph {
    pub fn create_condition(&self, context: Arc<Context>, default: Option<u32>) -> Result<u64> {
        let word = ze::HostMemory::new(&context.device.ze, size_of::<u64>())?;
        let condition = Arc::new(Condition { word, context, default, has_node: AtomicBool::new(false) });
        Ok(self.lock().conditions.push_mut(condition).handle())
    }

    pub fn add_conditional(
        self: &Arc<Self>,
        dependencies: &[Dependency],
        handle: u64,
        context: &Context,
        form: Form,
        count: usize,
    ) -> Result<Handle> {
        let most = match form {
            Form::If => 2,
            Form::While => 1,
            Form::Switch => u16::MAX.into(),
        };
        require!(
            (1..=most).contains(&count),
            "this conditional node takes from 1 to {most} graphs, not {count}"
        );
        let own =
            |graph: Arc<Self>| graph.lock().conditions.iter().find(|own| own.handle() == handle).cloned();
        let Some(condition) = self.lineage().find_map(own).filter(|found| found.context.id == context.id)
        else {
            return Err(Error::INVALID_VALUE.because(format_args!(
                "{handle:#x} is no conditional handle of this context, in this graph or one around it"
            )));
        };
        let body = |_| Ok(Embedded { graph: Self::create()?, role: Role::Body });
        let bodies = (0..count).map(body).collect::<Result<Vec<_>>>()?;
        self.add_with(dependencies, false, |_, _| {
            require!(
                !condition.has_node.swap(true, Ordering::Relaxed),
                "the conditional handle has a node already; create one for each"
            );
            let handles = bodies.iter().map(|body| body.graph.handle).collect();
            Ok(Work::Conditional(Conditional { condition, form, bodies: handles }, bodies))
        })
    }
}

pub(super) fn unfit() -> Error {
    Error::INVALID_VALUE.because(
        "a conditional node's graph takes only kernel, memcpy, memset, empty, child and conditional nodes",
    )
}
