//! Adding nodes, and getting and setting their parameters in a graph or in an instance.

use std::ffi::c_uint;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use cuda_sys::driver::{CUgraphNodeType as Type, *};

use super::parameters::{AwaitedEvent, ChildGraph, Describe, FreedAddress, Parameters, RecordedEvent};
use super::{Node, dependencies, memory};
use crate::api::context::given_or_current;
use crate::api::convert::{Out, check_flags};
use crate::error::{Error, Result};
use crate::runtime::graph::Graph;
use crate::runtime::graph::conditional::Form;
use crate::runtime::graph::edge::Dependency;
use crate::runtime::graph::exec::Exec;
use crate::runtime::graph::work::Operation;
use crate::runtime::handle::Handle;

type KernelV1 = CUDA_KERNEL_NODE_PARAMS_v1;
type Kernel = CUDA_KERNEL_NODE_PARAMS;
type Memset = CUDA_MEMSET_NODE_PARAMS;
type Host = CUDA_HOST_NODE_PARAMS;
type MemOps = CUDA_BATCH_MEM_OP_NODE_PARAMS;

crate::api::entry_points! {
    cuGraphAddNode => add_any_plain(out, graph, after, count, parameters),
    cuGraphAddNode_v2 | cuGraphAddNode_v3 => add_any(out, graph, after, data, count, parameters),
    cuGraphNodeGetParams => get::<CUgraphNodeParams>(node, out),
    cuGraphNodeSetParams | cuGraphNodeSetParams_v2 => set::<CUgraphNodeParams>(node, parameters),
    cuGraphExecNodeSetParams => update::<CUgraphNodeParams>(exec, node, parameters; null_mut()),

    cuGraphAddKernelNode => add::<KernelV1>(out, graph, after, count, parameters; null_mut()),
    cuGraphKernelNodeGetParams => get::<KernelV1>(node, out),
    cuGraphKernelNodeSetParams => set::<KernelV1>(node, parameters),
    cuGraphExecKernelNodeSetParams => update::<KernelV1>(exec, node, parameters; null_mut()),

    cuGraphAddKernelNode_v2 => add::<Kernel>(out, graph, after, count, parameters; null_mut()),
    cuGraphKernelNodeGetParams_v2 => get::<Kernel>(node, out),
    cuGraphKernelNodeSetParams_v2 => set::<Kernel>(node, parameters),
    cuGraphExecKernelNodeSetParams_v2 => update::<Kernel>(exec, node, parameters; null_mut()),

    cuGraphAddMemcpyNode => add::<CUDA_MEMCPY3D>(out, graph, after, count, parameters, context),
    cuGraphMemcpyNodeGetParams => get::<CUDA_MEMCPY3D>(node, out),
    cuGraphMemcpyNodeSetParams => set::<CUDA_MEMCPY3D>(node, parameters),
    cuGraphExecMemcpyNodeSetParams => update::<CUDA_MEMCPY3D>(exec, node, parameters, context),

    cuGraphAddMemsetNode => add::<Memset>(out, graph, after, count, parameters, context),
    cuGraphMemsetNodeGetParams => get::<Memset>(node, out),
    cuGraphMemsetNodeSetParams => set::<Memset>(node, parameters),
    cuGraphExecMemsetNodeSetParams => update::<Memset>(exec, node, parameters, context),

    cuGraphAddHostNode => add::<Host>(out, graph, after, count, parameters; null_mut()),
    cuGraphHostNodeGetParams => get::<Host>(node, out),
    cuGraphHostNodeSetParams => set::<Host>(node, parameters),
    cuGraphExecHostNodeSetParams => update::<Host>(exec, node, parameters; null_mut()),

    cuGraphAddBatchMemOpNode => add::<MemOps>(out, graph, after, count, parameters; null_mut()),
    cuGraphBatchMemOpNodeGetParams => get::<MemOps>(node, out),
    cuGraphBatchMemOpNodeSetParams => set::<MemOps>(node, parameters),
    cuGraphExecBatchMemOpNodeSetParams => update::<MemOps>(exec, node, parameters; null_mut()),

    cuGraphAddEventRecordNode => add::<RecordedEvent>(out, graph, after, count, event; null_mut()),
    cuGraphEventRecordNodeGetEvent => get::<RecordedEvent>(node, out),
    cuGraphEventRecordNodeSetEvent => set::<RecordedEvent>(node, event),
    cuGraphExecEventRecordNodeSetEvent => update::<RecordedEvent>(exec, node, event; null_mut()),

    cuGraphAddEventWaitNode => add::<AwaitedEvent>(out, graph, after, count, event; null_mut()),
    cuGraphEventWaitNodeGetEvent => get::<AwaitedEvent>(node, out),
    cuGraphEventWaitNodeSetEvent => set::<AwaitedEvent>(node, event),
    cuGraphExecEventWaitNodeSetEvent => update::<AwaitedEvent>(exec, node, event; null_mut()),

    cuGraphAddChildGraphNode => add::<ChildGraph>(out, graph, after, count, child; null_mut()),
    cuGraphChildGraphNodeGetGraph => get::<ChildGraph>(node, out),
    cuGraphExecChildGraphNodeSetParams => update::<ChildGraph>(exec, node, child; null_mut()),

    cuGraphMemAllocNodeGetParams => get::<CUDA_MEM_ALLOC_NODE_PARAMS>(node, out),
    cuGraphMemFreeNodeGetParams => get::<FreedAddress>(node, out),

    cuGraphAddEmptyNode => add_empty(out, graph, after, count),
    cuGraphConditionalHandleCreate => create_condition(out, graph, context, default, flags),
    cuGraphDestroyNode => destroy(node),
    cuGraphNodeGetType => kind(node, out),
    cuGraphNodeGetContainingGraph => containing_graph(node, out),
    cuGraphNodeGetLocalId => local_id(node, out),
    cuGraphNodeGetToolsId => tools_id(node, out),
}

