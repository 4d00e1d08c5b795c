//! Each kernel takes the cheapest form of `docs/execution-model.md` that is right for it.

use ptx::abi::Options;
use ptx::{Program, Source};

/// The IR of a kernel with this body, for blocks of 256. It has `t`, the thread's index, and `n`, a parameter.
fn compile(body: &str) -> String {
    let text = format!(
        ".version 8.4\n.target sm_86\n.address_size 64
        .extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments);
        .entry kernel(.param .u64 out_, .param .u32 n_) {{
            .reg .b32 t, n, a, b, c; .reg .b64 out; .reg .pred p; .shared .b32 word;
            mov.u32 t, %tid.x; ld.param.u32 n, [n_]; ld.param.u64 out, [out_];
            {body}
            st.global.u32 [out], a;
        }}"
    );
    let (options, mut last) = (Options { block: Some([256, 1, 1]), ..Options::default() }, String::new());
    let compiled = Program::link(vec![Source::new("forms.ptx", text)]).and_then(|program| {
        program.kernels().try_for_each(|kernel| {
            ptx::compile_traced(&program, kernel, &options, |stage| last = stage.ir).map(drop)
        })
    });
    compiled.unwrap_or_else(|error| panic!("{}", error.render()));
    last
}

#[track_caller]
fn assert_form(expected: &str, bodies: &[&str]) {
    for body in bodies {
        let ir = compile(body);
        let form = ir.lines().find_map(|line| line.strip_prefix("form ")).unwrap_or("direct");
        assert_eq!(form, expected, "{body}");
    }
}

#[test]
fn atomics_that_become_loops_are_direct() {
    let updates = [
        "red.add.f32 [out], t;",
        "atom.global.add.f32 a, [out], t;",
        "red.add.noftz.f16x2 [out], t;",
        "red.inc.u32 [out], n;",
    ];
    for update in updates {
        assert_form(
            "direct",
            &[&format!(
                "mov.u32 b, t; again: {update} add.u32 b, b, 256; setp.lt.u32 p, b, n; @p bra again;"
            )],
        );
    }
}

#[test]
fn reductions_scans_and_tiles_are_direct() {
    assert_form("direct", &[
        // A tree in shared memory.
        "mov.u32 b, 128; again: setp.lt.u32 p, t, b; @p st.shared.u32 [word], t; bar.sync 0;
         shr.u32 b, b, 1; setp.ne.u32 p, b, 0; @p bra again;",
        // A loop of tiles, whose bound comes from memory.
        "ld.global.u32 c, [out]; again: setp.lt.u32 p, t, n; @p st.shared.u32 [word], t; bar.sync 0;
         ld.shared.u32 a, [word]; bar.sync 0; add.u32 b, b, 16; setp.lt.u32 p, b, c; @p bra again;",
        // A strided loop, and then shuffles in the first warp.
        "mov.u32 b, t; again: add.u32 a, a, b; add.u32 b, b, 256; setp.lt.u32 p, b, n; @p bra again;
         setp.ge.u32 p, t, 32; @p bra skip; shfl.sync.down.b32 a, a, 16, 31, -1; skip: shfl.sync.idx.b32 a, a, 0, 31, -1;",
        // A scan in a loop.
        "mov.u32 b, 1; again: shfl.sync.up.b32 c|p, a, b, 0, -1; @p add.u32 a, a, c; add.u32 a, a, t;
         shl.b32 b, b, 1; setp.lt.u32 p, b, 32; @p bra again;",
        // Tiles of a warp, each with its own mask.
        "and.b32 b, t, 24; shl.b32 b, 255, b; redux.sync.add.u32 a, t, b; match.any.sync.b32 a, a, b; bar.warp.sync b;",
        // Part of a warp, while the rest goes to a barrier.
        "setp.lt.u32 p, t, 8; @p shfl.sync.bfly.b32 a, t, 4, 31, 255; bar.sync 0; shfl.sync.idx.b32 a, a, 0, 31, -1;",
        "setp.ge.u32 p, t, n; @p ret; vote.sync.ballot.b32 a, p, -1;",
        "setp.lt.u32 p, t, n; bar.red.popc.u32 a, 0, p; bar.sync 1, 256;",
        // A lock-free update waits for no one.
        "ld.global.u32 a, [out]; again: mov.u32 b, a; mul.lo.u32 c, b, 3; atom.global.cas.b32 a, [out], b, c;
         setp.ne.u32 p, a, b; @p bra again;",
        "call (a), vprintf, (out, out);",
    ]);
}

#[test]
fn early_exits_are_guarded() {
    assert_form(
        "guarded",
        &["setp.ge.u32 p, t, n; @p ret; st.shared.u32 [word], t; bar.sync 0; ld.shared.u32 a, [word];"],
    );
}

#[test]
fn waiting_is_dispatched() {
    assert_form("dispatched", &[
        "setp.ge.u32 p, t, n; @p ret; again: bar.sync 0; add.u32 a, a, 1; setp.lt.u32 p, a, n; @p bra again;",
        // One thread waits for another block, and warp operations follow the barrier.
        "setp.ne.u32 p, t, 0; @p bra skip; again: ld.acquire.gpu.u32 a, [out]; setp.eq.u32 p, a, 0; @p bra again;
         skip: bar.sync 0; shfl.sync.idx.b32 a, a, 0, 31, -1;",
    ]);
}

#[test]
fn members_in_different_places_need_the_rendezvous() {
    assert_form(
        "rendezvous",
        &[
            "setp.lt.u32 p, t, n; @p shfl.sync.idx.b32 a, t, 0, 31, -1; @!p shfl.sync.idx.b32 a, n, 1, 31, -1;",
        ],
    );
}

#[test]
fn a_whole_warp_reduces_and_compares_without_a_loop() {
    let ir = compile("redux.sync.add.u32 a, t, -1; match.all.sync.b32 a, a, -1;");
    assert!(ir.contains("subgroup.reduce.add") && !ir.contains("branch"), "{ir}");
}
