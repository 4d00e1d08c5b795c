//! The edges of a graph. Each node keeps those that lead to it, in the order of their creation.

use std::collections::HashSet;

use cuda_sys::driver::{CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC};
use smallvec::SmallVec;

use super::{Contents, Graph};
use crate::error::{Error, Result, require};
use crate::runtime::handle::Handle;

/// A `CUgraphEdgeData`. It can only allow a node to start early, which ours never do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct EdgeData {
    pub from_port: u8,
    pub to_port: u8,
    /// 1 if the dependency is programmatic.
    pub kind: u8,
    reserved: [u8; 5],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dependency {
    pub node: Handle,
    pub data: EdgeData,
}

pub type Dependencies = SmallVec<[Dependency; 2]>;

impl From<Handle> for Dependency {
    fn from(node: Handle) -> Self {
        Self { node, data: EdgeData::default() }
    }
}

impl EdgeData {
    fn check(self, from_kernel: bool, to_kernel: bool) -> Result {
        let is_programmatic = self.kind == 1 && from_kernel && to_kernel;
        let has_port = match self.from_port.into() {
            0 => true,
            CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC => is_programmatic,
            CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER => from_kernel,
            _ => false,
        };
        require!(
            has_port && (self.kind == 0 || is_programmatic) && self.to_port == 0 && self.reserved == [0; 5],
            "these nodes cannot have an edge with {self:?}; only kernels have ports and programmatic edges"
        );
        Ok(())
    }
}

impl Contents {
    pub(super) fn check_dependencies(&self, dependencies: &[Dependency], to_kernel: bool) -> Result {
        for dependency in dependencies {
            let from = &self.nodes[self.index_of(dependency.node)?];
            dependency.data.check(from.work.is_kernel(), to_kernel)?;
        }
        let mut nodes: SmallVec<[_; 8]> = dependencies.iter().map(|dependency| dependency.node.0).collect();
        nodes.sort_unstable();
        require!(nodes.windows(2).all(|pair| pair[0] != pair[1]), "a node cannot depend on another twice");
        Ok(())
    }

    /// Each edge, with the node that it leads to.
    pub fn edges(&self) -> impl Iterator<Item = (Dependency, Handle)> {
        self.nodes.iter().flat_map(|(&to, node)| node.dependencies.iter().map(move |&from| (from, to)))
    }

    /// These nodes, and all that they come after.
    pub(super) fn upstream(&self, nodes: &[Dependency]) -> HashSet<Handle> {
        let (mut found, mut pending) = (HashSet::new(), nodes.to_vec());
        while let Some(Dependency { node, .. }) = pending.pop() {
            if found.insert(node) {
                pending.extend(self.nodes.get(&node).into_iter().flat_map(|node| &node.dependencies));
            }
        }
        found
    }

    /// Changes the dependencies of each node that the edges lead to, or of none.
    fn rewire(
        &mut self,
        edges: &[(Dependency, Handle)],
        change: impl Fn(&mut Dependencies, Dependency) -> Result,
    ) -> Result {
        let mut changed = indexmap::IndexMap::new();
        for &(from, to) in edges {
            require!(from.node != to, "a node cannot depend on itself");
            let index = self.index_of(to)?;
            change(changed.entry(index).or_insert_with(|| self.nodes[index].dependencies.clone()), from)?;
        }
        for (&index, dependencies) in &changed {
            self.check_dependencies(dependencies, self.nodes[index].work.is_kernel())?;
        }
        changed.into_iter().for_each(|(index, dependencies)| self.nodes[index].dependencies = dependencies);
        Ok(())
    }
}

impl Graph {
    /// A cycle is found only at instantiation.
    pub fn connect(&self, edges: &[(Dependency, Handle)]) -> Result {
        self.lock().rewire(edges, |dependencies, new| {
            dependencies.push(new);
            Ok(())
        })
    }

    pub fn disconnect(&self, edges: &[(Dependency, Handle)]) -> Result {
        self.check_may_shrink()?;
        self.lock().rewire(edges, |dependencies, old| {
            let missing = || Error::INVALID_VALUE.because("the graph has no such edge, or it has other data");
            dependencies.remove(dependencies.iter().position(|&own| own == old).ok_or_else(missing)?);
            Ok(())
        })
    }
}
