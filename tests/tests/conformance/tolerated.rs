//! What ptxas takes and we cannot translate fails its own kernel, and never the module.

use std::fs;
use std::process::Command;

use ptx::abi::Options;
use ptx::{ErrorKind, Program, Source};
use zluda_tests::conformance::HEADER;
use zluda_tests::product::output;
use zluda_tests::{Case, case, environment, or_skip};

pub fn cases() -> Vec<Case> {
    vec![case!(each_fails_only_its_kernel), case!(ptxas_takes_each)]
}

const DECLARATIONS: &str = "
    .global .u32 array[4]; .extern .global .u32 elsewhere; .func f() { ret; } .extern .func vprintf();
    .global .texref texture = { filter_mode = nearest };";

const STATEMENTS: &[&str] = &[
    // Features that we lack.
    "tex.2d.v4.s32.f32 {a, a, a, a}|p, [texture, {a, a}]",
    "mov.u64 x, texture",
    "tex.2dms.v4.s32.s32 {a, a, a, a}, [x, {a, a, a, a}]",
    // Symbols that are not there, or not as declared.
    "ld.u32 a, [elsewhere]",
    "call vprintf",
    // Breaches of the manual.
    "add.s32 a, x+4, a",
    "neg.f32 a, a+4",
    "and.pred p, f, p",
    "testp.f32 p, a",
    "fns.b32 a, a, 0f3f800000, a",
    "mov.v2.u16 v, 1",
    "mov.b64 {%tid.x, a}, x",
    "cvt.f32.bf16 a, v",
    "cvt.f32.bf16 a, {h, h}",
    "cvt.rn.bf16.f32 {h, h}, a",
    "cvta.to.local.u64 x, array+4",
    "ld.global.u32 a, [h]",
    "st.param.u32 [x], a",
    "atom.shared.and.b32 a, [a], a, a",
];

fn modules() -> impl Iterator<Item = String> {
    let registers = ".reg .b16 h; .reg .b32 a; .reg .b64 x; .reg .v2 .b16 v; .reg .pred p;";
    let module = move |statement| format!("{HEADER}{DECLARATIONS} .entry k() {{ {registers} {statement}; }}");
    STATEMENTS.iter().map(module).chain([
        ".version 1.3\n.target sm_13\n.entry k { .param .u32 n; .reg .u32 a; ld.param.u32 a, [n]; }".into(),
        ".version 2.3\n.target sm_20\n.entry k() { .reg .pred p; vote.pred p, p; }".into(),
    ])
}

fn each_fails_only_its_kernel() {
    for text in modules() {
        let loaded = Program::link(vec![Source::new("case.ptx", &text)])
            .and_then(|program| ptx::validate(&program).map(|()| program));
        let program = loaded.unwrap_or_else(|error| panic!("{}", error.render()));
        let compiled = ptx::compile(&program, program.kernel("k").expect("the kernel"), &Options::default());
        assert_eq!(compiled.err().map(|error| error.kind()), Some(ErrorKind::Unsupported), "{text}");
    }
}

fn ptxas_takes_each() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    for text in modules() {
        fs::write(folder.path().join("case.ptx"), &text).expect("a temporary file");
        println!("{text}");
        let mut ptxas = Command::new(or_skip(environment::toolkit()).join("bin/ptxas"));
        output(ptxas.current_dir(&folder).args(["--gpu-name=sm_86", "--opt-level=0", "case.ptx"]));
    }
}
