//! Graphs in the runtime API, through the cases in `tests/programs/graphs`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use zluda_tests::product::{case_names, files, launched, nvcc_of, run};
use zluda_tests::{Case, Setup, Skip, environment, or_skip};

const BUILD: &str = "-arch=sm_80 -cudart shared ../runtime/main.cpp all.cu";

/// A case prints a part of each line that it expects on stderr, and then its verdict.
fn run_case(toolkit: &Path, name: &str) {
    let outcome = run(launched(nvcc_of(toolkit, "graphs", BUILD)).arg(name));
    let mut reports: Vec<_> = outcome.assert_success().stdout.lines().collect();
    assert_eq!(reports.pop(), Some("passed"));
    outcome.assert_reports(&reports);
}

fn main() -> ExitCode {
    let mut cases = Vec::new();
    for file in files(&environment::program("graphs")) {
        let text = fs::read_to_string(file).expect("a source file");
        for name in case_names(&text) {
            let with = |prefix: &str, toolkit: fn() -> Result<PathBuf, Skip>| {
                let name = name.clone();
                Case::new(format!("{prefix}::{name}"), move || run_case(&or_skip(toolkit()), &name))
            };
            cases.push(with("cuda_12", environment::toolkit).under(Setup::EmulatedGpu));
            cases.push(with("cuda_13", environment::toolkit_13).under(Setup::Validated));
        }
    }
    zluda_tests::main(cases)
}
