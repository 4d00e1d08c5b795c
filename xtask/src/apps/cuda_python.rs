//! NVIDIA's Python bindings.

use anyhow::Result;

use super::{Application, Report, Trial};
use crate::tools::{Commands, Source, Tool};

pub const APPLICATION: Application = Application { name: "cuda-python", check, slice: None };

const PACKAGES: Tool = Tool {
    name: "cuda-python",
    source: Source::PyPi(&[
        "cuda-bindings==12.9.11",
        "cuda-core==1.3.1",
        "cuda-pathfinder==1.10.2",
        "nvidia-cuda-runtime-cu12==12.9.79",
        "nvidia-cuda-nvrtc-cu12==12.9.86",
        "numpy==2.2.6",
    ]),
    commands: Commands::NONE,
};

fn check(trial: &Trial) -> Result<Report> {
    let packages = PACKAGES.fetch()?;
    let row = |layer: &str| {
        let shown = format!("zluda run python3 cuda_python.py {layer}");
        trial.row(layer, &shown, trial.python(120, &packages, "cuda_python.py")?.arg(layer))
    };
    let mut cudart = trial.python(120, &packages, "wheel_cudart.py")?;
    Ok(Report {
        build: "cuda-bindings 12.9.11 and cuda-core 1.3.1, from PyPI".into(),
        rows: vec![
            row("bindings")?,
            row("core")?,
            trial.row("cudart", "zluda run python3 wheel_cudart.py", &mut cudart)?,
        ],
        notes: "The module `cuda.bindings.runtime` has NVIDIA's runtime inside, so it cannot use the device."
            .into(),
    })
}
