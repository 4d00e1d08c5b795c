//! The benchmarks. To add one, write `kernels/NAME.cu` and its twin `kernels/NAME.cl`, each with a kernel
//! called NAME, and describe its launch here.

use crate::case::Argument::{Input, Output, Scalar};
use crate::case::{Case, Expected, bits, random_floats, random_words};

pub type Benchmark = (&'static str, fn() -> Case);

pub const ALL: &[Benchmark] = &[
    ("saxpy", saxpy),
    ("matmul", matmul),
    ("stencil", stencil),
    ("reduction", reduction),
    ("histogram", histogram),
];

fn saxpy() -> Case {
    let (n, a) = (1 << 24, 2.5f32);
    let (x, y) = (random_floats(1, n), random_floats(2, n));
    Case {
        work: "16 Mi floats",
        grid: [n / 256, 1, 1],
        block: [256, 1, 1],
        arguments: vec![Scalar(n as u32), Scalar(a.to_bits()), Input(bits(&x)), Output(bits(&y))],
        expected: Expected::Near(x.iter().zip(&y).map(|(x, y)| a * x + y).collect(), 1e-6),
    }
}

fn matmul() -> Case {
    let n = 512;
    let (a, b) = (random_floats(1, n * n), random_floats(2, n * n));
    let product = |i: usize| (0..n).map(|k| a[i / n * n + k] * b[k * n + i % n]).sum();
    Case {
        work: "512 x 512 floats, in tiles of 16 x 16",
        grid: [n / 16, n / 16, 1],
        block: [16, 16, 1],
        arguments: vec![Scalar(n as u32), Input(bits(&a)), Input(bits(&b)), Output(vec![0; n * n])],
        expected: Expected::Near((0..n * n).map(product).collect(), 1e-5),
    }
}

fn stencil() -> Case {
    let (width, height) = (4096, 2048);
    let grid = random_floats(1, width * height);
    let step = |i: usize| {
        let interior = (1..width - 1).contains(&(i % width)) && (1..height - 1).contains(&(i / width));
        let neighbours = || grid[i - 1] + grid[i + 1] + grid[i - width] + grid[i + width];
        if interior { 0.5 * grid[i] + 0.125 * neighbours() } else { 0.0 }
    };
    Case {
        work: "five points, on 4096 x 2048 floats",
        grid: [width / 32, height / 8, 1],
        block: [32, 8, 1],
        arguments: vec![
            Scalar(width as u32),
            Scalar(height as u32),
            Input(bits(&grid)),
            Output(vec![0; grid.len()]),
        ],
        expected: Expected::Near((0..grid.len()).map(step).collect(), 1e-6),
    }
}

fn reduction() -> Case {
    let values = random_words(1, 1 << 24);
    let sums: Vec<_> =
        values.chunks(256).map(|block| block.iter().copied().fold(0, u32::wrapping_add)).collect();
    Case {
        work: "16 Mi integers, by warp shuffles",
        grid: [sums.len(), 1, 1],
        block: [256, 1, 1],
        arguments: vec![Input(values), Output(vec![0; sums.len()])],
        expected: Expected::Exactly(sums),
    }
}

fn histogram() -> Case {
    let words = random_words(1, 1 << 22);
    let mut counts = vec![0; 256];
    for byte in words.iter().flat_map(|word| word.to_le_bytes()) {
        counts[usize::from(byte)] += 1;
    }
    Case {
        work: "16 MiB into 256 bins, by shared atomics",
        grid: [256, 1, 1],
        block: [256, 1, 1],
        arguments: vec![Scalar(words.len() as u32), Input(words), Output(vec![0; 256])],
        expected: Expected::Exactly(counts),
    }
}
