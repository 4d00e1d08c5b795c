//! Random kernels compute what the reference interpreter says.
//!
//! `ZLUDA_TEST_SEEDS=FIRST..END` chooses the kernels, and `ZLUDA_TEST_SEEDS=N` a single one.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use ptx::abi::Options;
use ptx::{Program, Source};
use zluda_tests::conformance::HEADER;
use zluda_tests::cuda::Module;
use zluda_tests::product::output;
use zluda_tests::random::Kernel;
use zluda_tests::{Case, Setup, environment, or_skip};

const DEFAULT_SEEDS: Range<u64> = 0..300;
const SEEDS_PER_PROCESS: usize = 50;

fn main() -> ExitCode {
    let seeds = env::var("ZLUDA_TEST_SEEDS").map_or(DEFAULT_SEEDS, |text| parse_seeds(&text));
    let batches = seeds
        .clone()
        .step_by(SEEDS_PER_PROCESS)
        .map(move |first| first..seeds.end.min(first + SEEDS_PER_PROCESS as u64));
    let cases = batches.enumerate().flat_map(|(index, seeds)| {
        let case = |name, check: fn(Range<u64>)| {
            let seeds = seeds.clone();
            Case::new(format!("{name}::{seeds:?}"), move || check(seeds.clone()))
        };
        // Kernels for a GPU do their shuffles in another way.
        let setup = if index % 3 == 2 { Setup::EmulatedGpu } else { Setup::Plain };
        [case("results", results_agree).under(setup), case("ptxas", ptxas_accepts)]
    });
    zluda_tests::main(
        cases.chain([Case::new("forms", move || all_forms_occur(seeds.clone()))]).collect::<Vec<_>>(),
    )
}

fn parse_seeds(text: &str) -> Range<u64> {
    let number = |text: &str| text.parse::<u64>().expect("ZLUDA_TEST_SEEDS is a number, or FIRST..END");
    text.split_once("..")
        .map_or_else(|| number(text)..number(text) + 1, |(first, end)| number(first)..number(end))
}

fn module(kernel: &Kernel) -> String {
    format!("{HEADER}// For blocks of {:?}.\n{}", kernel.block, kernel.ptx())
}

/// A kernel's PTX stays on disk until it has passed, in case it crashes or hangs the process.
fn results_agree(seeds: Range<u64>) {
    let mut failures = Vec::new();
    for kernel in seeds.map(Kernel::new) {
        let (file, ptx): (PathBuf, _) =
            (Path::new(env!("CARGO_TARGET_TMPDIR")).join(kernel.name() + ".ptx"), module(&kernel));
        fs::write(&file, &ptx).expect("a file in the build folder");
        println!("{}", file.display());
        match kernel.check(Module::load(&ptx)) {
            Ok(()) => fs::remove_file(file).expect("the file just written"),
            Err(error) => failures.push(format!("{}: {error}", file.display())),
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn ptxas_accepts(seeds: Range<u64>) {
    let mut ptxas = Command::new(or_skip(environment::toolkit()).join("bin/ptxas"));
    let folder = tempfile::tempdir().expect("a temporary folder");
    let kernels: String = seeds.map(|seed| Kernel::new(seed).ptx()).collect();
    fs::write(folder.path().join("random.ptx"), format!("{HEADER}{kernels}")).expect("a temporary file");
    output(ptxas.current_dir(&folder).args(["--gpu-name=sm_86", "--opt-level=0", "random.ptx"]));
}

/// Also verifies the IR after every pass.
fn all_forms_occur(seeds: Range<u64>) {
    let mut counts = BTreeMap::<String, usize>::new();
    for kernel in seeds.clone().map(Kernel::new) {
        let mut last = String::new();
        let program = Program::link(vec![Source::new(kernel.name(), module(&kernel))]).expect("valid PTX");
        let (entry, options) = (
            program.kernels().next().expect("a kernel"),
            Options { block: Some(kernel.block), ..Options::default() },
        );
        ptx::compile_traced(&program, entry, &options, |stage| last = stage.ir)
            .unwrap_or_else(|error| panic!("{error}"));
        let form = last.lines().find_map(|line| line.strip_prefix("form ")).unwrap_or("direct");
        *counts.entry(form.into()).or_default() += 1;
    }
    println!("{counts:?}");
    let total = seeds.count();
    if total >= DEFAULT_SEEDS.count() {
        assert!(counts.len() == 4 && counts.values().all(|&count| count > total / 40), "a form is rare");
    }
}
