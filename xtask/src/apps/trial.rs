//! Runs an application's commands under the launcher.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use xshell::cmd;

use super::Row;

/// The exit status of `timeout`.
const TIMED_OUT: i32 = 124;

pub struct Trial {
    pub launcher: PathBuf,
    /// For its logs and caches. It starts empty, and commands run in it.
    pub folder: PathBuf,
}

impl Trial {
    pub fn new(stage: &Path, folder: PathBuf) -> Result<Self> {
        let sh = crate::shell()?;
        sh.remove_path(&folder)?;
        Ok(Self { launcher: stage.join("bin/zluda"), folder: sh.create_dir(folder)? })
    }

    /// `zluda run PROGRAM` on the CPU device, with a time limit.
    pub fn command(&self, seconds: u32, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("timeout");
        command.args(["--foreground", "--kill-after=10", &seconds.to_string()]);
        command.arg(&self.launcher).args(["run", "--device", "cpu", "--"]).arg(program);
        // Applications keep their own caches under one or the other.
        command.env("HOME", self.home()).env("XDG_CACHE_HOME", self.home().join(".cache"));
        command.current_dir(&self.folder).stdin(Stdio::null());
        command
    }

    /// `zluda run python3 xtask/apps/SCRIPT`, in a virtual environment that has only the `packages` of a tool.
    pub fn python(&self, seconds: u32, packages: &Path, script: &str) -> Result<Command> {
        // `PYTHONPATH` would not do: wheels look for each other's libraries in `site-packages`.
        let environment = self.folder.join(packages.file_name().context("the packages have no folder")?);
        let python = environment.join("bin/python3");
        if !python.exists() {
            let sh = crate::shell()?;
            cmd!(sh, "python3 -m venv --without-pip {environment}").quiet().run()?;
            let site = cmd!(sh, "{python} -c 'import site; print(site.getsitepackages()[0])'").read()?;
            sh.remove_path(&site)?;
            symlink(packages, site)?;
        }
        let mut command = self.command(seconds, python);
        command.arg(crate::checkout().join("xtask/apps").join(script));
        Ok(command)
    }

    /// What a command that must succeed writes to stdout and stderr. It is kept in `LOG.log`.
    pub fn output(&self, log: &str, command: &mut Command) -> Result<String> {
        fs::create_dir_all(self.home())?;
        let log = self.folder.join(log).with_added_extension("log");
        let file = File::create(&log)?;
        let status = command.stdout(file.try_clone()?).stderr(file).status();
        let status = status.with_context(|| format!("could not run {}", command.get_program().display()))?;
        let output = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
        if !status.success() {
            let how = if status.code() == Some(TIMED_OUT) { "a time-out".into() } else { status.to_string() };
            let lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
            let tail = lines[lines.len().saturating_sub(10)..].join("\n    ");
            bail!("it ended with {how}; {} ends:\n    {tail}", log.display());
        }
        Ok(output)
    }

    /// Runs a command with empty caches and then again. Gives the second output and both times.
    pub fn cold_and_warm(&self, log: &str, command: &mut Command) -> Result<(String, [Duration; 2])> {
        crate::shell()?.remove_path(self.home())?;
        let start = Instant::now();
        self.output(&format!("{log}-cold"), command)?;
        let cold = start.elapsed();
        let output = self.output(&format!("{log}-warm"), command)?;
        Ok((output, [cold, start.elapsed() - cold]))
    }

    /// The row of a command that judges itself, and whose last line says what it found.
    pub fn row(&self, log: &str, shown: &str, command: &mut Command) -> Result<Row> {
        let (output, times) = self.cold_and_warm(log, command)?;
        let result = output.lines().last().context("it printed nothing")?.into();
        Ok(Row { command: shown.into(), result, passed: true, times: Some(times) })
    }

    fn home(&self) -> PathBuf {
        self.folder.join("home")
    }
}
