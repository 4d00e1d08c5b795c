//! Instantiating, launching and updating graphs.

use std::ffi::{c_char, c_uint};
use std::sync::Arc;

use cuda_sys::driver::{CUgraphInstantiate_flags as Flags, CUgraphInstantiateResult as Outcome, *};

use crate::api::convert::{self, Out, look_up, set_optional};
use crate::error::{Error, Result, require};
use crate::runtime::graph::exec::{EXECS, Exec};
use crate::runtime::graph::plan::Flaw;
use crate::runtime::graph::update::Refusal;
use crate::runtime::graph::{GRAPHS, Graph};
use crate::runtime::handle::Handle;
use crate::runtime::stream::Stream;

crate::api::entry_points! {
    cuGraphInstantiate | cuGraphInstantiate_v2 => instantiate_with_log(out, graph, node, log, size),
    cuGraphInstantiateWithFlags => instantiate_with_flags(out, graph, flags),
    cuGraphInstantiateWithParams => instantiate_with_parameters(out, graph, parameters, default_stream),
    cuGraphExecDestroy => destroy(exec),
    cuGraphExecGetFlags => flags(exec, out),
    cuGraphExecGetId => id(exec, out),
    cuGraphLaunch => submit(exec, stream; Exec::launch),
    cuGraphUpload => submit(exec, stream; Exec::upload),
    cuGraphExecUpdate => update_with_outputs(exec, graph, node, verdict),
    cuGraphExecUpdate_v2 => update(exec, graph, info),
    cuGraphNodeSetEnabled => set_enabled(exec, node, enabled),
    cuGraphNodeGetEnabled => is_enabled(exec, node, out),
}

const AUTO_FREE: u64 = Flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH.0 as u64;
const UPLOAD: u64 = Flags::CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD.0 as u64;
const DEVICE_LAUNCH: u64 = Flags::CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH.0 as u64;
const NODE_PRIORITY: u64 = Flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY.0 as u64;

fn or_null(node: Option<Handle>) -> CUgraphNode {
    node.map_or(std::ptr::null_mut(), Handle::to_c)
}

fn check_flags(flags: u64) -> Result {
    require!(
        flags & !(AUTO_FREE | NODE_PRIORITY) == 0 || flags & !NODE_PRIORITY == DEVICE_LAUNCH,
        "{flags:#x} are no flags that this function can instantiate a graph with"
    );
    if flags & DEVICE_LAUNCH != 0 {
        return Err(Error::NOT_SUPPORTED.because("kernels cannot launch graphs; launch it from the host"));
    }
    Ok(())
}

fn instantiate_with_flags(out: Out<CUgraphExec>, graph: Arc<Graph>, flags: u64) -> Result {
    check_flags(flags)?;
    out.set_handle(Exec::instantiate(&graph, flags)?)
}

unsafe fn instantiate_with_log(
    out: Out<CUgraphExec>,
    graph: Arc<Graph>,
    node: Option<Out<CUgraphNode>>,
    log: *mut c_char,
    size: usize,
) -> Result {
    let outcome = Exec::instantiate(&graph, 0);
    let flaw = outcome.as_ref().err();
    set_optional(node, or_null(flaw.and_then(|flaw| flaw.node)))?;
    if !log.is_null() && size > 0 {
        // SAFETY: the caller vouches for the room.
        unsafe {
            convert::store_text(log, size, flaw.and_then(|flaw| flaw.error.message.as_deref()).unwrap_or(""))
        }?;
    }
    out.set_handle(outcome?)
}

fn instantiate_with_parameters(
    out: Option<Out<CUgraphExec>>,
    graph: CUgraph,
    parameters: &mut CUDA_GRAPH_INSTANTIATE_PARAMS,
    default_stream: CUstream,
) -> Result {
    let CUDA_GRAPH_INSTANTIATE_PARAMS { flags, hUploadStream: stream, .. } = *parameters;
    let instantiate = || -> std::result::Result<(), Flaw> {
        let out = out.ok_or(Error::INVALID_VALUE)?;
        check_flags(flags & !UPLOAD)?;
        let stream = if stream.is_null() { default_stream } else { stream };
        let stream = (flags & UPLOAD != 0).then(|| convert::stream(stream)).transpose()?;
        let exec = Exec::instantiate(&*look_up(&GRAPHS, graph)?, flags & !UPLOAD)?;
        stream
            .map_or(Ok(()), |stream| EXECS.get(exec)?.upload(&stream))
            .inspect_err(|_| _ = destroy(exec))?;
        Ok(out.set_handle(exec)?)
    };
    let outcome = instantiate();
    (parameters.result_out, parameters.hErrNode_out) = match &outcome {
        Ok(()) => (Outcome::CUDA_GRAPH_INSTANTIATE_SUCCESS, or_null(None)),
        Err(Flaw { node: None, .. }) => (Outcome::CUDA_GRAPH_INSTANTIATE_ERROR, or_null(None)),
        Err(Flaw { node, .. }) => (Outcome::CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE, or_null(*node)),
    };
    Ok(outcome?)
}

fn destroy(exec: Handle) -> Result {
    EXECS.remove(exec).map(drop)
}

fn flags(exec: Arc<Exec>, out: Out<u64>) -> Result {
    out.set(exec.flags)
}

fn id(exec: Arc<Exec>, out: Out<c_uint>) -> Result {
    out.set(exec.id)
}

fn submit(exec: Arc<Exec>, stream: Stream, what: fn(&Exec, &Stream) -> Result) -> Result {
    what(&exec, &stream)
}

/// Programs try an update to see whether it works, so a refusal is not reported.
fn update(exec: CUgraphExec, graph: CUgraph, info: &mut CUgraphExecUpdateResultInfo) -> Result {
    *info = CUgraphExecUpdateResultInfo {
        result: CUgraphExecUpdateResult::CU_GRAPH_EXEC_UPDATE_ERROR,
        ..Default::default()
    };
    let outcome = look_up(&EXECS, exec)?.update(&*look_up(&GRAPHS, graph)?);
    let Err(Refusal { verdict, node, from }) = outcome else {
        info.result = CUgraphExecUpdateResult::CU_GRAPH_EXEC_UPDATE_SUCCESS;
        return Ok(());
    };
    *info = CUgraphExecUpdateResultInfo {
        result: verdict,
        errorNode: or_null(node),
        errorFromNode: or_null(from),
    };
    Err(CUresult::CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE.into())
}

fn update_with_outputs(
    exec: CUgraphExec,
    graph: CUgraph,
    node: Option<Out<CUgraphNode>>,
    verdict: Option<Out<CUgraphExecUpdateResult>>,
) -> Result {
    let mut info = Default::default();
    update(exec, graph, &mut info)
        .and(set_optional(node, info.errorNode))
        .and(set_optional(verdict, info.result))
}

fn set_enabled(exec: Arc<Exec>, node: Handle, enabled: c_uint) -> Result {
    exec.enabled(node, Some(enabled != 0)).map(drop)
}

fn is_enabled(exec: Arc<Exec>, node: Handle, out: Out<c_uint>) -> Result {
    out.set(exec.enabled(node, None)?.into())
}
