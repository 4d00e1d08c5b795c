//! Unrolled loops whose counts differ from thread to thread, and loops that only look like them.

use super::unrolled::fill;
use super::{Case, Probe, Thread, case};

pub fn cases() -> Vec<Case> {
    let first = Loop { remainder: Remainder::First, ..Loop::SOUND };
    let peeled = Loop { remainder: Remainder::Peeled, ..Loop::SOUND };
    let loops = [
        ("remainder_first", first),
        ("remainder_last", Loop::SOUND),
        ("peeled", peeled),
        ("branching", Loop { branches: true, ..Loop::SOUND }),
        ("clamped", Loop { is_guarded: false, is_clamped: true, ..first }),
        ("unguarded", Loop { is_guarded: false, ..first }),
        ("copy_out_of_order", Loop { offsets: [0, 2, 1, 3], ..first }),
        ("copy_with_another_factor", Loop { factors: [3, 3, 5, 3], ..Loop::SOUND }),
        ("copy_with_another_branch", Loop { branches: true, factors: [3, 3, 3, 5], ..Loop::SOUND }),
        ("main_loop_leaves_a_gap", Loop { advance: 5, ..first }),
        ("main_loop_leaves_a_gap_before_the_remainder", Loop { advance: 5, ..peeled }),
        ("skipped_too_often", Loop { skip_below: 4, ..first }),
        ("one_round_too_many", Loop { surplus: 4, ..Loop::SOUND }),
        ("limit_one_too_far", Loop { surplus: 1, ..first }),
        ("last_peeled_copy_differs", Loop { remainder_factors: [3, 3, 5], ..peeled }),
        ("remainder_differs", Loop { remainder_factors: [5; 3], ..first }),
    ];
    let probe = |(name, the_loop): (_, Loop)| {
        Probe::new(name, 64, the_loop.ptx(), move |Thread { t, .. }| the_loop.run(t))
    };
    vec![case("rolled_loops", loops.map(probe).into())]
}

#[derive(Clone, Copy, PartialEq)]
enum Remainder {
    /// A loop, before a main loop that compares its index with a limit.
    First,
    /// A loop, after a main loop that counts down.
    Last,
    /// Three copies in that place.
    Peeled,
}

/// Stirs `t * t % 29 % 15` words, from the thread's own on, into a sum.
#[derive(Clone, Copy)]
struct Loop {
    remainder: Remainder,
    /// Whether the body reads a second word after an odd one.
    branches: bool,
    /// Whether a count of zero skips everything.
    is_guarded: bool,
    /// Whether a count of zero is raised to one.
    is_clamped: bool,
    offsets: [u32; 4],
    factors: [u32; 4],
    remainder_factors: [u32; 3],
    /// The words that a round of the main loop moves on by.
    advance: u32,
    skip_below: u32,
    /// How much further the main loop's test lets it go.
    surplus: u32,
}

impl Loop {
    const SOUND: Self = Self {
        remainder: Remainder::Last,
        branches: false,
        is_guarded: true,
        is_clamped: false,
        offsets: [0, 1, 2, 3],
        factors: [3; 4],
        remainder_factors: [3; 3],
        advance: 4,
        skip_below: 3,
        surplus: 0,
    };

    /// The sum is `a`, the index `b` and the count `c`.
    fn ptx(self) -> String {
        let Self { advance, skip_below, surplus, .. } = self;
        let copy = |offset: u32, factor: u32| {
            let offset = 4 * offset;
            let second =
                format!("and.b32 e, d, 1; setp.ne.u32 q, e, 0; @q ld.global.u32 d, [address+{offset}+64];");
            let second = if self.branches { &second } else { "" };
            format!("ld.global.u32 d, [address+{offset}]; {second} mad.lo.u32 a, a, {factor}, d;")
        };
        let (start, factors) = ("mad.wide.s32 address, b, 4, common;", self.remainder_factors);
        let remainder = match self.remainder {
            Remainder::Peeled => format!(
                "{} setp.eq.u32 p, length, 1; @p bra rest; {} setp.eq.u32 p, length, 2; @p bra rest; {}",
                copy(0, factors[0]),
                copy(1, factors[1]),
                copy(2, factors[2])
            ),
            _ => format!(
                "remainder: .pragma \"nounroll\"; {} add.u64 address, address, 4; add.u32 b, b, 1;
                 add.u32 length, length, -1; setp.ne.u32 p, length, 0; @p bra remainder;",
                copy(0, factors[0])
            ),
        };
        let remainder = format!("setp.eq.u32 p, length, 0; @p bra rest; {start} {remainder} rest:");
        let test = match self.remainder {
            Remainder::First => format!("add.u32 e, limit, {surplus}; setp.lt.s32 p, b, e;"),
            _ => format!("add.u32 left, left, -4; setp.ne.u32 p, left, -{surplus};"),
        };
        let copies: String =
            self.offsets.iter().zip(self.factors).map(|(&at, factor)| copy(at, factor)).collect();
        let main = format!(
            "add.u32 e, c, -1; setp.lt.u32 p, e, {skip_below}; @p bra skipped; {start} sub.u32 left, c, length;
             main: {copies} add.u64 address, address, {advance} * 4; add.u32 b, b, {advance}; {test} @p bra main;
             skipped:"
        );
        let [first, second] =
            if self.remainder == Remainder::First { [remainder, main] } else { [main, remainder] };
        let guard = if self.is_guarded { "setp.ge.s32 p, t, limit; @p bra end;" } else { "" };
        let clamp =
            if self.is_clamped { "add.u32 e, t, 1; max.s32 c, limit, e; sub.u32 c, c, t;" } else { "" };
        format!(
            "{} .reg .b32 left; mul.lo.u32 c, t, t; rem.u32 c, c, 29; add.u32 c, c, zero; rem.u32 c, c, 15;
             add.u32 limit, t, c; mov.u32 a, 1; mov.u32 b, t; {guard} {clamp} and.b32 length, c, 3;
             {first} {second} end: keep a;",
            fill()
        )
    }

    fn run(self, t: u32) -> [u32; 1] {
        let wanted = t * t % 29 % 15;
        let count = wanted.max(self.is_clamped.into());
        let (mut sum, mut index) = (1_u32, t);
        let mut stir = |at: u32, factor| {
            let word = if self.branches && at % 2 == 1 { at + 16 } else { at }.pow(2);
            sum = sum.wrapping_mul(factor).wrapping_add(word);
        };
        let [before, after] =
            if self.remainder == Remainder::First { [count % 4, 0] } else { [0, count % 4] };
        (0..before).for_each(|copy| stir(t + copy, self.remainder_factors[0]));
        index += before;
        let mut goes_on = count.wrapping_sub(1) >= self.skip_below && (count > 0 || !self.is_guarded);
        let mut rounds = 0;
        while goes_on {
            self.offsets.iter().zip(self.factors).for_each(|(offset, factor)| stir(index + offset, factor));
            (index, rounds) = (index + self.advance, rounds + 1);
            goes_on = match self.remainder {
                Remainder::First => index < t + wanted + self.surplus,
                _ => rounds < (count + self.surplus) / 4,
            };
        }
        (0..after).for_each(|copy| stir(index + copy, self.remainder_factors[copy as usize]));
        [sum]
    }
}
