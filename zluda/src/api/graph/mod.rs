//! Graphs, their edges, and user objects.

mod capture;
mod exec;
mod kernel;
mod memory;
mod node;
mod parameters;

use std::ffi::{CStr, OsStr, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use cuda_sys::driver::*;

pub use self::memory::capture_allocation;
use super::convert::{self, FromC, Out, check_flags, look_up};
use crate::error::{Error, Result, require};
use crate::runtime::graph::dot::Dot;
use crate::runtime::graph::edge::{Dependencies, Dependency, EdgeData};
use crate::runtime::graph::exec::{EXECS, Exec};
use crate::runtime::graph::user_object::{USER_OBJECTS, UserObject};
use crate::runtime::graph::work::HostFunction;
use crate::runtime::graph::{GRAPHS, Graph, NODES};
use crate::runtime::handle::Handle;
use crate::runtime::platform;

super::entry_points! {
    cuGraphCreate => create(out, flags),
    cuGraphDestroy => destroy(graph),
    cuGraphClone => duplicate(out, graph),
    cuGraphNodeFindInClone => find_in_clone(out, original, clone),
    cuGraphGetId => id(graph, out),
    cuGraphDebugDotPrint => print(graph, path, flags),
    cuGraphGetNodes => nodes(graph, nodes_out, count; false),
    cuGraphGetRootNodes => nodes(graph, nodes_out, count; true),
    cuGraphAddDependencies => rewire_plain(graph, from, to, count; Graph::connect),
    cuGraphAddDependencies_v2 => rewire(graph, from, to, data, count; Graph::connect),
    cuGraphRemoveDependencies => rewire_plain(graph, from, to, count; Graph::disconnect),
    cuGraphRemoveDependencies_v2 => rewire(graph, from, to, data, count; Graph::disconnect),
    cuGraphGetEdges => edges_plain(graph, from, to, count),
    cuGraphGetEdges_v2 => edges(graph, from, to, data, count),
    cuGraphNodeGetDependencies => neighbours_plain(node, nodes_out, count; Side::Before),
    cuGraphNodeGetDependencies_v2 => neighbours(node, nodes_out, data, count; Side::Before),
    cuGraphNodeGetDependentNodes => neighbours_plain(node, nodes_out, count; Side::After),
    cuGraphNodeGetDependentNodes_v2 => neighbours(node, nodes_out, data, count; Side::After),
    cuUserObjectCreate => create_object(out, data, destructor, count, flags),
    cuUserObjectRetain => count_object(object, count; UserObject::retain),
    cuUserObjectRelease => count_object(object, count; UserObject::release),
    cuGraphRetainUserObject => retain_in_graph(graph, object, count, flags),
    cuGraphReleaseUserObject => release_in_graph(graph, object, count),
}

/// A live node.
struct Node {
    graph: Arc<Graph>,
    handle: Handle,
}

convert::objects! {
    CUgraph => Arc<Graph>: |handle| look_up(&GRAPHS, handle),
    CUgraphExec => Arc<Exec>: |handle| look_up(&EXECS, handle),
    CUuserObject => Arc<UserObject>: |handle| look_up(&USER_OBJECTS, handle),
    CUgraphNode => Node: |handle| {
        let graph = look_up(&NODES, handle)?.upgrade().ok_or(Error::INVALID_VALUE)?;
        Ok(Node { graph, handle: Handle::of(handle) })
    },
}

/// # Safety
/// Each array that is not null must have `count` items.
unsafe fn dependencies(
    nodes: *const CUgraphNode,
    data: *const CUgraphEdgeData,
    count: usize,
) -> Result<Dependencies> {
    let data_count = if data.is_null() { 0 } else { count };
    // SAFETY: the caller vouches for the arrays, and `EdgeData` is laid out as CUDA's.
    let (nodes, data) =
        unsafe { (convert::slice(nodes, count)?, convert::slice(data.cast::<EdgeData>(), data_count)?) };
    let data = data.iter().copied().chain(std::iter::repeat(EdgeData::default()));
    Ok(nodes.iter().zip(data).map(|(&node, data)| Dependency { node: Handle::of(node), data }).collect())
}

fn lossy_query() -> Error {
    Error::new(CUresult::CUDA_ERROR_LOSSY_QUERY).because("an edge has data; give the call room for that too")
}

fn create(out: Out<CUgraph>, flags: c_uint) -> Result {
    platform::devices()?;
    check_flags(flags, 0)?;
    out.set_handle(Graph::create()?.handle)
}

fn destroy(graph: Arc<Graph>) -> Result {
    graph.destroy()
}

fn duplicate(out: Out<CUgraph>, graph: Arc<Graph>) -> Result {
    out.set_handle(graph.duplicate()?.handle)
}

fn find_in_clone(out: Out<CUgraphNode>, original: Node, clone: Arc<Graph>) -> Result {
    out.set_handle(clone.find_clone(original.handle).ok_or(Error::INVALID_VALUE)?)
}

fn id(graph: Arc<Graph>, out: Out<c_uint>) -> Result {
    out.set(graph.id)
}

fn print(graph: Arc<Graph>, path: &CStr, flags: c_uint) -> Result {
    std::fs::write(OsStr::from_bytes(path.to_bytes()), Dot { graph: &graph, flags }.to_string()).map_err(
        |error| {
            Error::new(CUresult::CUDA_ERROR_OPERATING_SYSTEM)
                .because(format_args!("cannot write {path:?}: {error}"))
        },
    )
}

/// Answers a query for a list, which has an array for each of `N` nodes of an item and one for edge data.
/// With no arrays, it gives the length. Entries that are left over become null.
///
/// # Safety
/// Each array that is not null must have room for `*count` items.
unsafe fn list<const N: usize>(
    items: &[([Handle; N], EdgeData)],
    arrays: [*mut CUgraphNode; N],
    data: *mut CUgraphEdgeData,
    count: *mut usize,
) -> Result {
    // SAFETY: the caller vouches for the count.
    let count = unsafe { count.as_mut() }.ok_or(Error::INVALID_VALUE)?;
    if arrays.iter().all(|array| array.is_null()) && data.is_null() {
        *count = items.len();
        return Ok(());
    }
    require!(arrays.iter().all(|array| !array.is_null()), "give every array of nodes, or no array at all");
    if data.is_null() && items.iter().any(|&(_, data)| data != EdgeData::default()) {
        return Err(lossy_query());
    }
    for index in 0..*count {
        let (nodes, edge) = items.get(index).copied().unwrap_or(([Handle(0); N], EdgeData::default()));
        // SAFETY: the caller vouches for the room.
        unsafe {
            arrays.iter().zip(nodes).for_each(|(array, node)| array.add(index).write(node.to_c()));
            if !data.is_null() {
                data.cast::<EdgeData>().add(index).write(edge);
            }
        }
    }
    *count = items.len().min(*count);
    Ok(())
}

unsafe fn nodes(graph: Arc<Graph>, out: *mut CUgraphNode, count: *mut usize, only_roots: bool) -> Result {
    let contents = graph.lock();
    let chosen = contents.nodes.iter().filter(|(_, node)| !only_roots || node.dependencies.is_empty());
    let items: Vec<_> = chosen.map(|(&node, _)| ([node], EdgeData::default())).collect();
    // SAFETY: the caller vouches for the room.
    unsafe { list(&items, [out], null_mut(), count) }
}

unsafe fn edges(
    graph: Arc<Graph>,
    from: *mut CUgraphNode,
    to: *mut CUgraphNode,
    data: *mut CUgraphEdgeData,
    count: *mut usize,
) -> Result {
    let items: Vec<_> = graph.lock().edges().map(|(from, to)| ([from.node, to], from.data)).collect();
    // SAFETY: the caller vouches for the room.
    unsafe { list(&items, [from, to], data, count) }
}

unsafe fn edges_plain(
    graph: Arc<Graph>,
    from: *mut CUgraphNode,
    to: *mut CUgraphNode,
    count: *mut usize,
) -> Result {
    // SAFETY: the caller vouches for the room.
    unsafe { edges(graph, from, to, null_mut(), count) }
}

enum Side {
    Before,
    After,
}

unsafe fn neighbours(
    node: Node,
    out: *mut CUgraphNode,
    data: *mut CUgraphEdgeData,
    count: *mut usize,
    side: Side,
) -> Result {
    let items: Vec<_> = match side {
        Side::Before => {
            node.graph.node(node.handle)?.dependencies.iter().map(|from| ([from.node], from.data)).collect()
        }
        Side::After => {
            let contents = node.graph.lock();
            contents
                .edges()
                .filter(|(from, _)| from.node == node.handle)
                .map(|(from, to)| ([to], from.data))
                .collect()
        }
    };
    // SAFETY: the caller vouches for the room.
    unsafe { list(&items, [out], data, count) }
}

unsafe fn neighbours_plain(node: Node, out: *mut CUgraphNode, count: *mut usize, side: Side) -> Result {
    // SAFETY: the caller vouches for the room.
    unsafe { neighbours(node, out, null_mut(), count, side) }
}

type Rewire = fn(&Graph, &[(Dependency, Handle)]) -> Result;

unsafe fn rewire(
    graph: Arc<Graph>,
    from: *const CUgraphNode,
    to: *const CUgraphNode,
    data: *const CUgraphEdgeData,
    count: usize,
    change: Rewire,
) -> Result {
    // SAFETY: the caller vouches for the arrays.
    let (from, to) = unsafe { (dependencies(from, data, count)?, convert::slice(to, count)?) };
    change(&graph, &from.into_iter().zip(to.iter().map(|&node| Handle::of(node))).collect::<Vec<_>>())
}

unsafe fn rewire_plain(
    graph: Arc<Graph>,
    from: *const CUgraphNode,
    to: *const CUgraphNode,
    count: usize,
    change: Rewire,
) -> Result {
    // SAFETY: the caller vouches for the arrays.
    unsafe { rewire(graph, from, to, null(), count, change) }
}

unsafe fn create_object(
    out: Out<CUuserObject>,
    data: *mut c_void,
    destructor: CUhostFn,
    count: c_uint,
    flags: c_uint,
) -> Result {
    platform::devices()?;
    require!(
        flags == CUuserObject_flags::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC.0,
        "the flags must be CU_USER_OBJECT_NO_DESTRUCTOR_SYNC"
    );
    // SAFETY: the program gave this function to be called with this data.
    out.set_handle(UserObject::create(unsafe { HostFunction::new(destructor, data) }?, count)?)
}

fn count_object(object: Arc<UserObject>, count: c_uint, change: fn(&UserObject, u32) -> Result) -> Result {
    change(&object, count)
}

fn retain_in_graph(graph: Arc<Graph>, object: Arc<UserObject>, count: c_uint, flags: c_uint) -> Result {
    check_flags(flags, CUuserObjectRetain_flags::CU_GRAPH_USER_OBJECT_MOVE.0)?;
    graph.retain(&object, count, flags != 0)
}

fn release_in_graph(graph: Arc<Graph>, object: Arc<UserObject>, count: c_uint) -> Result {
    graph.release(&object, count)
}
