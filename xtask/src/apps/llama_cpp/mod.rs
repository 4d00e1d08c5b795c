//! llama.cpp with every layer of a small model on the device.

mod kernels;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use super::{Application, Report, Row, Trial};
use crate::tools::{Commands, Source, Tool, cache};

pub const APPLICATION: Application = Application { name: "llama.cpp", check, slice: None };

const PACKAGES: Tool = Tool {
    name: "llama-cpp",
    source: Source::CondaForge(&["llama.cpp ==7880 cuda129_heccb243_0"]),
    commands: Commands::NONE,
};

const CONVERTER: Tool = Tool {
    name: "gguf",
    source: Source::PyPi(&[
        "gguf==0.19.0",
        "huggingface_hub==2.8.0",
        "ml_dtypes==0.7.0",
        "safetensors==0.8.0",
    ]),
    commands: Commands::NONE,
};

const MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
const REVISION: &str = "12fd25f77366fa6b3b4b768ec3050bf629380bac";
const QUESTION: &str = "What is the capital of France?";
const ANSWER: &str = "Paris";
const TOLERATED_PERCENT: f64 = 1.0;
const SECONDS: u32 = 1800;

struct Llama<'a> {
    trial: &'a Trial,
    prefix: PathBuf,
}

fn check(trial: &Trial) -> Result<Report> {
    let llama = Llama { trial, prefix: PACKAGES.fetch()? };
    crate::shell()?.copy_file(converted_model()?, trial.folder.join("F16.gguf"))?;
    crate::shell()?.copy_file(script("village.txt"), &trial.folder)?;
    trial.output("quantize", &mut llama.command("llama-quantize F16.gguf Q8_0.gguf Q8_0"))?;

    let mut rows = Vec::new();
    // F16 in large batches goes to cuBLAS. Q8_0 would go to kernels that take a minute each to compile.
    for (format, batch) in [("F16", 128), ("Q8_0", 16)] {
        rows.extend([llama.answer(format)?, llama.perplexity(format, batch)?]);
    }
    let (row, gpus) = kernels::check(trial, &llama.prefix.join("lib/libggml-cuda.so"))?;
    rows.push(row);
    Ok(Report {
        build: "llama.cpp 7880, conda-forge's build for CUDA 12.9".into(),
        rows,
        notes: format!(
            "The model is `{MODEL}`, converted by `to_gguf.py` and `llama-quantize`. The CPU back end's\n\
             perplexity is that of the same command with `-dev none`.\n\n{gpus}"
        ),
    })
}

fn script(name: &str) -> PathBuf {
    crate::checkout().join("xtask/apps").join(name)
}

fn converted_model() -> Result<PathBuf> {
    let (sh, script, file) = (crate::shell()?, script("to_gguf.py"), Path::new("model.gguf"));
    let folder =
        cache::folder("model", &format!("{MODEL} {REVISION} {}", sh.read_file(&script)?), |folder| {
            let output = folder.join(file);
            Ok(cmd!(sh, "python3 {script} {MODEL} {REVISION} {output}")
                .env("PYTHONPATH", CONVERTER.fetch()?)
                .run()?)
        })?;
    Ok(folder.join(file))
}

impl Llama<'_> {
    fn command(&self, line: &str) -> Command {
        let (program, arguments) = line.split_once(' ').unwrap_or((line, ""));
        let mut command = self.trial.command(SECONDS, self.prefix.join("bin").join(program));
        // The logs then name the kernels that ran.
        command.args(arguments.split_whitespace()).env("ZLUDA_LOG", "compile");
        command
    }

    fn answer(&self, format: &str) -> Result<Row> {
        let line = format!("llama-completion -m {format}.gguf -ngl 99 -c 512 -t 1 --temp 0 -n 7 -st");
        let mut command = self.command(&line);
        let (log, times) =
            self.trial.cold_and_warm(&format!("answer-{format}"), command.args(["-p", QUESTION]))?;
        ensure_offloaded(&log)?;
        // Only on its own does the reply have no lines of the log in it.
        let reply = String::from_utf8(command.stdout(Stdio::piped()).stderr(Stdio::null()).output()?.stdout)?;
        let answer = reply.rsplit_once("assistant").context("it gave no answer")?.1.trim().replace('\n', " ");
        Ok(Row {
            command: format!("zluda run {line} -p \"{QUESTION}\""),
            result: format!("\"{answer}\""),
            passed: answer.contains(ANSWER),
            times: Some(times),
        })
    }

    fn perplexity(&self, format: &str, batch: u32) -> Result<Row> {
        let line = format!(
            "llama-perplexity -m {format}.gguf -ngl 99 -c 128 -b 128 -ub {batch} -t 1 -f village.txt"
        );
        let log = self.trial.output(&format!("perplexity-{format}"), &mut self.command(&line))?;
        ensure_offloaded(&log)?;
        let reference =
            self.trial.output(&format!("reference-{format}"), self.command(&line).args(["-dev", "none"]))?;
        let (ours, reference) = (final_estimate(&log)?, final_estimate(&reference)?);
        let percent = 100.0 * (ours / reference - 1.0).abs();
        Ok(Row {
            command: format!("zluda run {line}"),
            result: format!("{ours:.3}, which is {percent:.2}% from its CPU back end's {reference:.3}"),
            passed: percent <= TOLERATED_PERCENT,
            times: None,
        })
    }
}

/// Without a device, it would quietly use its CPU back end.
fn ensure_offloaded(log: &str) -> Result<()> {
    let counts = log
        .lines()
        .find_map(|line| line.strip_suffix(" layers to GPU")?.split_once("offloaded ")?.1.split_once('/'));
    ensure!(
        log.contains("CUDA0 model buffer") && counts.is_some_and(|(offloaded, all)| offloaded == all),
        "it did not offload every layer"
    );
    Ok(())
}

fn final_estimate(log: &str) -> Result<f64> {
    let rest = log.split_once("Final estimate: PPL = ").context("it gave no perplexity")?.1;
    Ok(rest.split_whitespace().next().unwrap_or_default().parse()?)
}
