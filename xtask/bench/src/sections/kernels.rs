//! Kernel time, beside the twins'.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::Setup;
use crate::case::{Case, Side};
use crate::chart::{self, Series};
use crate::cuda::Cuda;
use crate::opencl::OpenCl;
use crate::report::{Report, fixed, seconds};
use crate::timing::{OURS, Times, geometric_mean, time, wait_until_idle};
use crate::worker::{self, Job};

const SPECIALISE: &str = "ZLUDA_SPECIALISE";
/// libcuda finds a kernel hot once it has run for twice as long as it took to compile. We give it this many times.
const WARM_UP: u32 = 3;
const ROUNDS: usize = 21;

#[derive(Serialize, Deserialize)]
pub struct Row {
    name: String,
    work: String,
    times: Times,
}

pub fn without_specialisation(setup: &Setup, report: &mut Report) -> Result<()> {
    measure(setup, report, Job::TimeKernels.command()?.env(SPECIALISE, "0"), "without specialisation", 1.05)
}

pub fn with_default_settings(setup: &Setup, report: &mut Report) -> Result<()> {
    measure(setup, report, Job::TimeKernels.command()?.env_remove(SPECIALISE), "with default settings", 0.95)
}

fn measure(
    setup: &Setup,
    report: &mut Report,
    worker: &mut Command,
    label: &'static str,
    limit: f64,
) -> Result<()> {
    // Or our buffers would reuse small pages that the host's answers left in the heap, and the twins' would not.
    worker.env("MALLOC_MMAP_THRESHOLD_", (2 << 20).to_string());
    // The warm-up must see how long each compile takes.
    worker.env("XDG_CACHE_HOME", setup.folder.join("cache").join(label));
    let (rows, _): (Vec<Row>, _) = worker::ask(worker)?;

    let mean = |of: fn(&Times) -> f64| geometric_mean(rows.iter().map(|row| of(&row.times)));
    let noise = rows.iter().map(|row| row.times.noise());
    let (low, high) = (noise.clone().fold(f64::MAX, f64::min), noise.fold(0.0, f64::max));
    let noise = format!("noise {:.2}, from {low:.2} to {high:.2}", mean(Times::noise));
    report.figure(&format!("Kernel time {label}, geometric mean"), mean(Times::ratio), limit, noise);
    let worst =
        rows.iter().max_by(|a, b| a.times.ratio().total_cmp(&b.times.ratio())).context("no kernel ran")?;
    report.figure(&format!("The worst kernel {label}"), worst.times.ratio(), 1.3, &worst.name);

    let cells = |Row { name, work, times }: &Row| {
        vec![
            name.clone(),
            work.clone(),
            seconds(times.ours),
            seconds(times.twin),
            fixed(times.ratio()),
            fixed(times.noise()),
        ]
    };
    let columns = ["Kernel", "Work", "zluda", "OpenCL", "Ratio", "Noise"];
    report.details(&format!("Kernels {label}"), &columns, &rows.iter().map(cells).collect::<Vec<_>>());
    report
        .series
        .push(Series { label, ratios: rows.into_iter().map(|row| (row.name, row.times.ratio())).collect() });
    Ok(fs::write(setup.folder.join("benchmark.svg"), chart::draw(&report.series))?)
}

pub fn time_all(setup: &Setup) -> Result<Vec<Row>> {
    let (cuda, opencl) = (Cuda::open(setup)?, OpenCl::open()?);
    let mut rows = Vec::new();
    for (name, case) in setup.benchmarks() {
        let case = case();
        let times = with_sides(setup, &cuda, &opencl, name, &case, |sides, first_launch| {
            if env::var_os(SPECIALISE).is_none() {
                let start = Instant::now();
                while start.elapsed() < first_launch * WARM_UP {
                    sides[OURS].launch_and_wait()?;
                }
                wait_until_idle()?;
            }
            Times::take(ROUNDS, |side| time(|| sides[side].launch_and_wait()))
        })?;
        eprintln!("  {name}: {:.2}", times.ratio());
        rows.push(Row { name: name.into(), work: case.work.into(), times });
    }
    Ok(rows)
}

/// Lends `work` our side and two of the twin's, with the time of our first launch. Results are checked before
/// and after, since a runtime may recompile a kernel that is hot.
pub fn with_sides<T>(
    setup: &Setup,
    cuda: &Cuda,
    opencl: &OpenCl,
    name: &str,
    case: &Case,
    work: impl FnOnce(&mut [&mut dyn Side; 3], Duration) -> Result<T>,
) -> Result<T> {
    let (ours, twin) = (cuda.load(&setup.fatbin(name)?)?.kernel(name)?, opencl.build_twin(name)?);
    let mut sides: [&mut dyn Side; 3] = [
        &mut cuda.prepare(ours, case)?,
        &mut opencl.prepare(&twin, name, case)?,
        &mut opencl.prepare(&twin, name, case)?,
    ];
    let check = |sides: &mut [&mut dyn Side]| {
        let mut sides = sides.iter_mut().zip(["CUDA", "OpenCL", "OpenCL"]);
        sides.try_for_each(|(side, api)| case.check(*side).with_context(|| format!("{name} failed in {api}")))
    };
    let first_launch =
        time(|| sides[OURS].launch_and_wait()).with_context(|| format!("{name} failed in CUDA"))?;
    check(&mut sides)?;
    let result = work(&mut sides, first_launch)?;
    check(&mut sides)?;
    Ok(result)
}
