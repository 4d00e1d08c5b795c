//! Barriers for the whole block, and for parts of it.

use super::{Case, Probe, Thread, case};

pub fn cases() -> Vec<Case> {
    vec![
        case("barriers", whole_block()),
        case("reducing_barriers", reducing()),
        case("named_barriers", named()),
        case("arrivals_and_exits", arrivals_and_exits()),
    ]
}

/// Reads into `b` the cell of the thread whose index is in `c`.
const READ: &str = "mov.u32 d, cells; mad.lo.u32 d, c, 4, d; ld.shared.u32 b, [d];";

fn whole_block() -> Vec<Probe> {
    let after_exits = |name, test: &str, stays: fn(u32) -> bool| {
        let body =
            format!("{test} @!p ret; st.shared.u32 [cell], t; bar.sync 0; xor.b32 c, t, 2; {READ} keep b;");
        Probe::new(name, 128, body, move |Thread { t, .. }| if stays(t) { vec![t ^ 2] } else { vec![] })
    };
    vec![
        after_exits("high_threads_exit", "setp.lt.u32 p, t, 12;", |t| t < 12),
        after_exits("low_threads_exit", "setp.ge.u32 p, t, 44;", |t| t >= 44),
        after_exits("odd_threads_exit", "and.b32 a, t, 1; setp.eq.u32 p, a, 0;", |t| t % 2 == 0),
        // The barrier waits for the threads that go past it until they have exited.
        Probe::new(
            "others_finish_first",
            64,
            format!(
                "st.shared.u32 [cell], 0; bar.sync 0; setp.ge.u32 p, t, 32; @p bra end;
                 barrier.sync 0; add.u32 c, t, 32; {READ}
                 end: st.shared.u32 [cell], t; keep b;"
            ),
            |Thread { t, .. }| [if t < 32 { t + 32 } else { 0 }],
        ),
        Probe::new(
            "tree_whose_idle_threads_exit",
            256,
            format!(
                "mov.u32 a, t; mov.u32 e, 128;
                 again: st.shared.u32 [cell], a; barrier.sync 0; setp.ge.u32 p, t, e; @p exit;
                 add.u32 c, t, e; {READ} add.u32 a, a, b; shr.u32 e, e, 1; setp.ne.u32 p, e, 0; @p bra again; keep a;"
            ),
            |Thread { t, .. }| if t == 0 { vec![255 * 128] } else { vec![] },
        ),
        Probe::new(
            "rotation_in_a_loop",
            100,
            format!(
                "mov.u32 b, t; add.u32 c, t, 1; rem.u32 c, c, threads;
                 again: st.shared.u32 [cell], b; bar.sync 0; {READ} bar.sync 0;
                 add.u32 a, a, 1; setp.lt.u32 p, a, 37; @p bra again; keep b;"
            ),
            |Thread { t, threads, .. }| [(t + 37) % threads],
        )
        .also(&[[1024, 1, 1], [9, 5, 3]]),
        Probe::new(
            "two_sites",
            96,
            format!(
                "sub.u32 c, 95, t; rem.u32 a, t, 3; setp.eq.u32 p, a, 0; @p bra other;
                 st.shared.u32 [cell], t; barrier.sync 0; {READ} keep b; ret;
                 other: st.shared.u32 [cell], 777; barrier.sync 0; {READ} not.b32 b, b; keep b;"
            ),
            |Thread { t, .. }| {
                let theirs = if (95 - t) % 3 == 0 { 777 } else { 95 - t };
                [if t % 3 == 0 { !theirs } else { theirs }]
            },
        ),
        Probe::new(
            "through_global_memory",
            256,
            "mov.u32 e, %ctaid.x; mad.wide.u32 common, e, 1024, common; mov.u32 b, t; sub.u32 c, 255, t;
             again: mad.wide.u32 address, t, 4, common; add.u32 b, b, 1; st.global.u32 [address], b; bar.sync 0;
             mad.wide.u32 address, c, 4, common; ld.global.u32 b, [address]; bar.sync 0;
             add.u32 a, a, 1; setp.lt.u32 p, a, 5; @p bra again; keep b;",
            |Thread { t, .. }| [255 - t + 5],
        ),
        Probe::new(
            "volatile_reduction",
            64,
            "st.shared.u32 [cell], t; bar.sync 0; setp.ge.u32 p, t, 32; @p ret; mov.u32 a, t;".to_owned()
                + &[128, 64, 32, 16, 8, 4]
                    .map(|bytes| {
                        format!("ld.volatile.shared.u32 b, [cell+{bytes}]; add.u32 a, a, b; st.volatile.shared.u32 [cell], a;")
                    })
                    .concat()
                + "setp.ne.u32 p, t, 0; @p ret; keep a;",
            |Thread { t, .. }| if t == 0 { vec![63 * 32] } else { vec![] },
        )
        .also(&[[8, 8, 1]]),
    ]
}

/// Each reduction of `p`, and of its negation.
fn reductions(operands: &str) -> String {
    let all_three = |p| {
        format!(
            "barrier.red.popc.u32 a, {operands}, {p}; keep a;
             bar.red.and.pred q, {operands}, {p}; selp.u32 a, 1, 0, q; keep a;
             barrier.cta.red.or.aligned.pred q, {operands}, {p}; selp.u32 a, 1, 0, q; keep a;\n"
        )
    };
    ["p", "!p"].map(all_three).concat()
}

fn reduced(yes: u32, threads: u32) -> Vec<u32> {
    [yes, threads - yes]
        .into_iter()
        .flat_map(|yes| [yes, (yes == threads).into(), (yes > 0).into()])
        .collect()
}

