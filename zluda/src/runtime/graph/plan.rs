//! A copy of a graph, with its nodes in the order in which they run.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use indexmap::IndexMap;
use smallvec::SmallVec;

use super::conditional::Condition;
use super::edge::Dependencies;
use super::user_object::Reference;
use super::work::Work;
use super::{Contents, Graph};
use crate::error::Error;
use crate::runtime::handle::Handle;

#[derive(Clone)]
pub struct Plan {
    /// By the node that each was first made from.
    pub(super) steps: IndexMap<Handle, Step>,
    pub(super) conditions: Vec<Arc<Condition>>,
    pub(super) objects: Vec<Reference>,
}

#[derive(Clone)]
pub(super) struct Step {
    /// Its node's.
    pub id: u32,
    pub work: Work<Arc<Plan>>,
    pub dependencies: Dependencies,
    pub enabled: bool,
}

/// Why a graph cannot be instantiated.
pub struct Flaw {
    pub error: Error,
    /// The offender, if the graph's structure is at fault.
    pub node: Option<Handle>,
}

impl From<Error> for Flaw {
    fn from(error: Error) -> Self {
        Self { error, node: None }
    }
}

impl From<Flaw> for Error {
    fn from(flaw: Flaw) -> Self {
        flaw.error
    }
}

impl Flaw {
    fn at(node: Handle, cause: &str) -> Self {
        Self { error: Error::INVALID_VALUE.because(cause), node: Some(node) }
    }
}

impl Plan {
    pub(super) fn of(graph: &Graph) -> Result<Arc<Self>, Flaw> {
        let contents = graph.lock();
        let mut steps = IndexMap::with_capacity(contents.nodes.len());
        for index in sorted(&contents)? {
            let (&handle, node) = contents.nodes.get_index(index).expect("it is a node's index");
            let work = node.work.try_map(|inner| Self::of(&inner.graph))?;
            if let Work::Conditional(conditional, bodies) = &work {
                let is_foreign = |work: &Work<_>| {
                    match work {
                        Work::Single(operation) => operation.context(),
                        Work::Conditional(inner, _) => Some(&inner.condition.context),
                        Work::Child(_) => None,
                    }
                    .is_some_and(|context| context.id != conditional.condition.context.id)
                };
                if bodies.iter().any(|body| body.has(&is_foreign)) {
                    return Err(Flaw::at(
                        handle,
                        "all work inside a conditional node must be of its context",
                    ));
                }
            }
            steps.insert(
                handle,
                Step { id: node.id, work, dependencies: node.dependencies.clone(), enabled: true },
            );
        }
        let objects = contents.objects.iter().map(|(reference, _)| reference.clone()).collect();
        Ok(Arc::new(Self { steps, conditions: contents.conditions.clone(), objects }))
    }

    /// Whether a step passes the test, here or in a plan inside.
    pub(super) fn has(&self, test: &dyn Fn(&Work<Arc<Self>>) -> bool) -> bool {
        self.steps.values().any(|step| test(&step.work)) || self.inner().any(|inner| inner.has(test))
    }

    fn inner(&self) -> impl Iterator<Item = &Arc<Self>> {
        self.steps.values().flat_map(|step| step.work.graphs())
    }

    /// Whether it holds anything that must outlive its launches.
    pub(super) fn lends(&self) -> bool {
        !self.conditions.is_empty() || !self.objects.is_empty() || self.inner().any(|inner| inner.lends())
    }

    pub(super) fn step(&self, node: Handle) -> Option<&Step> {
        self.steps.get(&node).or_else(|| self.inner().find_map(|inner| inner.step(node)))
    }

    /// Copies whatever a pending launch shares, so that the launch does not see the change.
    pub(super) fn step_mut(self: &mut Arc<Self>, node: Handle) -> Option<&mut Step> {
        let steps = &mut Arc::make_mut(self).steps;
        if steps.contains_key(&node) {
            return steps.get_mut(&node);
        }
        let mut inner = steps.values_mut().flat_map(|step| step.work.graphs_mut());
        inner.find(|inner| inner.step(node).is_some())?.step_mut(node)
    }
}

/// The indices of the nodes, each after its dependencies and otherwise in the order of their creation.
fn sorted(contents: &Contents) -> Result<Vec<usize>, Flaw> {
    let mut awaited: Vec<_> = contents.nodes.values().map(|node| node.dependencies.len()).collect();
    let mut dependents = vec![SmallVec::<[usize; 2]>::new(); awaited.len()];
    for (index, node) in contents.nodes.values().enumerate() {
        for dependency in &node.dependencies {
            dependents[contents.index_of(dependency.node)?].push(index);
        }
    }
    let mut ready: BinaryHeap<_> =
        (0..awaited.len()).filter(|&index| awaited[index] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(awaited.len());
    while let Some(Reverse(index)) = ready.pop() {
        order.push(index);
        for &dependent in &dependents[index] {
            awaited[dependent] -= 1;
            ready.extend((awaited[dependent] == 0).then_some(Reverse(dependent)));
        }
    }
    match contents.nodes.keys().zip(awaited).find(|&(_, awaited)| awaited > 0) {
        Some((&node, _)) => Err(Flaw::at(node, "the graph has a cycle; remove one of its edges")),
        None => Ok(order),
    }
}
