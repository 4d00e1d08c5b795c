//! `cargo xtask apps`: published builds of applications, untouched, on our libraries.
//!
//! Each application has a file here with its pinned packages and its checks. Scripts are in `xtask/apps`.

mod debian;
mod page;
mod trial;

mod cuda_python;
mod cudarc;
mod ggml;
mod hashcat;
mod llama_cpp;
mod numba_cuda;
mod tinygrad;
mod triton;

use anyhow::{Context, Result, ensure};

use self::page::{Report, Row};
use self::trial::Trial;
use crate::stage::{self, Profile};
use crate::tools::cache;

/// In the order of the page.
const APPLICATIONS: &[Application] = &[
    // C and C++
    llama_cpp::APPLICATION,
    ggml::APPLICATION,
    hashcat::APPLICATION,
    // Python and Rust
    numba_cuda::APPLICATION,
    triton::APPLICATION,
    tinygrad::APPLICATION,
    cuda_python::APPLICATION,
    cudarc::APPLICATION,
];

#[derive(clap::Args, Default)]
pub struct Options {
    /// The applications to take [default: all]. Each rewrites its own section of docs/compatibility.md
    #[arg(value_parser = APPLICATIONS.iter().map(|application| application.name).collect::<Vec<_>>())]
    names: Vec<String>,
    /// Run the short slices that CI runs, on a debug build, and leave the page alone
    #[arg(long)]
    ci: bool,
}

impl Options {
    pub fn ci() -> Self {
        Self { ci: true, ..Self::default() }
    }
}

struct Application {
    /// Its name on the command line, and its heading on the page.
    name: &'static str,
    /// Installs and runs it. An error means that there is no result, and leaves the page as it was.
    check: fn(&Trial) -> Result<Report>,
    /// A part of `check` that is short enough for CI.
    slice: Option<fn(&Trial) -> Result<()>>,
}

pub fn run(options: &Options) -> Result<()> {
    let stage = stage::build(if options.ci { Profile::Debug } else { Profile::Release })?;
    let mut failed = Vec::new();
    for application in APPLICATIONS {
        let name = application.name;
        let named = options.names.is_empty() || options.names.iter().any(|other| other == name);
        let slice = application.slice.filter(|_| options.ci);
        if !named || options.ci && slice.is_none() {
            continue;
        }
        let folder = crate::target_folder().join("apps").join(name);
        let _lock = cache::lock(&folder)?;
        let trial = Trial::new(&stage, folder)?;
        match slice.map_or_else(|| check(application, &trial), |slice| slice(&trial)) {
            Ok(()) => println!("{name}: passed"),
            Err(error) => {
                println!("{name}: FAILED: {error:#}");
                failed.push(name);
            }
        }
    }
    ensure!(failed.is_empty(), "these applications failed: {}", failed.join(" "));
    Ok(())
}

fn check(application: &Application, trial: &Trial) -> Result<()> {
    let report = (application.check)(trial)?;
    let section = report.section(application.name, &crate::machine::describe()?);
    println!("{section}");
    let order: Vec<_> = APPLICATIONS.iter().map(|application| application.name).collect();
    page::update(&order, application.name, &section).context("could not write the page")?;
    ensure!(report.rows.iter().all(|row| row.passed), "a result falls short");
    Ok(())
}
