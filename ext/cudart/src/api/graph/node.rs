//! Adding nodes, and getting and setting their parameters. A null context is the current one.

use std::ptr::{null, null_mut};

use cuda_sys::driver::{CUgraphNodeParams, CUgraphNodeType, CUlaunchAttributeID};
use cuda_sys::runtime::*;

use super::parameters::{
    any, copy, from_symbol, kernel, linear, runtime_any, runtime_copy, runtime_kernel, to_symbol,
};
use crate::context;
use crate::driver::{output, store};
use crate::error::Result;

forward! {
    cudaGraphAddEmptyNode(node, graph, after, count) => cuGraphAddEmptyNode(node, graph, after, count),
    cudaGraphDestroyNode(node) => cuGraphDestroyNode(node),
    cudaGraphNodeGetType(node, kind) => cuGraphNodeGetType(node, kind.cast()),
    cudaGraphNodeGetContainingGraph(node, graph) => cuGraphNodeGetContainingGraph(node, graph),
    cudaGraphNodeGetLocalId(node, id) => cuGraphNodeGetLocalId(node, id),
    cudaGraphNodeGetToolsId(node, id) => cuGraphNodeGetToolsId(node, id),
    cudaGraphNodeSetParams(node, given) => cuGraphNodeSetParams(node, &mut any(given)?),
    cudaGraphExecNodeSetParams(exec, node, given) => cuGraphExecNodeSetParams(exec, node, &mut any(given)?),
    cudaGraphConditionalHandleCreate(handle, graph, default, flags) =>
        cuGraphConditionalHandleCreate(handle.cast(), graph, null_mut(), default, flags),
    cudaGraphConditionalHandleCreate_v2(handle, graph, context, default, flags) =>
        cuGraphConditionalHandleCreate(handle.cast(), graph, context.cast(), default, flags),

    cudaGraphAddKernelNode(node, graph, after, count, given) => cuGraphAddKernelNode_v2(node, graph, after, count, &kernel(given)?),
    cudaGraphKernelNodeSetParams(node, given) => cuGraphKernelNodeSetParams_v2(node, &kernel(given)?),
    cudaGraphExecKernelNodeSetParams(exec, node, given) => cuGraphExecKernelNodeSetParams_v2(exec, node, &kernel(given)?),
    cudaGraphKernelNodeGetAttribute(node, id, value) => cuGraphKernelNodeGetAttribute(node, CUlaunchAttributeID(id.0), value.cast()),
    cudaGraphKernelNodeSetAttribute(node, id, value) => cuGraphKernelNodeSetAttribute(node, CUlaunchAttributeID(id.0), value.cast()),
    // CUDA 12's header names these the other way round, against its own text.
    cudaGraphKernelNodeCopyAttributes(to, from) => cuGraphKernelNodeCopyAttributes(to, from),

    cudaGraphAddMemsetNode(node, graph, after, count, given) =>
        cuGraphAddMemsetNode(node, graph, after, count, given.cast(), null_mut()),
    cudaGraphMemsetNodeGetParams(node, out) => cuGraphMemsetNodeGetParams(node, out.cast()),
    cudaGraphMemsetNodeSetParams(node, given) => cuGraphMemsetNodeSetParams(node, given.cast()),
    cudaGraphExecMemsetNodeSetParams(exec, node, given) => cuGraphExecMemsetNodeSetParams(exec, node, given.cast(), null_mut()),

    cudaGraphAddHostNode(node, graph, after, count, given) => cuGraphAddHostNode(node, graph, after, count, given.cast()),
    cudaGraphHostNodeGetParams(node, out) => cuGraphHostNodeGetParams(node, out.cast()),
    cudaGraphHostNodeSetParams(node, given) => cuGraphHostNodeSetParams(node, given.cast()),
    cudaGraphExecHostNodeSetParams(exec, node, given) => cuGraphExecHostNodeSetParams(exec, node, given.cast()),

    cudaGraphAddChildGraphNode(node, graph, after, count, child) => cuGraphAddChildGraphNode(node, graph, after, count, child),
    cudaGraphChildGraphNodeGetGraph(node, child) => cuGraphChildGraphNodeGetGraph(node, child),
    cudaGraphExecChildGraphNodeSetParams(exec, node, child) => cuGraphExecChildGraphNodeSetParams(exec, node, child),

    cudaGraphAddEventRecordNode(node, graph, after, count, event) => cuGraphAddEventRecordNode(node, graph, after, count, event),
    cudaGraphEventRecordNodeGetEvent(node, event) => cuGraphEventRecordNodeGetEvent(node, event),
    cudaGraphEventRecordNodeSetEvent(node, event) => cuGraphEventRecordNodeSetEvent(node, event),
    cudaGraphExecEventRecordNodeSetEvent(exec, node, event) => cuGraphExecEventRecordNodeSetEvent(exec, node, event),

    cudaGraphAddEventWaitNode(node, graph, after, count, event) => cuGraphAddEventWaitNode(node, graph, after, count, event),
    cudaGraphEventWaitNodeGetEvent(node, event) => cuGraphEventWaitNodeGetEvent(node, event),
    cudaGraphEventWaitNodeSetEvent(node, event) => cuGraphEventWaitNodeSetEvent(node, event),
    cudaGraphExecEventWaitNodeSetEvent(exec, node, event) => cuGraphExecEventWaitNodeSetEvent(exec, node, event),

    cudaGraphAddMemAllocNode(node, graph, after, count, given) => cuGraphAddMemAllocNode(node, graph, after, count, given.cast()),
    cudaGraphMemAllocNodeGetParams(node, out) => cuGraphMemAllocNodeGetParams(node, out.cast()),
    cudaGraphAddMemFreeNode(node, graph, after, count, address) => cuGraphAddMemFreeNode(node, graph, after, count, address as _),
    cudaGraphMemFreeNodeGetParams(node, out) => cuGraphMemFreeNodeGetParams(node, out.cast()),
}

