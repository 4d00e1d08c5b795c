//! Every message that the parser and the linker can give, as rendered.

use ptx::{Error, ErrorKind, Program, Source};

use crate::{kernel, link, module};

/// The first error of loading these modules as the driver loads text.
fn load(modules: &[&str]) -> Error {
    link(modules).and_then(|program| program.check()).expect_err(modules[0])
}

fn report(errors: impl IntoIterator<Item = Error>) -> String {
    errors.into_iter().map(|error| format!("[{:?}] {}\n\n", error.kind(), error.render())).collect()
}

fn report_items(cases: &[&str]) -> String {
    report(cases.iter().map(|items| load(&[items])))
}

fn report_statements(cases: &[&str]) -> String {
    report(cases.iter().map(|statements| load(&[&kernel(statements)])))
}

#[test]
fn headers() {
    let texts = [
        "",
        "__global__ void k() {}",
        "#include \"common.ptx\"",
        ".version 8",
        ".version 8.0\n.address_size 64",
        ".version 8.0\n.target gfx900",
        ".version 8.0\n.target sm_80\n.address_size 32",
        ".version 8.0\n.target sm_80\n.address_size 48",
    ];
    let errors = texts.map(|text| Program::link(vec![Source::new("a.ptx", text)]).unwrap_err());
    let utf16 = Source::from_bytes("a.ptx", b".\0v\0e\0r\0").unwrap_err();
    insta::assert_snapshot!(report(errors.into_iter().chain([utf16])));
}

#[test]
fn statements() {
    let report = report_statements(&[
        "frobnicate.v2.u32 {a, b}, c;\nret;",
        "add.fast.u32 a, b, c;",
        "add.u32 a, b, c\nret;",
        "add.u32 a, , c;",
        "add.u32 a, b, “c”;",
        "mov.b64 {a, b, c;",
        "mov.b64 a, b}, c;\nret;",
        "mov.u32 a, %tid.q;",
        "ld.u32 a, [b+c];",
        "ld.u32 a, [b+1.5];",
        "@ 1 ret;",
        "42;",
        ".maxnreg 4",
        ".loc 1 2 3, inlined_at 1 2 3",
        ".loc 1 4294967296 3",
        ".pragma \"nounroll;",
        "/* ret;",
        "{ ret;",
        "t: .branchtargets a<200000>, b<200000>;",
    ]);
    insta::assert_snapshot!(report);
}

#[test]
fn expressions() {
    let report = report_statements(&[
        "mov.u64 a, 18446744073709551616;",
        "mov.f32 a, 0f3f80;",
        "mov.u32 a, 09;",
        "mov.u32 a, 2 + 1 / 0;",
        "mov.f32 a, 1 + 0.5;",
        "mov.f32 a, ~0.5;",
        "mov.u32 a, (1 + 2;",
        &format!("mov.u32 a, {}1;", "(".repeat(70)),
    ]);
    insta::assert_snapshot!(report);
}

#[test]
fn declarations() {
    let report = report_items(&[
        "ret;",
        ".visible .file 1 \"a.cu\"",
        ".global .bf16 x;",
        ".global .u32;",
        ".global .align 3 .b8 x;",
        ".global .attribute(.fast) .b8 x;",
        ".global .b8 x[];",
        ".global .b8 x[2][];",
        ".global .b8 x[-1];",
        ".global .b64 x[1 << 32][1 << 32];",
        ".global .b8 x[1 << 39], y[1 << 39];",
        ".global .b8 x<2> = 1;",
        ".global .pred x;",
        ".reg .b32 x[2];",
        ".reg .b32 x;",
        ".shared .b8 x = 1;",
        ".shared .texref x;",
        ".extern .global .b8 x = 1;",
        ".common .const .b8 x;",
        ".common .func f();",
        ".extern .func f() { ret; }",
        ".func f() ret;",
        ".func f(.global .u32 x);",
        ".entry k(.reg .u32 x) {}",
        ".entry (.param .u32 x) k() {}",
        ".entry k() .maxntid 1, 2, 3, 4 {}",
        ".section .debug_info { .b8 1 .f32 2 }",
    ]);
    insta::assert_snapshot!(report);
}

#[test]
fn initializers() {
    let report = report_items(&[
        ".global .u8 x[2] = {1, 2, 3};",
        ".global .u8 x[2] = {1 2};",
        ".global .u8 x[2][2] = {1, 2};",
        ".global .u8 x = {1};",
        ".global .u8 x[][1 << 40] = {{1}, {2}};",
        ".global .f32 x = 1;",
        ".global .f16 x = 1.0;",
        ".global .u8 x = 0xf0(7);",
        ".global .u8 x = 0xff(1.0);",
        ".global .u64 x = y;",
        ".global .u8 x = x;",
        ".global .u32 x = x;",
        ".shared .u8 y; .global .u64 x = y;",
        ".global .texref y; .global .u64 x = y;",
        ".extern .global .u8 y; .global .u64 x = y;",
    ]);
    insta::assert_snapshot!(report);
}

#[test]
fn linking() {
    let cases: [&[&str]; 8] = [
        &[".visible .func f() {}", ".visible .func f() {}"],
        &[".global .u8 x;\n.global .u8 x;"],
        &[".common .global .u8 x = 1;", ".common .global .u8 x = 2;"],
        &[".visible .global .u8 x;", ".extern .func x();"],
        &[".visible .global .u8 x;", ".extern .const .u8 x;"],
        &[".func f() {}\n.alias g, f;"],
        &[".func f();\n.func g();\n.alias g, f;"],
        &[".func f() {}\n.func g() {}\n.alias g, f;"],
    ];
    let program = link(&[".extern .func f();\n.entry k(.param .b8 p[32765]) {}"]).unwrap();
    let bodies = program.functions().map(|id| program.body(id).unwrap_err());
    insta::assert_snapshot!(report(cases.map(load).into_iter().chain(bodies)));
}

#[test]
fn an_error_displays_as_one_line_with_its_token() {
    let line = |statements| load(&[&kernel(statements)]).to_string();
    assert_eq!(line("\tfrob a;"), "a.ptx:5:2: unknown instruction `frob`");
    assert_eq!(line("mov a, 1 /\n 0;"), "a.ptx:5:8: division by zero in a constant expression (at `1 / 0`)");
    assert_eq!(line("\x1b"), "a.ptx:5:1: expected an instruction, found `\\u{1b}`");
    assert!(line(&format!("{};", "x".repeat(10_000))).len() < 200);
}

#[test]
fn an_error_with_only_a_span_finds_its_source_through_the_program() {
    let program = link(&[".entry a() {}", ".entry b() {}"]).unwrap();
    let error = Error::unsupported("no").at(program[program.kernel("b").unwrap()].span);
    let stranger = Program::link(vec![Source::new("other.ptx", module(".entry c() {}"))]).unwrap();
    let error = stranger.locate(error);
    assert_eq!((error.to_string().as_str(), error.position()), ("no", None));
    let error = program.locate(error);
    assert_eq!(
        (error.to_string().as_str(), error.kind()),
        ("b.ptx:4:8: no (at `b`)", ErrorKind::Unsupported)
    );
}
