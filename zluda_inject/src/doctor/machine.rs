//! The installation, the devices and the cache.

use std::env;
use std::path::Path;

use anyhow::Result;

use super::probe::{self, Outcome};
use super::{Report, gpu};
use crate::{cache, run};

const SETTINGS: [&str; 4] = ["ZLUDA_", "ZE_", "CUDA_VISIBLE_DEVICES", "CUDA_LAUNCH_BLOCKING"];

pub fn examine(report: &mut Report) -> Result<()> {
    let libraries = run::library_folder()?;
    report.fine(format_args!("zluda {} in {}", env!("CARGO_PKG_VERSION"), libraries.display()));
    for (name, value) in env::vars_os() {
        if SETTINGS.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes())) {
            report.note(format_args!("{} is set to {value:?}", name.display()));
        }
    }
    if env::var_os("ZLUDA_LEVEL_ZERO").is_some_and(|library| !library.is_empty()) {
        if let Some(cause) = list(report, "device", probe::outcome("")?) {
            report.problem(cause, "unset ZLUDA_LEVEL_ZERO, or name a Level Zero loader or driver");
        }
    } else {
        devices(&libraries, report)?;
    }
    match cache::of_user().and_then(|cache| Ok((cache.check_writable(), cache::summary(&cache)?))) {
        Ok((Ok(()), summary)) => report.fine(format_args!("cache: {summary}")),
        Ok((Err(error), summary)) => {
            cache_problem(report, &format!("{summary}, and cannot be written: {error}"))
        }
        Err(error) => cache_problem(report, &format!("{error:#}")),
    }
    Ok(())
}

fn cache_problem(report: &mut Report, finding: &str) {
    report.problem(
        format_args!("cache: {finding}; every run will compile its kernels again"),
        "set XDG_CACHE_HOME to a folder that you can write to",
    );
}

fn devices(libraries: &Path, report: &mut Report) -> Result<()> {
    let chosen = env::var("ZLUDA_DEVICE").unwrap_or_default();
    let no_gpu = list(report, "GPU", probe::outcome("gpu")?);
    if let Some(cause) = &no_gpu {
        match gpu::obstacles(Path::new("/")) {
            Some(obstacles) => {
                report.note(format_args!("GPU: {cause}"));
                obstacles.into_iter().for_each(|(finding, remedy)| report.problem(finding, remedy));
            }
            None if chosen == "gpu" => report.problem(gpu::NONE, "unset ZLUDA_DEVICE, to use the CPU device"),
            None => report.note(format_args!("{}, so kernels run on the CPU", gpu::NONE)),
        }
    }

    let remedy = "run `pip install \"zluda[cpu]\"`, or install zluda with `cargo xtask install DIR`";
    let no_cpu = match run::check_cpu_device(libraries) {
        Ok(()) => list(report, "CPU", probe::outcome("cpu")?),
        Err(error) => Some(error.to_string()),
    };
    match no_cpu {
        Some(cause) if no_gpu.is_some() || chosen == "cpu" => {
            report.problem(format_args!("CPU: {cause}"), remedy)
        }
        Some(cause) => report.note(format_args!("CPU: {cause}")),
        None => {}
    }
    Ok(())
}

/// Lists the devices if they work, and otherwise gives the cause.
fn list(report: &Report, kind: &str, Outcome { works, lines }: Outcome) -> Option<String> {
    if !works {
        return Some(lines.join("; "));
    }
    lines.iter().for_each(|line| report.fine(format_args!("{kind}: {line}")));
    None
}
