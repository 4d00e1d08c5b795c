//! The benchmarks. To add one, write `kernels/NAME.cu` and its twin `kernels/NAME.cl`, each with a kernel
//! called NAME, and describe its launch here. A twin gives its indices the type `INDEX`.

use crate::case::Argument::{Input, Output, Scalar};
use crate::case::{Case, Expected, bits, random_floats, random_words};

pub type Benchmark = (&'static str, fn() -> Case);

pub const ALL: &[Benchmark] = &[
    ("saxpy", saxpy),
    ("matmul", matmul),
    ("transpose", transpose),
    ("stencil_2d", stencil_2d),
    ("stencil_3d", stencil_3d),
    ("convolution", convolution),
    ("reduction", reduction),
    ("scan", scan),
    ("histogram", histogram),
    ("bitonic_sort", bitonic_sort),
    ("spmv", spmv),
    ("nbody", nbody),
    ("black_scholes", black_scholes),
    ("softmax", softmax),
    ("hash", hash),
];

fn saxpy() -> Case {
    Case { work: "16 Mi floats", ..saxpy_of(1 << 24) }
}

pub fn saxpy_of(n: usize) -> Case {
    let a = 2.5f32;
    let (x, y) = (random_floats(1, n), random_floats(2, n));
    Case {
        work: "floats",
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

fn transpose() -> Case {
    let (width, height) = (2080, 1568);
    let matrix = bits(&random_floats(1, width * height));
    Case {
        work: "2080 x 1568 floats, in tiles of 32 x 32",
        grid: [width / 32, height / 32, 1],
        block: [32, 8, 1],
        expected: Expected::Exactly(
            (0..matrix.len()).map(|i| matrix[i % height * width + i / height]).collect(),
        ),
        arguments: vec![
            Scalar(width as u32),
            Scalar(height as u32),
            Input(matrix),
            Output(vec![0; width * height]),
        ],
    }
}

fn stencil_2d() -> Case {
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

fn stencil_3d() -> Case {
    let (width, height, depth) = (256, 200, 80);
    let (plane, grid) = (width * height, random_floats(1, width * height * depth));
    let step = |i: usize| {
        let axes = [(i % width, width), (i / width % height, height), (i / plane, depth)];
        let interior = axes.iter().all(|(at, size)| (1..size - 1).contains(at));
        let neighbours = || [1, width, plane].iter().map(|step| grid[i - step] + grid[i + step]).sum::<f32>();
        if interior { 0.25 * grid[i] + 0.125 * neighbours() } else { 0.0 }
    };
    let mut arguments = Vec::from([width, height, depth].map(|size| Scalar(size as u32)));
    arguments.extend([Input(bits(&grid)), Output(vec![0; grid.len()])]);
    Case {
        work: "seven points, on 256 x 200 x 80 floats",
        grid: [width / 32, height / 4, depth / 2],
        block: [32, 4, 2],
        arguments,
        expected: Expected::Near((0..grid.len()).map(step).collect(), 1e-6),
    }
}

fn convolution() -> Case {
    let (width, height, side) = (2048, 1024, 7);
    let pitch = width + side - 1;
    let (weights, image) = (random_floats(1, side * side), random_floats(2, pitch * (height + side - 1)));
    let filtered = |i: usize| {
        let rows = image[i / width * pitch + i % width..].chunks(pitch);
        weights.chunks(side).zip(rows).map(|(weights, row)| dot(weights, row)).sum()
    };
    let mut arguments = Vec::from([width, height, side].map(|size| Scalar(size as u32)));
    arguments.extend([Input(bits(&weights)), Input(bits(&image)), Output(vec![0; width * height])]);
    Case {
        work: "7 x 7 weights, on 2048 x 1024 floats",
        grid: [width / 16, height / 16, 1],
        block: [16, 16, 1],
        arguments,
        expected: Expected::Near((0..width * height).map(filtered).collect(), 1e-5),
    }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn reduction() -> Case {
    let values = random_words(1, 1 << 23);
    let sums: Vec<_> =
        values.chunks(256).map(|block| block.iter().copied().fold(0, u32::wrapping_add)).collect();
    Case {
        work: "8 Mi integers, by warp shuffles",
        grid: [sums.len(), 1, 1],
        block: [256, 1, 1],
        arguments: vec![Input(values), Output(vec![0; sums.len()])],
        expected: Expected::Exactly(sums),
    }
}

fn scan() -> Case {
    let values = random_words(1, 1 << 21);
    let mut sums = values.clone();
    for block in sums.chunks_mut(256) {
        (1..256).for_each(|i| block[i] = block[i].wrapping_add(block[i - 1]));
    }
    Case {
        work: "2 Mi integers, in runs of 256",
        grid: [values.len() / 256, 1, 1],
        block: [256, 1, 1],
        arguments: vec![Input(values), Output(vec![0; sums.len()])],
        expected: Expected::Exactly(sums),
    }
}

fn histogram() -> Case {
    let words = random_words(1, 1 << 20);
    let mut counts = vec![0; 256];
    for byte in words.iter().flat_map(|word| word.to_le_bytes()) {
        counts[usize::from(byte)] += 1;
    }
    Case {
        work: "4 MiB into 256 bins, by shared atomics",
        grid: [128, 1, 1],
        block: [256, 1, 1],
        arguments: vec![Scalar(words.len() as u32), Input(words), Output(vec![0; 256])],
        expected: Expected::Exactly(counts),
    }
}

fn bitonic_sort() -> Case {
    let keys = random_words(1, 1 << 18);
    let mut sorted = keys.clone();
    sorted.chunks_mut(512).for_each(<[u32]>::sort_unstable);
    Case {
        work: "256 Ki integers, in runs of 512",
        grid: [keys.len() / 512, 1, 1],
        block: [256, 1, 1],
        arguments: vec![Input(keys), Output(vec![0; sorted.len()])],
        expected: Expected::Exactly(sorted),
    }
}

fn spmv() -> Case {
    let rows = 1 << 17;
    let mut starts = vec![0];
    for word in random_words(1, rows) {
        starts.push(starts[starts.len() - 1] + 8 + word % 17);
    }
    let entries = starts[rows] as usize;
    let columns: Vec<_> = random_words(2, entries).iter().map(|word| word % rows as u32).collect();
    let (values, x) = (random_floats(3, entries), random_floats(4, rows));
    let term = |i: u32| values[i as usize] * x[columns[i as usize] as usize];
    Case {
        work: "128 Ki rows of 8 to 24 entries",
        grid: [rows / 256, 1, 1],
        block: [256, 1, 1],
        expected: Expected::Near(
            starts.windows(2).map(|row| (row[0]..row[1]).map(term).sum()).collect(),
            1e-5,
        ),
        arguments: vec![
            Scalar(rows as u32),
            Input(starts),
            Input(columns),
            Input(bits(&values)),
            Input(bits(&x)),
            Output(vec![0; rows]),
        ],
    }
}

fn nbody() -> Case {
    let (n, softening) = (4096, 0.01f32);
    let floats = random_floats(1, 4 * n);
    let bodies = floats.as_chunks::<4>().0;
    let acceleration = |own: &[f32; 4]| {
        bodies.iter().fold([0.0; 4], |[x, y, z, _], other| {
            let d = [0, 1, 2].map(|axis| other[axis] - own[axis]);
            let square = dot(&d, &d) + softening;
            let pull = other[3] / (square * square.sqrt());
            [x + d[0] * pull, y + d[1] * pull, z + d[2] * pull, 0.0]
        })
    };
    Case {
        work: "4096 bodies, all pairs",
        grid: [n / 256, 1, 1],
        block: [256, 1, 1],
        arguments: vec![
            Scalar(n as u32),
            Scalar(softening.to_bits()),
            Input(bits(&floats)),
            Output(vec![0; 4 * n]),
        ],
        // The largest are above 10 000.
        expected: Expected::Within(bodies.iter().flat_map(acceleration).collect(), 0.1),
    }
}

fn black_scholes() -> Case {
    let (n, rate, volatility) = (1 << 22, 0.02f32, 0.3f32);
    let [spots, strikes, terms] = [1, 2, 3].map(|seed| random_floats(seed, n));
    let normal = |d: f32| {
        let k = 1.0 / (1.0 + 0.231_641_9 * d.abs());
        let coefficients = [1.330_274_4, -1.821_256, 1.781_477_9, -0.356_563_78, 0.319_381_53];
        let series = coefficients.iter().fold(0.0, |sum, coefficient| (sum + coefficient) * k);
        let tail = 0.398_942_3 * (-0.5 * d * d).exp() * series;
        if d > 0.0 { 1.0 - tail } else { tail }
    };
    let price = |i: usize| {
        let (forward, spread) = (spots[i] * (rate * terms[i]).exp(), volatility * terms[i].sqrt());
        let d = (forward / strikes[i]).ln() / spread + spread / 2.0;
        spots[i] * (normal(d) - strikes[i] / forward * normal(d - spread))
    };
    let mut arguments = vec![Scalar(n as u32), Scalar(rate.to_bits()), Scalar(volatility.to_bits())];
    arguments.extend([Input(bits(&spots)), Input(bits(&strikes)), Input(bits(&terms)), Output(vec![0; n])]);
    Case {
        work: "4 Mi options",
        grid: [n / 256, 1, 1],
        block: [256, 1, 1],
        arguments,
        expected: Expected::Within((0..n).map(price).collect(), 5e-6),
    }
}

fn softmax() -> Case {
    let (rows, columns) = (4096, 1024);
    let scores = random_floats(1, rows * columns);
    let mut shares: Vec<_> = scores.iter().map(|score| score.exp()).collect();
    for row in shares.chunks_mut(columns) {
        let sum: f32 = row.iter().sum();
        row.iter_mut().for_each(|share| *share /= sum);
    }
    Case {
        work: "4096 rows of 1024 floats, a warp each",
        grid: [rows / 8, 1, 1],
        block: [32, 8, 1],
        arguments: vec![Scalar(columns as u32), Input(bits(&scores)), Output(vec![0; scores.len()])],
        expected: Expected::Near(shares, 1e-5),
    }
}

fn hash() -> Case {
    let (n, rounds, buckets) = (1 << 22, 16, 1_000_003);
    let keys = random_words(1, n);
    let bucket = |&key: &u32| {
        let (_, state) = (0..rounds).fold((key, 0), |(key, state): (u32, u32), _| {
            let key = key.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
            (key, (state ^ key).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64))
        });
        state % buckets
    };
    Case {
        work: "4 Mi keys, 16 rounds and a remainder",
        grid: [n / 256, 1, 1],
        block: [256, 1, 1],
        expected: Expected::Exactly(keys.iter().map(bucket).collect()),
        arguments: vec![Scalar(n as u32), Scalar(rounds), Scalar(buckets), Input(keys), Output(vec![0; n])],
    }
}
