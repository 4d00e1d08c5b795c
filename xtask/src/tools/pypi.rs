//! Packages from PyPI. Only pip itself is used, since Debian's Python may lack `venv`.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::run_on_stderr;

pub fn install(folder: &Path, packages: &[&str]) -> Result<()> {
    let sh = Shell::new()?;
    let pip = cmd!(sh, "python3 -m pip install --only-binary :all: --target {folder} {packages...}");
    run_on_stderr(pip.env("PIP_ROOT_USER_ACTION", "ignore"))
}

/// Puts into `folder` the `files` that the wheels would install in `lib`, and the wheels' licences.
/// pip cannot do it: `--target` drops `lib`, and the layout under `--prefix` varies by distribution.
pub fn unpack_libraries(folder: &Path, wheels: &[&str], files: &[&str]) -> Result<()> {
    let sh = Shell::new()?;
    let scratch = sh.create_dir(folder.join("scratch"))?;
    sh.change_dir(&scratch);
    run_on_stderr(cmd!(
        sh,
        "python3 -m pip download --no-deps --only-binary :all: --dest wheels {wheels...}"
    ))?;
    for wheel in sh.read_dir("wheels")? {
        run_on_stderr(cmd!(sh, "python3 -m zipfile --extract {wheel} contents"))?;
    }

    let mut libraries = Vec::new();
    for part in sh.read_dir("contents")? {
        let (lib, licence) = (part.join("data/lib"), part.join("LICENSE.txt"));
        if lib.is_dir() {
            libraries.extend(sh.read_dir(lib)?);
        } else if licence.exists() {
            let package = part.file_stem().unwrap_or_default().display();
            fs::rename(licence, folder.join(format!("LICENSE-{package}.txt")))?;
        }
    }
    for pattern in files {
        let mut found = false;
        for library in &libraries {
            let name = library.file_name().unwrap_or_default();
            if matches(pattern, &name.to_string_lossy()) {
                fs::rename(library, folder.join(name))?;
                found = true;
            }
        }
        ensure!(found, "none of {wheels:?} holds {pattern}");
    }
    Ok(sh.remove_path(scratch)?)
}

fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => name == pattern,
    }
}
