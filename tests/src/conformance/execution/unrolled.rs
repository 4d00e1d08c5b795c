//! Strided loops as nvcc unrolls them: a remainder whose length can differ between neighbours, then four at a time.

use super::{Case, Probe, Thread, case};

const WORDS: u32 = 1024;
const LIMIT_STEP: u32 = 37;

pub fn cases() -> Vec<Case> {
    let (shift, divide) = ("shr.u32 c, c, 5;", "div.u32 c, c, stride;");
    let from_index = "mad.wide.s32 address, b, 4, common;";
    let probes = vec![
        probe("constant_stride", 32, "32", shift, from_index),
        probe("pointer_from_the_remainder", 32, "32", shift, ""),
        probe("unknown_stride", 100, "threads + zero", divide, from_index),
        probe("stride_within_a_warp", 40, "3 + zero", divide, from_index),
        probe("in_warps", 64, "32", &format!("{shift} activemask.b32 e; and.b32 zero, zero, e;"), from_index),
        without_guards(),
    ];
    vec![case("unrolled_loops", probes)]
}

/// Each block gives word `i` of `common` the value `i * i`. `zero` is one that no compiler knows.
pub fn fill() -> String {
    format!(
        ".reg .b32 limit, stride, length, zero; ld.global.u32 zero, [common+{}]; mov.u32 a, t;
         fill: mad.wide.u32 address, a, 4, common; mul.lo.u32 b, a, a; st.global.u32 [address], b;
         add.u32 a, a, threads; setp.lt.u32 p, a, {WORDS}; @p bra fill; bar.sync 0;",
        4 * WORDS
    )
}

/// Stirs the words from `t` up to `limit` into `a`, and leaves the next index in `b`.
fn unrolled_loop(divide: &str, guard: &str, set_up: &str) -> String {
    let step = "ld.global.u32 d, [address]; mad.lo.u32 a, a, 3, d; mad.wide.s32 address, stride, 4, address;
        add.u32 b, b, stride;";
    format!(
        "not.b32 c, t; add.u32 c, c, limit; {divide} add.u32 length, c, 1; and.b32 length, length, 3;
         mad.wide.s32 address, b, 4, common; setp.eq.u32 p, length, 0; @p bra join;
         remainder: .pragma \"nounroll\"; {step} add.u32 length, length, -1; setp.ne.u32 p, length, 0; @p bra remainder;
         join: {guard} {set_up}
         main: {} setp.lt.s32 p, b, limit; @p bra main;",
        step.repeat(4)
    )
}

fn stirred(t: u32, limit: u32, stride: u32) -> [u32; 2] {
    let indices = (t..limit).step_by(stride as usize);
    indices.fold([1, t], |[sum, _], i| [sum.wrapping_mul(3).wrapping_add(i * i), i + stride])
}

/// Runs the loop up to many limits. `stride` is a number or `threads`, and may go on with ` + zero`.
fn probe(name: &'static str, threads: u32, stride: &str, divide: &str, set_up: &str) -> Probe {
    let (known, unknown) = stride.split_once(" + ").unwrap_or((stride, "0"));
    let body = format!(
        "{} add.u32 stride, {known}, {unknown}; mov.u32 limit, zero;
         again: mov.u32 a, 1; mov.u32 b, t; setp.ge.s32 p, t, limit; @p bra end; {}
         end: keep a; keep b; add.u32 limit, limit, {LIMIT_STEP}; setp.lt.u32 p, limit, {WORDS}; @p bra again; keep zero;",
        fill(),
        unrolled_loop(divide, "setp.lt.u32 p, c, 3; @p bra end;", set_up),
    );
    let stride = known.parse().unwrap_or(threads);
    Probe::new(name, threads, body, move |Thread { t, .. }| {
        let limits = (0..WORDS).step_by(LIMIT_STEP as usize);
        limits.flat_map(|limit| stirred(t, limit, stride)).chain([0]).collect::<Vec<_>>()
    })
}

/// As in a kernel that is specialised for its limit. Later code then uses the loop's own values.
fn without_guards() -> Probe {
    let body = format!(
        "{} mov.u32 stride, 32; mov.u32 limit, 1000; mov.u32 a, 1; mov.u32 b, t; {} keep a; keep b; keep e;",
        fill(),
        unrolled_loop("shr.u32 c, c, 5;", "", "mad.wide.s32 address, b, 4, common; shl.b32 e, b, 1;"),
    );
    Probe::new("without_guards", 64, body, |Thread { t, .. }| {
        let [sum, end] = stirred(t, 1000, 32);
        [sum, end, 2 * (t + (1000 - t).div_ceil(32) % 4 * 32)]
    })
}
