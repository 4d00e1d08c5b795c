//! The matrix product behind gemm, gemv and trsm, and the choice of its kernel.

use cuda_sys::driver::CUstream;

use crate::error::Result;
use crate::kernel::{GEMM, Kernel, THIN, batches, blocks, parameter};
use crate::operand::{Element, Matrices, Scalar};

/// Up to this many columns, reading A again for each is faster than filling tiles.
const FEW: i64 = 4;

/// A kernel, and the rows and columns of C that one of its blocks makes.
type Tiling = (Kernel, [i64; 2]);

static TILED: Tiling = (Kernel { source: &GEMM, name: "gemm", block: [16, 32] }, [64, 128]);
static ALONG_ROWS: Tiling = (Kernel { source: &THIN, name: "along_rows", block: [16, 8] }, [32, 1]);
static ALONG_COLUMNS: Tiling = (Kernel { source: &THIN, name: "along_columns", block: [16, 8] }, [64, 1]);

/// C = alpha A B + beta C, where A is m by k and B is k by n. Each matrix has a step of one along its rows or
/// its columns, except that B and C may have any if n is one.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Product {
    pub m: i64,
    pub n: i64,
    pub k: i64,
    pub alpha: Scalar,
    pub beta: Scalar,
    pub a: Matrices,
    pub b: Matrices,
    pub c: Matrices,
}

impl Product {
    pub fn run(self, element: Element, stream: CUstream, count: i64) -> Result {
        if self.m == 0 || self.n == 0 || count == 0 {
            return Ok(());
        }
        let reads_factors = self.k > 0 && !self.alpha.is_known_zero(element);
        require!(!(reads_factors && (self.a.is_null() || self.b.is_null())), "a factor is null");
        require!(!self.c.is_null(), "the output is null");

        let transposes = if self.m.min(self.n) <= FEW { self.m < self.n } else { self.c.row_step != 1 };
        let whole = if transposes { self.transposed() } else { self };
        let (kernel, [height, width]) = match whole {
            Self { n, .. } if n > FEW => &TILED,
            Self { a, .. } if a.column_step == 1 => &ALONG_ROWS,
            _ => &ALONG_COLUMNS,
        };
        let tiles = blocks(whole.m, *height).saturating_mul(blocks(whole.n, *width));
        batches(count).try_for_each(|(first, count)| {
            let [a, b, c] = [whole.a, whole.b, whole.c].map(|matrices| matrices.skip(first));
            kernel.launch(element, stream, [tiles, count], &[parameter(&Self { a, b, c, ..whole })])
        })
    }

    fn transposed(self) -> Self {
        let [b, a, c] = [self.a, self.b, self.c].map(Matrices::transposed);
        Self { m: self.n, n: self.m, a, b, c, ..self }
    }
}
