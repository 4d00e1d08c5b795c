//! Filling memory with a byte.

use std::ffi::{c_int, c_void};

use cuda_sys::driver::CUdeviceptr;
use cuda_sys::runtime::{cudaExtent, cudaPitchedPtr};

use super::order::{Order, both_orders, in_order};
use crate::context;
use crate::error::{INVALID_VALUE, Result};

both_orders! {
    cudaMemset | cudaMemsetAsync(to, value, count) => fill,
    cudaMemset2D | cudaMemset2DAsync(to, pitch, value, width, height) => fill_2d,
    cudaMemset3D | cudaMemset3DAsync(to, value, extent) => fill_3d,
}

unsafe fn fill(to: *mut c_void, value: c_int, count: usize, order: Order) -> Result<()> {
    context::enter()?;
    if count == 0 {
        return Ok(());
    }
    in_order!(
        order,
        cuMemsetD8_v2 | cuMemsetD8_v2_ptds | cuMemsetD8Async(to as CUdeviceptr, value as u8, count)
    )
}

unsafe fn fill_2d(
    to: *mut c_void,
    pitch: usize,
    value: c_int,
    width: usize,
    height: usize,
    order: Order,
) -> Result<()> {
    let to = cudaPitchedPtr { ptr: to, pitch, xsize: width, ysize: height };
    // SAFETY: it is the same memory.
    unsafe { fill_3d(to, value, cudaExtent { width, height, depth: 1 }, order) }
}

unsafe fn fill_3d(to: cudaPitchedPtr, value: c_int, extent: cudaExtent, order: Order) -> Result<()> {
    context::enter()?;
    let cudaExtent { width, height, depth } = extent;
    if [width, height, depth].contains(&0) {
        return Ok(());
    }
    if depth > 1 && height > to.ysize {
        return Err(INVALID_VALUE);
    }
    // Whole slices follow each other, and make one tall rectangle.
    let (slices, rows) = if height == to.ysize {
        (1, height.checked_mul(depth).ok_or(INVALID_VALUE)?)
    } else {
        (depth, height)
    };
    // The last slice goes first: if it is out of bounds, nothing has been written.
    (0..slices).rev().try_for_each(|slice| {
        let start = || slice.checked_mul(to.ysize)?.checked_mul(to.pitch)?.checked_add(to.ptr as usize);
        let start = start().ok_or(INVALID_VALUE)? as CUdeviceptr;
        in_order!(
            order,
            cuMemsetD2D8_v2
                | cuMemsetD2D8_v2_ptds
                | cuMemsetD2D8Async(start, to.pitch, value as u8, width, rows)
        )
    })
}
