//! Rounds of shuffles that the compiler may replace by a reduction or a scan, and near misses that it must not.

use super::{Case, Probe, Thread, case};

pub fn cases() -> Vec<Case> {
    vec![case("shuffle_networks", [trees(), ladders(), float_extremes()].concat())]
}

/// Chains of shuffles. The compiler takes the first two for reductions, and must leave the others alone.
fn trees() -> Vec<Probe> {
    let probe = |name, mode: &'static str, distances: [u32; 5], only_first: bool| {
        let steps = distances.map(|by| format!("shfl.sync.{mode}.b32 b, a, {by}, 31, -1; add.u32 a, a, b;"));
        let guard = if only_first { "setp.ne.u32 p, lane, 0; @p ret;" } else { "" };
        let body = format!("mul.lo.u32 a, t, t; {} {guard} keep a;", steps.concat());
        Probe::new(name, 64, body, move |thread| {
            let squares: Vec<u32> = thread.warp_threads().map(|t| t * t).collect();
            let sums = distances.iter().fold(squares, |values, &by| {
                let partner =
                    |lane: usize| if mode == "down" { lane + by as usize } else { lane ^ by as usize };
                (0..32)
                    .map(|lane| values[lane] + values.get(partner(lane)).unwrap_or(&values[lane]))
                    .collect()
            });
            Vec::from_iter((!only_first || thread.lane == 0).then_some(sums[thread.lane as usize]))
        })
    };
    vec![
        probe("butterfly", "bfly", [1, 16, 2, 8, 4], false),
        probe("down_to_the_first_lane", "down", [16, 8, 4, 2, 1], true),
        probe("down_in_every_lane", "down", [16, 8, 4, 2, 1], false),
        probe("one_step_twice", "bfly", [16, 8, 4, 2, 2], false),
    ]
}

/// In each round, the lanes from `first` up combine their value with that of the lane `by` below.
fn ladders() -> Vec<Probe> {
    type Rounds = [(usize, usize); 5];
    type Operation = (&'static str, fn(u32, u32) -> u32);
    let probe = |name, rounds: Rounds, (opcode, combine): Operation, round: &str| {
        let steps = rounds.map(|(by, first)| {
            let combined = round.replace("OP", opcode).replace("FIRST", &first.to_string());
            format!("shfl.sync.up.b32 b|q, a, {by}, 0, -1; {combined}")
        });
        let body = format!("mul.lo.u32 a, t, 0x9e3779b1; {} keep a;", steps.concat());
        Probe::new(name, 75, body, move |thread| {
            let values: Vec<u32> = thread.warp_threads().map(|t| t.wrapping_mul(0x9e37_79b1)).collect();
            let results = rounds.iter().fold(values, |values, &(by, first)| {
                let below = |lane: usize| values[lane.checked_sub(by).unwrap_or(lane)];
                let result = |(lane, &own)| if lane >= first { combine(own, below(lane)) } else { own };
                values.iter().enumerate().map(result).collect()
            });
            [results[thread.lane as usize]]
        })
    };
    let (sum, maximum): (Operation, Operation) = (
        ("add.u32", u32::wrapping_add),
        ("max.s32", |a, b| a.cast_signed().max(b.cast_signed()).cast_unsigned()),
    );
    let (whole, by_lane) =
        ([1, 2, 4, 8, 16].map(|by| (by, by)), "setp.ge.u32 p, lane, FIRST; @p OP a, a, b;");
    vec![
        probe("sums", whole, sum, "setp.lt.u32 p, lane, FIRST; selp.u32 b, 0, b, p; OP a, b, a;"),
        probe("sums_by_the_shuffles_predicate", whole, sum, "@q OP a, a, b;"),
        probe("maxima", whole, maximum, by_lane),
        probe("one_lane_left_out", [(1, 1), (2, 2), (4, 5), (8, 8), (16, 16)], sum, by_lane),
        probe("one_lane_twice", [(1, 0), (2, 2), (4, 4), (8, 8), (16, 16)], sum, by_lane),
        // The last addition is in a block that few lanes run.
        Probe::new(
            "finished_in_a_branch",
            64,
            format!(
                "mov.u32 a, t; {} shfl.sync.up.b32 b|q, a, 16, 0, -1; setp.lt.u32 p, lane, 20; @p ret;
                 @q add.u32 a, a, b; keep a;",
                [1, 2, 4, 8]
                    .map(|by| format!("shfl.sync.up.b32 b|q, a, {by}, 0, -1; @q add.u32 a, a, b;"))
                    .concat()
            ),
            |Thread { t, lane, .. }| Vec::from_iter((lane >= 20).then(|| (t - lane..=t).sum::<u32>())),
        ),
    ]
}

/// Each warp has two numbers, one of them in a single lane.
fn float_extremes() -> Vec<Probe> {
    const PAIRS: [[f32; 2]; 9] = [
        [1.5, 2.5],
        [-1.5, -2.5],
        [-1e-45, 1e-45],
        [0.0, -0.0],
        [-0.0, 0.0],
        [f32::NAN, f32::NEG_INFINITY],
        [-f32::NAN, f32::INFINITY],
        [-3.0, -f32::NAN],
        [f32::NAN, -f32::NAN],
    ];
    let probe = |name, opcode: &str, pick: fn(Vec<f32>) -> Option<f32>| {
        let choices = (0..).zip(PAIRS).map(|(warp, pair)| {
            let [common, rare] = pair.map(f32::to_bits);
            format!("setp.eq.u32 p, warp, {warp}; @p selp.u32 a, {rare}, {common}, q;")
        });
        let steps =
            [16, 8, 4, 2, 1].map(|by| format!("shfl.sync.bfly.b32 b, a, {by}, 31, -1; {opcode} a, a, b;"));
        let body = format!(
            "setp.eq.u32 q, lane, warp; {} {} testp.notanumber.f32 p, a; @p mov.u32 a, -1; keep a;",
            choices.collect::<String>(),
            steps.concat()
        );
        Probe::new(name, 32 * PAIRS.len() as u32, body, move |Thread { warp, .. }| {
            let numbers = PAIRS[warp as usize].into_iter().filter(|number| !number.is_nan());
            [pick(numbers.collect()).map_or(u32::MAX, f32::to_bits)]
        })
    };
    vec![
        probe("least_float", "min.f32", |numbers| numbers.into_iter().min_by(f32::total_cmp)),
        probe("greatest_float", "max.f32", |numbers| numbers.into_iter().max_by(f32::total_cmp)),
    ]
}
