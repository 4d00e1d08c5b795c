//! Copies of linear and pitched memory, and of device variables.

use std::ffi::{c_int, c_void};

use cuda_sys::driver::{CUDA_MEMCPY3D, CUcontext, CUdeviceptr, CUmemorytype};
use cuda_sys::runtime::*;

use super::order::{Order, both_orders, in_order};
use crate::driver::load;
use crate::error::{INVALID_VALUE, Result, explained};
use crate::{context, registry};

const HOST: CUmemorytype = CUmemorytype::CU_MEMORYTYPE_HOST;
const DEVICE: CUmemorytype = CUmemorytype::CU_MEMORYTYPE_DEVICE;
/// The driver tells from the address.
const EITHER: CUmemorytype = CUmemorytype::CU_MEMORYTYPE_UNIFIED;

pub(super) const WRONG_DIRECTION: cudaError_t = cudaError_t::cudaErrorInvalidMemcpyDirection;

both_orders! {
    cudaMemcpy | cudaMemcpyAsync(to, from, count, kind) => copy,
    cudaMemcpy2D | cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind) => copy_2d,
    cudaMemcpy3D | cudaMemcpy3DAsync(parameters) => copy_3d,
    cudaMemcpy3DPeer | cudaMemcpy3DPeerAsync(parameters) => copy_3d_between_devices,
    cudaMemcpyToSymbol | cudaMemcpyToSymbolAsync(symbol, from, count, offset, kind) => copy_to_symbol,
    cudaMemcpyFromSymbol | cudaMemcpyFromSymbolAsync(to, symbol, count, offset, kind) => copy_from_symbol,
}

forward! {
    cudaMemcpyPeer(to, to_device, from, from_device, count) =>
        cuMemcpyPeer(to as _, primary(to_device)?, from as _, primary(from_device)?, count),
    cudaMemcpyPeerAsync(to, to_device, from, from_device, count, stream) =>
        cuMemcpyPeerAsync(to as _, primary(to_device)?, from as _, primary(from_device)?, count, stream),
}

fn primary(ordinal: c_int) -> Result<CUcontext> {
    context::primary(context::device(ordinal)?)
}

/// The kinds of memory at the source and at the destination.
pub(super) fn ends(kind: cudaMemcpyKind) -> Result<(CUmemorytype, CUmemorytype)> {
    match kind {
        cudaMemcpyKind::cudaMemcpyHostToHost => Ok((HOST, HOST)),
        cudaMemcpyKind::cudaMemcpyHostToDevice => Ok((HOST, DEVICE)),
        cudaMemcpyKind::cudaMemcpyDeviceToHost => Ok((DEVICE, HOST)),
        cudaMemcpyKind::cudaMemcpyDeviceToDevice => Ok((DEVICE, DEVICE)),
        cudaMemcpyKind::cudaMemcpyDefault => Ok((EITHER, EITHER)),
        _ => Err(WRONG_DIRECTION),
    }
}

unsafe fn copy(
    to: *mut c_void,
    from: *const c_void,
    count: usize,
    kind: cudaMemcpyKind,
    order: Order,
) -> Result<()> {
    context::enter()?;
    let (target, source) = (to as CUdeviceptr, from as CUdeviceptr);
    match ends(kind)? {
        _ if count == 0 => Ok(()),
        (HOST, DEVICE) => in_order!(
            order,
            cuMemcpyHtoD_v2 | cuMemcpyHtoD_v2_ptds | cuMemcpyHtoDAsync_v2(target, from, count)
        ),
        (DEVICE, HOST) => {
            in_order!(order, cuMemcpyDtoH_v2 | cuMemcpyDtoH_v2_ptds | cuMemcpyDtoHAsync_v2(to, source, count))
        }
        (DEVICE, DEVICE) => in_order!(
            order,
            cuMemcpyDtoD_v2 | cuMemcpyDtoD_v2_ptds | cuMemcpyDtoDAsync_v2(target, source, count)
        ),
        _ => in_order!(order, cuMemcpy | cuMemcpy_ptds | cuMemcpyAsync(target, source, count)),
    }
}

#[allow(clippy::too_many_arguments, reason = "the C function has them")]
unsafe fn copy_2d(
    to: *mut c_void,
    to_pitch: usize,
    from: *const c_void,
    from_pitch: usize,
    width: usize,
    height: usize,
    kind: cudaMemcpyKind,
    order: Order,
) -> Result<()> {
    let rows = |ptr, pitch| cudaPitchedPtr { ptr, pitch, xsize: width, ysize: height };
    let parameters = cudaMemcpy3DParms {
        srcPtr: rows(from.cast_mut(), from_pitch),
        dstPtr: rows(to, to_pitch),
        extent: cudaExtent { width, height, depth: 1 },
        kind,
        ..Default::default()
    };
    // SAFETY: it is the same memory.
    unsafe { copy_3d(&parameters, order) }
}

/// Addresses are unified, so they tell the driver which devices are meant.
unsafe fn copy_3d_between_devices(parameters: *const cudaMemcpy3DPeerParms, order: Order) -> Result<()> {
    // SAFETY: the program passes its parameters.
    let cudaMemcpy3DPeerParms {
        srcArray,
        srcPos,
        srcPtr,
        srcDevice,
        dstArray,
        dstPos,
        dstPtr,
        dstDevice,
        extent,
    } = unsafe { load(parameters) }?;
    context::device(srcDevice)?;
    context::device(dstDevice)?;
    let kind = cudaMemcpyKind::cudaMemcpyDeviceToDevice;
    let parameters = cudaMemcpy3DParms { srcArray, srcPos, srcPtr, dstArray, dstPos, dstPtr, extent, kind };
    // SAFETY: it is the same memory.
    unsafe { copy_3d(&parameters, order) }
}

