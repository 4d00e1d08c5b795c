//! Allocation and free nodes, and the memory that graphs hold.

use std::ffi::c_void;
use std::ptr::null;
use std::sync::Arc;

use cuda_sys::driver::{CUgraphMem_attribute as Attribute, *};

use super::dependencies;
use crate::api::convert::{self, FromC, Out};
use crate::api::location::{check_unshared, grants, placement};
use crate::error::{Error, Result, require};
use crate::runtime::device::Device;
use crate::runtime::graph::Graph;
use crate::runtime::graph::edge::Dependency;
use crate::runtime::graph::ledger;
use crate::runtime::graph::memory::Request;
use crate::runtime::graph::work::Verbatim;
use crate::runtime::handle::Handle;
use crate::runtime::location::Grants;
use crate::runtime::pool::Kind;
use crate::runtime::stream::Stream;

crate::api::entry_points! {
    cuGraphAddMemAllocNode => add_allocation_node(out, graph, after, count, parameters),
    cuGraphAddMemFreeNode => add_free_node(out, graph, after, count, address),
    cuDeviceGetGraphMemAttribute => attribute(device, which, out),
    cuDeviceSetGraphMemAttribute => reset_attribute(device, which, value),
    cuDeviceGraphMemTrim => trim(device),
}

const PINNED: CUmemAllocationType = CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;

fn not_on_a_device() -> Error {
    Error::NOT_SUPPORTED.because("a graph can only allocate the memory of a device")
}

fn request(properties: CUmemPoolProps, size: usize, access: Vec<CUmemAccessDesc>) -> Result<Request> {
    require!(
        properties.allocType == PINNED,
        "an allocation node's type must be CU_MEM_ALLOCATION_TYPE_PINNED"
    );
    check_unshared(properties.handleTypes)?;
    let device = placement(properties.location)?.device().ok_or_else(not_on_a_device)?;
    Ok(Request { device, size, properties: Verbatim(properties), access })
}

/// Stores the address in the parameters.
pub(super) unsafe fn add_allocation(
    graph: &Arc<Graph>,
    after: &[Dependency],
    parameters: &mut CUDA_MEM_ALLOC_NODE_PARAMS,
) -> Result<Handle> {
    let (list, count) = (parameters.accessDescs, parameters.accessDescCount);
    // SAFETY: the caller vouches for the list.
    let (access, grants) =
        unsafe { (convert::slice(list, count)?, if count == 0 { Vec::new() } else { grants(list, count)? }) };
    let request = request(parameters.poolProps, parameters.bytesize, access.to_vec())?;
    Grants::check(request.device, &grants)?;
    let node;
    (node, parameters.dptr) = graph.add_allocation(after, request)?;
    Ok(node)
}

/// A stream-ordered allocation in a capture. Its pool gives only the place.
pub fn capture_allocation(stream: &Stream, kind: Kind, size: usize) -> Result<CUdeviceptr> {
    let Kind::Pinned(place) = kind else { return Err(not_on_a_device()) };
    if size == 0 {
        return Ok(0);
    }
    let properties = CUmemPoolProps { allocType: PINNED, location: place.to_c(), ..Default::default() };
    stream.capture_with(|graph, after| graph.add_allocation(after, request(properties, size, Vec::new())?))
}

unsafe fn add_allocation_node(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: *const CUgraphNode,
    count: usize,
    parameters: &mut CUDA_MEM_ALLOC_NODE_PARAMS,
) -> Result {
    // SAFETY: the caller vouches for the array and the parameters.
    out.set_handle(unsafe { add_allocation(&graph, &dependencies(after, null(), count)?, parameters) }?)
}

unsafe fn add_free_node(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: *const CUgraphNode,
    count: usize,
    address: CUdeviceptr,
) -> Result {
    // SAFETY: the caller vouches for the array.
    out.set_handle(graph.add_free(&unsafe { dependencies(after, null(), count) }?, address)?)
}

unsafe fn attribute(device: &Device, which: Attribute, out: *mut c_void) -> Result {
    let totals = ledger::totals(device, |totals| *totals);
    // SAFETY: each attribute has 64 bits, and the caller gives room for them.
    unsafe { Out::<u64>::from_c(out.cast::<u64>()) }?.set(match which {
        Attribute::CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT => totals.used.current,
        Attribute::CU_GRAPH_MEM_ATTR_USED_MEM_HIGH => totals.used.highest,
        Attribute::CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT => totals.reserved.current,
        Attribute::CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH => totals.reserved.highest,
        _ => {
            return Err(
                Error::INVALID_VALUE.because(format_args!("graph memory has no attribute {}", which.0))
            );
        }
    })
}

unsafe fn reset_attribute(device: &Device, which: Attribute, value: *mut c_void) -> Result {
    // SAFETY: each attribute has 64 bits.
    let is_zero = unsafe { convert::slice(value.cast::<u8>(), size_of::<u64>()) }? == [0; 8];
    ledger::totals(device, |totals| {
        let usage = match which {
            Attribute::CU_GRAPH_MEM_ATTR_USED_MEM_HIGH if is_zero => &mut totals.used,
            Attribute::CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH if is_zero => &mut totals.reserved,
            _ => return Err(Error::INVALID_VALUE.because("only a high-water mark can be set, and only to 0")),
        };
        usage.highest = usage.current;
        Ok(())
    })
}

fn trim(device: &Device) -> Result {
    ledger::trim(Some(device));
    Ok(())
}
