//! Warp operations, in converged and divergent code.

use super::{Case, OLD_HEADER, Probe, Thread, case, case_with};

pub fn cases() -> Vec<Case> {
    vec![
        case("warp_operations", vec![shuffles(".sync", ", -1"), votes(".sync", ", -1")]),
        case_with(
            OLD_HEADER,
            "old_warp_operations",
            vec![shuffles("", ""), votes("", ""), old_votes_in_a_branch()],
        ),
        case("match_and_redux", summaries()),
        case("divergent_warps", divergent()),
        case("warps_in_loops", loops()),
    ]
}

const MODES: [&str; 4] = ["up", "down", "bfly", "idx"];
/// Each width with the clamps that `__shfl_sync` and its kin pass, and some that only PTX can say.
const CONTROLS: [u32; 14] = [
    0,
    0x1f,
    0x1000,
    0x101f,
    0x1800,
    0x181f,
    0x1c1f,
    0x1e00,
    0x1e1f,
    0x1f1f,
    0x0007,
    0x1805,
    0x0a13,
    0xffff_e0ef,
];
const OFFSETS: u32 = 41;

/// The lane that a shuffle reads, unless it is out of range.
fn source_lane(mode: &str, lane: u32, offset: u32, control: u32) -> Option<u32> {
    let [lane, offset, clamp, segment] =
        [lane, offset, control, control >> 8].map(|field| (field % 32) as i32);
    let limit = lane & segment | clamp & !segment;
    let source = match mode {
        "up" => lane - offset,
        "down" => lane + offset,
        "bfly" => lane ^ offset,
        _ => lane & segment | offset & !segment,
    };
    (if mode == "up" { source >= limit } else { source <= limit }).then_some(source as u32)
}

fn shuffles(sync: &str, mask: &str) -> Probe {
    let all_modes = |offset: &str, control: &str| {
        let shuffle = |mode| {
            format!(
                "shfl{sync}.{mode}.b32 d|p, t, {offset}, {control}{mask}; keep d; selp.u32 d, 1, 0, p; keep d;\n"
            )
        };
        MODES.map(shuffle).concat()
    };
    let choose: String = (0..)
        .zip(CONTROLS)
        .map(|(index, control)| format!("setp.eq.u32 p, e, {index}; @p mov.u32 c, {control};"))
        .collect();
    let body = format!(
        "{}{}again: div.u32 e, a, {OFFSETS}; {choose} rem.u32 b, a, {OFFSETS};
         and.b32 d, a, 1; mad.lo.u32 b, d, lane, b; {}
         add.u32 a, a, 1; setp.lt.u32 p, a, {}; @p bra again;",
        all_modes("3", "0x181f"),
        all_modes("33", "0x1000"),
        all_modes("b", "c"),
        OFFSETS * CONTROLS.len() as u32,
    );
    Probe::new("shuffles", 64, body, |Thread { t, lane, warp, .. }| {
        let computed = (0..OFFSETS * CONTROLS.len() as u32)
            .map(|a| (a % OFFSETS + a % 2 * lane, CONTROLS[(a / OFFSETS) as usize]));
        let operands = [(3, 0x181f), (33, 0x1000)].into_iter().chain(computed);
        let sources =
            operands.flat_map(|(offset, control)| MODES.map(|mode| source_lane(mode, lane, offset, control)));
        sources.flat_map(|source| source.map_or([t, 0], |source| [32 * warp + source, 1])).collect::<Vec<_>>()
    })
}

/// The warps' predicates are all true, mixed, and all false in a partial warp.
fn votes(sync: &str, mask: &str) -> Probe {
    let vote = |p| {
        let modes = ["all", "any", "uni"]
            .map(|mode| format!("vote{sync}.{mode}.pred q, {p}{mask}; selp.u32 a, 1, 0, q; keep a;"));
        format!("{} vote{sync}.ballot.b32 a, {p}{mask}; keep a;\n", modes.concat())
    };
    Probe::new("votes", 75, format!("setp.lt.u32 p, t, 41; {}{}", vote("p"), vote("!p")), |thread| {
        let results =
            |yes: u32, no: u32| [(no == 0).into(), (yes != 0).into(), (yes == 0 || no == 0).into(), yes];
        let (below, above) = (thread.ballot(|t| t < 41), thread.ballot(|t| t >= 41));
        [results(below, above), results(above, below)].concat()
    })
}

fn old_votes_in_a_branch() -> Probe {
    let body = "rem.u32 a, t, 3; setp.ne.u32 p, a, 0; setp.lt.u32 q, lane, 20; @p bra skip;
        vote.ballot.b32 b, q; skip: keep b; vote.ballot.b32 b, q; keep b;";
    Probe::new("in_a_branch", 64, body, |thread| {
        let inside = if thread.t % 3 == 0 { thread.ballot(|t| t % 3 == 0 && t % 32 < 20) } else { 0 };
        [inside, 0xf_ffff]
    })
}

