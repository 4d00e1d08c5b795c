//! Stream capture.

use std::ffi::c_uint;
use std::ptr::null;
use std::sync::Arc;

use cuda_sys::driver::{CUstreamCaptureMode as CMode, CUstreamCaptureStatus as CStatus, *};

use crate::api::convert::{Out, check_flags, set_optional};
use crate::error::{Error, Result, require};
use crate::runtime::graph::Graph;
use crate::runtime::graph::capture::{self, Mode, Status};
use crate::runtime::graph::edge::EdgeData;
use crate::runtime::stream::Stream;

crate::api::entry_points! {
    cuStreamBeginCapture => begin(stream; CMode::CU_STREAM_CAPTURE_MODE_GLOBAL),
    cuStreamBeginCapture_v2 => begin(stream, mode),
    cuStreamBeginCaptureToGraph => begin_into(stream, graph, nodes, data, count, mode),
    cuStreamEndCapture => end(stream, out),
    cuStreamIsCapturing => info(stream, status; None, None, None, None, None),
    cuStreamGetCaptureInfo => info(stream, status, id; None, None, None, None),
    cuStreamGetCaptureInfo_v2 => info_plain(stream, status, id, graph, nodes, count),
    cuStreamGetCaptureInfo_v3 => info(stream, status, id, graph, nodes, data, count),
    cuStreamUpdateCaptureDependencies => update_plain(stream, nodes, count, flags),
    cuStreamUpdateCaptureDependencies_v2 => update(stream, nodes, data, count, flags),
    cuThreadExchangeStreamCaptureMode => exchange_mode(mode),
}

/// By their numbers in CUDA.
const MODES: [Mode; 3] = [Mode::Global, Mode::ThreadLocal, Mode::Relaxed];

fn known(mode: CMode) -> Result<Mode> {
    let unknown = || Error::INVALID_VALUE.because(format_args!("{} is no mode of capture", mode.0));
    MODES.get(mode.0 as usize).copied().ok_or_else(unknown)
}

fn begin(stream: Stream, mode: CMode) -> Result {
    stream.begin_capture(known(mode)?, None, &[])
}

unsafe fn begin_into(
    stream: Stream,
    graph: Arc<Graph>,
    nodes: *const CUgraphNode,
    data: *const CUgraphEdgeData,
    count: usize,
    mode: CMode,
) -> Result {
    // SAFETY: the caller vouches for the arrays.
    stream.begin_capture(known(mode)?, Some(graph), &unsafe { super::dependencies(nodes, data, count) }?)
}

fn end(stream: Stream, out: Option<Out<CUgraph>>) -> Result {
    let graph = stream.end_capture();
    set_optional(out, graph.as_ref().map_or(std::ptr::null_mut(), |graph| graph.to_c()))?;
    graph.map(drop)
}

fn info(
    stream: Stream,
    status: Out<CStatus>,
    id_out: Option<Out<u64>>,
    graph_out: Option<Out<CUgraph>>,
    nodes_out: Option<Out<*const CUgraphNode>>,
    data_out: Option<Out<*const CUgraphEdgeData>>,
    count_out: Option<Out<usize>>,
) -> Result {
    require!(data_out.is_none() || nodes_out.is_some(), "edge data come only with their nodes");
    stream.capture_status(|found| match found {
        Status::None => status.set(CStatus::CU_STREAM_CAPTURE_STATUS_NONE),
        Status::Invalidated => status.set(CStatus::CU_STREAM_CAPTURE_STATUS_INVALIDATED),
        Status::Active { id, graph, nodes, data } => {
            if nodes_out.is_some()
                && data_out.is_none()
                && data.iter().any(|&data| data != EdgeData::default())
            {
                return Err(super::lossy_query());
            }
            set_optional(id_out, id)?;
            set_optional(graph_out, graph.to_c())?;
            set_optional(nodes_out, if nodes.is_empty() { null() } else { nodes.as_ptr().cast() })?;
            set_optional(data_out, if data.is_empty() { null() } else { data.as_ptr().cast() })?;
            set_optional(count_out, nodes.len())?;
            status.set(CStatus::CU_STREAM_CAPTURE_STATUS_ACTIVE)
        }
    })
}

fn info_plain(
    stream: Stream,
    status: Out<CStatus>,
    id: Option<Out<u64>>,
    graph: Option<Out<CUgraph>>,
    nodes: Option<Out<*const CUgraphNode>>,
    count: Option<Out<usize>>,
) -> Result {
    info(stream, status, id, graph, nodes, None, count)
}

unsafe fn update(
    stream: Stream,
    nodes: *mut CUgraphNode,
    data: *const CUgraphEdgeData,
    count: usize,
    flags: c_uint,
) -> Result {
    check_flags(flags, CUstreamUpdateCaptureDependencies_flags::CU_STREAM_SET_CAPTURE_DEPENDENCIES.0)?;
    // SAFETY: the caller vouches for the arrays.
    stream.update_dependencies(&unsafe { super::dependencies(nodes, data, count) }?, flags != 0)
}

unsafe fn update_plain(stream: Stream, nodes: *mut CUgraphNode, count: usize, flags: c_uint) -> Result {
    // SAFETY: the caller vouches for the array.
    unsafe { update(stream, nodes, null(), count, flags) }
}

fn exchange_mode(mode: &mut CMode) -> Result {
    *mode = CMode(capture::exchange_mode(known(*mode)?) as c_uint);
    Ok(())
}
