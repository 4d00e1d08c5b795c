//! CUDA's math libraries on the device, and the floating-point forms that the compiler must refuse.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use ptx::abi::{Compiled, Options};
use ptx::{Error, ErrorKind, FunctionId, Program, Source};
use zluda_tests::conformance::{self, HEADER};
use zluda_tests::product::{launched, nvcc, output};
use zluda_tests::{Case, case};

fn math_program(arguments: &str) -> PathBuf {
    nvcc(
        "math",
        &format!("-std=c++17 -arch=compute_86 -code=compute_86 -cudart shared --extended-lambda {arguments}"),
    )
}

fn within_bounds(name: &str, arguments: &'static str, functions: usize) -> Case {
    Case::new(format!("{name}_is_within_its_bounds"), move || {
        let printed = output(&mut launched(math_program(arguments)));
        assert_eq!(printed, format!("{functions} of {functions} functions are within their bounds\n"));
    })
}

fn compile(program: &Program, kernel: FunctionId) -> Result<Compiled, Error> {
    ptx::compile(program, kernel, &Options::default())
}

/// On some GPUs, one `f64` operation has the whole kernel emulated.
fn we_add_no_f64() {
    let mut texts: Vec<_> = conformance::cases()
        .iter()
        .filter(|case| case.name.starts_with("numerics::"))
        .map(conformance::Case::ptx)
        .collect();
    for arguments in ["library.cu", "half.cu"] {
        let file = fs::read(math_program(arguments)).unwrap();
        for fatbin in ptx::image::embedded(&file).unwrap().modules {
            let sources = ptx::image::sources(arguments, fatbin, 86).unwrap_or_default();
            texts.extend(sources.iter().map(|source| source.text().to_owned()));
        }
    }
    let mut checked = 0;
    for text in texts {
        let program = Program::link(vec![Source::new("math", &text)]).unwrap();
        for (kernel, body) in program.kernels().zip(text.split(".entry").skip(1)) {
            assert!(body.trim_start().starts_with(program[kernel].name.as_str()));
            if !body.contains(".f64") {
                assert!(!compile(&program, kernel).unwrap().interface.uses_f64, "{body}");
                checked += 1;
            }
        }
    }
    assert!(checked > 150, "only {checked} kernels have no f64");
}

/// Why each instruction is refused, if it is. Its operands are among `p`, `q`, `r8`, `r16`, `r32` and `r64`.
fn refusals(instructions: &[String]) -> Vec<Option<Error>> {
    let registers = ".reg .pred p, q; .reg .b8 r8; .reg .b16 r16; .reg .b32 r32; .reg .b64 r64;";
    let kernels = instructions
        .iter()
        .enumerate()
        .map(|(index, text)| format!(".entry k{index}() {{ {registers} {text}; }}\n"));
    let program =
        Program::link(vec![Source::new("forms", HEADER.to_owned() + &kernels.collect::<String>())]).unwrap();
    program.kernels().map(|kernel| compile(&program, kernel).err()).collect()
}

/// Every way to take at most one modifier from each list.
fn combinations(lists: &[&str]) -> Vec<String> {
    lists.iter().fold(vec![String::new()], |heads, list| {
        let options = || [""].into_iter().chain(list.split(' '));
        heads.iter().flat_map(|head| options().map(move |option| format!("{head}{option}"))).collect()
    })
}

fn register(ty: &str) -> String {
    format!("r{}", if ty.ends_with("x2") { "32" } else { ty.trim_start_matches(char::is_alphabetic) })
}

fn arithmetic_candidates() -> Vec<String> {
    let opcodes = [
        (1, "rcp sqrt rsqrt abs neg sin cos lg2 ex2 tanh"),
        (2, "add sub mul div min max copysign"),
        (3, "fma mad"),
    ];
    let modifiers = combinations(&[
        ".rn .rz .rm .rp .approx .full",
        ".ftz",
        ".sat .relu .NaN .abs .xorsign .xorsign.abs .NaN.xorsign.abs",
    ]);
    let mut candidates = Vec::new();
    for (sources, opcode) in
        opcodes.into_iter().flat_map(|(sources, list)| list.split(' ').map(move |opcode| (sources, opcode)))
    {
        for ty in ["f16", "f16x2", "bf16", "bf16x2", "f32", "f64"] {
            let operands = vec![register(ty); sources + 1].join(", ");
            candidates
                .extend(modifiers.iter().map(|modifiers| format!("{opcode}{modifiers}.{ty} {operands}")));
        }
    }
    candidates
}

