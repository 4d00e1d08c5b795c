//! Times CUDA kernels on a libcuda beside their OpenCL C twins, and prints the results as Markdown.
//! `cargo xtask bench` builds what it needs and runs it.

mod benchmarks;
mod case;
mod cuda;
mod opencl;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::case::{Case, Side};
use crate::cuda::Cuda;
use crate::opencl::OpenCl;

/// The two orders in which three sides can follow each other. Rounds alternate between them.
const ORDERS: [[usize; 3]; 2] = [[0, 1, 2], [0, 2, 1]];
const WARM_UP_ROUNDS: usize = 6;
const TIMED_ROUNDS: usize = 51;

#[derive(Parser)]
struct Arguments {
    libcuda: PathBuf,
    /// The folder that holds NAME.fatbin for each benchmark
    fatbins: PathBuf,
    names: Vec<String>,
}

fn main() -> Result<()> {
    let Arguments { libcuda, fatbins, names } = Arguments::parse();
    let known: Vec<_> = benchmarks::ALL.iter().map(|(name, _)| *name).collect();
    for name in &names {
        ensure!(
            known.contains(&name.as_str()),
            "no benchmark is called `{name}`; there are {}",
            known.join(", ")
        );
    }
    let cuda = Cuda::open(&libcuda).context("cannot start CUDA")?;
    let opencl = OpenCl::open().context("cannot start OpenCL")?;

    let mut rows = Vec::new();
    let mut ratios = Vec::new();
    for (name, case) in
        benchmarks::ALL.iter().filter(|(name, _)| names.is_empty() || names.iter().any(|n| n == name))
    {
        eprintln!("Timing {name}");
        let case = case();
        let fatbin = fs::read(fatbins.join(format!("{name}.fatbin")))?;
        let twin =
            fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("kernels/{name}.cl")))?;
        let sides: [(_, &mut dyn Side); 3] = [
            ("CUDA", &mut cuda.prepare(name, &fatbin, &case)?),
            ("OpenCL", &mut opencl.prepare(name, &twin, &case)?),
            ("OpenCL", &mut opencl.prepare(name, &twin, &case)?),
        ];
        let [ours, twin, again] =
            median_milliseconds(&case, sides).with_context(|| format!("{name} failed"))?;
        let (ratio, noise) = (ours / twin, again / twin);
        rows.push([name.to_string(), case.work.into(), fixed(ours), fixed(twin), fixed(ratio), fixed(noise)]);
        ratios.push([ratio, noise]);
    }
    let mean =
        |column: usize| (ratios.iter().map(|row| row[column].ln()).sum::<f64>() / ratios.len() as f64).exp();
    rows.push([
        "geometric mean".into(),
        String::new(),
        String::new(),
        String::new(),
        fixed(mean(0)),
        fixed(mean(1)),
    ]);

    print_row(["Kernel", "Work", "zluda, ms", "OpenCL, ms", "Ratio", "Noise"]);
    print_row(["---", "---", "--:", "--:", "--:", "--:"]);
    rows.into_iter().for_each(print_row);
    println!("\nMedians of {TIMED_ROUNDS} launches, on Intel's OpenCL CPU runtime {}.", opencl.version);
    Ok(())
}

/// Results are checked before and after the timing, since a runtime may recompile a kernel that is hot.
fn median_milliseconds(case: &Case, mut sides: [(&str, &mut dyn Side); 3]) -> Result<[f64; 3]> {
    let check_all = |sides: &mut [(&str, &mut dyn Side)]| {
        sides.iter_mut().try_for_each(|(api, side)| case.check(*side).with_context(|| format!("in {api}")))
    };
    check_all(&mut sides)?;
    let mut times = [const { Vec::new() }; 3];
    for round in 0..WARM_UP_ROUNDS + TIMED_ROUNDS {
        for index in ORDERS[round % ORDERS.len()] {
            let start = Instant::now();
            sides[index].1.launch_and_wait()?;
            times[index].push(start.elapsed());
        }
    }
    check_all(&mut sides)?;
    Ok(times.map(|mut times| {
        let timed = &mut times[WARM_UP_ROUNDS..];
        timed.sort();
        timed[TIMED_ROUNDS / 2].as_secs_f64() * 1e3
    }))
}

fn fixed(value: f64) -> String {
    format!("{value:.2}")
}

fn print_row(cells: [impl std::fmt::Display; 6]) {
    let [name, work, ours, twin, ratio, noise] = cells;
    println!("| {name:<14} | {work:<40} | {ours:>9} | {twin:>10} | {ratio:>5} | {noise:>5} |");
}
