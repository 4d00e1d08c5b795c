//! Tests of one value against several constants, of which a compiler can make a switch.

use super::{Case, Probe, case};

/// Each round uses up one unit of the fuel `b`, or all of it once `c` is not zero.
const BODY: &str = "setp.lt.u32 p, lane, 5; vote.sync.ballot.b32 a, p, 0xffffffff; add.u32 a, a, t;
     and.b32 c, t, 3; mov.u32 b, 39;
     round: mad.lo.u32 a, a, 229, 23; mov.u32 d, b; and.b32 e, c, 7; setp.eq.u32 p, e, 0; @p bra next;
     add.u32 d, b, -1; setp.lt.s32 p, b, 1; @p bra next;
     mov.u32 e, 0; setp.eq.u32 p, b, 1; @p bra spent;
     shr.u32 c, a, 30; mov.u32 e, d;
     burn: .pragma \"nounroll\"; add.u32 e, e, -1; setp.gt.s32 p, e, 0; @p bra burn;
     spent: add.u32 d, e, -2; add.u32 warp, warp, 3;
     next: add.u32 b, d, -1; setp.gt.s32 p, d, 0; @p bra round;
     bar.sync 0; keep a; keep warp;";

pub fn cases() -> Vec<Case> {
    let probe = Probe::new("before_an_inner_loop", 64, BODY, |thread| {
        let (rounds, bonus) = if thread.t % 4 == 0 { (40, 0) } else { (1, 3) };
        [
            (0..rounds).fold(0b11111 + thread.t, |a, _| a.wrapping_mul(229).wrapping_add(23)),
            thread.warp + bonus,
        ]
    });
    vec![case("switches", vec![probe])]
}