fn conversion_candidates() -> Vec<String> {
    let types = "u8 s8 u16 s16 u32 s32 u64 s64 f16 bf16 f32 f64 f16x2 bf16x2 tf32".split(' ');
    let mut candidates = Vec::new();
    for (to, from) in types.clone().flat_map(|to| types.clone().map(move |from| (to, from))) {
        let limits =
            if from == "f32" { ".sat .relu .satfinite .relu.satfinite .sat.relu" } else { ".sat .relu" };
        let sources = vec![register(from); if to.ends_with("x2") { 2 } else { 1 }].join(", ");
        let modifiers = combinations(&[".rn .rz .rm .rp .rna .rni .rzi .rmi .rpi", ".ftz", limits]);
        candidates.extend(
            modifiers
                .iter()
                .map(|modifiers| format!("cvt{modifiers}.{to}.{from} {}, {sources}", register(to))),
        );
    }
    candidates
}

/// The conformance cases hold their forms to a model and to ptxas. Nothing else may be accepted.
fn exactly_the_tested_forms_are_accepted() {
    let cases = conformance::cases().into_iter().filter(|case| case.name.starts_with("numerics::"));
    let text: String = cases.map(|case| case.ptx()).collect();
    let tested: BTreeSet<_> = text.split_whitespace().collect();
    let candidates = [arithmetic_candidates(), conversion_candidates()].concat();
    let mut wrong = Vec::new();
    for (candidate, refusal) in candidates.iter().zip(refusals(&candidates)) {
        let opcode = candidate.split(' ').next().unwrap();
        if refusal.as_ref().map_or(!tested.contains(opcode), |error| {
            tested.contains(opcode) || error.kind() == ErrorKind::Internal
        }) {
            wrong.push(format!("{opcode}: {}", refusal.map_or("accepted".into(), |error| error.to_string())));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

fn refusals_name_their_cause() {
    let expected = [
        ("fma.f32 r32, r32, r32, r32", "needs one of .rn .rz .rm .rp"),
        ("add.rz.f16 r16, r16, r16", "`.rz` is not supported"),
        ("rcp.approx.f64 r64, r64", "needs one of .ftz"),
        ("min.f32 r32, r32, r32, r32", "takes 3 operands"),
        ("testp.normal.f16 p, r16", "`.f16` is not supported"),
        ("cvt.s32.f32 r32, r32", "needs one of .rni"),
        ("cvt.rn.bf16.f32 r32, r32", "holds 32 bits"),
        ("cvt.pack.u16.s32 r32, r32, r32", "needs one of .sat"),
        ("cvt.pack.sat.u8.s32 r32, r32, r32", "needs one of .b32"),
        ("setp.lt.b32 p, r32, r32", "needs one of .eq .ne"),
        ("setp.lo.s32 p, r32, r32", "needs one of .eq .ne .lt .le .gt .ge"),
        ("setp.ltu.u32 p, r32, r32", "needs one of"),
        ("setp.eq.ftz.f64 p, r64, r64", "`.ftz` is not supported"),
        ("setp.eq.f16 p|q, r16, r16", "only one predicate"),
        ("setp.eq.and.f32 p, r32, r32", "takes 4 operands"),
        ("set.eq.u16.f32 r16, r32, r32", "`.f32` is not supported"),
        ("set.eq.f32.f16 r32, r16, r16", "`.f16` is not supported"),
        ("selp.f16 r16, r16, r16, p", "`.f16` is not supported"),
        ("slct.ftz.f32.s32 r32, r32, r32, r32", "`.ftz` is not supported"),
    ];
    for ((text, cause), refusal) in
        expected.into_iter().zip(refusals(&expected.map(|(text, _)| text.to_owned())))
    {
        assert!(
            refusal.as_ref().is_some_and(|error| error.to_string().contains(cause)),
            "{text}: {refusal:?}"
        );
    }
}

fn main() -> ExitCode {
    zluda_tests::main([
        within_bounds("the_math_library", "library.cu", 162),
        within_bounds("fast_math", "--use_fast_math fast.cu", 19),
        within_bounds("half_precision", "half.cu", 70),
        case!(we_add_no_f64),
        case!(exactly_the_tested_forms_are_accepted),
        case!(refusals_name_their_cause),
    ])
}
