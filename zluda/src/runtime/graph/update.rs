//! Which changes an instantiated graph accepts.
//!
//! We could take any, but programs branch on the answer, so the rules are CUDA's.

use std::collections::HashSet;
use std::sync::Arc;

use cuda_sys::driver::{CUgraphExecUpdateResult as Verdict, CUlaunchAttributeID};

use super::plan::{Plan, Step};
use super::work::{Operation, Work};
use crate::runtime::fill::Fill;
use crate::runtime::handle::Handle;

pub struct Refusal {
    pub verdict: Verdict,
    /// In the new graph.
    pub node: Option<Handle>,
    /// The dependency of `node` that does not match.
    pub from: Option<Handle>,
}

type Result<T> = std::result::Result<T, Refusal>;

impl From<Verdict> for Refusal {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, node: None, from: None }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub keep_priorities: bool,
}

impl Rules {
    /// The work of `new`, under the names and in the order of `old`.
    pub fn plan(self, old: &Plan, new: &Plan) -> Result<Arc<Plan>> {
        let mut steps = old.steps.clone();
        for (step, partner) in steps.values_mut().zip(pair(old, new)?) {
            let (&node, new) = new.steps.get_index(partner).expect("it is a step's index");
            let blame = |refusal: Refusal| Refusal { node: refusal.node.or(Some(node)), ..refusal };
            step.work = self.work(&step.work, new.work.clone()).map_err(blame)?;
        }
        Ok(Arc::new(Plan { steps, conditions: new.conditions.clone(), objects: new.objects.clone() }))
    }

    pub fn work(self, old: &Work<Arc<Plan>>, mut new: Work<Arc<Plan>>) -> Result<Work<Arc<Plan>>> {
        if old.kind() != new.kind() {
            return Err(Verdict::CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED.into());
        }
        match (old, &new) {
            (Work::Single(old), Work::Single(new)) => self.operation(old, new)?,
            (Work::Conditional(old, _), Work::Conditional(new, _)) => allow(
                (old.form, old.bodies.len(), old.condition.context.id)
                    == (new.form, new.bodies.len(), new.condition.context.id),
            )?,
            _ => {}
        }
        for (old, new) in old.graphs().iter().zip(new.graphs_mut()) {
            *new = self.plan(old, new)?;
        }
        Ok(new)
    }

    fn operation(self, old: &Operation, new: &Operation) -> Result<()> {
        let same_context = old.context().map(|context| context.id) == new.context().map(|context| context.id);
        match (old, new) {
            (Operation::Kernel(old), Operation::Kernel(new))
                if !same_context || (new.is_parent && !old.is_parent) =>
            {
                Err(Verdict::CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE.into())
            }
            (Operation::Kernel(old), Operation::Kernel(new)) => {
                let [was, is] = [old, new].map(|kernel| {
                    let priority = kernel.hints.get(&CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PRIORITY.0);
                    let priority = priority.filter(|bytes| self.keep_priorities && **bytes != [0; 4]);
                    (kernel.shape.cooperative, priority)
                });
                if was == is {
                    Ok(())
                } else {
                    Err(Verdict::CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED.into())
                }
            }
            (Operation::Copy(old), Operation::Copy(new)) => {
                allow(same_context && old.transfer.owners == new.transfer.owners)
            }
            (Operation::Fill(old), Operation::Fill(new)) => {
                let plane = |fill: Fill| {
                    (fill.rows > 1).then_some((fill.rows, fill.columns, fill.value_bytes, fill.to.row_pitch))
                };
                allow(same_context && old.owners == new.owners && plane(old.what) == plane(new.what))
            }
            (Operation::MemOps(old), Operation::MemOps(new)) => allow(same_context && old.has_form_of(new)),
            _ => Ok(()),
        }
    }
}

fn allow(condition: bool) -> Result<()> {
    if condition { Ok(()) } else { Err(Verdict::CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED.into()) }
}

/// The index in `new` of each step of `old`. Exits pair up in the order of their creation, and so do the
/// dependencies of two steps that are paired.
fn pair(old: &Plan, new: &Plan) -> Result<Vec<usize>> {
    let changed =
        |node, from| Refusal { verdict: Verdict::CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, node, from };
    let handle = |index| new.steps.get_index(index).map(|(&node, _)| node);
    if old.steps.len() != new.steps.len() {
        return Err(changed(None, None));
    }
    let (old_exits, new_exits) = (exits(old), exits(new));
    if old_exits.len() != new_exits.len() {
        return Err(changed(new_exits.last().copied().and_then(handle), None));
    }
    let (mut partners, mut taken) = (vec![None; old.steps.len()], vec![false; new.steps.len()]);
    for (ours, theirs) in old_exits.into_iter().zip(new_exits) {
        partners[ours] = Some(theirs);
    }
    // Backwards, each step has been paired through a later one before its own turn.
    let mut paired = vec![0; partners.len()];
    for (ours, Step { dependencies, .. }) in old.steps.values().enumerate().rev() {
        let theirs = partners[ours].expect("a step is an exit, or a later one depends on it");
        paired[ours] = theirs;
        let others = &new.steps[theirs].dependencies;
        if dependencies.len() != others.len() {
            return Err(changed(handle(theirs), None));
        }
        for (own, other) in dependencies.iter().zip(others) {
            let (from, other_from) = (index(old, own.node), index(new, other.node));
            if partners[from].is_none() && !std::mem::replace(&mut taken[other_from], true) {
                partners[from] = Some(other_from);
            }
            if partners[from] != Some(other_from) || own.data != other.data {
                return Err(changed(handle(theirs), Some(other.node)));
            }
        }
    }
    Ok(paired)
}

fn index(plan: &Plan, node: Handle) -> usize {
    plan.steps.get_index_of(&node).expect("an edge stays within its graph")
}

/// The steps that none depends on, oldest first.
fn exits(plan: &Plan) -> Vec<usize> {
    let inner: HashSet<_> =
        plan.steps.values().flat_map(|step| &step.dependencies).map(|edge| edge.node).collect();
    let steps = plan.steps.keys().enumerate();
    let mut exits: Vec<_> = steps.filter(|(_, node)| !inner.contains(node)).map(|(index, _)| index).collect();
    exits.sort_by_key(|&index| plan.steps[index].id);
    exits
}
