//! Compiles kernels in Intel's real GPU driver, through the tests' `gpu_compile`.
//!
//! Intel's compiler is slow, so each success is remembered in the tool cache.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use xshell::{Shell, cmd};

use crate::tools::{self, cache};

pub const FAMILIES: [&str; 3] = ["dg2", "mtl", "bmg"];

/// With ten seconds more for each kernel, the limit for a compiler that hangs.
const BASE_SECONDS: usize = 300;

pub struct Driver {
    root: PathBuf,
    pub version: String,
    program: PathBuf,
    memory: PathBuf,
}

impl Driver {
    pub fn fetch_or_skip() -> Result<Option<Self>> {
        let Some(root) = tools::INTEL_GPU.fetch_or_skip()? else { return Ok(None) };
        let (sh, target) = (crate::shell()?, crate::target_folder());
        cmd!(sh, "cargo build --package zluda_tests --bin gpu_compile --target-dir {target}").run()?;
        let program = target.join("debug/gpu_compile");
        let versions = tools::recorded_versions(&root)?;
        let version = versions["libze-intel-gpu1"].clone();
        let flags = cmd!(sh, "{program} --flags").read()?;
        let recipe = format!("{versions:?} {flags} {}", sh.read_file("tests/src/bin/gpu_compile.rs")?);
        let memory = cache::folder("gpu-results", &recipe, |_| Ok(()))?;
        Ok(Some(Self { root, version, program, memory }))
    }

    /// For each SPIR-V file, the bytes that its kernel spills on `family`, or why it does not compile.
    pub fn compile(&self, family: &str, kernels: &[PathBuf]) -> Result<Vec<Result<u32>>> {
        let notes = kernels.iter().map(|kernel| self.note(family, kernel)).collect::<Result<Vec<_>>>()?;
        let recall = |note| Some(Ok(fs::read_to_string(note).ok()?.strip_suffix('\n')?.parse().ok()?));
        let mut results: Vec<Option<Result<u32>>> = notes.iter().map(recall).collect();

        // One process takes them all. If a kernel kills it, another goes on from the next.
        let (sh, Self { program, root, .. }) = (Shell::new()?, self);
        while results.iter().any(Option::is_none) {
            let pending: Vec<_> = (0..kernels.len()).filter(|&index| results[index].is_none()).collect();
            let files = pending.iter().map(|&index| &kernels[index]);
            let limit = (BASE_SECONDS + 10 * pending.len()).to_string();
            let output = cmd!(sh, "timeout --foreground {limit} {program} {root} {family} {files...}")
                .ignore_status()
                .output()?;
            let stdout = String::from_utf8_lossy(&output.stdout);
            let mut answers = stdout.lines().filter_map(|line| line.strip_prefix("result: "));
            for index in pending {
                let Some(answer) = answers.next() else {
                    let stderr = String::from_utf8_lossy(&output.stderr);
                    results[index] = Some(Err(anyhow!("the driver ended with {}: {stderr}", output.status)));
                    break;
                };
                let spilled = answer.parse::<u32>().map_err(|_| anyhow!("{answer}"));
                if let Ok(bytes) = spilled {
                    fs::write(&notes[index], format!("{bytes}\n"))?;
                }
                results[index] = Some(spilled);
            }
        }
        Ok(results.into_iter().flatten().collect())
    }

    fn note(&self, family: &str, kernel: &Path) -> Result<PathBuf> {
        Ok(self.memory.join(format!("{}.{family}", blake3::hash(&fs::read(kernel)?))))
    }
}
