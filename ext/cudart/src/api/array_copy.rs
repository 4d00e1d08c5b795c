//! The copies that name an array and count in bytes.

use std::ffi::c_void;
use std::ptr::null_mut;

use cuda_sys::driver::CUmemorytype;
use cuda_sys::runtime::*;

use super::array::Info;
use super::copy::{End, WRONG_DIRECTION, describe, ends, submit};
use super::order::{Order, both_orders};
use crate::error::{INVALID_VALUE, Result, explained};

both_orders! {
    cudaMemcpy2DToArray | cudaMemcpy2DToArrayAsync(to, x, y, from, pitch, width, height, kind) => write_rectangle,
    cudaMemcpy2DFromArray | cudaMemcpy2DFromArrayAsync(to, pitch, from, x, y, width, height, kind) => read_rectangle,
    cudaMemcpyToArray | cudaMemcpyToArrayAsync(to, x, y, from, count, kind) => write_run,
    cudaMemcpyFromArray | cudaMemcpyFromArrayAsync(to, from, x, y, count, kind) => read_run,
}

c_api::implement! {
    cudaMemcpy2DArrayToArray => |to, to_x, to_y, from, from_x, from_y, width, height, kind, stream| {
        let sides = [in_array(to, to_x, to_y), in_array(from, from_x, from_y)];
        rectangle(sides, [width, height], kind, Order::Blocking(stream))
    },
    cudaMemcpyArrayToArray => |to, to_x, to_y, from, from_x, from_y, count, kind, stream| {
        run([in_array(to, to_x, to_y), in_array(from, from_x, from_y)], count, kind, Order::Blocking(stream))
    },
}

fn in_array(array: cudaArray_const_t, x: usize, y: usize) -> End {
    End {
        array: Some(array.cast_mut()),
        origin: cudaPos { x, y, z: 0 },
        memory: in_memory(null_mut(), 0).memory,
    }
}

fn in_memory(start: *const c_void, pitch: usize) -> End {
    let memory = cudaPitchedPtr { ptr: start.cast_mut(), pitch, xsize: 0, ysize: 0 };
    End { array: None, origin: cudaPos::default(), memory }
}

#[allow(clippy::too_many_arguments, reason = "the C function has them")]
unsafe fn write_rectangle(
    to: cudaArray_t,
    x: usize,
    y: usize,
    from: *const c_void,
    pitch: usize,
    width: usize,
    height: usize,
    kind: cudaMemcpyKind,
    order: Order,
) -> Result<()> {
    rectangle([in_array(to, x, y), in_memory(from, pitch)], [width, height], kind, order)
}

#[allow(clippy::too_many_arguments, reason = "the C function has them")]
unsafe fn read_rectangle(
    to: *mut c_void,
    pitch: usize,
    from: cudaArray_const_t,
    x: usize,
    y: usize,
    width: usize,
    height: usize,
    kind: cudaMemcpyKind,
    order: Order,
) -> Result<()> {
    rectangle([in_memory(to, pitch), in_array(from, x, y)], [width, height], kind, order)
}

unsafe fn write_run(
    to: cudaArray_t,
    x: usize,
    y: usize,
    from: *const c_void,
    count: usize,
    kind: cudaMemcpyKind,
    order: Order,
) -> Result<()> {
    run([in_array(to, x, y), in_memory(from, 0)], count, kind, order)
}

unsafe fn read_run(
    to: *mut c_void,
    from: cudaArray_const_t,
    x: usize,
    y: usize,
    count: usize,
    kind: cudaMemcpyKind,
    order: Order,
) -> Result<()> {
    run([in_memory(to, 0), in_array(from, x, y)], count, kind, order)
}

fn rectangle(
    sides @ [to, from]: [End; 2],
    [width, height]: [usize; 2],
    kind: cudaMemcpyKind,
    order: Order,
) -> Result<()> {
    let (source, target) = ends(kind)?;
    if [(to, target), (from, source)]
        .iter()
        .any(|(side, memory)| side.array.is_some() && *memory == CUmemorytype::CU_MEMORYTYPE_HOST)
    {
        return Err(WRONG_DIRECTION);
    }
    submit(&describe(sides, cudaExtent { width, height, depth: 1 }, kind)?, order)
}

/// Copies bytes that go on from the end of an array's row to the start of the next.
fn run(mut sides: [End; 2], mut count: usize, kind: cudaMemcpyKind, order: Order) -> Result<()> {
    let rows = [row_bytes(&sides[0], count)?, row_bytes(&sides[1], count)?];
    while count > 0 {
        let rests = sides.iter().zip(rows).filter_map(|(side, row)| Some(row? - side.origin.x));
        let width = rests.fold(count, usize::min);
        let height = if rows.iter().flatten().all(|&row| row == width) { count / width } else { 1 };
        sides.iter_mut().for_each(|side| side.memory.pitch = width);
        rectangle(sides, [width, height], kind, order)?;

        count -= width * height;
        for (End { origin, memory, .. }, row) in sides.iter_mut().zip(rows) {
            match (row, origin.x + width * height) {
                (Some(row), end) => (origin.x, origin.y) = (end % row, origin.y + end / row),
                (None, end) => memory.ptr = memory.ptr.wrapping_byte_add(end),
            }
        }
    }
    Ok(())
}

/// The size of a row, if the side is an array. It must have `count` bytes from its origin on.
fn row_bytes(side: &End, count: usize) -> Result<Option<usize>> {
    let Some(array) = side.array else { return Ok(None) };
    let (info, cudaPos { x, y, .. }) = (Info::of(array)?, side.origin);
    let (row, rows) = (info.extent.width * info.texel_bytes(), info.extent.height.max(1));
    if x >= row || y >= rows || count > (rows - y) * row - x {
        let message = format_args!(
            "{count} bytes from byte {x} of row {y} run past an array of {rows} rows of {row} bytes"
        );
        return Err(explained(INVALID_VALUE, message));
    }
    Ok(Some(row))
}