/// `match` and `redux` for whole warps, for groups side by side, and with the lanes at different places.
fn summaries() -> Vec<Probe> {
    let operations = |mask: &str| {
        let reductions =
            ["add.s32", "min.s32", "max.s32", "min.u32", "max.u32", "and.b32", "or.b32", "xor.b32"]
                .map(|kind| format!("redux.sync.{kind} b, a, {mask}; keep b;\n"));
        format!(
            "mul.lo.u32 a, t, 0x9e3779b1; or.b32 a, a, 0x500; {}
             rem.u32 a, t, 5; div.u32 c, t, 40; mov.b64 address, {{c, a}};
             match.any.sync.b32 b, a, {mask}; keep b; match.any.sync.b64 b, address, {mask}; keep b;
             match.all.sync.b32 b|p, c, {mask}; keep b; selp.u32 b, 1, 0, p; keep b;
             mov.b64 address, {{7, c}}; match.all.sync.b64 b, address, {mask}; keep b;",
            reductions.concat()
        )
    };
    let expected = |groups: u32| {
        move |thread: Thread| {
            let is_member = move |t: u32| t % 32 % groups == thread.lane % groups;
            let values =
                thread.warp_threads().filter(|&t| is_member(t)).map(|t| t.wrapping_mul(0x9e37_79b1) | 0x500);
            let combiners: [fn(u32, u32) -> u32; 8] = [
                u32::wrapping_add,
                |a, b| (a as i32).min(b as i32) as u32,
                |a, b| (a as i32).max(b as i32) as u32,
                u32::min,
                u32::max,
                |a, b| a & b,
                |a, b| a | b,
                |a, b| a ^ b,
            ];
            let peers = |key: fn(u32) -> u32| thread.ballot(|t| is_member(t) && key(t) == key(thread.t));
            let (low, high) = (peers(|t| t % 5), peers(|t| t / 40));
            let all = if high == thread.ballot(is_member) { high } else { 0 };
            let reduced = combiners.map(|combine| values.clone().reduce(combine).expect("the thread itself"));
            [&reduced[..], &[low, low & high, all, (all != 0).into(), all]].concat()
        }
    };
    let quarters = "and.b32 e, lane, 3; shl.b32 e, 0x11111111, e;";
    let apart =
        format!("{quarters} setp.lt.u32 q, lane, 13; @q bra other; {0} ret; other: {0}", operations("e"));
    vec![
        Probe::new("whole", 75, operations("-1"), expected(1)),
        Probe::new("side_by_side", 75, format!("{quarters} {}", operations("e")), expected(4)),
        Probe::new("apart", 75, apart, expected(4)),
    ]
}

fn divergent() -> Vec<Probe> {
    vec![
        Probe::new(
            "one_shuffle_from_two_branches",
            64,
            "and.b32 a, t, 1; setp.eq.u32 p, a, 0; @p bra even;
             add.u32 a, t, 1000; shfl.sync.bfly.b32 b, a, 1, 31, -1; keep b; ret;
             even: add.u32 a, t, 2000; shfl.sync.bfly.b32 b, a, 3, 31, -1; neg.s32 b, b; keep b;",
            |Thread { t, .. }| [if t % 2 == 1 { (t ^ 1) + 2000 } else { ((t ^ 3) + 1000).wrapping_neg() }],
        ),
        Probe::new(
            "odd_lanes_one_operation_behind",
            64,
            "and.b32 a, t, 1; setp.eq.u32 p, a, 1; @!p bra even; redux.sync.add.u32 b, 1, -1; keep b;
             even: redux.sync.add.u32 b, 10, -1; keep b; redux.sync.add.u32 b, 100, -1; keep b;",
            |Thread { t, .. }| [16 * 11, 16 * 110, 16 * 100][..2 + t as usize % 2].to_vec(),
        ),
        Probe::new(
            "masks_from_a_ballot",
            70,
            "rem.u32 a, t, 3; setp.eq.u32 p, a, 0; vote.sync.ballot.b32 e, p, -1; vote.sync.ballot.b32 d, !p, -1;
             @p bra first; bfind.u32 a, d; shfl.sync.idx.b32 b, t, a, 31, d; bra join;
             first: redux.sync.add.u32 b, t, e;
             join: keep b; vote.sync.ballot.b32 b, p, -1; keep b;",
            |thread| {
                let group = thread.warp_threads().filter(|t| (t % 3 == 0) == (thread.t % 3 == 0));
                let result = if thread.t % 3 == 0 { group.sum() } else { group.max().unwrap_or(0) };
                [result, thread.ballot(|t| t % 3 == 0)]
            },
        ),
        Probe::new(
            "half_a_warp_before_a_barrier",
            64,
            "setp.ge.u32 p, t, 16; @p bra wait; shfl.sync.bfly.b32 a, t, 15, 31, 0xffff;
             wait: bar.sync 0; keep a; shfl.sync.bfly.b32 a, a, 16, 31, -1; keep a;",
            |Thread { t, .. }| [t, t ^ 16].map(|t| if t < 16 { t ^ 15 } else { 0 }),
        ),
        Probe::new(
            "exited_lanes_are_excused",
            64,
            "rem.u32 a, t, 5; setp.eq.u32 p, a, 0; @p exit;
             vote.sync.ballot.b32 a, !p, -1; keep a; vote.sync.all.pred q, !p, -1; selp.u32 a, 1, 0, q; keep a;
             redux.sync.add.u32 a, 1, -1; keep a;",
            |thread| {
                let alive = thread.ballot(|t| t % 5 != 0);
                if thread.t % 5 == 0 { vec![] } else { vec![alive, 1, alive.count_ones()] }
            },
        ),
        // Which lanes are active together is open, but they must agree on it.
        Probe::new(
            "active_lanes_agree",
            64,
            "rem.u32 a, t, 3; setp.ne.u32 p, a, 0; @p exit;
             activemask.b32 e; vote.sync.ballot.b32 a, !p, e; xor.b32 a, a, e; keep a;
             shr.u32 a, e, lane; and.b32 a, a, 1; keep a; redux.sync.or.b32 a, t, e; and.b32 a, a, t; keep a;",
            |Thread { t, .. }| if t % 3 == 0 { vec![0, 1, t] } else { vec![] },
        ),
        Probe::new(
            "syncwarp_orders_memory_across_branches",
            64,
            "xor.b32 c, t, 17; mov.u32 d, cells; mad.lo.u32 c, c, 4, d; setp.lt.u32 p, lane, 16; @p bra low;
             add.u32 a, t, 100; st.shared.u32 [cell], a; bar.warp.sync -1; ld.shared.u32 b, [c]; keep b; ret;
             low: st.shared.u32 [cell], t; bar.warp.sync -1; ld.shared.u32 b, [c]; not.b32 b, b; keep b;",
            |Thread { t, lane, .. }| [if lane < 16 { !((t ^ 17) + 100) } else { t ^ 17 }],
        ),
    ]
}

