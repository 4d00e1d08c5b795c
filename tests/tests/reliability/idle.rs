//! A program that never calls CUDA does not notice our libraries.

use std::process::Command;

use zluda_tests::product::{files, launched, run};
use zluda_tests::{Case, case, environment, or_skip};

pub fn cases() -> Vec<Case> {
    vec![case!(a_preloaded_program_sees_no_thread_output_or_driver)]
}

/// Loading a driver is what would take time.
fn a_preloaded_program_sees_no_thread_output_or_driver() {
    const PRELOADED: [&str; 4] = ["libcuda.so.1", "libcudart.so.12", "libcublas.so.12", "libnvidia-ml.so.1"];
    let (libraries, home) = (or_skip(environment::libraries()), tempfile::tempdir().unwrap());
    let look = |mut cat: Command, preloaded: &[&str]| {
        let paths = std::env::join_paths(preloaded.iter().map(|name| libraries.join(name))).unwrap();
        cat.args(["/proc/self/status", "/proc/self/maps"]).env("XDG_CACHE_HOME", home.path());
        let outcome = run(cat.env("LD_PRELOAD", paths));
        outcome.assert_success().assert_reports(&[]);
        outcome.stdout
    };
    let state = |report: &str| {
        let is_state =
            |line: &&str| ["Threads", "SigBlk", "SigIgn", "SigCgt"].iter().any(|name| line.starts_with(name));
        report.lines().filter(is_state).collect::<Vec<_>>().join("\n")
    };
    let alone = look(Command::new("cat"), &[]);
    for report in [look(Command::new("cat"), &PRELOADED), look(launched("cat"), &PRELOADED)] {
        assert_eq!(state(&report), state(&alone));
        assert!(PRELOADED.iter().all(|name| report.contains(name)), "{report}");
        assert!(!report.contains("libze_") && !report.contains("opencl"), "{report}");
    }
    assert!(files(home.path()).is_empty());
}
