//! What only the driver API can do with graphs. The suite `graphs` covers the rest, through the runtime.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};

use cuda_sys::driver::{CUgraphNodeType as Type, *};

use super::support::*;
use crate::cuda::{Buffer, Kernel, Module, context};
use crate::{Case, Setup, case, fails, get, ok};

const CONDITIONAL: &str = include_str!("../../programs/driver/conditional.ptx");

pub fn cases() -> Vec<Case> {
    vec![
        case!(the_first_versions_still_work).reports(&["cycle"]),
        case!(packed_parameters_come_back_packed).reports(&["cooperative"]),
        case!(nodes_run_in_their_own_contexts).reports(&["context of one of the graph's nodes is gone"]),
        case!(a_moved_graph_keeps_its_loop).reports(&[
            "cannot be cloned",
            "not into its own",
            "belongs to a node",
        ]),
    ]
}

pub fn dry_runs() -> Vec<Case> {
    ["dg2", "mtl", "bmg"]
        .map(|family| case!(a_gpu_takes_a_conditional_node).under(Setup::DryRun(family)))
        .into()
}

pub(super) fn new_graph() -> CUgraph {
    context();
    get!(|graph| cuGraphCreate(graph, 0))
}

pub(super) fn instantiate(graph: CUgraph) -> CUgraphExec {
    get!(|exec| cuGraphInstantiateWithFlags(exec, graph, 0))
}

pub(super) fn run(exec: CUgraphExec) {
    ok!(cuGraphLaunch(exec, null_mut()));
    ok!(cuStreamSynchronize(null_mut()));
}

fn one_thread(kernel: Kernel) -> CUDA_KERNEL_NODE_PARAMS_v1 {
    let mut parameters = CUDA_KERNEL_NODE_PARAMS_v1 { func: kernel.function, ..Default::default() };
    (parameters.gridDimX, parameters.gridDimY, parameters.gridDimZ) = (1, 1, 1);
    (parameters.blockDimX, parameters.blockDimY, parameters.blockDimZ) = (1, 1, 1);
    parameters
}

fn pointer<T>(value: &T) -> *mut c_void {
    std::ptr::from_ref(value).cast_mut().cast()
}

/// A node that appends a decimal digit to a value.
fn add_append(
    graph: CUgraph,
    after: &[CUgraphNode],
    affine: Kernel,
    value: CUdeviceptr,
    digit: u32,
) -> CUgraphNode {
    let mut arguments = [pointer(&value), pointer(&10u32), pointer(&digit)];
    let parameters =
        CUDA_KERNEL_NODE_PARAMS_v1 { kernelParams: arguments.as_mut_ptr(), ..one_thread(affine) };
    get!(|node| cuGraphAddKernelNode(node, graph, after.as_ptr(), after.len(), &parameters))
}

fn the_first_versions_still_work() {
    let (affine, value, stream) = (kernel("affine"), Buffer::<u32>::zeroed(1), blocking_stream());
    ok!(cuStreamBeginCapture(stream));
    affine.on(stream).launch(1, 1, &[&value, &10u32, &1u32]);
    let (mut id, mut graph, mut last) = (0, null_mut(), null());
    let status = get!(|status| cuStreamGetCaptureInfo(stream, status, &mut id));
    assert!(status == CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_ACTIVE && id != 0);
    get!(|status| cuStreamGetCaptureInfo_v2(stream, status, null_mut(), &mut graph, &mut last, null_mut()));
    // SAFETY: the stream has one dependency.
    let first = unsafe { *last };
    ok!(cuStreamUpdateCaptureDependencies(stream, null_mut(), 0, 1));
    assert_eq!(get!(|graph| cuStreamEndCapture(stream, graph)), graph);

    let second = add_append(graph, &[first], affine, value.address, 2);
    let exec = get!(|exec| cuGraphInstantiate(exec, graph, null_mut(), null_mut(), 0));
    let [one, two] = [first, second].map(|node| get!(|found| cuGraphKernelNodeGetParams(node, found)));
    ok!(cuGraphExecKernelNodeSetParams(exec, first, &two));
    run(exec);
    ok!(cuGraphKernelNodeSetParams(second, &one));
    let verdict = get!(|verdict| cuGraphExecUpdate(exec, graph, null_mut(), verdict));
    assert_eq!(verdict, CUgraphExecUpdateResult::CU_GRAPH_EXEC_UPDATE_SUCCESS);
    run(exec);
    assert_eq!(value.to_vec(), [2211]);

    ok!(cuGraphAddDependencies(graph, &second, &first, 1));
    let (mut offender, mut log) = (null_mut(), [0u8; 24]);
    fails!(
        INVALID_VALUE,
        cuGraphInstantiate_v2(&mut null_mut(), graph, &mut offender, log.as_mut_ptr().cast(), 22)
    );
    assert_eq!((offender, CStr::from_bytes_until_nul(&log)), (first, Ok(c"the graph has a cycle")));
}

