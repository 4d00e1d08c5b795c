//! Translates every kernel of a sample, launched or not, and validates the SPIR-V.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;
use xshell::{Cmd, Shell, cmd};

use super::Session;
use super::list::Sample;
use crate::tools;

/// The sample's kernels as SPIR-V files. `output` is what it printed, if it passed.
pub fn translate(
    session: &Session,
    sample: &Sample,
    program: &Path,
    output: Option<&str>,
) -> Result<Vec<PathBuf>> {
    let sh = Shell::new()?;
    let folder = sh.create_dir(session.results.join(sample.name()))?;
    let mut images = match &sample.kernel_files {
        Some(files) => files.iter().map(|file| program.with_file_name(file)).collect(),
        None => vec![program.to_owned()],
    };
    if let Some(pattern) = &sample.printed_ptx {
        let groups =
            Regex::new(pattern)?.captures(output.unwrap_or_default()).context("it printed no PTX")?;
        let file = folder.with_added_extension("ptx");
        sh.write_file(&file, &groups[1])?;
        images.push(file);
    }

    let launcher = &session.launcher;
    for image in &images {
        run_quietly(cmd!(sh, "{launcher} compile {image} --out-dir {folder}"))?;
    }
    let kernels = sh.read_dir(&folder)?;
    ensure!(kernels.is_empty() == images.is_empty(), "`zluda compile` found no kernel");
    let validator = tools::SPIRV_TOOLS.fetch()?.join("bin/spirv-val");
    for kernel in &kernels {
        run_quietly(cmd!(sh, "{validator} {kernel}"))?;
    }
    Ok(kernels)
}

fn run_quietly(command: Cmd) -> Result<()> {
    let command = command.ignore_status();
    let output = command.output()?;
    ensure!(
        output.status.success(),
        "`{command}` failed\n{}",
        String::from_utf8_lossy(&output.stderr).trim_end()
    );
    Ok(())
}
