//! Runs the conformance cases, and puts their PTX through the tools that can judge it without running it.

mod tools;

use std::process::ExitCode;

use zluda_tests::conformance;

fn main() -> ExitCode {
    let cases = conformance::cases();
    let runs = cases.iter().map(|case| case.test.clone());
    zluda_tests::main(runs.chain(cases.iter().flat_map(tools::checks)))
}