fn packed_parameters_come_back_packed() {
    let (graph, value) = (new_graph(), Buffer::from_slice(&[4u32]));
    let (block, size) = ([value.address, 10 | 2 << 32], 16usize);
    let mut extra = [
        CU_LAUNCH_PARAM_BUFFER_POINTER,
        pointer(&block),
        CU_LAUNCH_PARAM_BUFFER_SIZE,
        pointer(&size),
        null_mut(),
    ];
    let parameters = CUDA_KERNEL_NODE_PARAMS_v1 { extra: extra.as_mut_ptr(), ..one_thread(kernel("affine")) };
    let first = get!(|node| cuGraphAddKernelNode(node, graph, null(), 0, &parameters));
    let mut found = get!(|found| cuGraphNodeGetParams(first, found));
    // SAFETY: it is a kernel node.
    let described = unsafe { found.__bindgen_anon_1.kernel };
    assert!(described.kernelParams.is_null() && described.ctx == context());
    let second = get!(|node| cuGraphAddNode_v3(node, graph, &first, null(), 1, &mut found));
    ok!(cuGraphNodeSetParams_v2(second, &mut found));
    run(instantiate(graph));
    assert_eq!(value.to_vec(), [422]);

    assert_eq!(get!(|graph| cuGraphNodeGetContainingGraph(second, graph)), graph);
    let (id, local) = (get!(|id| cuGraphGetId(graph, id)), get!(|id| cuGraphNodeGetLocalId(second, id)));
    assert_eq!((local, get!(|id| cuGraphNodeGetToolsId(second, id))), (1, u64::from(id) << 32 | 1));
    assert_ne!(get!(|id| cuGraphExecGetId(instantiate(graph), id)), id);
    let cooperative = CUlaunchAttributeValue { cooperative: 1 };
    fails!(
        INVALID_VALUE,
        cuGraphKernelNodeSetAttribute(
            first,
            CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
            &cooperative
        )
    );
}

fn nodes_run_in_their_own_contexts() {
    let (graph, own, value) = (new_graph(), kernel("affine"), pinned(1));
    let other = get!(|other| cuCtxCreate_v2(other, 0, 0));
    let foreign = kernel("affine");
    ok!(cuCtxPopCurrent_v2(null_mut()));
    let mut last = Vec::new();
    for (digit, affine) in (1..).zip([foreign, own, foreign]) {
        last = vec![add_append(graph, &last, affine, address(value), digit)];
    }
    let (exec, closed) = (instantiate(graph), gate(null_mut()));
    own.launch(1, 1, &[&address(value), &0u32, &9u32]);
    ok!(cuGraphLaunch(exec, null_mut()));
    drop(closed);
    ok!(cuStreamSynchronize(null_mut()));
    assert_eq!(value, [9123]);
    ok!(cuCtxDestroy_v2(other));
    fails!(CONTEXT_IS_DESTROYED, cuGraphLaunch(exec, null_mut()));
}

/// A graph with one conditional node, whose body is a launch of `thrice`.
fn conditional_graph(form: CUgraphConditionalNodeType, count: &Buffer<u32>) -> CUgraph {
    let graph = new_graph();
    let handle = get!(|handle| cuGraphConditionalHandleCreate(
        handle,
        graph,
        context(),
        1,
        CU_GRAPH_COND_ASSIGN_DEFAULT
    ));
    let mut parameters =
        CUgraphNodeParams { type_: Type::CU_GRAPH_NODE_TYPE_CONDITIONAL, ..Default::default() };
    parameters.__bindgen_anon_1.conditional = CUDA_CONDITIONAL_NODE_PARAMS {
        handle,
        type_: form,
        size: 1,
        phGraph_out: null_mut(),
        ctx: context(),
    };
    get!(|node| cuGraphAddNode(node, graph, null(), 0, &mut parameters));
    // SAFETY: the call has pointed it at the one body.
    let body = unsafe { *parameters.__bindgen_anon_1.conditional.phGraph_out };
    let mut arguments = [pointer(&handle), pointer(&count.address)];
    let thrice = one_thread(Module::load(CONDITIONAL).kernel("thrice"));
    let thrice = CUDA_KERNEL_NODE_PARAMS_v1 { kernelParams: arguments.as_mut_ptr(), ..thrice };
    get!(|node| cuGraphAddKernelNode(node, body, null(), 0, &thrice));
    graph
}

fn a_moved_graph_keeps_its_loop() {
    let count = Buffer::<u32>::zeroed(1);
    let (inner, graph) =
        (conditional_graph(CUgraphConditionalNodeType::CU_GRAPH_COND_TYPE_WHILE, &count), new_graph());
    fails!(NOT_SUPPORTED, cuGraphAddChildGraphNode(&mut null_mut(), graph, null(), 0, inner));
    let mut parameters = CUgraphNodeParams { type_: Type::CU_GRAPH_NODE_TYPE_GRAPH, ..Default::default() };
    let ownership = CUgraphChildGraphNodeOwnership::CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE;
    parameters.__bindgen_anon_1.graph = CUDA_CHILD_GRAPH_NODE_PARAMS { graph: inner, ownership };
    fails!(INVALID_VALUE, cuGraphAddNode(&mut null_mut(), inner, null(), 0, &mut parameters));
    let node = get!(|node| cuGraphAddNode(node, graph, null(), 0, &mut parameters));
    fails!(INVALID_VALUE, cuGraphAddNode(&mut null_mut(), graph, null(), 0, &mut parameters));
    assert_eq!(get!(|child| cuGraphChildGraphNodeGetGraph(node, child)), inner);
    let (exec, end, closed) = (instantiate(graph), event(), gate(null_mut()));
    ok!(cuGraphLaunch(exec, null_mut()));
    // The loop's body is not later work of the context, though it is submitted later.
    ok!(cuEventRecord(end, null_mut()));
    ok!(cuCtxWaitEvent(context(), end));
    drop(closed);
    assert_eq!(count.to_vec(), [3]);
}

/// Nothing executes, so this shows only that the kernel compiles and the calls are accepted.
fn a_gpu_takes_a_conditional_node() {
    let count = Buffer::<u32>::zeroed(1);
    run(instantiate(conditional_graph(CUgraphConditionalNodeType::CU_GRAPH_COND_TYPE_IF, &count)));
}
