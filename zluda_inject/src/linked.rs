//! Finding a program, and the libraries that it is linked to.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::run;

/// The file of this name, or else the command.
pub fn locate(program: &Path) -> PathBuf {
    which::which(program).ok().filter(|_| !program.exists()).unwrap_or_else(|| program.into())
}

pub fn read(file: &Path) -> Result<Vec<u8>> {
    fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}

/// Each library that the loader would bring in under `zluda run`, and where it finds it. No code of theirs runs.
pub fn dependencies(program: &Path) -> Result<Vec<(String, Option<PathBuf>)>> {
    let mut ldd = run::on_our_libraries("ldd".as_ref(), true)?;
    let listing =
        ldd.arg(std::path::absolute(program)?).env("LC_ALL", "C").output().context("cannot run ldd")?;
    let dependency = |line: &str| {
        // One that the audit library has redirected is listed by its path alone.
        let (name, place) =
            line.trim().split_once(" => ").or(line.trim().starts_with('/').then(|| ("", line.trim())))?;
        let path = place.rsplit_once(" (0x").map(|(path, _)| PathBuf::from(path));
        let file = path.as_ref().and_then(|path| path.file_name()?.to_str()).filter(|_| name.is_empty());
        Some((file.unwrap_or(name).into(), path))
    };
    Ok(String::from_utf8_lossy(&listing.stdout).lines().filter_map(dependency).collect())
}
