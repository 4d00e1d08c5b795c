//! Builds under the launcher, and what becomes of programs built without it.

use std::fs;
use std::process::Command;

use tempfile::TempDir;
use zluda_tests::product::{launched, nvcc, output, run};
use zluda_tests::{Case, case, environment, or_skip};

use crate::assert_computes;

pub fn cases() -> Vec<Case> {
    vec![
        case!(make),
        case!(cmake),
        case!(a_response_file_that_names_the_static_runtime),
        case!(a_static_runtime_is_told_how_to_relink),
        case!(machine_code_alone_is_told_how_to_rebuild),
    ]
}

fn project() -> TempDir {
    or_skip(environment::toolkit());
    let folder = tempfile::tempdir().unwrap();
    for file in ["Makefile", "CMakeLists.txt", "squares.cu"] {
        fs::copy(environment::program("launcher").join(file), folder.path().join(file)).unwrap();
    }
    folder
}

fn make() {
    let project = project();
    output(launched("make").current_dir(&project));
    assert_computes(&mut launched(project.path().join("squares")));
}

fn cmake() {
    let project = project();
    output(launched("cmake").args(["-B", "build"]).current_dir(&project));
    output(launched("cmake").args(["--build", "build"]).current_dir(&project));
    assert_computes(&mut launched(project.path().join("build/squares")));
}

fn a_response_file_that_names_the_static_runtime() {
    let project = project();
    fs::copy(nvcc("launcher", "-arch=sm_80 -c squares.cu"), project.path().join("two words.o")).unwrap();
    fs::write(project.path().join("inputs"), "'two words.o' -Wl,-Bstatic -lcudart_static -Wl,-Bdynamic")
        .unwrap();
    let libraries = or_skip(environment::toolkit()).join("targets/x86_64-linux/lib");
    output(launched("g++").arg("-L").arg(libraries).arg("@inputs").current_dir(&project));
    assert_computes(&mut launched(project.path().join("a.out")));
}

fn a_static_runtime_is_told_how_to_relink() {
    let outcome = run(&mut launched(nvcc("launcher", "-arch=sm_80 squares.cu")));
    outcome.assert_reports(&["-cudart shared"]);
    assert!(outcome.stdout.starts_with("cudaError"), "{outcome}");
}

fn machine_code_alone_is_told_how_to_rebuild() {
    let program = nvcc("launcher", "-gencode arch=compute_80,code=sm_80 -cudart shared squares.cu");
    let outcome = run(Command::new(program).env("LD_LIBRARY_PATH", or_skip(environment::libraries())));
    outcome.assert_reports(&["no PTX…sm_80…rebuild"]);
    assert!(outcome.stdout.starts_with("cudaErrorNoKernelImageForDevice "), "{outcome}");
}
