//! Fills.

use cuda_sys::driver::CUdeviceptr;

use crate::error::Result;
use crate::runtime::copy::Mode::{self, Asynchronous, Synchronous};
use crate::runtime::copy::Region;
use crate::runtime::fill::Fill;
use crate::runtime::stream::Stream;

super::entry_points! {
    cuMemsetD8_v2 => row::<u8>(to, value, count, stream; Synchronous),
    cuMemsetD16_v2 => row::<u16>(to, value, count, stream; Synchronous),
    cuMemsetD32_v2 => row::<u32>(to, value, count, stream; Synchronous),
    cuMemsetD8Async => row::<u8>(to, value, count, stream; Asynchronous),
    cuMemsetD16Async => row::<u16>(to, value, count, stream; Asynchronous),
    cuMemsetD32Async => row::<u32>(to, value, count, stream; Asynchronous),
    cuMemsetD2D8_v2 => plane::<u8>(to, pitch, value, columns, rows, stream; Synchronous),
    cuMemsetD2D16_v2 => plane::<u16>(to, pitch, value, columns, rows, stream; Synchronous),
    cuMemsetD2D32_v2 => plane::<u32>(to, pitch, value, columns, rows, stream; Synchronous),
    cuMemsetD2D8Async => plane::<u8>(to, pitch, value, columns, rows, stream; Asynchronous),
    cuMemsetD2D16Async => plane::<u16>(to, pitch, value, columns, rows, stream; Asynchronous),
    cuMemsetD2D32Async => plane::<u32>(to, pitch, value, columns, rows, stream; Asynchronous),
}

fn row<T: Into<u32>>(address: CUdeviceptr, value: T, count: usize, stream: Stream, mode: Mode) -> Result {
    plane(address, 0, value, count, 1, stream, mode)
}

fn plane<T: Into<u32>>(
    address: CUdeviceptr,
    pitch: usize,
    value: T,
    columns: usize,
    rows: usize,
    stream: Stream,
    mode: Mode,
) -> Result {
    let fill = Fill {
        to: Region { address, row_pitch: pitch as u64, slice_pitch: 0 },
        value: value.into(),
        value_bytes: size_of::<T>() as u64,
        columns: columns as u64,
        rows: rows as u64,
    };
    fill.submit(&stream, mode)
}