unsafe fn add<P: Parameters>(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: *const CUgraphNode,
    count: usize,
    parameters: P::Given<'_>,
    context: CUcontext,
) -> Result {
    // SAFETY: the caller vouches for the array and the parameters.
    let (after, work) = unsafe { (dependencies(after, null(), count)?, P::work(parameters, context)?) };
    out.set_handle(graph.add(&after, work)?)
}

fn get<P: Describe>(node: Node, out: Out<P::Description>) -> Result {
    let description = P::describe(&mut *node.graph.node(node.handle)?);
    out.set(description.ok_or_else(super::parameters::wrong_kind)?)
}

/// The node stays in its context, unless the parameters name another.
unsafe fn set<P: Parameters>(node: Node, parameters: P::Given<'_>) -> Result {
    let context = super::parameters::context_of(&node.graph.node(node.handle)?.work);
    // SAFETY: the caller vouches for the parameters.
    node.graph.set(node.handle, unsafe { P::work(parameters, context) }?)
}

unsafe fn update<P: Parameters>(
    exec: Arc<Exec>,
    node: Handle,
    parameters: P::Given<'_>,
    context: CUcontext,
) -> Result {
    // SAFETY: the caller vouches for the parameters.
    exec.set(node, unsafe { P::work(parameters, context) }?)
}

unsafe fn add_empty(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: *const CUgraphNode,
    count: usize,
) -> Result {
    // SAFETY: the caller vouches for the array.
    out.set_handle(graph.add(&unsafe { dependencies(after, null(), count) }?, Operation::Empty.into())?)
}

unsafe fn add_any(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: *const CUgraphNode,
    data: *const CUgraphEdgeData,
    count: usize,
    parameters: &mut CUgraphNodeParams,
) -> Result {
    super::parameters::check_reserved(parameters)?;
    // SAFETY: the caller vouches for the arrays and the parameters, whose type says which member is set.
    out.set_handle(unsafe {
        let (after, member) = (dependencies(after, data, count)?, &mut parameters.__bindgen_anon_1);
        match parameters.type_ {
            // Its two versions are alike.
            Type::CU_GRAPH_NODE_TYPE_MEM_ALLOC => {
                memory::add_allocation(&graph, &after, &mut *(&raw mut member.alloc).cast())
            }
            Type::CU_GRAPH_NODE_TYPE_MEM_FREE => graph.add_free(&after, member.free.dptr),
            Type::CU_GRAPH_NODE_TYPE_CONDITIONAL => add_conditional(&graph, &after, &mut member.conditional),
            _ => graph.add(&after, CUgraphNodeParams::work(parameters, null_mut())?),
        }
    }?)
}

unsafe fn add_any_plain(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: *const CUgraphNode,
    count: usize,
    parameters: &mut CUgraphNodeParams,
) -> Result {
    // SAFETY: the caller vouches for the array and the parameters.
    unsafe { add_any(out, graph, after, null(), count, parameters) }
}

fn add_conditional(
    graph: &Arc<Graph>,
    after: &[Dependency],
    parameters: &mut CUDA_CONDITIONAL_NODE_PARAMS,
) -> Result<Handle> {
    let CUDA_CONDITIONAL_NODE_PARAMS { handle, type_, size, ctx, .. } = *parameters;
    let unknown = || Error::INVALID_VALUE.because(format_args!("{} is no type of conditional node", type_.0));
    let form = *[Form::If, Form::While, Form::Switch].get(type_.0 as usize).ok_or_else(unknown)?;
    let node = graph.add_conditional(after, handle, &*given_or_current(ctx)?, form, size as usize)?;
    *parameters = CUDA_CONDITIONAL_NODE_PARAMS::describe(&mut *graph.node(node)?).ok_or(Error::UNKNOWN)?;
    parameters.ctx = ctx;
    Ok(node)
}

fn create_condition(
    out: Out<u64>,
    graph: Arc<Graph>,
    context: CUcontext,
    default: c_uint,
    flags: c_uint,
) -> Result {
    check_flags(flags, CU_GRAPH_COND_ASSIGN_DEFAULT)?;
    out.set(graph.create_condition(given_or_current(context)?, (flags != 0).then_some(default))?)
}

fn destroy(node: Node) -> Result {
    node.graph.remove(node.handle)
}

fn kind(node: Node, out: Out<Type>) -> Result {
    out.set(node.graph.node(node.handle)?.work.kind())
}

fn containing_graph(node: Node, out: Out<CUgraph>) -> Result {
    out.set_handle(node.graph.handle)
}

fn local_id(node: Node, out: Out<c_uint>) -> Result {
    out.set(node.graph.node(node.handle)?.id)
}

fn tools_id(node: Node, out: Out<u64>) -> Result {
    out.set(u64::from(node.graph.id) << 32 | u64::from(node.graph.node(node.handle)?.id))
}
