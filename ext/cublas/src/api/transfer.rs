//! Copies of vectors and matrices between the host and the device.

use std::ffi::c_void;

use cuda_sys::driver::{CUDA_MEMCPY2D, CUmemorytype, CUstream};

use crate::context;
use crate::error::Result;
use crate::operand::check_sizes;
use crate::sys::cublasStatus_t;

c_api::implement! {
    cublasSetVector | cublasSetVector_64 | cublasGetVector | cublasGetVector_64 =>
        |n, size, from, from_step, to, to_step| copy([1, n, size], (from, from_step), (to, to_step), None),
    cublasSetVectorAsync | cublasSetVectorAsync_64 | cublasGetVectorAsync | cublasGetVectorAsync_64 =>
        |n, size, from, from_step, to, to_step, stream| {
            copy([1, n, size], (from, from_step), (to, to_step), Some(stream))
        },
    cublasSetMatrix | cublasSetMatrix_64 | cublasGetMatrix | cublasGetMatrix_64 =>
        |rows, columns, size, from, lda, to, ldb| copy([rows, columns, size], (from, lda), (to, ldb), None),
    cublasSetMatrixAsync | cublasSetMatrixAsync_64 | cublasGetMatrixAsync | cublasGetMatrixAsync_64 =>
        |rows, columns, size, from, lda, to, ldb, stream| {
            copy([rows, columns, size], (from, lda), (to, ldb), Some(stream))
        },
}

/// A vector is a matrix of one row. Without a stream, the copy is synchronous.
fn copy<I: Into<i64>>(
    shape: [I; 3],
    (from, from_step): (*const c_void, I),
    (to, to_step): (*mut c_void, I),
    stream: Option<CUstream>,
) -> Result {
    let ([rows, columns, size], steps) = (shape.map(I::into), [from_step, to_step].map(I::into));
    check_sizes([("the number of rows", rows), ("the length", columns)])?;
    require!(size > 0, "the size of an element is {size}, and must be positive");
    let least = if columns > 1 { rows.max(1) } else { 1 };
    for step in steps {
        require!(step >= least, "an increment or leading dimension is {step}, and must be at least {least}");
    }
    if rows == 0 || columns == 0 {
        return Ok(());
    }
    context::current()?;

    let bytes = |elements: i64| elements.saturating_mul(size) as usize;
    let (from, to) = (from as u64, to as u64);
    let copied = if columns == 1 || steps == [rows; 2] {
        let bytes = bytes(rows.saturating_mul(columns));
        match stream {
            Some(stream) => driver!(cuMemcpyAsync(to, from, bytes, stream)),
            None => driver!(cuMemcpy(to, from, bytes)),
        }
    } else {
        let plane = CUDA_MEMCPY2D {
            srcMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            srcDevice: from,
            srcPitch: bytes(steps[0]),
            dstMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            dstDevice: to,
            dstPitch: bytes(steps[1]),
            WidthInBytes: bytes(rows),
            Height: columns as usize,
            ..Default::default()
        };
        match stream {
            Some(stream) => driver!(cuMemcpy2DAsync_v2(&plane, stream)),
            None => driver!(cuMemcpy2DUnaligned_v2(&plane)),
        }
    };
    copied.map_err(|mut error| {
        error.status = cublasStatus_t::CUBLAS_STATUS_MAPPING_ERROR;
        error
    })
}
