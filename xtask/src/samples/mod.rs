//! `cargo xtask samples`: NVIDIA's samples, untouched, on our libraries.

mod build;
mod compare;
mod expect;
mod kernels;
mod list;
mod report;
mod run;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use self::build::Builder;
use self::list::Sample;
use crate::stage::{self, Profile};
use crate::{gpu, tools};

#[derive(clap::Args, Default)]
pub struct Options {
    /// The samples or sets to take, with NAME-G for a debug build. Without any, all run, and the results are written to docs/samples.md
    names: Vec<String>,
    /// Take the fixed list that CI runs
    #[arg(long, conflicts_with = "names")]
    ci: bool,
    /// Only build them, and print where they are
    #[arg(long)]
    build_only: bool,
    /// Do not compile their kernels in Intel's GPU driver
    #[arg(long)]
    no_gpu: bool,
    /// Use a release build of our libraries
    #[arg(long)]
    release: bool,
    /// How many builds to run at once [default: one for each core]
    #[arg(long, short)]
    jobs: Option<usize>,
}

impl Options {
    pub fn ci() -> Self {
        Self { ci: true, ..Self::default() }
    }
}

/// A built sample, and what it is tried with.
struct Trial<'a> {
    sample: &'a Sample,
    program: &'a Path,
    launcher: &'a Path,
    /// For its output, its SPIR-V and its kernel cache. It starts empty.
    results: PathBuf,
}

struct Outcome<'a> {
    sample: &'a Sample,
    /// The time of all its runs.
    run: Result<Duration>,
    kernels: Result<Kernels>,
}

struct Kernels {
    count: usize,
    /// For each of [`gpu::FAMILIES`], how many kernels spill. Empty without the GPU driver.
    spilling: Vec<usize>,
}

pub fn run(options: &Options) -> Result<()> {
    let mut samples = list::named(&options.names)?;
    samples.retain(|sample| sample.ci || !options.ci);
    let Some(package) = tools::SAMPLES.fetch_or_skip()? else { return Ok(()) };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(options.jobs.unwrap_or(0)).build()?;

    let builder = Builder::new(&package)?;
    let build =
        |sample: &Sample| builder.build(sample).with_context(|| format!("cannot build {}", sample.label()));
    let programs: Vec<_> =
        pool.install(|| samples.par_iter().with_max_len(1).map(build).collect::<Result<_>>())?;
    if options.build_only {
        println!("{}", builder.root.join("Samples").display());
        return Ok(());
    }

    let profile = if options.release { Profile::Release } else { Profile::Debug };
    let launcher = &stage::build(profile)?.join("bin/zluda");
    let driver = if options.no_gpu { None } else { gpu::Driver::fetch_or_skip()? };
    let sh = crate::shell()?;

    let mut outcomes = Vec::new();
    for (sample, program) in samples.iter().zip(&programs) {
        let results = crate::target_folder().join("samples").join(sample.label());
        let _lock = tools::cache::lock(&results)?;
        sh.remove_path(&results)?;
        let trial = Trial { sample, program, launcher, results: sh.create_dir(results)? };

        let start = Instant::now();
        let output = run::run(&trial);
        let time = start.elapsed();
        let kernels = kernels::translate(&trial, output.as_deref().ok())
            .and_then(|files| pool.install(|| compile_for_gpus(driver.as_ref(), &files)));
        let outcome = Outcome { sample, run: output.map(|_| time), kernels };
        report::print(&outcome);
        outcomes.push(outcome);
    }

    if let Some(driver) = &driver {
        println!("GPU families {} in Intel's driver {}", gpu::FAMILIES.join(", "), driver.version);
        if options.names.is_empty() && !options.ci {
            sh.write_file("docs/samples.md", report::page(&outcomes, &driver.version, options.release)?)?;
        }
    }
    let failed = outcomes.iter().filter(|outcome| outcome.run.is_err() || outcome.kernels.is_err());
    let failed: Vec<_> = failed.map(|outcome| outcome.sample.label()).collect();
    ensure!(failed.is_empty(), "{} of {} samples failed: {}", failed.len(), samples.len(), failed.join(" "));
    println!("{0} of {0} samples passed", samples.len());
    Ok(())
}

fn compile_for_gpus(driver: Option<&gpu::Driver>, files: &[PathBuf]) -> Result<Kernels> {
    let Some(driver) = driver else { return Ok(Kernels { count: files.len(), spilling: Vec::new() }) };
    let spilling_on = |family: &&str| {
        let mut spilling = 0;
        for (file, spilled) in files.iter().zip(driver.compile(family, files)?) {
            let bytes =
                spilled.with_context(|| format!("{} does not compile for {family}", file.display()))?;
            spilling += usize::from(bytes > 0);
        }
        Ok(spilling)
    };
    Ok(Kernels {
        count: files.len(),
        spilling: gpu::FAMILIES.par_iter().map(spilling_on).collect::<Result<_>>()?,
    })
}
