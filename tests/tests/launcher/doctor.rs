//! `zluda doctor`.

use std::fs;
use std::path::Path;
use std::process::Command;

use zluda_tests::product::{nvcc, output, run, zluda};
use zluda_tests::{Case, case, environment, or_skip};

use crate::squares;

pub fn cases() -> Vec<Case> {
    vec![
        case!(the_machine_has_a_device_and_a_cache),
        case!(a_sound_program_passes),
        case!(each_fault_of_a_build_has_its_remedy),
        case!(instructions_that_we_lack_are_named),
        case!(functions_and_libraries_that_we_lack_are_named),
        case!(other_files_are_explained),
    ]
}

/// Asserts the exit status, and that the report holds each part.
#[track_caller]
fn assert_finds(command: &mut Command, problems: usize, parts: &[&str]) {
    let outcome = run(command);
    outcome.assert_reports(&[]);
    assert_eq!(outcome.status.code(), Some((problems > 0).into()), "{outcome}");
    for label in ["PROBLEM", "remedy: "] {
        assert_eq!(outcome.stdout.matches(label).count(), problems, "{outcome}");
    }
    for part in parts {
        assert!(outcome.stdout.contains(part), "no {part:?} in {outcome}");
    }
}

fn doctor(file: impl AsRef<Path>) -> Command {
    let mut command = zluda();
    command.arg("doctor").arg(file.as_ref());
    command
}

fn the_machine_has_a_device_and_a_cache() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = zluda();
    command.arg("doctor").env("XDG_CACHE_HOME", folder.path());
    assert_finds(&mut command, 0, &["ok       CPU: ", "Level Zero driver", "zluda: 0 entries", "No problem"]);
    assert_finds(command.env("XDG_CACHE_HOME", "/dev/null"), 1, &["/dev/null/zluda", "set XDG_CACHE_HOME"]);
    command.env("XDG_CACHE_HOME", folder.path());
    assert_finds(
        command.env("ZLUDA_LEVEL_ZERO", "/no/driver.so"),
        1,
        &["/no/driver.so", "unset ZLUDA_LEVEL_ZERO"],
    );
}

fn a_sound_program_passes() {
    assert_finds(&mut doctor(squares()), 0, &["zluda supplies libcudart.so.12", "1 of 1 kernels translate"]);
}

fn each_fault_of_a_build_has_its_remedy() {
    let stripped = nvcc("launcher", "-arch=sm_80 -Xlinker -s squares.cu");
    assert_finds(&mut doctor(stripped), 1, &["linked in statically", "-cudart shared"]);
    let machine_code = nvcc("launcher", "-gencode arch=compute_80,code=sm_80 -cudart shared squares.cu");
    assert_finds(&mut doctor(machine_code), 1, &["no PTX", "-lineinfo"]);
}

fn instructions_that_we_lack_are_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let newer = "{ griddepcontrol.wait; ret; }";
    let kernels = format!(".entry first() {newer} .entry second() {newer} .entry third() {{ ret; }}");
    fs::write(&file, format!(".version 8.0 .target sm_90 .address_size 64 {kernels}")).unwrap();
    let parts =
        ["1 of 3 kernels translate", "`griddepcontrol`", "in kernel first and 1 more", "sm_86 or earlier"];
    assert_finds(&mut doctor(&file), 1, &parts);
}

fn functions_and_libraries_that_we_lack_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let cc = |source: &str, arguments: &[&str]| {
        fs::write(folder.path().join("source.c"), source).unwrap();
        output(
            Command::new("cc").current_dir(&folder).args(["source.c", "-Wl,--no-as-needed"]).args(arguments),
        );
    };
    for library in ["libcufft.so.11", "libcudart.so.11.0", "libgone.so"] {
        cc("", &["-shared", "-o", library, &format!("-Wl,-soname,{library}")]);
    }
    let libcuda = or_skip(environment::libcuda());
    cc(
        "int cuInit(), cuGLInit(); int helper() { return cuInit() + cuGLInit(); }",
        &["-shared", "-fPIC", "-o", "libhelper.so", libcuda.to_str().unwrap()],
    );
    let libraries =
        ["-L.", "-lhelper", "-lgone", "libcufft.so.11", "libcudart.so.11.0", "-Wl,-rpath,$ORIGIN"];
    cc("int main() {}", &[&libraries[..], &["-Wl,--allow-shlib-undefined"]].concat());
    fs::remove_file(folder.path().join("libgone.so")).unwrap();
    assert_finds(
        &mut doctor(folder.path().join("a.out")),
        4,
        &[
            "libhelper.so can call functions that zluda lacks: cuGLInit\n",
            "links libcufft.so.11, which zluda does not replace",
            "rebuild it with CUDA 12 or 13",
            "needs libgone.so, which is not found",
        ],
    );
}

fn other_files_are_explained() {
    assert_finds(&mut doctor("true"), 0, &["has no CUDA code and links none"]);
    assert_finds(&mut doctor(or_skip(environment::nvrtc())), 0, &[]);
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "#!/bin/sh\n").unwrap();
    assert_finds(&mut doctor(&file), 0, &["is a script"]);
    fs::write(&file, [0, 1, 2]).unwrap();
    assert_finds(&mut doctor(&file), 1, &["not a fatbin, a cubin or PTX"]);
    run(&mut doctor("/no/such/program")).assert_reports(&["cannot read /no/such/program"]);
}
