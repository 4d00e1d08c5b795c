//! `zluda run --trace`, `--dump` and `--check`, `zluda cache`, and the command's help.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use zluda_tests::product::{files, launched, nvcc, output, run, zluda};
use zluda_tests::{Case, case};

use crate::{assert_computes, squares};

pub fn cases() -> Vec<Case> {
    vec![
        case!(a_trace_has_calls_and_kernel_times),
        case!(processes_share_one_trace),
        case!(a_file_that_is_no_trace_is_left_alone),
        case!(a_dump_has_each_form_of_a_kernel),
        case!(a_check_names_the_line_of_source),
        case!(the_cache_is_shown_limited_and_cleared),
        case!(every_command_has_examples_and_completes),
    ]
}

fn events(trace: &Path) -> Vec<Value> {
    serde_json::from_slice(&fs::read(trace).unwrap()).unwrap()
}

fn a_trace_has_calls_and_kernel_times() {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("a \"trace\".json");
    fs::write(&trace, "an earlier run's").unwrap();
    assert_computes(zluda().args(["run", "--trace"]).arg(&trace).arg(squares()));

    let events = events(&trace);
    let event = |name: &str| events.iter().find(|event| event["name"] == name).expect(name);
    let argument = |name: &str, which: &str| event(name)["args"][which].as_str().expect(which);
    assert_eq!([argument("cudaMalloc", "size"), argument("cudaMalloc", "return")], ["400", "cudaSuccess"]);
    let allocation = argument("cudaMalloc", "devPtr").split_once(" -> ").unwrap().1;
    assert_eq!(argument("cudaMemcpy", "src"), allocation);
    assert_eq!(argument("cuLaunchKernelEx", "return"), "CUDA_SUCCESS");
    assert!(events.iter().any(|event| event["cat"] == "call" && event["args"]["name"] == "_Z6squarePi"));
    assert_eq!(argument("_Z6squarePi", "block"), "[100, 1, 1]");
    assert_eq!(argument("_Z6squarePi", "parameters"), allocation);

    let span = |name: &str| ["ts", "dur"].map(|field| event(name)[field].as_f64().unwrap());
    let ([launched, _], [started, ran], [copying, _]) =
        (span("cuLaunchKernelEx"), span("_Z6squarePi"), span("copy"));
    assert!(launched < started && ran > 0.0 && started + ran <= copying + 1.0, "{events:#?}");
    assert_ne!(event("_Z6squarePi")["tid"], event("cudaMalloc")["tid"]);
}

fn a_check_names_the_line_of_source() {
    assert_computes(zluda().args(["run", "--check"]).arg(squares()));
    let program = nvcc("launcher", "-arch=sm_80 -cudart shared -lineinfo overrun.cu");
    let outcome = run(zluda().args(["run", "--check"]).arg(program));
    outcome
        .assert_reports(&["`_Z4fillPii`, thread [36, 0, 0] of block [1, 0, 0], writes 4 bytes…overrun.cu:5"]);
    assert_eq!(outcome.stdout, "cudaErrorIllegalAddress\n");
}

fn processes_share_one_trace() {
    let folder = tempfile::tempdir().unwrap();
    let traced = |script: &str| {
        output(
            zluda().current_dir(&folder).args(["run", "--trace", "trace", "sh", "-c", script]).arg(squares()),
        );
        events(&folder.path().join("trace"))
    };
    assert!(traced("true").is_empty());
    let events = traced(r#"cd /; "$0" & "$0" & wait"#);
    let kernels: Vec<_> = events.iter().filter(|event| event["cat"] == "kernel").collect();
    assert!(kernels.len() == 2 && kernels[0]["pid"] != kernels[1]["pid"], "{kernels:?}");
}

fn a_file_that_is_no_trace_is_left_alone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "notes").unwrap();
    let outcome = run(launched(squares()).env("ZLUDA_TRACE", file.path()));
    assert!(outcome.assert_success().stderr.contains("the file holds something else"), "{outcome}");
    assert_eq!(fs::read_to_string(&file).unwrap(), "notes");
    run(zluda().args(["run", "--trace", "/no/folder/trace", "true"]))
        .assert_reports(&["cannot write…/no/folder"]);
}

fn a_dump_has_each_form_of_a_kernel() {
    let folder = tempfile::tempdir().unwrap();
    assert_computes(zluda().current_dir(&folder).args(["run", "--dump", "new/dump"]).arg(squares()));
    let [ir, ptx, spirv] = files(&folder.path().join("new/dump")).try_into().unwrap();
    assert!(fs::read_to_string(ir).unwrap().contains("block0"));
    output(Command::new("ptxas").current_dir(&folder).arg("-arch=sm_86").arg(&ptx));
    output(Command::new("spirv-val").arg(spirv));
}

fn the_cache_is_shown_limited_and_cleared() {
    let folder = tempfile::tempdir().unwrap();
    let cache =
        |action: &[&str]| output(zluda().env("XDG_CACHE_HOME", folder.path()).arg("cache").args(action));
    let empty = format!("{}/zluda: 0 entries, 0 B of at most 2.0 GiB\n", folder.path().display());
    assert_computes(launched(squares()).env("XDG_CACHE_HOME", folder.path()).env("ZLUDA_CACHE_SIZE", "100"));
    assert_eq!(cache(&[]), empty);
    assert_computes(launched(squares()).env("XDG_CACHE_HOME", folder.path()));
    assert!(cache(&["show"]).contains("zluda: 1 entry, "));
    assert_eq!(cache(&["clear"]), empty);
    run(zluda().arg("cache").env("ZLUDA_CACHE_SIZE", "much"))
        .assert_success()
        .assert_reports(&["ignoring…much"]);
}

fn every_command_has_examples_and_completes() {
    let (help, script) = (output(zluda().arg("--help")), output(zluda().args(["completions", "bash"])));
    let commands = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next());
    let commands: Vec<_> = commands.filter(|command| *command != "help").collect();
    assert!(commands.len() >= 5, "{help}");
    for command in commands {
        assert!(output(zluda().args([command, "--help"])).contains(&format!("Examples:\n  zluda {command}")));
        let complete = format!(
            "{script}\nCOMP_WORDS=(zluda {command}); COMP_CWORD=1; _zluda zluda {command} zluda; echo $COMPREPLY"
        );
        assert_eq!(output(Command::new("bash").args(["-c", &complete])).trim(), command);
    }
}
