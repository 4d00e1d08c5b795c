//! The level-1 routines that change vectors.

use crate::argument::Pointer;
use crate::error::Result;
use crate::handle::Handle;
use crate::kernel::{Kernel, VECTORS, blocks, parameter};
use crate::operand::{Element, Vector, check_execution};

const THREADS: u32 = 256;

routines! {
    cublasScopy_v2 | cublasScopy_v2_64 | cublasDcopy_v2 | cublasDcopy_v2_64 =>
        |handle, n, x, incx, y, incy| apply(handle, "copy", n, [(x, incx), (y, incy)], &[]),
    cublasCopyEx | cublasCopyEx_64 => |handle, n, x, x_type, incx, y, y_type, incy| {
        apply(handle, "copy", n, [(x.of(x_type), incx), (y.of(y_type), incy)], &[])
    },
    cublasSswap_v2 | cublasSswap_v2_64 | cublasDswap_v2 | cublasDswap_v2_64 =>
        |handle, n, x, incx, y, incy| apply(handle, "swap", n, [(x, incx), (y, incy)], &[]),
    cublasSwapEx | cublasSwapEx_64 => |handle, n, x, x_type, incx, y, y_type, incy| {
        apply(handle, "swap", n, [(x.of(x_type), incx), (y.of(y_type), incy)], &[])
    },
    cublasSscal_v2 | cublasSscal_v2_64 | cublasDscal_v2 | cublasDscal_v2_64 =>
        |handle, n, alpha, x, incx| scale(handle, n, alpha, x, incx),
    cublasScalEx | cublasScalEx_64 => |handle, n, alpha, alpha_type, x, x_type, incx, execution| {
        check_execution(x_type, execution)?;
        scale(handle, n, alpha.of(alpha_type), x.of(x_type), incx)
    },
    cublasSaxpy_v2 | cublasSaxpy_v2_64 | cublasDaxpy_v2 | cublasDaxpy_v2_64 =>
        |handle, n, alpha, x, incx, y, incy| apply(handle, "axpy", n, [(x, incx), (y, incy)], &[("alpha", alpha)]),
    cublasAxpyEx | cublasAxpyEx_64 => |handle, n, alpha, alpha_type, x, x_type, incx, y, y_type, incy, execution| {
        check_execution(x_type, execution)?;
        apply(handle, "axpy", n, [(x.of(x_type), incx), (y.of(y_type), incy)], &[("alpha", alpha.of(alpha_type))])
    },
    cublasSrot_v2 | cublasSrot_v2_64 | cublasDrot_v2 | cublasDrot_v2_64 =>
        |handle, n, x, incx, y, incy, c, s| apply(handle, "rotate", n, [(x, incx), (y, incy)], &[("c", c), ("s", s)]),
    cublasRotEx | cublasRotEx_64 => |handle, n, x, x_type, incx, y, y_type, incy, c, s, ty, execution| {
        check_execution(x_type, execution)?;
        let vectors = [(x.of(x_type), incx), (y.of(y_type), incy)];
        apply(handle, "rotate", n, vectors, &[("c", c.of(ty)), ("s", s.of(ty))])
    },
    cublasSrotm_v2 | cublasSrotm_v2_64 | cublasDrotm_v2 | cublasDrotm_v2_64 =>
        |handle, n, x, incx, y, incy, matrix| rotate_modified(handle, n, [(x, incx), (y, incy)], matrix),
    cublasRotmEx | cublasRotmEx_64 => |handle, n, x, x_type, incx, y, y_type, incy, matrix, ty, execution| {
        check_execution(x_type, execution)?;
        rotate_modified(handle, n, [(x.of(x_type), incx), (y.of(y_type), incy)], matrix.of(ty))
    },
}

fn scale(handle: &Handle, n: i64, alpha: Pointer, x: Pointer, step: i64) -> Result {
    apply(handle, "scale", if step > 0 { n } else { 0 }, [(x, step); 2], &[("alpha", alpha)])
}

fn rotate_modified(handle: &Handle, n: i64, vectors: [(Pointer, i64); 2], matrix: Pointer) -> Result {
    apply(handle, "rotate_modified", n, vectors, &[0, 1, 2, 3, 4].map(|index| ("param", matrix.at(index))))
}

fn apply(
    handle: &Handle,
    kernel: &'static str,
    n: i64,
    [(x, x_step), (y, y_step)]: [(Pointer, i64); 2],
    scalars: &[(&str, Pointer)],
) -> Result {
    let element = Element::of(x.ty)?;
    let (x, y) = (Vector::new("x", x, x_step, n, element)?, Vector::new("y", y, y_step, n, element)?);
    if n <= 0 {
        return Ok(());
    }
    let scalars = scalars.iter().map(|&(name, scalar)| handle.scalar(name, scalar, element));
    let scalars = scalars.collect::<Result<Vec<_>>>()?;
    let parameters = [parameter(&n), parameter(&x), parameter(&y)].into_iter();
    let parameters: Vec<_> = parameters.chain(scalars.iter().map(parameter)).collect();
    let kernel = Kernel { source: &VECTORS, name: kernel, block: [THREADS, 1] };
    kernel.launch(element, handle.stream, [blocks(n, THREADS.into()), 1], &parameters)
}