fn reducing() -> Vec<Probe> {
    vec![
        Probe::new(
            "whole",
            100,
            format!("setp.lt.u32 p, t, 41; {}", reductions("0")),
            |Thread { threads, .. }| reduced(threads.min(41), threads),
        )
        .also(&[[33, 1, 1]]),
        Probe::new(
            "with_the_count_of_all",
            96,
            format!("setp.lt.u32 p, t, 5; {}", reductions("3, 96")),
            |_| reduced(5, 96),
        ),
        Probe::new(
            "pairs_of_warps",
            192,
            "shr.u32 e, t, 6; add.u32 e, e, 1; setp.lt.u32 p, t, 75;
             bar.red.popc.u32 a, e, 64, p; keep a; bar.red.and.pred q, e, 64, p; selp.u32 a, 1, 0, q; keep a;
             bar.red.or.pred q, e, 64, p; selp.u32 a, 1, 0, q; keep a;",
            |Thread { t, .. }| reduced([64, 11, 0][t as usize / 64], 64)[..3].to_vec(),
        ),
    ]
}

fn named() -> Vec<Probe> {
    let pipeline = |name, threads| {
        let body = format!(
            "setp.lt.u32 p, t, 32; @p bra produce; setp.ge.u32 p, t, 64; @p bra end; xor.b32 c, t, 63;
             consume: bar.sync 1, 64; {READ} keep b; bar.arrive 2, 64;
             add.u32 a, a, 1; setp.lt.u32 p, a, 4; @p bra consume; bra end;
             produce: mad.lo.u32 b, a, 100, t; st.shared.u32 [cell], b; bar.arrive 1, 64; bar.sync 2, 64;
             add.u32 a, a, 1; setp.lt.u32 p, a, 4; @p bra produce;
             end: bar.sync 0; keep a;"
        );
        Probe::new(name, threads, body, |Thread { t, warp, .. }| match warp {
            0 => vec![4],
            1 => (0..4).map(|round| 100 * round + (t ^ 63)).chain([4]).collect(),
            _ => vec![0],
        })
    };
    vec![
        pipeline("producer_and_consumer", 64),
        pipeline("with_bystanders", 160),
        // The pairs go round different numbers of times.
        Probe::new(
            "computed_ids_and_counts",
            192,
            format!(
                "shr.u32 e, t, 6; add.u32 e, e, 1; xor.b32 c, t, 32; mov.u32 b, t; div.u32 threads, threads, 3;
                 again: add.u32 b, b, 1; st.shared.u32 [cell], b; bar.sync e, threads; {READ} bar.sync e, threads;
                 add.u32 a, a, 1; setp.lt.u32 p, a, e; @p bra again; keep b;
                 setp.ge.u32 p, t, 100; @p exit; barrier.sync 0; keep t;"
            ),
            |Thread { t, .. }| {
                let rounds = t / 64 + 1;
                let swapped = (t ^ (rounds % 2 * 32)) + rounds;
                if t < 100 { vec![swapped, t] } else { vec![swapped] }
            },
        ),
        Probe::new(
            "a_computed_count_meets_none",
            64,
            format!(
                "st.shared.u32 [cell], t; xor.b32 c, t, 32; setp.lt.u32 p, t, 32;
                 @p bar.sync 0; @!p bar.sync 0, threads; {READ} keep b;
                 ld.global.u32 a, [common]; add.u32 a, a, 64; @p bar.sync 0; @!p bar.sync 0, a; keep a;"
            ),
            |Thread { t, .. }| [t ^ 32, 64],
        ),
    ]
}

/// Barriers for all threads excuse those that have exited, also where others only arrive.
fn arrivals_and_exits() -> Vec<Probe> {
    let whole_warps = "add.u32 e, threads, 31; and.b32 e, e, -32;";
    vec![
        // The second warp arrives and exits, and must not stand in for the third, which is slow.
        Probe::new(
            "one_waits_two_arrive_the_rest_exit",
            128,
            format!(
                "{whole_warps} st.shared.u32 [cell], 0; bar.sync 0;
                 setp.ge.u32 p, t, 96; @p exit; setp.lt.u32 p, t, 32; @p bra wait; setp.lt.u32 p, t, 64; @p bra arrive;
                 slow: bar.sync 2, 32; add.u32 a, a, 1; setp.lt.u32 p, a, 9; @p bra slow;
                 arrive: st.shared.u32 [cell], t; bar.arrive 1, e; exit;
                 wait: barrier.sync 1; add.u32 c, t, 32; {READ} keep b; add.u32 c, t, 64; {READ} keep b;"
            ),
            |Thread { t, .. }| if t < 32 { vec![t + 32, t + 64] } else { vec![] },
        )
        .also(&[[100, 1, 1], [32, 32, 1]]),
        Probe::new(
            "pipeline_that_loses_a_warp_each_round",
            160,
            format!(
                "{whole_warps} setp.lt.u32 p, t, 32; @p bra produce; and.b32 c, t, 31;
                 consume: barrier.sync 1; {READ} keep b; bar.arrive 2, e;
                 add.u32 a, a, 1; shr.u32 d, t, 5; setp.lt.u32 p, a, d; @p bra consume; exit;
                 produce: mad.lo.u32 b, a, 100, t; st.shared.u32 [cell], b; bar.arrive 1, e; barrier.sync 2;
                 add.u32 a, a, 1; setp.lt.u32 p, a, 6; @p bra produce; keep a;"
            ),
            |Thread { t, warp, .. }| match warp {
                0 => vec![6],
                _ => (0..warp).map(|round| 100 * round + t % 32).collect(),
            },
        )
        .also(&[[7, 10, 1]]),
    ]
}
