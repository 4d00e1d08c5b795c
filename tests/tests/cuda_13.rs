//! Programs built by CUDA 13's nvcc, through the cases in `tests/programs/cuda_13`.

use std::fs;
use std::process::ExitCode;

use zluda_tests::product::{files, launched, nvcc_of, output, run};
use zluda_tests::{Case, Setup, case, environment, or_skip};

const CASES: &str =
    "-arch=sm_80 -cudart shared -lcuda ../runtime/main.cpp changed.cu added.cpp memory.cu textures.cu";
const PER_THREAD: &str =
    "-arch=sm_80 -cudart shared -lcuda --default-stream per-thread ../runtime/main.cpp per_thread.cu";

fn build(arguments: &str) -> std::path::PathBuf {
    nvcc_of(&or_skip(environment::toolkit_13()), "cuda_13", arguments)
}

/// The lines that a case must leave on stderr.
fn reports(case: &str) -> &'static [&'static str] {
    match case {
        "libraries" => &["is not a kernel"],
        "batches_in_three_dimensions" => &["legacy null stream", "must hold the copy's extent"],
        "atomics_with_the_host" => &["99 is no atomic operation", "list of operations is empty"],
        "the_error_log" => &["no live event"],
        _ => &[],
    }
}

/// Each form has its own container or compression, and with `code=sm_80` the PTX is inside the machine code.
fn every_form_of_device_code() {
    for form in [
        "-arch=sm_80 -rdc=true ../runtime/separate_kernel.cu ../runtime/separate_function.cu",
        "-gencode arch=compute_80,code=sm_80 -lineinfo -Xfatbin -compress-all -rdc=true \
         ../runtime/separate_kernel.cu ../runtime/separate_function.cu",
    ] {
        assert_eq!(output(&mut launched(build(&format!("-cudart shared {form}")))), "cudaSuccess 42\n");
    }
    for form in ["--compress-mode=speed", "-arch=sm_120 --compress-mode=size"] {
        let program = build(&format!("-cudart shared {form} ../launcher/squares.cu"));
        assert_eq!(output(&mut launched(program)), "cudaSuccess 328350\n");
    }
}

fn main() -> ExitCode {
    let mut cases = vec![case!(every_form_of_device_code)];
    for file in files(&environment::program("cuda_13")) {
        let arguments = if file.ends_with("per_thread.cu") { PER_THREAD } else { CASES };
        for name in zluda_tests::product::case_names(&fs::read_to_string(file).expect("a source file")) {
            let case = Case::new(name.clone(), move || {
                let outcome = run(launched(build(arguments)).arg(&name));
                assert_eq!(outcome.assert_success().assert_reports(reports(&name)).stdout, "passed\n");
            });
            cases.extend([case.under(Setup::EmulatedGpu), case]);
        }
    }
    zluda_tests::main(cases)
}
