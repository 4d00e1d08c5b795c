//! Runs a built sample on the CPU device and judges it.

use std::fs::{self, File};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use super::Trial;
use crate::tools::cache;

/// The samples' exit status for "this device cannot run me".
const WAIVED: i32 = 2;
/// The exit status of `timeout`.
const TIMED_OUT: i32 = 124;

/// Makes each of the sample's runs, and gives the output of the last.
pub fn run(trial: &Trial) -> Result<String> {
    let Trial { sample, program, launcher, results } = trial;
    let folder = program.parent().context("a program lies in a folder")?;
    let _lock = cache::lock(folder)?;
    let log = results.join("output.log");
    let mut output = String::new();
    for run in &sample.runs {
        let arguments = run.arguments();
        cache::remove_later_files(folder)?;
        let file = File::create(&log)?;
        let status = Command::new("timeout")
            .args(["--foreground", "--kill-after=10", &sample.seconds.to_string()])
            .arg(launcher)
            .args(["run", "--", &format!("./{}", sample.program())])
            .args(arguments)
            .current_dir(folder)
            .envs(&sample.environment)
            .env("ZLUDA_DEVICE", "cpu")
            .env("XDG_CACHE_HOME", results.join("cache"))
            .stdin(Stdio::null())
            .stdout(file.try_clone()?)
            .stderr(file)
            .status()
            .context("could not run `timeout`")?;
        output = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
        let judge = || match status.code() {
            Some(0) => {
                sample.expect.iter().try_for_each(|expectation| expectation.check(&output))?;
                run.comparisons().iter().try_for_each(|comparison| comparison.check(folder))
            }
            Some(WAIVED) => bail!("it was waived"),
            Some(TIMED_OUT) => bail!("it did not end in {} s", sample.seconds),
            _ => bail!("it ended with {status}"),
        };
        if let Err(error) = judge() {
            let lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
            let tail = lines[lines.len().saturating_sub(5)..].join("\n    ");
            bail!("{error:#}\n  with arguments {arguments:?}, {} ends:\n    {tail}", log.display());
        }
    }
    Ok(output)
}
