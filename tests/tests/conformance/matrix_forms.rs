//! Which forms of the matrix instructions we translate, and into how much code.

use std::fs;
use std::process::Command;

use ptx::abi::{Options, Processor};
use ptx::{Program, Source};
use zluda_tests::conformance::HEADER;
use zluda_tests::product::output;
use zluda_tests::{Case, case, environment, or_skip};

pub fn cases() -> Vec<Case> {
    vec![
        case!(we_take_the_manuals_forms_and_so_does_ptxas),
        case!(ordered_metadata_is_read_like_any),
        case!(each_further_product_takes_a_few_instructions),
    ]
}

const FACTORS: &[[&str; 2]] = &[
    ["f16", "f16"],
    ["bf16", "bf16"],
    ["tf32", "tf32"],
    ["f64", "f64"],
    ["s8", "s8"],
    ["u8", "s8"],
    ["u4", "u4"],
    ["s4", "u4"],
    ["b1", "b1"],
];
const MMA_SHAPES: &[[usize; 3]] = &[
    [8, 8, 4],
    [8, 8, 16],
    [8, 8, 32],
    [8, 8, 128],
    [16, 8, 4],
    [16, 8, 8],
    [16, 8, 16],
    [16, 8, 32],
    [16, 8, 64],
    [16, 8, 128],
    [16, 8, 256],
];
const WMMA_SHAPES: &[[usize; 3]] =
    &[[16, 16, 16], [32, 8, 16], [8, 32, 16], [16, 16, 8], [8, 8, 4], [8, 8, 32], [8, 8, 128]];

/// The registers that hold so many elements in a warp.
fn fragment(ty: &str, elements: usize) -> String {
    let bits: usize = ty.trim_start_matches(char::is_alphabetic).parse().expect("a type");
    let count = (elements * bits).div_ceil(32 * bits.max(32));
    format!("{{{}}}", vec![if bits == 64 { "x" } else { "r" }; count].join(", "))
}

/// The types of D and C that go with a factor, and the modifiers after them.
fn accumulators(factor: &str) -> &'static [[&'static str; 3]] {
    match factor {
        "f16" => &[["f16", "f16", ""], ["f32", "f32", ""], ["f32", "f16", ""], ["f16", "f32", ""]],
        "bf16" | "tf32" => &[["f32", "f32", ""], ["f16", "f16", ""]],
        "f64" => &[["f64", "f64", ""], ["f64", "f64", ".rz"]],
        "b1" => &[["s32", "s32", ".xor.popc"], ["s32", "s32", ".and.popc"]],
        _ => &[["s32", "s32", ""], ["s32", "s32", ".satfinite"]],
    }
}

fn statements() -> Vec<String> {
    let mut all = Vec::new();
    for (&[a, b], [first, second]) in
        FACTORS.iter().flat_map(|pair| [["row", "col"], ["col", "row"]].map(|layouts| (pair, layouts)))
    {
        for [d, c, rest] in accumulators(a) {
            for (&[m, n, k], is_sparse) in MMA_SHAPES.iter().flat_map(|shape| [(shape, false), (shape, true)])
            {
                let copies = if (m, k, a) == (8, 4, "f16") { 4 } else { 1 };
                let (variant, stored, extra) = if is_sparse { (".sp", k / 2, ", r, 0") } else { ("", k, "") };
                let operands = [(*d, m * n), (a, m * stored), (b, k * n), (c, m * n)];
                let operands = operands.map(|(ty, elements)| fragment(ty, copies * elements)).join(", ");
                all.push(format!(
                    "mma{variant}.sync.aligned.m{m}n{n}k{k}.{first}.{second}.{d}.{a}.{b}.{c}{rest} {operands}{extra}"
                ));
            }
            for &[m, n, k] in WMMA_SHAPES {
                let factor = |elements| fragment(a, if a == "f16" { 512 } else { elements });
                let ([left, right], [sum, result]) =
                    ([m * k, k * n].map(factor), [c, d].map(|ty| fragment(ty, m * n)));
                let (shape, types) =
                    (format!("m{m}n{n}k{k}"), if a == "f16" { String::new() } else { format!(".{a}.{b}") });
                all.extend([
                    format!("wmma.load.a.sync.aligned.{first}.{shape}.{a} {left}, [x]"),
                    format!("wmma.load.b.sync.aligned.{second}.{shape}.shared.{b} {right}, [r], r"),
                    format!("wmma.load.c.sync.aligned.{first}.{shape}.{c} {sum}, [x]"),
                    format!("wmma.store.d.sync.aligned.{first}.{shape}.global.{d} [x], {result}, r"),
                    format!(
                        "wmma.mma.sync.aligned.{first}.{second}.{shape}.{d}{types}.{c}{rest} {result}, {left}, {right}, {sum}"
                    ),
                ]);
            }
        }
    }
    all.sort();
    all.dedup();
    all
}

