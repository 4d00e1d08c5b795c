//! `cargo xtask fuzz`: libFuzzer on the checks of `ptx/fuzz`, with the stable toolchain.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use xshell::{Shell, cmd};

use crate::tools;

/// Naming the target keeps the instrumentation out of build scripts.
const TRIPLE: &str = "x86_64-unknown-linux-gnu";
const INSTRUMENTATION: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table";
/// In a child process, so that a crash, a hang or a lack of memory is a finding and not the end.
const KEEP_GOING: &str = "-fork=1 -ignore_crashes=1 -ignore_timeouts=1 -ignore_ooms=1 -timeout=20 \
    -rss_limit_mb=2048 -max_len=16384";

#[derive(clap::Args)]
pub struct Options {
    /// What to fuzz [default: each in turn]
    targets: Vec<Target>,
    /// How long to fuzz each
    #[arg(long, default_value_t = 600)]
    seconds: u32,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Target {
    /// The readers of fatbins, cubins, programs and libraries
    Images,
    /// The parser, the printer and the linker
    Parser,
    /// Everything from PTX to SPIR-V
    Compiler,
}

pub fn run(options: &Options) -> Result<()> {
    let (sh, folder) = (crate::shell()?, crate::target_folder());
    cmd!(sh, "cargo build --package ptx_fuzz --features libfuzzer --profile fuzz --target {TRIPLE}")
        .args(["--target-dir".as_ref(), folder.as_os_str()])
        .env("RUSTFLAGS", INSTRUMENTATION)
        .run()?;
    let fuzzer = folder.join(TRIPLE).join("fuzz/ptx_fuzz");

    let targets = if options.targets.is_empty() { Target::value_variants() } else { &options.targets };
    let mut found = Vec::new();
    for target in targets {
        let name = format!("{target:?}").to_lowercase();
        let folder = folder.join("fuzzing").join(&name);
        sh.remove_path(folder.join("findings"))?;
        let (corpus, findings) =
            (sh.create_dir(folder.join("corpus"))?, sh.create_dir(folder.join("findings"))?);
        match target {
            Target::Images => seed_images(&sh, &corpus)?,
            Target::Parser | Target::Compiler => seed_ptx(&sh, &corpus)?,
        }
        let seconds = options.seconds.to_string();
        let outcome = cmd!(sh, "{fuzzer} -max_total_time={seconds} -artifact_prefix={findings}/ {corpus}")
            .args(KEEP_GOING.split(' '))
            .envs([("PTX_FUZZ_TARGET", name.as_ref()), ("PTX_FUZZ_FINDINGS", findings.as_os_str())])
            .run();
        let files = sh.read_dir(findings)?;
        // Its status is that of its last child.
        if files.is_empty() {
            outcome?;
        }
        found.extend(files.iter().map(|file| file.display().to_string()));
    }
    ensure!(found.is_empty(), "the fuzzer found:\n{}", found.join("\n"));
    Ok(())
}

fn seed_ptx(sh: &Shell, corpus: &Path) -> Result<()> {
    let mut files = vec![PathBuf::from("ptx/tests/front_end/grammar.ptx")];
    for folder in ["ptx/tests/filetests/passes", "ptx/tests/filetests/errors", "tests/programs/driver"] {
        files.extend(crate::files_ending_in(sh, folder, "ptx")?);
    }
    for (index, file) in files.iter().enumerate() {
        let text = sh.read_file(file)?;
        let code: String = text.split_inclusive('\n').filter(|line| !line.starts_with("//")).collect();
        sh.write_file(corpus.join(format!("file-{index}")), code)?;
    }
    Ok(cmd!(sh, "cargo run --package zluda_tests --bin fuzz_seeds -- {corpus}").run()?)
}

/// CUDA 12 compresses with LZ4, and 13 with Zstandard.
fn seed_images(sh: &Shell, corpus: &Path) -> Result<()> {
    let source = corpus.join("seed.cu");
    sh.write_file(&source, "__global__ void k(int *out) { *out = 1; }")?;
    for (major, toolkit) in [("12", tools::CUDA), ("13", tools::CUDA_13)] {
        let (nvcc, path) = (toolkit.fetch()?.join("bin/nvcc"), tools::path_with(&[tools::GCC])?);
        for (kind, flags) in
            [("fatbin", "-Xfatbin=-compress-all"), ("cubin", "-lineinfo"), ("lib", "-rdc=true")]
        {
            let file = corpus.join(format!("{major}.{kind}"));
            cmd!(sh, "{nvcc} -arch=sm_80 -{kind} {flags} {source} -o {file}").env("PATH", &path).run()?;
        }
    }
    Ok(())
}
