//! The project's own commands: `cargo xtask --help` lists them.

mod apps;
mod bench;
mod calls;
mod demo;
mod dist;
mod environment;
mod fuzz;
mod generate;
mod gpu;
mod machine;
mod samples;
mod stage;
mod test;
mod tools;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use xshell::Shell;

/// Sets up, builds, tests and measures zluda. Each command fetches the outside tools that it needs.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Build the libraries and the zluda command into target/stage
    Build(stage::BuildOptions),
    /// Install a release build that needs neither the checkout nor any variable
    Install(stage::InstallOptions),
    /// Pack a release build as a tarball and as a wheel
    Dist(dist::Options),
    /// Build a small CUDA program with nvcc, and run it on our libraries
    Demo,
    /// Check everything that CI checks
    Test {
        /// Only run the tests whose names contain this
        filter: Option<String>,
    },
    /// Check that a run of the tests called every implemented function
    Calls {
        /// The run's ZLUDA_CALL_LOG
        log: PathBuf,
    },
    /// Build NVIDIA's samples, run them on the CPU device, and compile their kernels for Intel's GPUs
    Samples(samples::Options),
    /// Run published applications on the CPU device, and write their results to docs/compatibility.md
    Apps(apps::Options),
    /// Time CUDA kernels beside their OpenCL C twins
    Bench(bench::Options),
    /// Fuzz the readers of images, the parser and the whole compiler
    Fuzz(fuzz::Options),
    /// Write the generated files again
    Generate {
        /// Only these
        part: Option<generate::Part>,
    },
    /// Print the `export` lines under which plain `cargo test` runs every test
    Env,
}

fn main() -> ExitCode {
    let Err(error) = run(Command::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Build(options) => stage::build_command(&options),
        Command::Install(options) => stage::install_command(&options),
        Command::Dist(options) => dist::run(options),
        Command::Demo => demo::run(),
        Command::Test { filter } => test::run(filter.as_deref()),
        Command::Calls { log } => calls::check(&log),
        Command::Samples(options) => samples::run(&options),
        Command::Apps(options) => apps::run(&options),
        Command::Bench(options) => bench::run(&options),
        Command::Fuzz(options) => fuzz::run(&options),
        Command::Generate { part } => generate::run(part),
        Command::Env => environment::print(),
    }
}

/// The root of the checkout.
fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies inside the checkout")
}

/// A shell at the root of the checkout.
fn shell() -> Result<Shell> {
    let sh = Shell::new()?;
    sh.change_dir(checkout());
    Ok(sh)
}

/// Where everything that we build goes.
fn target_folder() -> PathBuf {
    checkout().join("target")
}

fn files_ending_in(sh: &Shell, folder: impl AsRef<std::path::Path>, extension: &str) -> Result<Vec<PathBuf>> {
    let mut files = sh.read_dir(folder)?;
    files.retain(|file| file.extension().is_some_and(|found| found == extension));
    Ok(files)
}
