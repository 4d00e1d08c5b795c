//! Blocks of any shape are made of the same warps.

use super::{Case, Probe, Thread, case};

/// More than libcuda compiles a kernel for, so that the last ones share the code for any shape.
const SHAPES: [[u32; 3]; 9] = [
    [16, 16, 1],
    [8, 8, 4],
    [33, 3, 1],
    [7, 1, 1],
    [1024, 1, 1],
    [64, 2, 2],
    [1, 1, 1],
    [5, 3, 7],
    [16, 16, 1],
];

pub fn cases() -> Vec<Case> {
    let mut reversed = SHAPES;
    reversed.reverse();
    vec![
        case("shapes", vec![identity("one_way").also(&SHAPES), identity("other_way").also(&reversed[1..])]),
        case("shapes_with_exits", vec![survivors().also(&SHAPES)]),
    ]
}

fn identity(name: &'static str) -> Probe {
    let registers = "tid.x tid.y tid.z laneid lanemask_eq lanemask_lt lanemask_le lanemask_gt lanemask_ge";
    let reads: String = registers.split(' ').map(|name| format!("mov.u32 a, %{name}; keep a;\n")).collect();
    let body = reads
        + "activemask.b32 a; keep a;
           shfl.sync.idx.b32 a, t, 0, 31, -1; keep a;
           redux.sync.add.u32 a, t, -1; keep a;
           and.b32 a, t, 1; setp.eq.u32 p, a, 0; bar.red.popc.u32 a, 0, p; keep a;";
    Probe::new(name, 48, body, |thread| {
        let Thread { t, threads, lane, warp, shape: [x, y, _] } = thread;
        let (bit, below) = (1 << lane, (1 << lane) - 1);
        [
            &[t % x, t / x % y, t / x / y, lane][..],
            &[bit, below, below | bit, !(below | bit), !below],
            &[thread.ballot(|_| true), 32 * warp, thread.warp_threads().sum(), threads.div_ceil(2)],
        ]
        .concat()
    })
}

/// A thread leaves after as many rounds as its index has, modulo 3.
fn survivors() -> Probe {
    let body = "rem.u32 a, t, 3;
        again: setp.eq.u32 p, a, b; @p exit;
        barrier.red.popc.u32 c, 0, !p; keep c;
        and.b32 c, t, 1; setp.eq.u32 q, c, 0; @q bra even;
        vote.sync.ballot.b32 c, !p, -1; bra next;
        even: vote.sync.ballot.b32 c, p, -1;
        next: keep c; add.u32 b, b, 1; bra again;";
    Probe::new("survivors", 96, body, |thread| {
        let round = |round| {
            let alive = (0..thread.threads).filter(|t| t % 3 > round).count() as u32;
            [alive, thread.ballot(|t| t % 3 > round && t % 2 == 1)]
        };
        (0..thread.t % 3).flat_map(round).collect::<Vec<_>>()
    })
}
