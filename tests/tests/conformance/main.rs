//! Runs the conformance cases, and puts their PTX through the tools that can judge it without running it.

mod matrix_forms;
mod optimised;
mod programs;
mod refusals;
mod table;
mod tolerated;
mod tools;

use std::process::ExitCode;

use ptx::abi::Options;
use ptx::{Program, Source};
use zluda_tests::conformance::{self, Form};
use zluda_tests::{Case, Setup, case};

/// The model is wrong at one pair of edge values.
fn a_wrong_result_is_reported() -> Case {
    let model = |a: i32, b: i32| if (a, b) == (i32::MIN, -1) { 7 } else { a.wrapping_add(b) };
    let case =
        conformance::Case::forms("a_wrong_result_is_reported", move || vec![Form::new("add.s32", model)]);
    case.test.judged_by(|runner| {
        let outcome = runner.run(|command| command)?;
        let report =
            "of 0x80000000 (-2147483648), 0xffffffff (-1): got 0x7fffffff (2147483647), wanted 0x7 (7)";
        let is_reported =
            ["`add.s32 %0, %1, %2;` in registers", report].iter().all(|part| outcome.stderr.contains(part));
        assert!(!outcome.status.success() && is_reported, "{outcome}");
        Ok(())
    })
}

/// Otherwise its case would show nothing about calls that reach SPIR-V.
fn the_big_function_stays_a_call() {
    const OP_FUNCTION_CALL: u32 = 57;
    let case = conformance::cases().into_iter().find(|case| case.name == "function::too_big_to_inline");
    let program =
        Program::link(vec![Source::new("big.ptx", case.expect("the case").ptx())]).expect("valid PTX");
    let kernel = program.kernels().next().expect("a kernel");
    let spirv = ptx::compile(&program, kernel, &Options::default()).expect("a kernel that compiles").spirv;
    let mut starts =
        std::iter::successors(Some(5), |&start| spirv.get(start).map(|word| start + (word >> 16) as usize));
    assert!(starts.any(|start| spirv.get(start).is_some_and(|word| word & 0xffff == OP_FUNCTION_CALL)));
}

fn main() -> ExitCode {
    let cases = conformance::cases();
    let runs = cases.iter().map(|case| case.test.clone());
    // What is compiled differently for a GPU also runs in that form.
    let is_tuned = |name: &str| {
        [
            "approximate",
            "warp_operations",
            "match_and_redux",
            "divergent_warps",
            "warps_in_loops",
            "shuffle_networks",
            "unrolled_loops",
            "execution::random",
            "matrix::",
        ]
        .iter()
        .any(|part| name.contains(part))
    };
    let tuned =
        cases.iter().filter(|case| is_tuned(&case.name)).map(|case| case.test.under(Setup::EmulatedGpu));
    let others = [
        tuned.collect(),
        matrix_forms::cases(),
        optimised::cases(),
        programs::cases(),
        refusals::cases(),
        table::cases(),
        tolerated::cases(),
        vec![a_wrong_result_is_reported(), case!(the_big_function_stays_a_call)],
    ]
    .concat();
    zluda_tests::main(runs.chain(cases.iter().flat_map(tools::checks)).chain(others))
}