/// Implements the three functions that take a copy described in one way.
macro_rules! copies {
    ($($add:ident | $set:ident | $update:ident ($($parameter:ident),*) => $describe:ident),* $(,)?) => {
        forward! {$(
            $add(node, graph, after, count, $($parameter),*) =>
                cuGraphAddMemcpyNode(node, graph, after, count, &$describe($($parameter),*)?, null_mut()),
            $set(node, $($parameter),*) => cuGraphMemcpyNodeSetParams(node, &$describe($($parameter),*)?),
            $update(exec, node, $($parameter),*) =>
                cuGraphExecMemcpyNodeSetParams(exec, node, &$describe($($parameter),*)?, null_mut()),
        )*}
    };
}

copies! {
    cudaGraphAddMemcpyNode | cudaGraphMemcpyNodeSetParams | cudaGraphExecMemcpyNodeSetParams(given) => copy,
    cudaGraphAddMemcpyNode1D | cudaGraphMemcpyNodeSetParams1D
        | cudaGraphExecMemcpyNodeSetParams1D(to, from, size, kind) => linear,
    cudaGraphAddMemcpyNodeToSymbol | cudaGraphMemcpyNodeSetParamsToSymbol
        | cudaGraphExecMemcpyNodeSetParamsToSymbol(symbol, from, size, offset, kind) => to_symbol,
    cudaGraphAddMemcpyNodeFromSymbol | cudaGraphMemcpyNodeSetParamsFromSymbol
        | cudaGraphExecMemcpyNodeSetParamsFromSymbol(to, symbol, size, offset, kind) => from_symbol,
}

/// Implements functions that convert what a driver function says of a node.
macro_rules! descriptions {
    ($($name:ident => $convert:ident($function:ident)),* $(,)?) => {
        c_api::implement! {$(
            $name => |node, out| {
                context::enter()?;
                let value = || $convert(output(|found| driver!($function(node, found)))?);
                // SAFETY: the program passes a place for the result.
                unsafe { store(out, value) }
            }
        ),*}
    };
}

descriptions! {
    cudaGraphKernelNodeGetParams => runtime_kernel(cuGraphKernelNodeGetParams_v2),
    cudaGraphMemcpyNodeGetParams => runtime_copy(cuGraphMemcpyNodeGetParams),
    cudaGraphNodeGetParams => runtime_any(cuGraphNodeGetParams),
}

c_api::implement! {
    // SAFETY: the program keeps the function's contract.
    cudaGraphAddNode => |node, graph, after, count, given| unsafe { add(node, graph, after, null(), count, given) },
    cudaGraphAddNode_v2 => add,
}

unsafe fn add(
    node: *mut cudaGraphNode_t,
    graph: cudaGraph_t,
    after: *const cudaGraphNode_t,
    data: *const cudaGraphEdgeData,
    count: usize,
    given: *mut cudaGraphNodeParams,
) -> Result<()> {
    context::enter()?;
    // SAFETY: the program passes its parameters.
    let mut converted: CUgraphNodeParams = unsafe { any(given) }?;
    driver!(cuGraphAddNode_v2(node, graph, after, data.cast(), count, &mut converted))?;
    // SAFETY: the parameters are not null, and their type says which member is set.
    unsafe {
        let (member, results) = (&mut (*given).__bindgen_anon_1, converted.__bindgen_anon_1);
        match converted.type_ {
            CUgraphNodeType::CU_GRAPH_NODE_TYPE_MEM_ALLOC => member.alloc.dptr = results.alloc.dptr as _,
            CUgraphNodeType::CU_GRAPH_NODE_TYPE_CONDITIONAL => {
                member.conditional.phGraph_out = results.conditional.phGraph_out
            }
            _ => {}
        }
    }
    Ok(())
}
