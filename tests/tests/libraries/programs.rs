//! The cases in `tests/programs/libraries`, which are built with NVIDIA's headers and linked with their stubs.

use std::fs;
use std::path::PathBuf;

use zluda_tests::product::{case_names, files, launched, nvcc, nvcc_of, output, run};
use zluda_tests::{Case, Setup, case, environment, or_skip};

const SOURCES: &str = "main.cpp handles.cpp level1.cpp management.cpp products.cpp trsm.cpp";

/// These reach every file of kernels, and every use of the driver.
const ALSO_AS_GPU: [&str; 7] = [
    "gemm_f32",
    "batched_trsm",
    "a_long_vector",
    "rotg",
    "transfers",
    "a_graph_holds_calls",
    "work_follows_its_stream",
];

pub fn cases() -> Vec<Case> {
    let mut cases = vec![case!(cuda_13)];
    let sources = files(&environment::program("libraries")).into_iter().flat_map(fs::read_to_string);
    for name in case_names(&sources.collect::<String>()) {
        let as_gpu = ALSO_AS_GPU.contains(&name.as_str());
        let case = Case::new(name.clone(), move || run_case(&name));
        cases.extend(as_gpu.then(|| case.under(Setup::EmulatedGpu)).into_iter().chain([case]));
    }
    cases
}

/// The lines that a case must leave on stderr.
fn reports(case: &str) -> &'static [&'static str] {
    match case {
        "settings" => &["no pointer mode", "null", "no math mode", "no atomics mode", "negative", "aligned"],
        "bad_handles" => &["cublasCreate_v2…null", "no live one"],
        "blas_without_a_device" => &["CUDA_VISIBLE_DEVICES"],
        "bad_arguments" => &[
            "cublasSgemm_v2: n is -1",
            "3 is not CUBLAS_OP_N",
            "of A is 2…at least 3",
            "of B is 2…at least 3",
            "of C is 0…at least 1",
            "alpha is null",
            "a factor is null",
            "the output is null",
            "batch count is -1",
            "increment of x is zero",
            "of A is 2…at least 4",
            "no triangle",
            "the result is null",
            "y is null",
            "increment…is 0",
            "68…65",
            "B is bf16…f16",
            "C is f32…f16",
            "alpha is f64…f32",
            "data type 3 is not implemented",
            "execution type is f64",
        ],
        "unimplemented_routines" => {
            &["cublasCscal_v2 is not implemented", "cublasLtCreate is not implemented"]
        }
        "handles_around_a_reset" => &["no live event"],
        "a_graph_holds_calls" => &["cannot be captured"],
        "nvml_versions_and_errors" => &["nvmlDeviceGetPowerUsage is not implemented"],
        "nvml_without_a_driver" => &["nvmlInit…/no/such/driver"],
        _ => &[],
    }
}

fn flags(packages: &[PathBuf]) -> String {
    let flags = |package: &PathBuf| format!("-I{0}/include -L{0}/lib/stubs ", package.display());
    packages.iter().map(flags).collect::<String>() + "-std=c++17 -cudart shared -lcublas -lcublasLt"
}

fn run_case(name: &str) {
    let host = or_skip(environment::openblas());
    let flags = flags(&[or_skip(environment::cublas()), or_skip(environment::libraries_13())]);
    let host = format!("-I{0}/include -L{0}/lib -Xlinker -rpath={0}/lib -lopenblas", host.display());
    let mut command = launched(nvcc("libraries", &format!("{SOURCES} {flags} -lnvidia-ml {host}")));
    command.arg(name).env("OPENBLAS_NUM_THREADS", "1").envs(match name {
        "blas_without_a_device" | "nvml_does_not_start_cuda" => Some(("CUDA_VISIBLE_DEVICES", "")),
        "nvml_versions_and_errors" => Some(("ZLUDA_DRIVER_VERSION", "12040")),
        "nvml_without_a_driver" => Some(("ZLUDA_LEVEL_ZERO", "/no/such/driver")),
        _ => None,
    });
    assert_eq!(run(&mut command).assert_success().assert_reports(reports(name)).stdout, "passed\n");
}

fn cuda_13() {
    let toolkit = or_skip(environment::toolkit_13());
    let flags = flags(&[or_skip(environment::libraries_13())]);
    let program = nvcc_of(&toolkit, "libraries", &format!("thirteen.cpp {flags}"));
    assert_eq!(output(&mut launched(program)), "13 13\n");
}