fn module(statements: &str) -> String {
    format!("{HEADER}.entry e() {{ .reg .b32 r; .reg .b64 x; .reg .pred p;\n{statements};\n}}")
}

/// The final IR, for any block shape.
fn translate(statements: &str, processor: Processor) -> Result<String, ptx::Error> {
    let program = Program::link(vec![Source::new("case.ptx", module(statements))])?;
    let (options, mut last) = (Options { processor, ..Options::default() }, String::new());
    ptx::compile_traced(&program, program.kernel("e").expect("the kernel"), &options, |stage| {
        last = stage.ir
    })?;
    Ok(last)
}

/// ptxas finds no fault with some forms that the manual lacks, so it cannot say which we should refuse.
fn we_take_the_manuals_forms_and_so_does_ptxas() {
    let mut taken = statements();
    taken.retain(|statement| translate(statement, Processor::Gpu).is_ok());
    let in_the_manual =
        [("mma.sync", 46), ("mma.sp", 24), ("wmma.load", 31 + 24 + 26), ("wmma.store", 26), ("wmma.mma", 52)];
    for (name, count) in in_the_manual {
        assert_eq!(taken.iter().filter(|statement| statement.starts_with(name)).count(), count, "{name}");
    }
    let folder = tempfile::tempdir().expect("a temporary folder");
    fs::write(folder.path().join("case.ptx"), module(&taken.join(";\n"))).expect("a temporary file");
    let mut ptxas = Command::new(or_skip(environment::toolkit()).join("bin/ptxas"));
    output(ptxas.current_dir(&folder).args(["--gpu-name=sm_86", "--opt-level=0", "case.ptx"]));
}

/// The ptxas that we test with is too old for this modifier.
fn ordered_metadata_is_read_like_any() {
    let [any, ordered] = ["sp", "sp::ordered_metadata"].map(|variant| {
        let product = format!("mma.{variant}.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16");
        let statements =
            format!("ld.u32 r, [x]; {product} {{r, _}}, {{r, r}}, {{r, r}}, {{r, r}}, r, 1; st.u32 [x], r");
        translate(&statements, Processor::Gpu).expect("a sparse product")
    });
    assert!(any.contains("fma") && any == ordered, "{ordered}");
}

/// They need no rendezvous either, though the compiler cannot see that a warp takes the branch as a whole.
fn each_further_product_takes_a_few_instructions() {
    let product =
        "@p mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {r, _}, {r, r, r, r}, {r, r}, {r, r};";
    for processor in [Processor::Cpu, Processor::Gpu] {
        let [fewer, more] = [100, 200].map(|count| {
            let statements =
                format!("mov.u32 r, %tid.y; setp.eq.u32 p, r, 1; {} st.u32 [x], r", product.repeat(count));
            translate(&statements, processor).expect("valid products")
        });
        assert!(!more.starts_with("form"), "{more}");
        assert!(more.lines().count() - fewer.lines().count() < 100 * 40, "{more}");
    }
}
