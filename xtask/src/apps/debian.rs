//! Programs of Debian unstable, which need a newer C library than the machine may have.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::Trial;
use crate::tools::{self, Tool};

pub const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";

/// Unpacked packages, the C library among them.
pub struct Packages {
    pub root: PathBuf,
    pub loader: PathBuf,
}

impl Packages {
    pub fn fetch(tool: Tool) -> Result<Self> {
        let root = tool.fetch()?;
        Ok(Self { loader: root.join(LIBRARIES).join("ld-linux-x86-64.so.2"), root })
    }

    /// Runs a program of theirs through their own loader, which also looks in `more`.
    pub fn command(&self, trial: &Trial, seconds: u32, program: &str, more: &[&Path]) -> Result<Command> {
        let mut command = trial.command(seconds, &self.loader);
        let own = self.root.join(LIBRARIES);
        let libraries = env::join_paths([own.as_path()].iter().chain(more))?;
        command.arg("--library-path").arg(libraries).arg(self.root.join(program));
        Ok(command)
    }

    pub fn describe(&self, package: &str) -> Result<String> {
        Ok(format!("`{package}` {}, from Debian unstable", tools::recorded_versions(&self.root)?[package]))
    }
}
