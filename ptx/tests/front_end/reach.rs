//! Resources, fingerprints and address-taken functions.

use ptx::Resources;

use crate::link;

const PROGRAM: &str = "
    .global .u32 before; .global .u32 used = 1; .global .u32 after;
    .func leaf(.reg .u32 a) { ld.u32 a, [used]; }
    .func middle() { call leaf, (1); call middle; }
    .func stored() { exit; }
    .func moved() { trap; }
    .func unused() { brkpt; }
    .global .u64 table = stored;
    .entry direct() { call middle; }
    .entry indirect() { .reg .u64 f; p: .callprototype _; call f, p; }
    .entry other() { .reg .u64 f; mov.u64 f, moved; mov.u64 f, direct; }";

#[test]
fn a_fingerprint_changes_with_exactly_what_the_kernel_reaches() {
    let fingerprints = |text: &str| {
        let program = link(&[text]).unwrap();
        ["direct", "indirect"].map(|name| program.fingerprint(program.kernel(name).unwrap()).unwrap())
    };
    let original = fingerprints(PROGRAM);
    for (old, new, changed) in [
        ("ld.u32", "ld.s32", [true, false]),
        (".reg .u32 a", ".reg .b32 a", [true, false]),
        (".u32 before", ".u64 before", [true, false]),
        (".global .u32 used", ".const .u32 used", [true, false]),
        (" direct()", " direct() .maxntid 32", [true, false]),
        ("exit", "ret", [false, true]),
        ("trap", "ret", [false, true]),
        ("f, moved", "f, unused", [false, true]),
        (".func leaf", ".func first(); .func leaf", [true, true]),
        ("used = 1", "used = 2", [false, false]),
        (".u32 after", ".u64 after", [false, false]),
        ("brkpt", "ret; ret", [false, false]),
    ] {
        let edited = fingerprints(&PROGRAM.replace(old, new));
        assert_eq!([0, 1].map(|kernel| edited[kernel] != original[kernel]), changed, "{old} to {new}");
    }
}

#[test]
fn an_address_is_taken_by_any_use_but_a_call() {
    let more = ".func listed() {} .func passed() {} .func hidden() {}
        .entry k() { .reg .u32 hidden; mov.u32 hidden, 0; t: .calltargets listed; call leaf, (passed); }";
    let program = link(&[&format!("{PROGRAM}{more}")]).unwrap();
    let names: Vec<_> = program.address_taken().iter().map(|&id| program[id].name.as_str()).collect();
    assert_eq!(names, ["stored", "moved", "listed", "passed"]);
}

#[test]
fn resources_count_what_is_reached_once() {
    let program = link(&["
        .shared .u8 flag; .shared .u32 r1[100]; .shared .u32 late[2]; .extern .shared .u32 dynamic[];
        .const .u32 table[3]; .const .u32 unused[100];
        .func f() { .local .u64 stack[2]; ld.u8 a, [flag]; ld.u32 a, table[1]; }
        .entry k() {
            .reg .u32 r<2>; .shared .align 16 .u8 tile[32]; .local .u32 spill<2>; .const .u32 own = 1;
            { .reg .u64 late; }
            mov.u32 r1, dynamic; mov.u32 r1, late; st.u8 [flag], 1; call f; call f;
        }"])
    .unwrap();
    let resources = program.resources(program.kernel("k").unwrap()).unwrap();
    assert_eq!(
        resources,
        Resources { shared_bytes: 48, local_bytes: 24, constant_bytes: 16, grid_workspace: false }
    );
}