fn loops() -> Vec<Probe> {
    vec![
        // Even lanes make their first vote in the second iteration.
        Probe::new(
            "iterations_out_of_step",
            64,
            "and.b32 e, t, 1;
             again: add.u32 b, a, e; setp.eq.u32 p, b, 0; @p bra next;
             setp.eq.u32 q, a, 1; vote.sync.ballot.b32 c, q, -1; keep c;
             next: add.u32 a, a, 1; setp.lt.u32 p, b, 2; @p bra again;",
            |_| [0x5555_5555, 0xaaaa_aaaa],
        ),
        Probe::new(
            "shrinking_mask",
            50,
            "mov.u32 e, -1; rem.u32 b, t, 4;
             again: setp.lt.u32 p, a, b; vote.sync.ballot.b32 e, p, e; @!p bra end;
             keep e; add.u32 a, a, 1; bra again;
             end: vote.sync.ballot.b32 e, !p, -1; keep e;",
            |thread| {
                let masks = (0..thread.t % 4).map(|round| thread.ballot(|t| t % 4 > round));
                masks.chain([thread.ballot(|_| true)]).collect::<Vec<_>>()
            },
        ),
        Probe::new(
            "two_ways_round",
            64,
            "again: setp.eq.u32 p, a, 3; @p ret; add.u32 a, a, 1; redux.sync.add.u32 c, b, -1; keep c;
             shr.u32 c, t, a; and.b32 c, c, 1; setp.eq.u32 p, c, 0; @p bra again; add.u32 b, b, 1; bra again;",
            |_| [0, 16, 32],
        ),
        Probe::new(
            "irreducible",
            64,
            "and.b32 b, t, 1; setp.eq.u32 q, b, 0; @q bra second;
             first: vote.sync.ballot.b32 c, q, -1; keep c; add.u32 a, a, 1; setp.eq.u32 p, a, 3; @p ret;
             second: vote.sync.ballot.b32 c, !q, -1; keep c; add.u32 a, a, 1; setp.lt.u32 p, a, 3; @p bra first;",
            |_| [0, u32::MAX, 0],
        ),
        Probe::new(
            "endless_but_never_entered",
            64,
            "keep t; ld.global.u32 a, [common]; setp.eq.u32 p, a, 0; @p ret;
             again: add.u32 b, b, t; setp.lt.u32 q, b, 99; vote.sync.ballot.b32 c, q, -1; st.global.u32 [out], c; bra again;",
            |Thread { t, .. }| [t],
        ),
        Probe::new(
            "endless_unless_left_at_once",
            64,
            "ld.global.u32 a, [common]; setp.ne.u32 p, a, 0;
             again: add.u32 b, b, lane; setp.lt.u32 q, b, 9; vote.sync.ballot.b32 c, q, -1; keep c; @p bra again;",
            |_| [0x1ff],
        ),
        Probe::new(
            "ends_with_a_ballot",
            64,
            "mov.u32 a, t; again: shr.u32 a, a, 1; add.u32 b, b, 1; setp.ne.u32 p, a, 0;
             vote.sync.any.pred p, p, -1; @p bra again; keep b;",
            |Thread { warp, .. }| [5 + warp],
        ),
    ]
}
