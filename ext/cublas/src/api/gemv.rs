//! Products of a matrix and a vector.

use crate::argument::Pointer;
use crate::error::Result;
use crate::handle::Handle;
use crate::operand::{Element, Matrices, Stored, check_sizes, transposes};
use crate::product::Product;
use crate::sys::cublasOperation_t;

routines! {
    cublasSgemv_v2 | cublasSgemv_v2_64 | cublasDgemv_v2 | cublasDgemv_v2_64 =>
        |handle, operation, m, n, alpha, a, lda, x, incx, beta, y, incy| {
            gemv(handle, operation, [m, n], [alpha, beta], [(a, lda, 0), (x, incx, 0), (y, incy, 0)], 1)
        },
    cublasSgemvBatched | cublasSgemvBatched_64 | cublasDgemvBatched | cublasDgemvBatched_64
    | cublasHSHgemvBatched | cublasHSHgemvBatched_64 | cublasHSSgemvBatched | cublasHSSgemvBatched_64
    | cublasTSTgemvBatched | cublasTSTgemvBatched_64 | cublasTSSgemvBatched | cublasTSSgemvBatched_64 =>
        |handle, operation, m, n, alpha, a, lda, x, incx, beta, y, incy, count| {
            gemv(handle, operation, [m, n], [alpha, beta], [(a, lda, 0), (x, incx, 0), (y, incy, 0)], count)
        },
    cublasSgemvStridedBatched | cublasSgemvStridedBatched_64
    | cublasDgemvStridedBatched | cublasDgemvStridedBatched_64
    | cublasHSHgemvStridedBatched | cublasHSHgemvStridedBatched_64
    | cublasHSSgemvStridedBatched | cublasHSSgemvStridedBatched_64
    | cublasTSTgemvStridedBatched | cublasTSTgemvStridedBatched_64
    | cublasTSSgemvStridedBatched | cublasTSSgemvStridedBatched_64 =>
        |handle, operation, m, n, alpha, a, lda, a_stride, x, incx, x_stride, beta, y, incy, y_stride, count| {
            let operands = [(a, lda, a_stride), (x, incx, x_stride), (y, incy, y_stride)];
            gemv(handle, operation, [m, n], [alpha, beta], operands, count)
        },
}

fn gemv(
    handle: &Handle,
    operation: cublasOperation_t,
    [m, n]: [i64; 2],
    [alpha, beta]: [Pointer; 2],
    [a, x, y]: [Stored; 3],
    count: i64,
) -> Result {
    check_sizes([("m", m), ("n", n), ("the batch count", count)])?;
    let element = Element::of(a.0.ty)?;
    let (m, k) = if transposes(operation)? { (n, m) } else { (m, n) };
    let product = Product {
        m,
        // Unlike gemm, gemv leaves y alone when there is nothing to sum.
        n: k.min(1),
        k,
        a: Matrices::new("A", a, operation, [m, k], element)?,
        b: Matrices::column("x", x, k, element)?,
        c: Matrices::column("y", y, m, element)?,
        alpha: handle.scalar("alpha", alpha, element)?,
        beta: handle.scalar("beta", beta, element)?,
    };
    product.run(element, handle.stream, count)
}
