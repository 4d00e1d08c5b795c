//! `zluda compile`.

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};

use zluda_tests::case;
use zluda_tests::process::Outcome;
use zluda_tests::product::{files, nvcc, output, run, zluda};

const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

/// What the command said, and the name and contents of each file that it wrote. All must be valid SPIR-V.
fn compile(input: &Path, options: &[&str]) -> (Outcome, Vec<String>, Vec<Vec<u8>>) {
    let folder = tempfile::tempdir().unwrap();
    let outcome = run(zluda().arg("compile").arg(input).arg("--out-dir").arg(folder.path()).args(options));
    let written = files(folder.path()).into_iter().map(|file| {
        output(Command::new("spirv-val").arg(&file));
        (file.file_name().unwrap().to_str().unwrap().to_owned(), fs::read(&file).unwrap())
    });
    let (names, contents) = written.unzip();
    (outcome, names, contents)
}

fn compile_text(text: &str, options: &[&str]) -> (Outcome, Vec<String>, Vec<Vec<u8>>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    compile(file.path(), options)
}

fn kernel(name: &str, body: &str) -> String {
    format!(".visible .entry {name}()\n{{\n{body}\nret;\n}}\n")
}

fn every_kind_of_input() {
    for kind in ["-ptx", "-fatbin", "-cubin -lineinfo", "-c", "-cudart shared"] {
        let (outcome, names, _) = compile(&nvcc("launcher", &format!("-arch=sm_80 {kind} squares.cu")), &[]);
        outcome.assert_success().assert_reports(&[]);
        assert_eq!(names, ["_Z6squarePi.spv"], "{kind}");
    }
}

fn separately_compiled_code_is_linked() {
    let program =
        nvcc("runtime", "-arch=sm_80 -cudart shared -rdc=true separate_kernel.cu separate_function.cu");
    let (outcome, names, _) = compile(&program, &[]);
    outcome.assert_success();
    assert_eq!(names, ["_Z5applyPi.spv"]);
}

fn a_bad_kernel_stops_no_other() {
    let text = [HEADER, &kernel("bad", "invented.b32 %r1;"), &kernel("good", "")].concat();
    let (outcome, names, _) = compile_text(&text, &[]);
    assert_eq!(outcome.status.code(), Some(1));
    assert_eq!(names, ["good.spv"]);
    for part in [":6:1:", "6 | invented.b32 %r1;", "^^^", "kernel bad"] {
        assert!(outcome.stderr.contains(part), "no {part:?} in {outcome}");
    }
}

fn each_kernel_gets_a_file_of_its_own() {
    let long = "k".repeat(5000);
    let kernels = [&format!("{long}a"), &format!("{long}b"), "a$b", "ab"].map(|name| kernel(name, ""));
    let (outcome, names, _) = compile_text(&(HEADER.to_owned() + &kernels.concat()), &[]);
    outcome.assert_success();
    assert_eq!(names.len(), 4, "{names:?}");
    assert!(names.contains(&"ab.spv".to_owned()), "{names:?}");
}

fn the_block_size_reaches_the_kernel() {
    let input = nvcc("launcher", "-arch=sm_80 -ptx squares.cu");
    let [any, short, full] =
        [&[][..], &["--block", "100"], &["--block", "100,1,1"]].map(|block| compile(&input, block).2);
    assert!(short == full && short != any && !short.is_empty());
    for bad in ["0", "1,2,3,4", "x", ""] {
        assert_eq!(compile(&input, &["--block", bad]).0.status.code(), Some(2), "{bad}");
    }
}

fn inputs_without_ptx_are_explained() {
    let machine_code = nvcc("launcher", "-gencode arch=compute_80,code=sm_80 -cudart shared squares.cu");
    let suite = std::env::current_exe().unwrap();
    for (input, cause) in
        [(&*machine_code, "no PTX"), (&suite, "no CUDA code"), (Path::new("absent"), "cannot read")]
    {
        let (outcome, names, _) = compile(input, &[]);
        assert!(
            outcome.status.code() == Some(1) && outcome.stderr.contains(cause) && names.is_empty(),
            "{outcome}"
        );
    }
}

fn main() -> ExitCode {
    zluda_tests::main([
        case!(every_kind_of_input),
        case!(separately_compiled_code_is_linked),
        case!(a_bad_kernel_stops_no_other),
        case!(each_kernel_gets_a_file_of_its_own),
        case!(the_block_size_reaches_the_kernel),
        case!(inputs_without_ptx_are_explained),
    ])
}
