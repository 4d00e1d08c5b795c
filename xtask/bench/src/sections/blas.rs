//! Our cuBLAS's sgemm beside CLBlast's.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use anyhow::{Result, ensure};
use libloading::Library;
use opencl3::memory::ClMem;
use opencl3::types::{CL_BLOCKING, cl_command_queue, cl_mem};

use crate::Setup;
use crate::case::{Argument, Case, Expected, Side, bits, random_floats};
use crate::cuda::Cuda;
use crate::opencl::OpenCl;
use crate::report::Report;
use crate::timing::{OURS, Times, time, wait_until_idle};

const ROUNDS: usize = 21;
/// Enough for our kernel to be hot.
const WARM_UP: usize = 40;

/// The order of the matrices, and whether A is transposed.
const PROBLEMS: [(usize, bool); 2] = [(1024, false), (1000, true)];

type Handle = *mut c_void;
#[rustfmt::skip]
type OurGemm = unsafe extern "C" fn(
    Handle, c_int, c_int, c_int, c_int, c_int, &f32, u64, c_int, u64, c_int, &f32, u64, c_int,
) -> c_int;
#[rustfmt::skip]
type TheirGemm = unsafe extern "C" fn(
    c_int, c_int, c_int, usize, usize, usize, f32, cl_mem, usize, usize, cl_mem, usize, usize, f32, cl_mem,
    usize, usize, &mut cl_command_queue, *mut c_void,
) -> c_int;

// CLBlast's constants.
const COLUMN_MAJOR: c_int = 102;
const NOT_TRANSPOSED: c_int = 111;

pub fn measure(setup: &Setup, report: &mut Report) -> Result<()> {
    let (cuda, opencl, mut handle) = (Cuda::open(setup)?, OpenCl::open()?, null_mut());
    // SAFETY: the types are those of the libraries' headers, and the libraries stay loaded.
    let (our_gemm, their_gemm) = unsafe {
        let open = |path| Library::new(path).map(|library| &*Box::leak(Box::new(library)));
        let (ours, theirs) = (open(setup.libraries.join("libcublas.so.12"))?, open(setup.clblast.clone())?);
        let status = ours.get::<unsafe extern "C" fn(&mut Handle) -> c_int>("cublasCreate_v2")?(&mut handle);
        ensure!(status == 0, "cublasCreate gave {status}");
        (*ours.get::<OurGemm>("cublasSgemm_v2")?, *theirs.get::<TheirGemm>("CLBlastSgemm")?)
    };

    for (n, transposes) in PROBLEMS {
        let (a, b) = (random_floats(1, n * n), random_floats(2, n * n));
        let matrices = [bits(&a), bits(&b), vec![0; n * n]];
        let [first, second, product] = matrices.clone();
        let case = Case {
            work: "sgemm",
            grid: [0; 3],
            block: [0; 3],
            arguments: vec![Argument::Input(first), Argument::Input(second), Argument::Output(product)],
            expected: Expected::Near(multiply(&a, &b, n, transposes), 1e-4),
        };
        let mut ours = cuda.prepare(null_mut(), &case)?;
        let twin = || matrices.iter().map(|words| opencl.buffer(words)).collect::<Result<Vec<_>>>();
        let twins = [twin()?, twin()?];

        let mut run = |side: usize| {
            let (size, operation) = (n as c_int, c_int::from(transposes));
            // SAFETY: each buffer holds a matrix of this size.
            let status = unsafe {
                if side == OURS {
                    let [a, b, c] = [0, 1, 2].map(|index| ours.values[index]);
                    our_gemm(handle, operation, 0, size, size, size, &1.0, a, size, b, size, &0.0, c, size)
                } else {
                    let [a, b, c] = [0, 1, 2].map(|index| twins[side - 1][index].0.get());
                    let (first, second) = (NOT_TRANSPOSED + operation, NOT_TRANSPOSED);
                    let (layout, queue) = (COLUMN_MAJOR, &mut opencl.queue.get());
                    their_gemm(
                        layout,
                        first,
                        second,
                        n,
                        n,
                        n,
                        1.0,
                        a,
                        0,
                        n,
                        b,
                        0,
                        n,
                        0.0,
                        c,
                        0,
                        n,
                        queue,
                        null_mut(),
                    )
                }
            };
            ensure!(status == 0, "sgemm gave {status}");
            if side == OURS { ours.wait() } else { Ok(opencl.queue.finish()?) }
        };
        (0..WARM_UP).try_for_each(|_| run(OURS))?;
        wait_until_idle()?;
        let times = Times::take(ROUNDS, |side| time(|| run(side)))?;

        let mut found = vec![0; n * n];
        ours.read_output(&mut found)?;
        case.expected.compare(&found)?;
        // SAFETY: the copy ends before the call does, and OpenCL checks its size.
        unsafe { opencl.queue.enqueue_read_buffer(&twins[0][2].0, CL_BLOCKING, 0, &mut found, &[]) }?;
        case.expected.compare(&found)?;
        let form = if transposes { ", A transposed" } else { "" };
        report.comparison(&format!("sgemm of order {n}{form}, beside CLBlast"), times, 1.2);
    }
    Ok(())
}

fn multiply(a: &[f32], b: &[f32], n: usize, transposes: bool) -> Vec<f32> {
    let a: Vec<_> = (0..n * n).map(|at| a[if transposes { at % n * n + at / n } else { at }]).collect();
    let mut product = vec![0.0; n * n];
    for (sums, factors) in product.chunks_mut(n).zip(b.chunks(n)) {
        for (column, factor) in a.chunks(n).zip(factors) {
            sums.iter_mut().zip(column).for_each(|(sum, value)| *sum += value * factor);
        }
    }
    product
}
