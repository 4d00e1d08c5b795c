//! Rust's bindings. The program in `xtask/apps/cudarc` pins their version.

use anyhow::Result;
use xshell::cmd;

use super::{Application, Report, Trial};
use crate::tools;

pub const APPLICATION: Application = Application { name: "cudarc", check, slice: None };

fn check(trial: &Trial) -> Result<Report> {
    let sh = crate::shell()?;
    let target = crate::target_folder().join("cudarc");
    cmd!(sh, "cargo build --locked --manifest-path xtask/apps/cudarc/Cargo.toml --target-dir {target}")
        .run()?;
    let mut command = trial.command(120, target.join("debug/cudarc_saxpy"));
    command.env("LD_LIBRARY_PATH", tools::NVRTC.fetch()?.join("lib"));
    Ok(Report {
        build: "cudarc 0.19.10, from crates.io, with NVRTC 12.4 on the library path".into(),
        rows: vec![trial.row("saxpy", "zluda run ./cudarc_saxpy", &mut command)?],
        notes: String::new(),
    })
}
