//! Symbol resolution and the layout of data and parameters.

use ptx::abi::module_header;
use ptx::link::Storage;
use ptx::syntax::ast::Statement;
use ptx::{Parameter, Program, Symbol, Variable};

use crate::{kernel, link};

const BASE: u64 = 0x7f12_3456_ff00;

/// A variable's initial bytes, with the data at [`BASE`].
fn contents(program: &Program, variable: &Variable) -> Vec<u8> {
    let mut memory = vec![0; program.data().size as usize];
    for chunk in program.data().relocated(BASE, 0) {
        memory[chunk.offset as usize..][..chunk.bytes.len()].copy_from_slice(&chunk.bytes);
    }
    memory[variable.offset as usize..][..variable.size as usize].to_vec()
}

fn bytes(program: &Program, name: &str) -> Vec<u8> {
    contents(program, program.variable(name).unwrap())
}

/// What `name` means in the module of a kernel.
fn resolve(program: &Program, kernel: &str, name: &str) -> Symbol {
    program.resolve(program.kernel(kernel).unwrap(), name).unwrap()
}

#[test]
fn parameters_are_aligned_as_declared() {
    let program = link(&[".entry k(.param .u8 a, .param .u64 .ptr .align 1 b, .param .u16 c,
        .param .align 16 .b8 d[20], .param .v2 .f32 e, .param .u8 f) .maxntid 8, 4 .reqntid 32 {}"])
    .unwrap();
    let kernel = program.function(program.kernel("k").unwrap());
    let places = [(0, 1, 1), (8, 8, 8), (16, 2, 2), (32, 20, 16), (56, 8, 8), (64, 1, 1)];
    assert_eq!(kernel.parameters, places.map(|(offset, size, align)| Parameter { offset, size, align }));
    assert_eq!((kernel.parameter_bytes, kernel.target), (65, 80));
    assert_eq!((kernel.max_threads, kernel.required_threads), (Some([8, 4, 1]), Some([32, 1, 1])));
}

#[test]
fn constants_follow_the_header_and_globals_follow_them() {
    let program =
        link(&[".global .u8 a; .shared .u64 s; .const .u32 b<2>; .global .align 1024 .b8 c[3];"]).unwrap();
    let offsets = ["a", "b0", "b1", "c"].map(|name| program.variable(name).unwrap().offset);
    assert_eq!(offsets, [module_header::SIZE + 8, module_header::SIZE, module_header::SIZE + 4, 1024]);
    assert_eq!(program.data().constants(), module_header::SIZE..module_header::SIZE + 8);
    assert_eq!((program.data().size, program.data().align), (1027, 1024));
    assert!(program.variable("s").is_none() && program.data().chunks.is_empty());
}

#[test]
fn initializers_fill_their_elements_and_leave_the_rest_zero() {
    let program = link(&[".global .s16 rows[][2] = {{-1}, {}, {3, 4}}; .const .f32 floats[3] = {1.0, 0f80000001};
        .global .v2 .u8 pairs[2] = {{1, 2}, {3, 300}}; .global .b128 wide = -1; .global .f64 half = 1.0 / 2.0;"])
    .unwrap();
    assert_eq!(bytes(&program, "rows"), [255, 255, 0, 0, 0, 0, 0, 0, 3, 0, 4, 0]);
    assert_eq!(bytes(&program, "floats"), [0, 0, 0x80, 0x3f, 1, 0, 0, 0x80, 0, 0, 0, 0]);
    assert_eq!(bytes(&program, "pairs"), [1, 2, 3, 44]);
    assert_eq!(bytes(&program, "wide"), u128::from(u64::MAX).to_le_bytes());
    assert_eq!(bytes(&program, "half"), 0.5_f64.to_le_bytes());
}

#[test]
fn a_sparse_initializer_takes_no_more_memory_than_its_values() {
    let program = link(&[".global .u8 x[2][1 << 30] = {{1}, {2}};"]).unwrap();
    let chunks: Vec<_> = program.data().chunks.iter().map(|chunk| (chunk.offset, &chunk.bytes[..])).collect();
    assert_eq!(chunks, [(module_header::SIZE, &[1][..]), (module_header::SIZE + (1 << 30), &[2])]);
}

#[test]
fn addresses_in_initializers_are_relocated_whole_or_by_the_byte() {
    let program = link(&[
        ".extern .global .u32 x[]; .extern .func f(); .entry k() {}
         .global .u64 whole[] = {x, generic(x)+4, x+-8, f};
         .global .u8 parts[] = {0xff(x+1), 0xff00(generic(x)+1), 0xff0000(x+1), 0xff(f), 0xff00(0x1234)};",
        ".visible .global .u32 x[2];",
    ])
    .unwrap();
    let x = BASE + program.variable("x").unwrap().offset;
    let f = program.address_of(resolve(&program, "k", "f").function().unwrap());
    assert!(f != 0 && f.is_multiple_of(2));
    assert_eq!(bytes(&program, "whole"), [x, x + 4, x - 8, f].map(u64::to_le_bytes).concat());
    assert_eq!(bytes(&program, "parts"), [&(x + 1).to_le_bytes()[..3], &[f as u8, 0x12]].concat());
}

#[test]
fn a_constants_own_address_is_an_offset() {
    let program = link(&[".const .u32 x[2]; .global .u64 both[] = {x+4, generic(x)+4};"]).unwrap();
    let offset = program.variable("x").unwrap().offset + 4;
    assert_eq!(bytes(&program, "both"), [offset, BASE + offset].map(u64::to_le_bytes).concat());
}

#[test]
fn variables_in_bodies_have_their_own_places() {
    let body =
        "{ .const .u8 x = 2; } .align 8.global .u64 outer = x; .global .u8 x = 3; .global .u64 inner = x;";
    let program = link(&[&format!(".global .u8 x = 1; {}", kernel(body))]).unwrap();
    let body = program.body(program.kernel("k").unwrap()).unwrap();
    let variable = |index: usize| match &body.statements[index] {
        Statement::Variable(declaration) => &program[program.body_variable(declaration).unwrap()],
        other => panic!("{other}"),
    };
    assert_eq!((bytes(&program, "x"), contents(&program, variable(2))), (vec![1], vec![3]));
    assert_eq!(contents(&program, variable(1)), (BASE + program.variable("x").unwrap().offset).to_le_bytes());
    assert_eq!(contents(&program, variable(3)), (BASE + variable(2).offset).to_le_bytes());
}

#[test]
fn only_names_with_a_linkage_are_shared() {
    let program = link(&[
        ".func own() {} .global .u8 x; .extern .func both(); .entry a() { .extern .func inner(); }",
        ".func own() {} .visible .global .u8 x = 5; .func both(); .visible .func both() {}
         .visible .func inner() {} .entry b() {}",
    ])
    .unwrap();
    let same = |name| resolve(&program, "a", name) == resolve(&program, "b", name);
    assert_eq!(["own", "x", "both", "inner"].map(same), [false, false, true, true]);
    assert!(program[resolve(&program, "a", "both").function().unwrap()].is_defined());
    assert_eq!(bytes(&program, "x"), [5]);
}

#[test]
fn the_firmest_definition_wins_in_any_order() {
    let cases: [(&str, &str, &[u8]); 5] = [
        (".weak .global .u8 x = 1;", ".visible .global .u8 x = 2;", &[2]),
        (".weak .global .u8 x = 1;", ".visible .global .u8 x;", &[0]),
        (".extern .global .u8 x[];", ".weak .global .u8 x[] = {1, 2};", &[1, 2]),
        (".common .global .u8 x;", ".common .global .u16 x;", &[0, 0]),
        (".common .global .u8 x;", ".common .global .u8 x[] = {1, 2};", &[1, 2]),
    ];
    for (loser, winner, expected) in cases {
        assert_eq!(bytes(&link(&[loser, winner]).unwrap(), "x"), expected, "{winner}");
        assert_eq!(bytes(&link(&[winner, loser]).unwrap(), "x"), expected, "{winner}");
    }
    let program = link(&[".weak .entry k() { trap; }", ".weak .entry k() { ret; }"]).unwrap();
    let bodies: Vec<_> = program.kernels().map(|id| program.body(id).unwrap().to_string()).collect();
    assert_eq!(bodies, ["{\n    trap;\n}"]);
}

#[test]
fn an_alias_is_its_target_in_every_module() {
    let program = link(&[
        ".extern .func g(); .entry a() {}",
        ".func f() {} .visible .func g(); .alias g, f; .entry b() {}",
    ])
    .unwrap();
    assert_eq!(resolve(&program, "a", "g"), resolve(&program, "b", "f"));
}

#[test]
fn each_kind_of_variable_has_its_storage() {
    let program =
        link(&[".const .u8 a; .shared .u8 b; .extern .shared .u8 c[]; .local .u8 d; .global .surfref e;
        .extern .global .u8 f; .entry k() {}"])
        .unwrap();
    let storage = |name| program[resolve(&program, "k", name).variable().unwrap()].storage;
    use Storage::*;
    assert_eq!(
        ["a", "b", "c", "d", "e", "f"].map(storage),
        [Data, Shared, DynamicShared, Local, Reference, Undefined]
    );
}

#[test]
fn a_bad_body_fails_only_the_kernels_that_reach_it() {
    let program =
        link(&[".func f() { .global .u8 x; frob; } .entry bad() { call f; } .entry good() { ret; }"])
            .unwrap();
    assert!(program.fingerprint(program.kernel("good").unwrap()).is_ok());
    let error = program.fingerprint(program.kernel("bad").unwrap()).unwrap_err();
    assert_eq!(error.message(), "unknown instruction `frob`");
    assert_eq!(program.check().unwrap_err().to_string(), error.to_string());
}
