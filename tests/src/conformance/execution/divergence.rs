//! Values that differ between threads only because of the way that each has come.

use super::{Case, Probe, Thread, case};

/// `p` holds in the first five threads, `a` is one, and `b` is a five that no compiler knows.
const START: &str = "setp.lt.u32 p, t, 5; mov.u32 a, 1; ld.global.u32 b, [common]; add.u32 b, b, 5;";

/// What `a` is, once `a * factor + 5` has taken it past 1000.
fn grown(factor: u32) -> u32 {
    std::iter::successors(Some(1), |a| Some(a * factor + 5))
        .find(|&a| a >= 1000)
        .expect("an endless sequence")
}

pub fn cases() -> Vec<Case> {
    let probe = |name, body: &str, few: u32, rest: u32| {
        Probe::new(name, 64, format!("{START} {body} keep a;"), move |Thread { t, .. }| {
            [if t < 5 { few } else { rest }]
        })
    };
    let grow = |label, factor| {
        format!("{label}: mad.lo.u32 a, a, {factor}, b; setp.lt.u32 q, a, 1000; @q bra {label};")
    };
    let (slowly, quickly) = (grow("slowly", 3), grow("quickly", 5));
    let two_loops = format!("@p bra quickly; {slowly} bra end; {quickly} end:");
    // Its test comes out alike in all threads, and its stores keep it from becoming a select.
    let detour = |name: &str, test: u32, offset: u32| {
        format!(
            "setp.lt.u32 q, b, {test}; @q bra {name}_low; st.global.u32 [common+{offset}], b; bra {name}_end;
             {name}_low: st.global.u8 [common+{offset}+8], b; {name}_end: st.volatile.global.u32 [common+{offset}+16], b;"
        )
    };
    let (first, second) = (detour("first", 3, 32), detour("second", 7, 64));
    let probes = vec![
        probe(
            "constants_after_two_branches",
            &format!("@p bra few; {first} mov.u32 a, 3; bra end; few: {second} mov.u32 a, 8; end:"),
            8,
            3,
        ),
        probe(
            "stores_that_end_two_branches",
            &format!(
                "@p bra few; {first} st.shared.u32 [cell], 3; bra end; few: {second} st.shared.u32 [cell], 8;
                 end: bar.sync 0; ld.shared.u32 a, [cell];"
            ),
            8,
            3,
        ),
        probe(
            "common_way_out_in_one_branch",
            &format!(
                "again: @p bra few; {first} add.u32 a, a, 2; setp.gt.u32 q, a, b; @q bra end; bra next;
                 few: {second} add.u32 a, a, 10;
                 next: add.u32 c, c, 1; setp.lt.u32 q, c, b; @q bra again; add.u32 a, a, 100; end:"
            ),
            151,
            7,
        ),
        probe("two_loops", &two_loops, grown(5), grown(3)),
        probe("two_loops_in_a_warp", &format!("{two_loops} shfl.sync.idx.b32 a, a, lane, 31, -1;"), grown(5), grown(3)),
        probe(
            "constants_after_two_loops",
            &format!(
                "@p bra quickly; {slowly} st.global.u32 [common+4], a; mov.u32 a, 0; bra end;
                 {quickly} st.global.u32 [common+8], a; mov.u32 a, 8; end:"
            ),
            8,
            0,
        ),
        probe(
            "fixed_branch_in_a_loop",
            "again: @p bra few; mad.lo.u32 a, a, 3, b; bra next;
             few: st.volatile.shared.u32 [cell], a; mad.lo.u32 a, a, 5, b;
             next: setp.lt.u32 q, a, 1000; @q bra again;",
            grown(5),
            grown(3),
        ),
        probe(
            "fixed_select_in_a_loop",
            "again: mad.lo.u32 c, a, 3, b; xor.b32 d, a, b; shl.b32 d, d, 4; selp.u32 a, d, c, p;
             setp.lt.u32 q, a, 1000; @q bra again;",
            ((1 ^ 5) << 4 ^ 5) << 4,
            grown(3),
        ),
        probe(
            "fixed_way_out_of_a_loop",
            "again: add.u32 a, a, 1; @!p bra next; st.global.u32 [common+4], b; setp.eq.u32 q, a, b; @q bra end;
             next: setp.lt.u32 q, a, 900; @q bra again; end:",
            5,
            900,
        ),
        probe(
            "fixed_branch_behind_a_constant_one",
            "again: shl.b32 d, t, 6; setp.eq.u32 q, d, 33; @q bra next; @p bra few; mad.lo.u32 a, a, 3, b; bra next;
             few: st.volatile.shared.u32 [cell], a; mad.lo.u32 a, a, 5, b;
             next: setp.lt.u32 q, a, 1000; @q bra again;",
            grown(5),
            grown(3),
        ),
        probe(
            "fixed_select_in_two_loops",
            "outer: mov.u32 e, 0;
             inner: mad.lo.u32 c, a, 3, b; add.u32 d, a, b; selp.u32 a, d, c, p; add.u32 e, e, 2; setp.lt.u32 q, e, b; @q bra inner;
             setp.lt.u32 q, a, 40; @q bra outer;",
            46,
            92,
        ),
        // The dispatcher's own loop has a fixed test here.
        probe(
            "some_go_past_a_barrier",
            "bar.sync 0; mul.lo.u32 c, t, 3; setp.eq.u32 q, b, 77; @q bra end; mov.u32 c, 0;
             setp.lt.u32 q, t, 5; selp.u32 d, 1, 0, q; setp.eq.u32 q, d, 0; @q bra end;
             ld.global.u32 a, [common]; barrier.sync 0; end: mad.lo.u32 a, a, 9, c;",
            0,
            9,
        ),
    ];
    vec![case("divergent_values", probes)]
}
