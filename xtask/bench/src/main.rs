//! Measures a libcuda beside OpenCL C, and prints the results as Markdown.
//! `cargo xtask bench` builds what it needs and runs it.
//!
//! Each of the [`sections`] gives figures. Those that need a fresh process get a [`worker`].

mod benchmarks;
mod case;
mod chart;
mod cuda;
mod memory;
mod opencl;
mod report;
mod sections;
mod timing;
mod worker;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::benchmarks::Benchmark;
use crate::report::Report;

#[derive(Parser)]
struct Setup {
    /// The staged `lib/zluda`
    #[arg(long)]
    libraries: PathBuf,
    /// The folder that holds NAME.fatbin for each kernel, and gets every file that is written
    #[arg(long)]
    folder: PathBuf,
    /// CLBlast's library
    #[arg(long)]
    clblast: PathBuf,
    /// The root of Intel's unpacked GPU driver
    #[arg(long)]
    gpu_driver: Option<PathBuf>,
    /// Do this job for the process that started us
    #[arg(long, hide = true)]
    job: Option<String>,
    /// Sections and kernels
    names: Vec<String>,
}

fn main() -> ExitCode {
    let Err(error) = run(Setup::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(mut setup: Setup) -> Result<()> {
    if let Some(job) = &setup.job {
        return worker::serve(&setup, job);
    }
    let sections = sections::ALL.iter().map(|(name, _)| *name).collect::<Vec<_>>();
    let kernels = benchmarks::ALL.iter().map(|(name, _)| *name).collect::<Vec<_>>();
    for name in setup.names.iter().map(String::as_str) {
        ensure!(
            sections.contains(&name) || kernels.contains(&name),
            "`{name}` is not a section ({}) or a kernel ({})",
            sections.join(", "),
            kernels.join(", ")
        );
    }
    if !setup.names.is_empty() && setup.names.iter().all(|name| kernels.contains(&name.as_str())) {
        setup.names.extend(["kernels", "specialised"].map(String::from));
    }

    // A section that fails must not cost the figures of the others.
    let (mut report, mut failed) = (Report::default(), Vec::new());
    for (name, measure) in setup.chosen(sections::ALL) {
        eprintln!("Measuring {name}");
        if let Err(error) = measure(&setup, &mut report) {
            eprintln!("error: {name}: {error:#}");
            failed.push(name);
        }
    }
    println!("{report}\nIntel's OpenCL CPU runtime was version {}.", opencl::OpenCl::open()?.version()?);
    ensure!(failed.is_empty(), "these sections failed: {}", failed.join(", "));
    Ok(())
}

impl Setup {
    /// The items that are named, or all if none is.
    fn chosen<T: Copy>(&self, items: &[(&'static str, T)]) -> Vec<(&'static str, T)> {
        let named: Vec<_> =
            items.iter().copied().filter(|(name, _)| self.names.iter().any(|n| n == name)).collect();
        if named.is_empty() { items.to_vec() } else { named }
    }

    fn benchmarks(&self) -> Vec<Benchmark> {
        self.chosen(benchmarks::ALL)
    }

    fn fatbin(&self, name: &str) -> Result<Vec<u8>> {
        let file = self.folder.join(format!("{name}.fatbin"));
        fs::read(&file).with_context(|| format!("cannot read {}", file.display()))
    }
}
