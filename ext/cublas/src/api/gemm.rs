//! Products of matrices.

use crate::argument::Pointer;
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::operand::{Element, Matrices, Stored, check_sizes};
use crate::product::Product;
use crate::sys::{cublasComputeType_t, cublasGemmAlgo_t, cublasOperation_t, cudaDataType};

const ANY_ALGORITHM: cublasGemmAlgo_t = cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT;

routines! {
    cublasSgemm_v2 | cublasSgemm_v2_64 | cublasDgemm_v2 | cublasDgemm_v2_64 | cublasHgemm | cublasHgemm_64 =>
        |handle, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc| {
            gemm(handle, [ta, tb], [m, n, k], [alpha, beta], [(a, lda, 0), (b, ldb, 0), (c, ldc, 0)], 1)
        },
    cublasSgemmBatched | cublasSgemmBatched_64 | cublasDgemmBatched | cublasDgemmBatched_64
    | cublasHgemmBatched | cublasHgemmBatched_64 =>
        |handle, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, count| {
            gemm(handle, [ta, tb], [m, n, k], [alpha, beta], [(a, lda, 0), (b, ldb, 0), (c, ldc, 0)], count)
        },
    cublasSgemmStridedBatched | cublasSgemmStridedBatched_64
    | cublasDgemmStridedBatched | cublasDgemmStridedBatched_64
    | cublasHgemmStridedBatched | cublasHgemmStridedBatched_64 =>
        |handle, ta, tb, m, n, k, alpha, a, lda, sa, b, ldb, sb, beta, c, ldc, sc, count| {
            gemm(handle, [ta, tb], [m, n, k], [alpha, beta], [(a, lda, sa), (b, ldb, sb), (c, ldc, sc)], count)
        },
    cublasSgemmEx | cublasSgemmEx_64 =>
        |handle, ta, tb, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc| {
            let operands = [(a.of(a_type), lda, 0), (b.of(b_type), ldb, 0), (c.of(c_type), ldc, 0)];
            gemm(handle, [ta, tb], [m, n, k], [alpha, beta], operands, 1)
        },
    cublasGemmEx | cublasGemmEx_64 =>
        |handle, ta, tb, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, compute, algorithm| {
            let operands = [(a.of(a_type), lda, 0), (b.of(b_type), ldb, 0), (c.of(c_type), ldc, 0)];
            gemm(handle, [ta, tb], [m, n, k], scalars([alpha, beta], compute, algorithm)?, operands, 1)
        },
    cublasGemmBatchedEx | cublasGemmBatchedEx_64 =>
        |handle, ta, tb, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, count, compute,
         algorithm| {
            let operands = [(a.of(a_type), lda, 0), (b.of(b_type), ldb, 0), (c.of(c_type), ldc, 0)];
            gemm(handle, [ta, tb], [m, n, k], scalars([alpha, beta], compute, algorithm)?, operands, count)
        },
    cublasGemmStridedBatchedEx | cublasGemmStridedBatchedEx_64 =>
        |handle, ta, tb, m, n, k, alpha, a, a_type, lda, sa, b, b_type, ldb, sb, beta, c, c_type, ldc, sc, count,
         compute, algorithm| {
            let operands = [(a.of(a_type), lda, sa), (b.of(b_type), ldb, sb), (c.of(c_type), ldc, sc)];
            gemm(handle, [ta, tb], [m, n, k], scalars([alpha, beta], compute, algorithm)?, operands, count)
        },
    cublasSgemmGroupedBatched | cublasSgemmGroupedBatched_64
    | cublasDgemmGroupedBatched | cublasDgemmGroupedBatched_64 =>
        |handle, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, groups, counts| {
            grouped(handle, [ta, tb], [m, n, k], [alpha, beta], [(a, lda), (b, ldb), (c, ldc)], groups, counts)
        },
    cublasGemmGroupedBatchedEx | cublasGemmGroupedBatchedEx_64 =>
        |handle, ta, tb, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, groups, counts,
         compute| {
            let scalars = scalars([alpha, beta], compute, ANY_ALGORITHM)?;
            let operands = [(a.of(a_type), lda), (b.of(b_type), ldb), (c.of(c_type), ldc)];
            grouped(handle, [ta, tb], [m, n, k], scalars, operands, groups, counts)
        },
}

