//! `cargo xtask generate`: the committed files that are made from headers and from C.

use std::ffi::OsString;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::tools;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Part {
    /// The Rust declarations of CUDA and Level Zero
    Bindings,
    /// The PTX of the device routines in ptx/src/builtins
    Builtins,
}

pub fn run(only: Option<Part>) -> Result<()> {
    let sh = crate::shell()?;
    if only != Some(Part::Builtins) {
        bindings(&sh)?;
    }
    if only != Some(Part::Bindings) {
        builtins(&sh)?;
    }
    Ok(())
}

fn bindings(sh: &Shell) -> Result<()> {
    let clang = tools::CLANG.fetch()?;
    let mut headers: Vec<OsString> = Vec::new();
    for (flag, wheels) in [("--cuda-12-include", tools::HEADERS_12), ("--cuda-13-include", tools::HEADERS_13)]
    {
        for part in sh.read_dir(wheels.fetch()?.join("nvidia"))? {
            headers.extend([flag.into(), part.join("include").into()]);
        }
    }
    if let Some(driver) = tools::INTEL_GPU.fetch_or_skip()? {
        headers.extend(["--level-zero-include".into(), driver.join("usr/include/level_zero").into()]);
    }
    Ok(cmd!(sh, "cargo run --package xtask_generate -- {headers...}")
        .env("LIBCLANG_PATH", clang.join("lib"))
        .env("CLANG_PATH", clang.join("bin/clang-19"))
        .run()?)
}

fn builtins(sh: &Shell) -> Result<()> {
    let clang = tools::CLANG.fetch()?.join("bin/clang-19");
    // From the sources' own folder, so that no path of this machine reaches the output.
    let _folder = sh.push_dir("ptx/src/builtins");
    for source in crate::files_ending_in(sh, ".", "c")? {
        let name = source.file_name().unwrap_or_default();
        let ptx =
            cmd!(sh, "{clang} --target=nvptx64-nvidia-cuda -march=sm_60 -O2 -S -ffreestanding -o - {name}")
                .read()?;
        let notice = format!(
            "// This file is generated from {} by `cargo xtask generate`. Do not edit it.",
            name.display()
        );
        sh.write_file(source.with_extension("ptx"), format!("{notice}\n{ptx}\n"))?;
        eprintln!("Compiled {}", name.display());
    }
    Ok(())
}
