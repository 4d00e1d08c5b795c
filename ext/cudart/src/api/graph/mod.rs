//! Graphs and stream capture. Their handles, flags and edge data are the driver's.

mod node;
mod parameters;

use std::ptr::{null, null_mut};

use cuda_sys::driver::{CUgraphMem_attribute, CUstreamCaptureMode};
use cuda_sys::runtime::*;

use crate::context;

forward! {
    cudaGraphCreate(graph, flags) => cuGraphCreate(graph, flags),
    cudaGraphDestroy(graph) => cuGraphDestroy(graph),
    cudaGraphClone(clone, graph) => cuGraphClone(clone, graph),
    cudaGraphNodeFindInClone(node, original, clone) => cuGraphNodeFindInClone(node, original, clone),
    cudaGraphGetId(graph, id) => cuGraphGetId(graph, id),
    cudaGraphDebugDotPrint(graph, path, flags) => cuGraphDebugDotPrint(graph, path, flags),
    cudaGraphGetNodes(graph, nodes, count) => cuGraphGetNodes(graph, nodes, count),
    cudaGraphGetRootNodes(graph, nodes, count) => cuGraphGetRootNodes(graph, nodes, count),

    cudaGraphAddDependencies(graph, from, to, count) => cuGraphAddDependencies(graph, from, to, count),
    cudaGraphAddDependencies_v2(graph, from, to, data, count) => cuGraphAddDependencies_v2(graph, from, to, data.cast(), count),
    cudaGraphRemoveDependencies(graph, from, to, count) => cuGraphRemoveDependencies(graph, from, to, count),
    cudaGraphRemoveDependencies_v2(graph, from, to, data, count) =>
        cuGraphRemoveDependencies_v2(graph, from, to, data.cast(), count),
    cudaGraphGetEdges(graph, from, to, count) => cuGraphGetEdges(graph, from, to, count),
    cudaGraphGetEdges_v2(graph, from, to, data, count) => cuGraphGetEdges_v2(graph, from, to, data.cast(), count),
    cudaGraphNodeGetDependencies(node, nodes, count) => cuGraphNodeGetDependencies(node, nodes, count),
    cudaGraphNodeGetDependencies_v2(node, nodes, data, count) => cuGraphNodeGetDependencies_v2(node, nodes, data.cast(), count),
    cudaGraphNodeGetDependentNodes(node, nodes, count) => cuGraphNodeGetDependentNodes(node, nodes, count),
    cudaGraphNodeGetDependentNodes_v2(node, nodes, data, count) =>
        cuGraphNodeGetDependentNodes_v2(node, nodes, data.cast(), count),

    cudaGraphInstantiate | cudaGraphInstantiateWithFlags(exec, graph, flags) => cuGraphInstantiateWithFlags(exec, graph, flags),
    cudaGraphExecDestroy(exec) => cuGraphExecDestroy(exec),
    cudaGraphExecGetFlags(exec, flags) => cuGraphExecGetFlags(exec, flags.cast()),
    cudaGraphExecGetId(exec, id) => cuGraphExecGetId(exec, id),
    cudaGraphExecUpdate(exec, graph, info) => cuGraphExecUpdate_v2(exec, graph, info.cast()),
    cudaGraphLaunch(exec, stream) => cuGraphLaunch(exec, stream),
    cudaGraphUpload(exec, stream) => cuGraphUpload(exec, stream),
    cudaGraphNodeSetEnabled(exec, node, enabled) => cuGraphNodeSetEnabled(exec, node, enabled),
    cudaGraphNodeGetEnabled(exec, node, enabled) => cuGraphNodeGetEnabled(exec, node, enabled),

    cudaStreamBeginCapture(stream, mode) => cuStreamBeginCapture_v2(stream, CUstreamCaptureMode(mode.0)),
    cudaStreamBeginCaptureToGraph(stream, graph, nodes, data, count, mode) =>
        cuStreamBeginCaptureToGraph(stream, graph, nodes, data.cast(), count, CUstreamCaptureMode(mode.0)),
    cudaStreamEndCapture(stream, graph) => cuStreamEndCapture(stream, graph),
    cudaStreamGetCaptureInfo(stream, status, id) =>
        cuStreamGetCaptureInfo_v2(stream, status.cast(), id.cast(), null_mut(), null_mut(), null_mut()),
    cudaStreamGetCaptureInfo_v2(stream, status, id, graph, nodes, count) =>
        cuStreamGetCaptureInfo_v2(stream, status.cast(), id.cast(), graph, nodes, count),
    cudaStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, data, count) =>
        cuStreamGetCaptureInfo_v3(stream, status.cast(), id.cast(), graph, nodes, data.cast(), count),
    cudaStreamUpdateCaptureDependencies(stream, nodes, count, flags) =>
        cuStreamUpdateCaptureDependencies_v2(stream, nodes, null(), count, flags),
    cudaStreamUpdateCaptureDependencies_v2(stream, nodes, data, count, flags) =>
        cuStreamUpdateCaptureDependencies_v2(stream, nodes, data.cast(), count, flags),

    cudaUserObjectCreate(object, data, destructor, count, flags) => cuUserObjectCreate(object, data, destructor, count, flags),
    cudaUserObjectRetain(object, count) => cuUserObjectRetain(object, count),
    cudaUserObjectRelease(object, count) => cuUserObjectRelease(object, count),
    cudaGraphRetainUserObject(graph, object, count, flags) => cuGraphRetainUserObject(graph, object, count, flags),
    cudaGraphReleaseUserObject(graph, object, count) => cuGraphReleaseUserObject(graph, object, count),

    cudaDeviceGetGraphMemAttribute(ordinal, which, value) =>
        cuDeviceGetGraphMemAttribute(context::device(ordinal)?, CUgraphMem_attribute(which.0), value),
    cudaDeviceSetGraphMemAttribute(ordinal, which, value) =>
        cuDeviceSetGraphMemAttribute(context::device(ordinal)?, CUgraphMem_attribute(which.0), value),
    cudaDeviceGraphMemTrim(ordinal) => cuDeviceGraphMemTrim(context::device(ordinal)?),
}

c_api::implement! {
    cudaGraphInstantiateWithParams => |exec, graph, parameters, default_stream| {
        context::enter()?;
        if default_stream == cudaStreamPerThread {
            driver!(cuGraphInstantiateWithParams_ptsz(exec, graph, parameters.cast()))
        } else {
            driver!(cuGraphInstantiateWithParams(exec, graph, parameters.cast()))
        }
    },
    // Threads that never touch a device call it too, so it makes no context.
    cudaThreadExchangeStreamCaptureMode => |mode| driver!(cuThreadExchangeStreamCaptureMode(mode.cast())),
}