/// Gives alpha and beta the type that goes with `compute`. We always compute in f32 or f64, which is as much
/// as any compute type promises, and have one algorithm for all.
fn scalars(
    scalars: [Pointer; 2],
    compute: cublasComputeType_t,
    algorithm: cublasGemmAlgo_t,
) -> Result<[Pointer; 2]> {
    use cublasComputeType_t as C;
    let ty = match compute {
        C::CUBLAS_COMPUTE_16F | C::CUBLAS_COMPUTE_16F_PEDANTIC => cudaDataType::CUDA_R_16F,
        C::CUBLAS_COMPUTE_32F
        | C::CUBLAS_COMPUTE_32F_PEDANTIC
        | C::CUBLAS_COMPUTE_32F_FAST_16F
        | C::CUBLAS_COMPUTE_32F_FAST_16BF
        | C::CUBLAS_COMPUTE_32F_FAST_TF32
        | C::CUBLAS_COMPUTE_32F_EMULATED_16BFX9 => cudaDataType::CUDA_R_32F,
        C::CUBLAS_COMPUTE_64F
        | C::CUBLAS_COMPUTE_64F_PEDANTIC
        | C::CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT => cudaDataType::CUDA_R_64F,
        // Before CUDA 11 this parameter was a data type, and programs still pass one.
        C(number @ 0..=2) => crate::sys::cudaDataType_t(number),
        _ => return Err(Error::unsupported(format_args!("compute type {} is not implemented", compute.0))),
    };
    if !matches!(algorithm.0, -1..=23 | 99..=115 | 999) {
        return Err(Error::unsupported(format_args!("{} is no algorithm", algorithm.0)));
    }
    Ok(scalars.map(|scalar| scalar.of(ty)))
}

fn gemm(
    handle: &Handle,
    [ta, tb]: [cublasOperation_t; 2],
    [m, n, k]: [i64; 3],
    [alpha, beta]: [Pointer; 2],
    [a, b, c]: [Stored; 3],
    count: i64,
) -> Result {
    check_sizes([("m", m), ("n", n), ("k", k), ("the batch count", count)])?;
    let element = Element::of(a.0.ty)?;
    element.expect("B", b.0.ty)?;
    if alpha.ty == cudaDataType::CUDA_R_16F {
        Element::F16.expect("C", c.0.ty)?;
    }
    let product = Product {
        m,
        n,
        k,
        a: Matrices::new("A", a, ta, [m, k], element)?,
        b: Matrices::new("B", b, tb, [k, n], element)?,
        c: Matrices::new("C", c, cublasOperation_t::CUBLAS_OP_N, [m, n], element)?,
        alpha: handle.scalar("alpha", alpha, element)?,
        beta: handle.scalar("beta", beta, element)?,
    };
    product.run(element, handle.stream, count)
}

/// Each group is a batch. All but the matrices are arrays on the host, with an entry for each group.
fn grouped(
    handle: &Handle,
    [ta, tb]: [Pointer; 2],
    [m, n, k]: [Pointer; 3],
    scalars: [Pointer; 2],
    [(a, lda), (b, ldb), (c, ldc)]: [(Pointer, Pointer); 3],
    groups: i64,
    counts: Pointer,
) -> Result {
    check_sizes([("the group count", groups)])?;
    if handle.scalars_are_on_device() {
        return Err(Error::unsupported("groups take alpha and beta only on the host"));
    }
    let mut first = 0;
    for group in 0..groups {
        let entry = |array: Pointer| array.at(group).integer("an array of the groups' settings");
        let operation = |array| entry(array).map(|number| cublasOperation_t(number as u32));
        let (sizes, count) = ([entry(m)?, entry(n)?, entry(k)?], entry(counts)?);
        let operands =
            [(a.at(first), entry(lda)?, 0), (b.at(first), entry(ldb)?, 0), (c.at(first), entry(ldc)?, 0)];
        let scalars = scalars.map(|array| array.at(group));
        gemm(handle, [operation(ta)?, operation(tb)?], sizes, scalars, operands, count)?;
        first += count;
    }
    Ok(())
}
