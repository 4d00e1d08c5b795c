//! Multiples of the thread's index that are computed in 64 bits and used in 32, as Numba's array indices are.

use super::{Case, Probe, case};

const LIMIT: u32 = 50;

pub fn cases() -> Vec<Case> {
    let below_limit = |t: u32, multiple: u32| if t < LIMIT { multiple } else { 0 };
    let read_cell = "mov.u32 b, cells; add.u32 b, b, a; ld.shared.u32 a, [b]; keep a;";
    let probes = vec![
        probe(
            "selected_cell",
            &format!("shl.b64 wide, wide, 2; cvt.u32.u64 a, wide; selp.b32 a, a, 0, p; {read_cell}"),
            move |t| below_limit(t, t),
        ),
        probe(
            "selected_before_the_shift",
            &format!("selp.b64 wide, wide, 0, p; shl.b64 wide, wide, 4; cvt.u32.u64 a, wide; {read_cell}"),
            move |t| below_limit(t, 4 * t),
        ),
        probe(
            "used_in_both_widths",
            "shl.b64 wide, wide, 2; st.global.u64 [common], wide; cvt.u32.u64 a, wide; cvt.s64.s32 wide, a;
             st.global.u64 [address], wide; ld.volatile.global.u32 a, [address]; keep a;",
            |t| 4 * t,
        ),
        probe(
            "extended_by_shifts",
            "sub.s64 wide, wide, 3; shl.b64 wide, wide, 34; shr.s64 wide, wide, 32;
             st.global.u64 [address], wide; ld.volatile.global.u32 a, [address]; keep a;",
            |t| (4 * t).wrapping_sub(12),
        ),
    ];
    vec![case("shifted_index", probes)]
}

/// `wide` is the thread's index, `p` whether that is below the limit, and `address` leads to 8 bytes of its own.
/// Cell `i` holds `i`.
fn probe(name: &'static str, body: &str, expected: impl Fn(u32) -> u32 + Send + Sync + 'static) -> Probe {
    let body = format!(
        ".reg .b64 wide, limit; st.shared.u32 [cell], t; bar.sync 0;
         mov.u32 a, %ctaid.x; mad.lo.u32 a, a, threads, t; mad.wide.u32 address, a, 8, common; add.u64 address, address, 16;
         ld.global.u64 limit, [common+8]; add.u64 limit, limit, {LIMIT};
         cvt.s64.s32 wide, t; setp.lt.s64 p, wide, limit; {body}"
    );
    Probe::new(name, 256, body, move |thread| [expected(thread.t)])
}
