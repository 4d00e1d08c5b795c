//! C++ programs: one in two files, which nvcc compiles separately, with and without debug information, and some
//! that use CUDA's libraries for matrices and asynchronous copies.

use zluda_tests::Case;
use zluda_tests::product::{launched, nvcc, run};

const PRINTED: &str = "\
thread 0: square 9, twice 0, tree 1, record 0.5 k, spaces 10
thread 1: triangle 8, plus one 2, tree 3, record 1.5 l, spaces 11
thread 2: square 25, twice 4, tree 8, record 2.5 m, spaces 12
thread 3: triangle 18, plus one 4, tree 19, record 3.5 n, spaces 13
cudaSuccess
cudaErrorAssert
";

pub fn cases() -> Vec<Case> {
    let case = |(name, flag)| Case::new(format!("programs::{name}"), move || check(flag));
    let self_checking =
        |(name, checks)| Case::new(format!("programs::{name}"), move || agrees_with_the_host(name, checks));
    [
        [("with_line_numbers", "-lineinfo"), ("for_debugging", "-G")].map(case),
        [("wmma", 7), ("pipeline", 4)].map(self_checking),
    ]
    .concat()
}

fn agrees_with_the_host(name: &str, checks: usize) {
    let outcome = run(&mut launched(nvcc("matrix", &format!("-arch=sm_86 -cudart shared {name}.cu"))));
    outcome.assert_success();
    assert_eq!(outcome.stdout.matches(" agrees\n").count(), checks, "{outcome}");
}

fn check(flag: &str) {
    let program =
        nvcc("functions", &format!("-arch=sm_86 -cudart shared -rdc=true {flag} main.cu library.cu"));
    let outcome = run(&mut launched(program));
    outcome.assert_success().assert_reports(&["library.cu:…thread: [3,0,0] Assertion `value < 3` failed"]);
    assert_eq!(outcome.stdout, PRINTED);
}
