//! Triton, whose cubins hold their PTX.

use anyhow::Result;

use super::{Application, Report, Trial};
use crate::tools::{Commands, Source, Tool};

pub const APPLICATION: Application = Application { name: "triton", check, slice: None };

const PACKAGES: Tool = Tool {
    name: "triton",
    source: Source::PyPi(&["triton==3.9.0", "numpy==2.2.6"]),
    commands: Commands::NONE,
};

const KERNELS: [&str; 6] = ["add", "softmax", "layer-norm", "matmul-f32", "matmul-tf32", "matmul-f16"];

fn check(trial: &Trial) -> Result<Report> {
    let packages = PACKAGES.fetch()?;
    let row = |kernel: &str| {
        let shown = format!("zluda run python3 triton_kernels.py {kernel}");
        trial.row(kernel, &shown, trial.python(600, &packages, "triton_kernels.py")?.arg(kernel))
    };
    Ok(Report {
        build: "Triton 3.9.0, from PyPI, without PyTorch".into(),
        rows: KERNELS.into_iter().map(row).collect::<Result<_>>()?,
        notes: "With `TRITON_DISABLE_LINE_INFO=1` its cubins hold no PTX, and cannot run.".into(),
    })
}
