//! Translates all of llama.cpp's kernels, and gives those that ran to Intel's GPU driver.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;
use xshell::cmd;

use super::{Row, Trial};
use crate::gpu;

const FAMILIES: [&str; 2] = ["dg2", "bmg"];

/// The row for the translation, and Markdown on the GPUs.
pub fn check(trial: &Trial, library: &Path) -> Result<(Row, String)> {
    let (sh, launcher, folder) = (crate::shell()?, &trial.launcher, trial.folder.join("all"));
    let output = cmd!(sh, "{launcher} compile {library} --out-dir {folder}").ignore_status().output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    sh.write_file(folder.with_extension("errors"), &*errors)?;
    let (written, refused) = (sh.read_dir(&folder)?.len(), errors.matches("was not compiled").count());
    sh.remove_path(&folder)?;
    let row = Row {
        command: "zluda compile libggml-cuda.so --out-dir spirv".into(),
        result: format!("Translates {written} of {} kernels", written + refused),
        passed: output.status.success(),
        times: None,
    };
    Ok((row, gpu_table(trial, library)?))
}

fn gpu_table(trial: &Trial, library: &Path) -> Result<String> {
    let Some(driver) = gpu::Driver::fetch_or_skip()? else { return Ok(String::new()) };
    let kernels = translate_used(trial, library)?;
    let mut text = format!(
        "These runs use {} kernels of llama.cpp, counting each block shape. In a dry run of Intel's GPU driver {},\n\
         before the large register file is tried:\n\n\
         | Family | Compile | Spill | Most bytes spilled |\n|---|--:|--:|--:|\n",
        kernels.len(),
        driver.version
    );
    for family in FAMILIES {
        let mut spills = Vec::new();
        for (kernel, result) in kernels.iter().zip(driver.compile(family, &kernels)?) {
            println!("{family}: {}: {result:?}", kernel.display());
            spills.extend(result);
        }
        let spilling = spills.iter().filter(|&&bytes| bytes > 0).count();
        text += &format!(
            "| {family} | {} | {spilling} | {} |\n",
            spills.len(),
            spills.iter().max().unwrap_or(&0)
        );
    }
    Ok(text)
}

/// The SPIR-V for a GPU of each kernel that the logs name. Those of our cuBLAS have no mangled names.
fn translate_used(trial: &Trial, library: &Path) -> Result<Vec<PathBuf>> {
    let (sh, launcher) = (crate::shell()?, &trial.launcher);
    let compiled = Regex::new(r"compiled kernel `(_Z\w+)` for blocks of (\d+x\d+x\d+)")?;
    let mut used = BTreeSet::new();
    for log in crate::files_ending_in(&sh, &trial.folder, "log")? {
        let log = String::from_utf8_lossy(&sh.read_binary_file(log)?).into_owned();
        used.extend(
            compiled.captures_iter(&log).map(|found| (found[1].to_owned(), found[2].replace('x', ","))),
        );
    }
    ensure!(!used.is_empty(), "the logs name no kernel");
    let translate = |(number, (name, block)): (usize, &(String, String))| {
        let folder = trial.folder.join("used").join(number.to_string());
        cmd!(sh, "{launcher} compile {library} --kernel {name} --block {block} --out-dir {folder}")
            .quiet()
            .run()?;
        sh.read_dir(folder)?.pop().context("`zluda compile` wrote nothing")
    };
    used.iter().enumerate().map(translate).collect()
}
