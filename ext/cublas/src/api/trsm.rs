//! Triangular systems with many right-hand sides.

use cuda_sys::driver::CUstream;

use crate::argument::Pointer;
use crate::error::Result;
use crate::handle::Handle;
use crate::kernel::{Kernel, SOLVE, batches, blocks, parameter};
use crate::operand::{Element, Matrices, Scalar, Stored, check_sizes, transposes};
use crate::product::Product;
use crate::sys::{cublasDiagType_t, cublasFillMode_t, cublasOperation_t, cublasSideMode_t};

/// The largest triangle that the kernel takes.
const ORDER: i64 = 32;
static KERNEL: Kernel = Kernel { source: &SOLVE, name: "solve", block: [64, 1] };

routines! {
    cublasStrsm_v2 | cublasStrsm_v2_64 | cublasDtrsm_v2 | cublasDtrsm_v2_64 =>
        |handle, side, fill, operation, diagonal, m, n, alpha, a, lda, b, ldb| {
            trsm(handle, (side, fill, operation, diagonal), [m, n], alpha, [(a, lda, 0), (b, ldb, 0)], 1)
        },
    cublasStrsmBatched | cublasStrsmBatched_64 | cublasDtrsmBatched | cublasDtrsmBatched_64 =>
        |handle, side, fill, operation, diagonal, m, n, alpha, a, lda, b, ldb, count| {
            trsm(handle, (side, fill, operation, diagonal), [m, n], alpha, [(a, lda, 0), (b, ldb, 0)], count)
        },
}

fn trsm(
    handle: &Handle,
    (side, fill, operation, diagonal): (
        cublasSideMode_t,
        cublasFillMode_t,
        cublasOperation_t,
        cublasDiagType_t,
    ),
    [m, n]: [i64; 2],
    alpha: Pointer,
    [a, b]: [Stored; 2],
    count: i64,
) -> Result {
    require!(side.0 <= cublasSideMode_t::CUBLAS_SIDE_RIGHT.0, "{} is no side", side.0);
    require!(fill.0 <= cublasFillMode_t::CUBLAS_FILL_MODE_UPPER.0, "fill mode {} is no triangle", fill.0);
    require!(diagonal.0 <= cublasDiagType_t::CUBLAS_DIAG_UNIT.0, "{} is no kind of diagonal", diagonal.0);
    check_sizes([("m", m), ("n", n), ("the batch count", count)])?;

    // X T = B is the transpose of a system with the triangle on the left.
    let (element, is_right) = (Element::of(a.0.ty)?, side == cublasSideMode_t::CUBLAS_SIDE_RIGHT);
    let (order, columns) = if is_right { (n, m) } else { (m, n) };
    let triangle = Matrices::new("A", a, operation, [order; 2], element)?;
    let values = Matrices::new("B", b, cublasOperation_t::CUBLAS_OP_N, [m, n], element)?;
    let [triangle, values] = [triangle, values].map(|one| if is_right { one.transposed() } else { one });
    let system = System {
        element,
        order,
        columns,
        is_lower: (fill == cublasFillMode_t::CUBLAS_FILL_MODE_LOWER) ^ transposes(operation)? ^ is_right,
        has_unit_diagonal: diagonal == cublasDiagType_t::CUBLAS_DIAG_UNIT,
        alpha: handle.scalar("alpha", alpha, element)?,
    };
    if m == 0 || n == 0 {
        return Ok(());
    }
    batches(count).try_for_each(|(first, count)| {
        require!(!triangle.is_null() || system.alpha.is_known_zero(element), "A is null");
        require!(!values.is_null(), "B is null");
        system.solve(triangle.skip(first), values.skip(first), handle.stream, count)
    })
}

/// T X = alpha B, where X replaces B.
struct System {
    element: Element,
    order: i64,
    columns: i64,
    is_lower: bool,
    has_unit_diagonal: bool,
    alpha: Scalar,
}

impl System {
    /// Solves for a band of rows at a time, and takes each out of the rows that are left. The first step
    /// applies alpha to all. If alpha is zero, so is every later factor, and T is never read.
    fn solve(&self, triangle: Matrices, values: Matrices, stream: CUstream, count: i64) -> Result {
        let Self { element, order, columns, alpha, .. } = *self;
        for done in (0..order).step_by(ORDER as usize) {
            let rows = ORDER.min(order - done);
            let left = order - done - rows;
            let (start, rest) = if self.is_lower { (done, done + rows) } else { (left, 0) };
            let scale = if done == 0 { alpha } else { alpha.zero_or(1.0, element) };
            let band = values.at(start, 0, element);

            let (mut t, mut b) = (triangle.at(start, start, element), band);
            if !self.is_lower {
                // Backwards, an upper triangle is a lower one.
                t = t.upside_down(rows, element).transposed().upside_down(rows, element).transposed();
                b = b.upside_down(rows, element);
            }
            let unit = i32::from(self.has_unit_diagonal);
            let parameters = [
                parameter(&rows),
                parameter(&columns),
                parameter(&unit),
                parameter(&scale),
                parameter(&t),
                parameter(&b),
            ];
            KERNEL.launch(element, stream, [blocks(columns, KERNEL.block[0].into()), count], &parameters)?;

            let update = Product {
                m: left,
                n: columns,
                k: rows,
                alpha: alpha.zero_or(-1.0, element),
                beta: scale,
                a: triangle.at(rest, start, element),
                b: band,
                c: values.at(rest, 0, element),
            };
            update.run(element, stream, count)?;
        }
        Ok(())
    }
}
