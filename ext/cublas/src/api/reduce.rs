//! The level-1 routines that make one number of a vector.

use crate::argument::Pointer;
use crate::error::Result;
use crate::handle::Handle;
use crate::kernel::{Kernel, REDUCE, blocks, parameter};
use crate::operand::{Element, Vector, check_execution};
use crate::scratch::TALLY_BYTES;
use crate::sys::cudaDataType;

const THREADS: u32 = 128;
/// Fewer elements are not worth another block.
const SHORTEST_RUN: i64 = 8192;
/// A tally takes at most 32 bytes.
const MOST_BLOCKS: i64 = TALLY_BYTES as i64 / 32;

routines! {
    cublasSdot_v2 | cublasSdot_v2_64 | cublasDdot_v2 | cublasDdot_v2_64 =>
        |handle, n, x, incx, y, incy, result| reduce(handle, "dot", n, [(x, incx), (y, incy)], result),
    cublasDotEx | cublasDotEx_64 | cublasDotcEx | cublasDotcEx_64 =>
        |handle, n, x, x_type, incx, y, y_type, incy, result, ty, execution| {
            check_execution(x_type, execution)?;
            reduce(handle, "dot", n, [(x.of(x_type), incx), (y.of(y_type), incy)], sum(result, ty)?)
        },
    cublasSasum_v2 | cublasSasum_v2_64 | cublasDasum_v2 | cublasDasum_v2_64 =>
        |handle, n, x, incx, result| reduce_one(handle, "absolute_sum", n, x, incx, result),
    cublasAsumEx | cublasAsumEx_64 => |handle, n, x, x_type, incx, result, ty, execution| {
        check_execution(x_type, execution)?;
        reduce_one(handle, "absolute_sum", n, x.of(x_type), incx, sum(result, ty)?)
    },
    cublasSnrm2_v2 | cublasSnrm2_v2_64 | cublasDnrm2_v2 | cublasDnrm2_v2_64 =>
        |handle, n, x, incx, result| reduce_one(handle, "norm", n, x, incx, result),
    cublasNrm2Ex | cublasNrm2Ex_64 => |handle, n, x, x_type, incx, result, ty, execution| {
        check_execution(x_type, execution)?;
        reduce_one(handle, "norm", n, x.of(x_type), incx, sum(result, ty)?)
    },
    cublasIsamax_v2 | cublasIsamax_v2_64 | cublasIdamax_v2 | cublasIdamax_v2_64 =>
        |handle, n, x, incx, result| reduce_one(handle, "largest", n, x, incx, result),
    cublasIamaxEx | cublasIamaxEx_64 =>
        |handle, n, x, x_type, incx, result| reduce_one(handle, "largest", n, x.of(x_type), incx, result),
    cublasIsamin_v2 | cublasIsamin_v2_64 | cublasIdamin_v2 | cublasIdamin_v2_64 =>
        |handle, n, x, incx, result| reduce_one(handle, "smallest", n, x, incx, result),
    cublasIaminEx | cublasIaminEx_64 =>
        |handle, n, x, x_type, incx, result| reduce_one(handle, "smallest", n, x.of(x_type), incx, result),
}

/// As in `kernels/reduce.c`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Reduction {
    n: i64,
    run: i64,
    x: Vector,
    y: Vector,
    tallies: u64,
    result: u64,
    launch: Launch,
    format: i32,
}

#[repr(C)]
#[derive(Clone, Copy)]
enum Launch {
    Whole,
    First,
    Second,
}

/// A result of integer type would be taken for a position.
fn sum(result: Pointer, ty: cudaDataType) -> Result<Pointer> {
    Element::of(ty).map(|_| result.of(ty))
}

/// With one vector, a step that is not positive gives zero.
fn reduce_one(
    handle: &Handle,
    kernel: &'static str,
    n: i64,
    x: Pointer,
    step: i64,
    result: Pointer,
) -> Result {
    reduce(handle, kernel, if step > 0 { n } else { 0 }, [(x, step); 2], result)
}

fn reduce(
    handle: &Handle,
    kernel: &'static str,
    n: i64,
    [(x, x_step), (y, y_step)]: [(Pointer, i64); 2],
    result: Pointer,
) -> Result {
    let (n, element) = (n.max(0), Element::of(x.ty)?);
    let (x, y) = (Vector::new("x", x, x_step, n, element)?, Vector::new("y", y, y_step, n, element)?);
    let format = match result.ty {
        cudaDataType::CUDA_R_32I | cudaDataType::CUDA_R_64I => result.size() as i32,
        ty => element.format("the result", ty)? as i32,
    };
    let kernel = Kernel { source: &REDUCE, name: kernel, block: [THREADS, 1] };
    let launch =
        |blocks, work: Reduction| kernel.launch(element, handle.stream, [blocks, 1], &[parameter(&work)]);

    handle.with_on_device([("the result", result, 1)], false, |[result]| {
        let whole = Reduction { n, run: n, x, y, tallies: 0, result, launch: Launch::Whole, format };
        if n <= SHORTEST_RUN {
            return launch(1, whole);
        }
        handle.with_tallies(|tallies| {
            let Some(tallies) = tallies else { return launch(1, whole) };
            let run = blocks(n, SHORTEST_RUN * MOST_BLOCKS) * SHORTEST_RUN;
            launch(blocks(n, run), Reduction { run, tallies, launch: Launch::First, ..whole })?;
            launch(1, Reduction { n: blocks(n, run), tallies, launch: Launch::Second, ..whole })
        })
    })
}
