//! `cargo xtask generate`: the committed files that are made from headers and from C.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::tools;

const ALL_TYPES: &[&str] = &["f16", "bf16", "f32", "f64"];

/// The files in ext/cublas/kernels, and the types that each is compiled for.
const BLAS_KERNELS: [(&str, &[&str]); 6] = [
    ("gemm", ALL_TYPES),
    ("givens", &["f32", "f64"]),
    ("reduce", ALL_TYPES),
    ("solve", &["f32", "f64"]),
    ("thin", ALL_TYPES),
    ("vectors", ALL_TYPES),
];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Part {
    /// The Rust declarations of CUDA, its libraries and Level Zero
    Bindings,
    /// The PTX of the device routines in ptx/src/builtins
    Builtins,
    /// The PTX of cuBLAS's kernels
    Blas,
}

pub fn run(only: Option<Part>) -> Result<()> {
    let sh = crate::shell()?;
    let wants = |part| only.is_none_or(|only| only == part);
    if wants(Part::Bindings) {
        bindings(&sh)?;
    }
    if wants(Part::Builtins) {
        builtins(&sh)?;
    }
    if wants(Part::Blas) {
        blas(&sh)?;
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
    for package in [tools::LIBRARIES_13, tools::CUBLAS] {
        headers.extend(["--libraries".into(), package.fetch()?.join(tools::CUDA_TARGET).into()]);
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
    // From the sources' own folder, so that no path of this machine reaches the output.
    let _folder = sh.push_dir("ptx/src/builtins");
    for source in crate::files_ending_in(sh, ".", "c")? {
        compile(sh, &source, &[], &source.with_extension("ptx"))?;
    }
    Ok(())
}

fn blas(sh: &Shell) -> Result<()> {
    let _folder = sh.push_dir("ext/cublas/kernels");
    for (name, types) in BLAS_KERNELS {
        for ty in types {
            let (source, output) = (format!("{name}.c"), format!("ptx/{name}_{ty}.ptx"));
            compile(
                sh,
                source.as_ref(),
                &[format!("-DTYPE={ty}"), format!("-DTYPE_IS_{ty}")],
                output.as_ref(),
            )?;
        }
    }
    Ok(())
}

fn compile(sh: &Shell, source: &Path, flags: &[String], output: &Path) -> Result<()> {
    let clang = tools::CLANG.fetch()?.join("bin/clang-19");
    let name = source.file_name().unwrap_or_default();
    let ptx = cmd!(
        sh,
        "{clang} --target=nvptx64-nvidia-cuda -march=sm_60 -O2 -S -ffreestanding {flags...} -o - {name}"
    )
    .read()?;
    let notice = format!(
        "// This file is generated from {} by `cargo xtask generate`. Do not edit it.",
        name.display()
    );
    sh.write_file(output, format!("{notice}\n{ptx}\n"))?;
    eprintln!("Wrote {}", output.display());
    Ok(())
}
