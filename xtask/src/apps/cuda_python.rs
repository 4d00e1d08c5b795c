//! NVIDIA's Python bindings.

use anyhow::Result;

use super::{Application, Report, Trial};
use crate::tools::{Commands, Source, Tool};

pub const APPLICATION: Application = Application { name: "cuda-python", check, slice: None };

const PACKAGES: Tool = Tool {
    name: "cuda-python",
    source: Source::PyPi(&["cuda-bindings[all]==12.9.11", "cuda-core==1.3.1", "numpy==2.2.6"]),
    commands: Commands::NONE,
};

fn check(trial: &Trial) -> Result<Report> {
    let packages = PACKAGES.fetch()?;
    let row = |layer: &str| {
        let shown = format!("zluda run python3 cuda_python.py {layer}");
        trial.row(layer, &shown, trial.python(120, &packages, "cuda_python.py")?.arg(layer))
    };
    Ok(Report {
        build: "cuda-bindings 12.9.11 and cuda-core 1.3.1, from PyPI".into(),
        rows: vec![row("bindings")?, row("core")?],
        notes: String::new(),
    })
}
