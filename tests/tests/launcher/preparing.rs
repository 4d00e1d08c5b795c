//! `zluda precompile` and `zluda selftest`.

use std::fs;
use std::path::Path;
use std::process::Command;

use zluda_tests::product::{launched, nvcc, output, run, zluda};
use zluda_tests::{Case, case};

use crate::{assert_computes, squares};

pub fn cases() -> Vec<Case> {
    vec![
        case!(a_precompiled_program_compiles_nothing),
        case!(linked_device_code_is_precompiled),
        case!(precompiling_goes_on_after_a_kernel_that_fails),
        case!(selftest_needs_no_toolkit),
        case!(selftest_reports_a_failure),
    ]
}

fn precompile(file: &Path, cache: &Path) -> Command {
    let mut command = zluda();
    command.args(["precompile", "--jobs", "2"]).arg(file).env("XDG_CACHE_HOME", cache);
    command
}

fn a_precompiled_program_compiles_nothing() {
    let cache = tempfile::tempdir().unwrap();
    let outcome = run(&mut precompile(&squares(), cache.path()));
    assert_eq!(outcome.assert_success().assert_reports(&[]).stdout, "1 of 1 kernels are compiled\n");
    assert_computes(launched(squares()).env("XDG_CACHE_HOME", cache.path()).env("ZLUDA_LOG", "compile"));
}

fn linked_device_code_is_precompiled() {
    let cache = tempfile::tempdir().unwrap();
    let program = nvcc("functions", "-arch=sm_80 -cudart shared -rdc=true library.cu main.cu");
    output(&mut precompile(&program, cache.path()));
    let mut command = launched(program);
    run(command.env("XDG_CACHE_HOME", cache.path()).env("ZLUDA_LOG", "compile"))
        .assert_success()
        .assert_reports(&["Assertion"]);
}

fn precompiling_goes_on_after_a_kernel_that_fails() {
    let folder = tempfile::tempdir().unwrap();
    let (file, good) =
        (folder.path().join("some.ptx"), |number| format!(".entry good{number}() {{ ret; }}\n"));
    let bad = ".extern .func absent();\n.entry bad() { call absent; }\n";
    let kernels: String = (0..4).map(good).collect();
    fs::write(&file, format!(".version 8.0\n.target sm_80\n{bad}{kernels}")).unwrap();
    let outcome = run(&mut precompile(&file, folder.path()));
    assert_eq!(outcome.assert_reports(&["`bad`…`absent`"]).stdout, "4 of 5 kernels are compiled\n");
    assert_eq!(outcome.status.code(), Some(1));
    run(&mut precompile("/bin/true".as_ref(), folder.path())).assert_reports(&["has no kernels"]);
}

/// Its exit status and its report, with no variable but these.
fn selftest(filter: &str, variables: &[(&str, &str)]) -> (Option<i32>, String) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = zluda();
    command.args(["selftest", "--device", "cpu", filter]).current_dir(&folder).env_clear();
    let status = run(command.envs(variables.iter().copied())).status.code();
    (status, fs::read_to_string(folder.path().join("zluda-selftest.txt")).unwrap())
}

fn selftest_needs_no_toolkit() {
    for filter in ["api::module::", "execution::flags"] {
        let (status, report) = selftest(filter, &[]);
        assert!(status == Some(0) && report.contains(" passed, 0 failed"), "{report}");
        assert!(report.contains("Level Zero driver") && !report.contains("\n0 passed"), "{report}");
    }
}

/// The cases expect no line that they have not provoked.
fn selftest_reports_a_failure() {
    let (status, report) = selftest("api::module::", &[("ZLUDA_LOG", "compile")]);
    let parts = ["ZLUDA_LOG=\"compile\"", "... FAILED", "zluda: compiled"];
    assert!(status == Some(1) && parts.iter().all(|part| report.contains(part)), "{report}");
}
