//! Graphs: work that is described once and launched many times.
//!
//! A [`Graph`] holds nodes, each with its [`work`], which the program adds itself or through a [`capture`].
//! Instantiating it sorts the nodes into a [`plan`], which an [`exec`] can [`update`] and [`run`].

pub mod capture;
pub mod conditional;
pub mod dot;
pub mod edge;
pub mod exec;
pub mod ledger;
pub mod memory;
pub mod plan;
mod run;
pub mod update;
pub mod user_object;
pub mod work;

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use indexmap::IndexMap;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use self::conditional::Condition;
use self::edge::{Dependencies, Dependency};
use self::exec::LastLaunch;
use self::user_object::Reference;
use self::work::{KernelView, Operation, Work};
use super::handle::{Handle, Kind, Table};
use crate::error::{Error, Result, require};

pub static GRAPHS: Table<Graph> = Table::new(Kind::Graph);
/// The graph that holds each node.
pub static NODES: Table<Weak<Graph>> = Table::new(Kind::GraphNode);

pub struct Graph {
    pub handle: Handle,
    pub id: u32,
    /// The graph that owns this one through one of its nodes.
    parent: OnceLock<(Weak<Graph>, Role)>,
    /// Shared with its one instance, if it [can have no more](Work::is_exclusive).
    last_launch: Arc<LastLaunch>,
    /// A parent's lock is taken before its child's.
    contents: Mutex<Contents>,
}

#[derive(Default)]
pub struct Contents {
    /// In the order of their creation.
    pub nodes: IndexMap<Handle, Node>,
    next_id: u32,
    conditions: Vec<Arc<Condition>>,
    /// With the count of references that the program may release.
    objects: Vec<(Reference, u64)>,
    /// Addresses that a node has freed, which allocations after that node can have.
    vacated: Vec<(Handle, Arc<ledger::Range>)>,
    destroyed: bool,
}

pub struct Node {
    pub id: u32,
    pub work: Work,
    pub dependencies: Dependencies,
    /// The node that it is a clone of.
    original: Option<Handle>,
    pub view: KernelView,
}

/// How a graph came to be inside a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Cloned,
    Moved,
    /// Of a conditional node.
    Body,
}

/// A graph that is destroyed with its node.
pub struct Embedded {
    pub graph: Arc<Graph>,
    pub role: Role,
}

impl Embedded {
    pub fn clone_of(original: &Graph) -> Result<Self> {
        Ok(Self { graph: original.duplicate()?, role: Role::Cloned })
    }

    pub fn moved(graph: Arc<Graph>) -> Result<Self> {
        require!(graph.parent.get().is_none(), "the graph belongs to a node already");
        Ok(Self { graph, role: Role::Moved })
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        // A graph that failed to move is still the program's.
        if self.role != Role::Moved || self.graph.parent.get().is_some() {
            self.graph.discard();
        }
    }
}

