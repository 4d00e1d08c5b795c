//! The `zluda` command.

mod cache;
mod compile;
mod device_code;
mod doctor;
mod driver;
mod exec;
mod linked;
mod linker;
mod precompile;
mod run;
mod selftest;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

const EXAMPLES: &str = "\
Examples:
  zluda doctor            Check this machine
  zluda run make          Build a CUDA program so that it can run
  zluda run ./vectorAdd   Run it

`zluda help COMMAND` has more of them.";

const COMPLETION_EXAMPLES: &str = "\
Examples:
  zluda completions bash > ~/.local/share/bash-completion/completions/zluda
  zluda completions zsh > ~/.zfunc/_zluda
  zluda completions fish > ~/.config/fish/completions/zluda.fish";

/// Runs CUDA programs on Intel GPUs, or on the CPU.
#[derive(Parser)]
#[command(name = "zluda", version, after_help = EXAMPLES)]
enum Command {
    /// Run a program, and all that it starts, on our libraries
    #[command(after_help = run::EXAMPLES)]
    Run(run::Options),
    /// Say whether this machine, or a program, can work, and what to do if not
    #[command(after_help = doctor::EXAMPLES)]
    Doctor(doctor::Options),
    /// Run the conformance cases on this machine's device, and write a report
    #[command(after_help = selftest::EXAMPLES)]
    Selftest(selftest::Options),
    /// Compile all of a program's kernels into the cache
    #[command(after_help = precompile::EXAMPLES)]
    Precompile(precompile::Options),
    /// Translate the kernels in a file to SPIR-V
    #[command(after_help = compile::EXAMPLES)]
    Compile(compile::Options),
    /// Show or clear the cache of compiled kernels
    #[command(after_help = cache::EXAMPLES)]
    Cache(cache::Options),
    /// Print the script that completes this command in a shell
    #[command(after_help = COMPLETION_EXAMPLES)]
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let result = match linker::invoked_as() {
        Some(name) => linker::run(&name),
        None if driver::is_process(doctor::probe::NAME) => doctor::probe::run(),
        None if driver::is_process(precompile::worker::NAME) => precompile::worker::run(),
        None => match Command::parse() {
            Command::Run(options) => run::run(&options),
            Command::Doctor(options) => doctor::run(&options),
            Command::Selftest(options) => selftest::run(&options),
            Command::Precompile(options) => precompile::run(&options),
            Command::Compile(options) => compile::run(&options),
            Command::Cache(options) => cache::run(&options),
            Command::Completions { shell } => completions(shell),
        },
    };
    result.unwrap_or_else(|error| {
        eprintln!("zluda: {error:#}");
        ExitCode::FAILURE
    })
}

fn completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "zluda", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

/// Prints a line. Unlike `println!`, it survives a reader that has had enough.
fn say(line: impl Display) {
    let _ = writeln!(io::stdout(), "{line}");
}