unsafe fn copy_3d(parameters: *const cudaMemcpy3DParms, order: Order) -> Result<()> {
    // SAFETY: the program passes its parameters.
    submit(&driver_form(&unsafe { load(parameters) }?)?, order)
}

pub(super) fn submit(copy: &CUDA_MEMCPY3D, order: Order) -> Result<()> {
    context::enter()?;
    in_order!(order, cuMemcpy3D_v2 | cuMemcpy3D_v2_ptds | cuMemcpy3DAsync_v2(copy))
}

/// One side of a copy: an array, or else pitched memory. Along a row, the origin counts bytes.
#[derive(Clone, Copy)]
pub(super) struct End {
    pub array: Option<cudaArray_t>,
    pub memory: cudaPitchedPtr,
    pub origin: cudaPos,
}

/// The same copy, as the driver describes it. The runtime counts an array's texels, and the driver its bytes.
pub(super) fn driver_form(parameters: &cudaMemcpy3DParms) -> Result<CUDA_MEMCPY3D> {
    let cudaMemcpy3DParms { srcArray, srcPos, srcPtr, dstArray, dstPos, dstPtr, mut extent, kind } =
        *parameters;
    let mut unit = None;
    let mut end = |array: cudaArray_t, memory: cudaPitchedPtr, mut origin: cudaPos| {
        if array.is_null() {
            return Ok(End { array: None, memory, origin });
        }
        let texel = super::array::Info::of(array)?.texel_bytes();
        if !memory.ptr.is_null() {
            return Err(explained(INVALID_VALUE, "a side of a copy is an array or a pointer, not both"));
        }
        if *unit.get_or_insert(texel) != texel {
            return Err(explained(INVALID_VALUE, "the arrays of a copy must have texels of one size"));
        }
        origin.x = origin.x.saturating_mul(texel);
        Ok(End { array: Some(array), memory, origin })
    };
    let sides = [end(dstArray, dstPtr, dstPos)?, end(srcArray, srcPtr, srcPos)?];
    extent.width = extent.width.saturating_mul(unit.unwrap_or(1));
    describe(sides, extent, kind)
}

/// A copy of so many bytes, rows and slices. An array is on the device, whatever `kind` says.
pub(super) fn describe(
    [to, from]: [End; 2],
    extent: cudaExtent,
    kind: cudaMemcpyKind,
) -> Result<CUDA_MEMCPY3D> {
    let (source, target) = ends(kind)?;
    // Programs give a single row any pitch, such as zero.
    let has_rows = extent.height.saturating_mul(extent.depth) > 1;
    if has_rows && [to, from].iter().any(|side| side.array.is_none() && extent.width > side.memory.pitch) {
        return Err(cudaError_t::cudaErrorInvalidPitchValue);
    }
    Ok(CUDA_MEMCPY3D {
        srcXInBytes: from.origin.x,
        srcY: from.origin.y,
        srcZ: from.origin.z,
        srcMemoryType: from.array.map_or(source, |_| CUmemorytype::CU_MEMORYTYPE_ARRAY),
        srcHost: from.memory.ptr,
        srcDevice: from.memory.ptr as CUdeviceptr,
        srcArray: from.array.unwrap_or_default().cast(),
        srcPitch: from.memory.pitch,
        srcHeight: from.memory.ysize,
        dstXInBytes: to.origin.x,
        dstY: to.origin.y,
        dstZ: to.origin.z,
        dstMemoryType: to.array.map_or(target, |_| CUmemorytype::CU_MEMORYTYPE_ARRAY),
        dstHost: to.memory.ptr,
        dstDevice: to.memory.ptr as CUdeviceptr,
        dstArray: to.array.unwrap_or_default().cast(),
        dstPitch: to.memory.pitch,
        dstHeight: to.memory.ysize,
        WidthInBytes: extent.width,
        Height: extent.height,
        Depth: extent.depth,
        ..Default::default()
    })
}

unsafe fn copy_to_symbol(
    symbol: *const c_void,
    from: *const c_void,
    count: usize,
    offset: usize,
    kind: cudaMemcpyKind,
    order: Order,
) -> Result<()> {
    let to = part_of_variable(symbol, offset, count, ends(kind)?.1)?;
    // SAFETY: the program vouches for `from`.
    unsafe { copy(to, from, count, kind, order) }
}

unsafe fn copy_from_symbol(
    to: *mut c_void,
    symbol: *const c_void,
    count: usize,
    offset: usize,
    kind: cudaMemcpyKind,
    order: Order,
) -> Result<()> {
    let from = part_of_variable(symbol, offset, count, ends(kind)?.0)?;
    // SAFETY: the program vouches for `to`.
    unsafe { copy(to, from, count, kind, order) }
}

/// The address of `count` bytes at `offset` in a variable, which the copy takes to be in memory `end`.
pub(super) fn part_of_variable(
    symbol: *const c_void,
    offset: usize,
    count: usize,
    end: CUmemorytype,
) -> Result<*mut c_void> {
    if end == HOST {
        return Err(WRONG_DIRECTION);
    }
    let (address, size) = registry::variable(symbol)?;
    if offset.checked_add(count).is_none_or(|end| end > size) {
        let message = format_args!(
            "a copy of {count} bytes at offset {offset} runs past the end of a {size}-byte variable; copy fewer bytes"
        );
        return Err(explained(INVALID_VALUE, message));
    }
    Ok((address as usize + offset) as *mut c_void)
}
