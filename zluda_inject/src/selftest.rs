//! `zluda selftest`: runs the conformance cases, which are a program of their own, and keeps what a bug report needs.

use std::env;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use crate::doctor::probe;
use crate::{run, say};

pub const EXAMPLES: &str = "\
Examples:
  zluda selftest               Every case, on the device that `zluda run` would use
  zluda selftest execution::   Those of the execution model; api:: are those of the driver API";

#[derive(clap::Args)]
pub struct Options {
    /// Only run the cases whose names contain this
    filter: Option<String>,
    /// The device to test [default: $ZLUDA_DEVICE, else an Intel GPU if one works, else the CPU]
    #[arg(long, value_parser = ["gpu", "cpu"])]
    device: Option<String>,
    /// Where to write the report
    #[arg(long, value_name = "FILE", default_value = "zluda-selftest.txt")]
    report: PathBuf,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let (device, description) = choose_device(options)?;
    let path = options.report.display();
    let mut report = File::create(&options.report).with_context(|| format!("cannot write {path}"))?;
    let linux = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    writeln!(report, "zluda selftest, compiler {}, Linux {}\n{description}", ptx::BUILD_ID, linux.trim())?;
    for (name, value) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("ZLUDA_")) {
        writeln!(report, "{}={value:?}", name.display())?;
    }

    let libraries = run::library_folder()?;
    let mut cases = Command::new(libraries.join("selftest"));
    cases.args(["--color", "never", "--"]).args(&options.filter).env("ZLUDA_DEVICE", device).env_remove("CI");
    cases.env("ZLUDA_TEST_STAGE", libraries.ancestors().nth(2).context("it lies in lib/zluda")?);
    let mut cases =
        cases.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().context("cannot start the cases")?;

    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} cases, {msg}")?;
    let (progress, mut tally) = (ProgressBar::no_length().with_style(style), Tally::default());
    for line in BufReader::new(cases.stdout.take().context("it has a pipe")?).lines() {
        let line = line?;
        if tally.count(&line) {
            // At once, since a GPU that hangs may take the machine with it.
            writeln!(report, "{line}")?;
        }
        progress.set_length(tally.total);
        progress.set_position(tally.passed + tally.failed + tally.skipped);
        progress.set_message(format!("{} failed", tally.failed));
    }
    progress.finish_and_clear();

    let (status, Tally { total, passed, failed, skipped }) = (cases.wait()?, tally);
    ensure!(status.code().is_some(), "the cases ended with {status}; {path} has the results so far");
    ensure!(total > 0, "no case has {:?} in its name", options.filter.as_deref().unwrap_or_default());
    let summary =
        format!("{passed} passed, {failed} failed, {skipped} skipped for want of a toolkit or a feature");
    writeln!(report, "{summary}")?;
    say(format_args!("{description}\n{summary}\nThe report is {path}"));
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// A value of `ZLUDA_DEVICE` that works, and what libcuda says of it.
fn choose_device(options: &Options) -> Result<(String, String)> {
    let asked = options.device.clone().or(env::var("ZLUDA_DEVICE").ok().filter(|value| !value.is_empty()));
    let mut complaints = Vec::new();
    for kind in asked.map_or(vec!["gpu".into(), "cpu".into()], |kind| vec![kind]) {
        let outcome = probe::outcome(&kind)?;
        if outcome.works {
            return Ok((kind, outcome.lines.join("\n")));
        }
        complaints.extend(outcome.lines);
    }
    anyhow::bail!("no device works ({}); `zluda doctor` says what to do", complaints.join("; "))
}

#[derive(Default)]
struct Tally {
    total: u64,
    passed: u64,
    failed: u64,
    skipped: u64,
}

impl Tally {
    /// Takes a line in the format of Rust's tests, and returns whether it belongs in the report.
    fn count(&mut self, line: &str) -> bool {
        let announced = line.strip_prefix("running ").and_then(|rest| rest.split(' ').next()?.parse().ok());
        if let (0, Some(total)) = (self.total, announced) {
            self.total = total;
            return false;
        }
        match line.strip_prefix("test ").and_then(|rest| rest.split_once(" ... ")) {
            Some((_, "ok")) => self.passed += 1,
            Some((_, verdict)) if verdict.starts_with("ignored") => self.skipped += 1,
            Some(_) => {
                self.failed += 1;
                return true;
            }
            None => return !line.is_empty() && !line.starts_with("test result:"),
        }
        false
    }
}
