//! `zluda doctor`: says whether this machine, or a program, can work, and what to do if not.

mod gpu;
mod imports;
mod kernels;
mod machine;
pub mod probe;
mod program;

use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

pub const EXAMPLES: &str = "\
Examples:
  zluda doctor                  List the devices, their drivers and the cache
  zluda doctor ./vectorAdd      Say whether a program can run, without running it
  zluda doctor libggml-cuda.so  The same for a library that a program opens later

The exit status is 1 if there is a problem.";

#[derive(clap::Args)]
pub struct Options {
    /// A program, a library, PTX, a fatbin or a cubin [default: examine the machine]
    #[arg(value_hint = clap::ValueHint::FilePath)]
    program: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    // The compiler recurses as deep as a kernel nests.
    rayon::ThreadPoolBuilder::new().stack_size(256 << 20).build_global()?;
    let mut report = Report::default();
    match &options.program {
        Some(program) => program::examine(program, &mut report)?,
        None => machine::examine(&mut report)?,
    }
    crate::say(match report.problems {
        0 => "\nNo problem found.".into(),
        1 => "\n1 problem found.".into(),
        count => format!("\n{count} problems found."),
    });
    Ok(if report.problems == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Prints findings as they come, since some take long.
#[derive(Default)]
struct Report {
    problems: usize,
}

impl Report {
    fn fine(&self, finding: impl Display) {
        Self::line("ok", finding);
    }

    /// Something that does not stop a program, or that only a run can settle.
    fn note(&self, finding: impl Display) {
        Self::line("note", finding);
    }

    fn problem(&mut self, finding: impl Display, remedy: impl Display) {
        self.problems += 1;
        Self::line("PROBLEM", finding);
        Self::line("", format_args!("remedy: {remedy}"));
    }

    /// Names come from the examined files, and must not steer the terminal.
    fn line(label: &str, text: impl Display) {
        crate::say(format_args!("{label:8} {}", text.to_string().replace(char::is_control, " ")));
    }
}
