//! cuBLAS's kernels are valid SPIR-V, and Intel's GPU driver compiles them.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use zluda_tests::product::{files, output, zluda};
use zluda_tests::{Case, environment, or_skip};

/// Unless `ZLUDA_TEST_ALL_GPUS` is set, each type is compiled for one family.
const TYPES: [(&str, &str); 4] = [("f16", "dg2"), ("bf16", "mtl"), ("f32", "dg2"), ("f64", "bmg")];

const BLOCKS: [(&str, &str); 6] = [
    ("gemm", "16,32"),
    ("givens", "1"),
    ("reduce", "128"),
    ("solve", "64"),
    ("thin", "16,8"),
    ("vectors", "256"),
];

pub fn cases() -> Vec<Case> {
    let is_wanted = |family, usual| family == usual || env::var_os("ZLUDA_TEST_ALL_GPUS").is_some();
    let of_type = |(ty, usual)| {
        let families = ["dg2", "mtl", "bmg"].into_iter().filter(move |&family| is_wanted(family, usual));
        families.map(move |family| Case::new(format!("gpu_{family}::{ty}"), move || compile(ty, family)))
    };
    TYPES.into_iter().flat_map(of_type).collect()
}

fn translate(ty: &str, folder: &Path) -> Vec<PathBuf> {
    for file in files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../ext/cublas/kernels/ptx")) {
        if let Some(name) = file.file_name().unwrap().to_str().unwrap().strip_suffix(&format!("_{ty}.ptx")) {
            let (_, block) = BLOCKS.iter().find(|(source, _)| *source == name).expect("the file's block");
            output(zluda().arg("compile").arg(&file).args(["--block", block, "--out-dir"]).arg(folder));
        }
    }
    files(folder)
}

fn compile(ty: &str, family: &str) {
    let folder = tempfile::tempdir().unwrap();
    let kernels = translate(ty, folder.path());
    for kernel in &kernels {
        output(Command::new("spirv-val").arg(kernel));
    }
    let mut compiler = Command::new(env!("CARGO_BIN_EXE_gpu_compile"));
    let printed = output(compiler.arg(or_skip(environment::intel_gpu())).arg(family).args(&kernels));
    let spills: Vec<_> = printed.lines().filter_map(|line| line.strip_prefix("result: ")).collect();
    assert!(!kernels.is_empty() && spills == vec!["0"; kernels.len()], "{kernels:#?} gave {spills:#?}");
}
