//! Translates every kernel of a sample, launched or not, and validates the SPIR-V.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;
use xshell::{Cmd, Shell, cmd};

use super::Trial;
use crate::tools;

/// The sample's kernels as SPIR-V files. `output` is what it printed, if it passed.
pub fn translate(trial: &Trial, output: Option<&str>) -> Result<Vec<PathBuf>> {
    let Trial { sample, program, launcher, results } = trial;
    let sh = Shell::new()?;
    let folder = sh.create_dir(results.join("kernels"))?;
    let mut images = match &sample.kernel_files {
        Some(files) => files.iter().map(|file| program.with_file_name(file)).collect(),
        None if sample.kernel_source.is_some() || sample.printed_ptx.is_some() => Vec::new(),
        None => vec![program.to_path_buf()],
    };
    if let Some(source) = &sample.kernel_source {
        let (source, file) = (program.with_file_name(source), results.join("compiled.ptx"));
        let path = tools::path_with(&[tools::CUDA, tools::GCC])?;
        run_quietly(cmd!(sh, "nvcc -x cu -arch=sm_86 -ptx {source} -o {file}").env("PATH", path))?;
        images.push(file);
    }
    if let Some(pattern) = &sample.printed_ptx {
        let groups =
            Regex::new(pattern)?.captures(output.unwrap_or_default()).context("it printed no PTX")?;
        let file = results.join("printed.ptx");
        sh.write_file(&file, &groups[1])?;
        images.push(file);
    }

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