/// Graphs and their instances are numbered together.
fn next_id() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Graph {
    pub fn create() -> Result<Arc<Self>> {
        GRAPHS.insert_with(|handle| {
            let (parent, last_launch, contents) = Default::default();
            Ok(Self { handle, id: next_id(), parent, last_launch, contents })
        })
    }

    pub fn destroy(&self) -> Result {
        require!(self.parent.get().is_none(), "the graph belongs to a node; destroy that instead");
        capture::check_not_target(self)?;
        self.discard();
        Ok(())
    }

    fn discard(&self) {
        // Another thread may have been first.
        let _ = GRAPHS.remove(self.handle);
        let contents =
            std::mem::replace(&mut *self.lock(), Contents { destroyed: true, ..Default::default() });
        contents.nodes.keys().for_each(|&node| _ = NODES.remove(node));
    }

    pub fn lock(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock()
    }

    pub fn node(&self, handle: Handle) -> Result<MappedMutexGuard<'_, Node>> {
        MutexGuard::try_map(self.lock(), |contents| contents.nodes.get_mut(&handle))
            .map_err(|_| stranger(handle))
    }

    /// This graph, and each that encloses it.
    fn lineage(self: &Arc<Self>) -> impl Iterator<Item = Arc<Self>> {
        std::iter::successors(Some(self.clone()), |graph| graph.parent.get()?.0.upgrade())
    }

    fn lies_in(self: &Arc<Self>, role: Role) -> bool {
        self.lineage().any(|graph| graph.parent.get().is_some_and(|(_, own)| *own == role))
    }

    /// Whether a node passes the test, here or in a graph inside.
    fn has(&self, test: fn(&Work) -> bool) -> bool {
        self.lock().nodes.values().any(|node| node.work.has(test))
    }

    pub fn add(self: &Arc<Self>, dependencies: &[Dependency], work: Work) -> Result<Handle> {
        self.check_fits(&work)?;
        self.add_with(dependencies, work.is_kernel(), |_, _| Ok(work))
    }

    fn check_fits(self: &Arc<Self>, work: &Work) -> Result {
        for Embedded { graph, .. } in work.graphs() {
            require!(
                graph.parent.get().is_none() && self.lineage().all(|outer| outer.handle != graph.handle),
                "a graph can move into one node only, and not into its own"
            );
            capture::check_not_target(graph)?;
            require!(
                Arc::strong_count(&graph.last_launch) == 1,
                "a graph with memory or conditional nodes cannot move while it has an instance"
            );
        }
        if self.lies_in(Role::Body) && work.has(|work| !work.fits_in_body()) {
            return Err(conditional::unfit());
        }
        Ok(())
    }

    /// Makes the work, which is told its node, only once nothing else can fail.
    fn add_with(
        self: &Arc<Self>,
        dependencies: &[Dependency],
        is_kernel: bool,
        make: impl FnOnce(&mut Contents, Handle) -> Result<Work>,
    ) -> Result<Handle> {
        let mut contents = self.lock();
        require!(!contents.destroyed, "the graph has been destroyed");
        contents.check_dependencies(dependencies, is_kernel)?;
        let handle = NODES.insert(Arc::downgrade(self))?;
        let work = make(&mut contents, handle).inspect_err(|_| _ = NODES.remove(handle))?;
        self.adopt(&work);
        let (id, view) = (contents.next_id, KernelView::default());
        contents.next_id += 1;
        contents
            .nodes
            .insert(handle, Node { id, work, dependencies: dependencies.into(), original: None, view });
        Ok(handle)
    }

    fn adopt(self: &Arc<Self>, work: &Work) {
        for Embedded { graph, role } in work.graphs() {
            graph.parent.get_or_init(|| (Arc::downgrade(self), *role));
        }
    }

    /// Gives a node other work of the same kind.
    pub fn set(self: &Arc<Self>, handle: Handle, mut work: Work) -> Result {
        self.check_fits(&work)?;
        let node = &mut *self.node(handle)?;
        work.inherit(&node.work)?;
        if let Work::Single(Operation::Kernel(kernel)) = &work {
            node.view.refresh(kernel);
        }
        self.adopt(&work);
        node.work = work;
        Ok(())
    }

    pub fn remove(&self, handle: Handle) -> Result {
        capture::check_not_target(self)?;
        self.check_may_shrink()?;
        let mut contents = self.lock();
        let node = contents.nodes.shift_remove(&handle).ok_or_else(|| stranger(handle))?;
        for other in contents.nodes.values_mut() {
            other.dependencies.retain(|dependency| dependency.node != handle);
        }
        if let Work::Conditional(conditional, _) = &node.work {
            conditional.condition.release();
        }
        NODES.remove(handle).map(drop)
    }

    fn check_may_shrink(&self) -> Result {
        require!(!self.has(Work::is_memory), "nothing can be removed from a graph with memory nodes");
        Ok(())
    }

    pub fn duplicate(&self) -> Result<Arc<Self>> {
        if self.has(Work::is_exclusive) {
            return Err(Error::NOT_SUPPORTED
                .because("a graph with memory or conditional nodes cannot be cloned; build it again"));
        }
        let clone = Self::create()?;
        clone.fill_from(&self.lock()).inspect_err(|_| clone.discard())?;
        Ok(clone)
    }

    fn fill_from(self: &Arc<Self>, original: &Contents) -> Result {
        let mut contents = self.lock();
        (contents.next_id, contents.objects) = (original.next_id, original.objects.clone());
        for (&handle, node) in &original.nodes {
            let work = node.work.try_map(|child| Embedded::clone_of(&child.graph))?;
            self.adopt(&work);
            let (dependencies, view) = (node.dependencies.clone(), KernelView::default());
            let clone = Node { id: node.id, work, dependencies, original: Some(handle), view };
            contents.nodes.insert(NODES.insert(Arc::downgrade(self))?, clone);
        }
        let clones: Vec<_> = contents.nodes.keys().copied().collect();
        for dependency in contents.nodes.values_mut().flat_map(|node| &mut node.dependencies) {
            dependency.node = clones[original.index_of(dependency.node)?];
        }
        Ok(())
    }

    /// The clone of a node, here or in a graph inside.
    pub fn find_clone(&self, original: Handle) -> Option<Handle> {
        self.lock().nodes.iter().find_map(|(&handle, node)| {
            let inside = || node.work.graphs().iter().find_map(|child| child.graph.find_clone(original));
            if node.original == Some(original) { Some(handle) } else { inside() }
        })
    }
}

impl Contents {
    fn index_of(&self, node: Handle) -> Result<usize> {
        self.nodes.get_index_of(&node).ok_or_else(|| stranger(node))
    }
}

fn stranger(Handle(node): Handle) -> Error {
    Error::INVALID_VALUE.because(format_args!("{node:#x} is no node of this graph"))
}
