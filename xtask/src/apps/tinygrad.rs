//! tinygrad trains a network with each of its CUDA back ends, and with its CPU back end to compare.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Application, Report, Row, Trial};
use crate::tools::{self, Commands, Source, Tool};

pub const APPLICATION: Application = Application { name: "tinygrad", check, slice: Some(slice) };

const PACKAGES: Tool =
    Tool { name: "tinygrad", source: Source::PyPi(&["tinygrad==0.14.0"]), commands: Commands::NONE };

const SCRIPT: &str = "tinygrad_train.py";

/// How far a step's loss may be from the CPU back end's, as a part of it.
const TOLERANCE: f64 = 1e-3;

/// `DEV`, and the class that then writes the kernels. tinygrad falls back on others in silence.
struct BackEnd(&'static str, &'static str);

const CPU: BackEnd = BackEnd("CPU", "ClangRenderer");
const PTX: BackEnd = BackEnd("CUDA:PTX", "PTXRenderer");
const NVRTC: BackEnd = BackEnd("CUDA", "CUDARenderer");

fn check(trial: &Trial) -> Result<Report> {
    let reference = CPU.train(trial)?;
    let row = |back_end: BackEnd| {
        let (output, times) = trial.cold_and_warm(back_end.1, &mut back_end.command(trial)?)?;
        let (result, passed) = compare(&back_end.losses(&output)?, &reference);
        let command = format!("DEV={} zluda run python3 {SCRIPT}", back_end.0);
        anyhow::Ok(Row { command, result, passed, times: Some(times) })
    };
    Ok(Report {
        build: "tinygrad 0.14.0, from PyPI".into(),
        rows: vec![row(PTX)?, row(NVRTC)?],
        notes: "`DEV=CUDA` compiles with NVRTC, here 12.4. `NVRTC_PATH` tells tinygrad where that is.".into(),
    })
}

fn slice(trial: &Trial) -> Result<()> {
    let (result, passed) = compare(&PTX.train(trial)?, &CPU.train(trial)?);
    ensure!(passed, result);
    Ok(())
}

fn compare(losses: &[f64], reference: &[f64]) -> (String, bool) {
    let errors = losses.iter().zip(reference).map(|(loss, right)| ((loss - right) / right).abs());
    let worst = errors.max_by(f64::total_cmp).unwrap_or(f64::NAN);
    let (steps, first, last) = (losses.len(), losses[0], losses[losses.len() - 1]);
    let result = format!(
        "In {steps} steps the loss goes from {first:.3} to {last:.3}, with a relative difference of at most {worst:.1e} from the CPU back end's"
    );
    (result, steps == reference.len() && worst <= TOLERANCE && last < first / 2.0)
}

impl BackEnd {
    fn command(&self, trial: &Trial) -> Result<Command> {
        let mut command = trial.python(600, &PACKAGES.fetch()?, SCRIPT)?;
        command.env("DEV", self.0).env("CC", tools::CLANG.fetch()?.join("commands/clang"));
        command.env("NVRTC_PATH", tools::NVRTC.fetch()?.join("lib"));
        Ok(command)
    }

    fn train(&self, trial: &Trial) -> Result<Vec<f64>> {
        self.losses(&trial.output(self.1, &mut self.command(trial)?)?)
    }

    fn losses(&self, output: &str) -> Result<Vec<f64>> {
        let line = output.lines().find_map(|line| line.strip_prefix(self.1)?.strip_prefix(' '));
        let line = line.with_context(|| format!("DEV={} did not train with {}", self.0, self.1))?;
        Ok(line.split(' ').map(str::parse).collect::<Result<_, _>>()?)
    }
}
