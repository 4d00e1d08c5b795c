//! Counters and indices that wrap around in some launches, in unrolled loops and between the threads of a row.

use super::{Case, HEADER};
use crate::cuda::{Buffer, Kernel, Module};

const THREADS: u32 = 64;

pub fn cases() -> Vec<Case> {
    let rows: String = Row::all().map(|(name, row)| row.ptx(&name)).collect();
    vec![
        Case::kernels("execution::wrapping_counter", format!("{HEADER}{COUNTER}"), counter),
        Case::kernels("execution::wrapping_index", format!("{HEADER}{INDEX}"), index),
        Case::kernels("execution::wrapping_rows", format!("{HEADER}{rows}"), |module| {
            Row::all().for_each(|(name, row)| row.check(module.kernel(&name)))
        }),
    ]
}

/// `for (int i = t * spread; i < limit; i += stride) sum = 3 * sum + i;`
const COUNTER: &str = "
.entry counter(.param .u64 out_, .param .u32 spread_, .param .u32 limit_, .param .u32 stride_) {
    .reg .b32 t, i, limit, stride, sum, count, length; .reg .b64 out; .reg .pred p;
    ld.param.u32 i, [spread_]; ld.param.u32 limit, [limit_]; ld.param.u32 stride, [stride_];
    mov.u32 t, %tid.x; mul.lo.u32 i, i, t; mov.u32 sum, 1;
    setp.ge.s32 p, i, limit; @p bra end;
    not.b32 count, i; add.u32 count, count, limit; div.u32 count, count, stride;
    add.u32 length, count, 1; and.b32 length, length, 3; setp.eq.u32 p, length, 0; @p bra rest;
remainder:
    mad.lo.u32 sum, sum, 3, i; add.u32 i, i, stride;
    add.u32 length, length, -1; setp.ne.u32 p, length, 0; @p bra remainder;
rest:
    setp.lt.u32 p, count, 3; @p bra end;
main:
    mad.lo.u32 sum, sum, 3, i; add.u32 i, i, stride; mad.lo.u32 sum, sum, 3, i; add.u32 i, i, stride;
    mad.lo.u32 sum, sum, 3, i; add.u32 i, i, stride; mad.lo.u32 sum, sum, 3, i; add.u32 i, i, stride;
    setp.lt.s32 p, i, limit; @p bra main;
end:
    ld.param.u64 out, [out_]; mad.wide.u32 out, t, 4, out; st.global.u32 [out], sum;
}";

fn counter(module: Module) {
    let run = |start: i32, limit: i32, stride: i32| {
        let (mut i, mut sum) = (start, 1_i32);
        let count = (limit - start - 1) / stride + 1;
        let mut step = || {
            (sum, i) = (sum.wrapping_mul(3).wrapping_add(i), i.wrapping_add(stride));
            i
        };
        (0..count % 4).for_each(|_| _ = step());
        while count >= 4 && [step(), step(), step(), step()][3] < limit {}
        sum
    };
    let (out, ordinary) = (Buffer::<i32>::zeroed(THREADS as usize), (5, 400, 33));
    for (spread, limit, stride) in [ordinary, (20_000_003, 2_100_000_000, 123_456_791), ordinary] {
        module.kernel("counter").run(1, THREADS, &[&out, &spread, &limit, &stride]);
        let expected: Vec<_> = (0..THREADS as i32).map(|t| run(t * spread, limit, stride)).collect();
        assert_eq!(out.to_vec(), expected, "up to {limit}");
    }
}

/// `for (int i = 0; i < (t % 3 + 1) * scale; i++) sum = 3 * sum + words[first + i];`
const INDEX: &str = "
.entry index(.param .u64 out_, .param .u64 words_, .param .u32 first_, .param .u32 scale_) {
    .reg .b32 t, i, count, length, left, word, sum; .reg .b64 out, words, at; .reg .pred p;
    ld.param.u64 words, [words_]; ld.param.u32 i, [first_]; ld.param.u32 count, [scale_];
    mov.u32 t, %tid.x; rem.u32 left, t, 3; mad.lo.u32 count, count, left, count; mov.u32 sum, 1;
    setp.lt.s32 p, count, 1; @p bra end;
    and.b32 length, count, 3; add.u32 left, count, -1; setp.lt.u32 p, left, 3; @p bra rest;
    sub.u32 left, count, length; mad.wide.s32 at, i, 4, words;
main:
    ld.global.u32 word, [at]; mad.lo.u32 sum, sum, 3, word;
    ld.global.u32 word, [at+4]; mad.lo.u32 sum, sum, 3, word;
    ld.global.u32 word, [at+8]; mad.lo.u32 sum, sum, 3, word;
    ld.global.u32 word, [at+12]; mad.lo.u32 sum, sum, 3, word;
    add.u64 at, at, 16; add.u32 i, i, 4; add.u32 left, left, -4; setp.ne.u32 p, left, 0; @p bra main;
rest:
    setp.eq.u32 p, length, 0; @p bra end;
remainder:
    mad.wide.s32 at, i, 4, words; ld.global.u32 word, [at]; mad.lo.u32 sum, sum, 3, word;
    add.u32 i, i, 1; add.u32 length, length, -1; setp.ne.u32 p, length, 0; @p bra remainder;
end:
    ld.param.u64 out, [out_]; mad.wide.u32 out, t, 4, out; st.global.u32 [out], sum;
}";

/// The main loop's pointer goes straight on where the index wraps. There is no remainder in that launch.
fn index(module: Module) {
    let words: Vec<u32> = (1..=15).map(|word| word * word).collect();
    let (out, buffer) = (Buffer::<u32>::zeroed(THREADS as usize), Buffer::from_slice(&words));
    for (first, scale) in [(7, 5), (i32::MAX as u32 - 2, 4), (7, 5)] {
        let base = buffer.address.wrapping_sub(4 * u64::from(first));
        module.kernel("index").run(1, THREADS, &[&out, &base, &first, &scale]);
        let sum = |t| words[..((t % 3 + 1) * scale) as usize].iter().fold(1, |sum, word| 3 * sum + word);
        assert_eq!(out.to_vec(), (0..THREADS).map(sum).collect::<Vec<u32>>(), "from {first}");
    }
}

/// A block whose indices `start ± t` pass an end of their range, with a pointer that is offset to make up for it.
#[derive(Clone, Copy, Debug)]
struct Row {
    signed: bool,
    rising: bool,
    /// Whether the start comes from memory, where the host does not see it.
    loaded: bool,
    bytes: u32,
}

impl Row {
    /// Each active thread adds one to its element in as many lines.
    const LINES: u32 = 2;

    fn all() -> impl Iterator<Item = (String, Self)> {
        (0..16).map(|bits| {
            let [signed, rising, loaded, wide] = [1, 2, 4, 8].map(|bit| bits & bit != 0);
            (format!("row_{bits}"), Self { signed, rising, loaded, bytes: if wide { 4 } else { 1 } })
        })
    }

    fn ptx(self, name: &str) -> String {
        let Self { bytes, .. } = self;
        let (kind, step) = (if self.signed { 's' } else { 'u' }, if self.rising { "add" } else { "sub" });
        let start = match self.loaded {
            true => "ld.param.u64 at, [stored_]; ld.global.u32 i, [at];",
            false => "ld.param.u32 i, [start_];",
        };
        let (bits, pitch) = (8 * bytes, THREADS * bytes);
        format!(
            ".entry {name}(.param .u64 base_, .param .u64 stored_, .param .u32 start_,
                 .param .u32 from_, .param .u32 active_, .param .u32 lines_) {{
             .reg .b32 t, i, from, active, lines, word; .reg .b64 at; .reg .pred p;
             {start} mov.u32 t, %tid.x; {step}.u32 i, i, t; ld.param.u64 at, [base_]; mad.wide.{kind}32 at, i, {bytes}, at;
             ld.param.u32 from, [from_]; ld.param.u32 active, [active_]; ld.param.u32 lines, [lines_];
             sub.u32 t, t, from; setp.ge.u32 p, t, active; @p ret;
             line: ld.global.u{bits} word, [at]; add.u32 word, word, 1; st.global.u{bits} [at], word;
             add.u64 at, at, {pitch}; add.u32 lines, lines, -1; setp.ne.u32 p, lines, 0; @p bra line;
             }}\n"
        )
    }

    /// The threads before the wrap-around are active, then those after it, and then all in a row without one.
    fn check(self, kernel: Kernel) {
        const CUT: u32 = 21;
        let least = u32::from(self.signed) << 31;
        let near_end = if self.rising { least.wrapping_sub(CUT) } else { least + CUT - 1 };
        for (start, active) in [(near_end, 0..CUT), (near_end, CUT..THREADS), (1000, 0..THREADS)] {
            let place = |t: u32| if self.rising { t } else { THREADS - 1 - t };
            let index =
                start.wrapping_add(if self.rising { active.start } else { active.start.wrapping_neg() });
            let index = if self.signed { i64::from(index.cast_signed()) } else { index.into() };
            let memory = Buffer::<u8>::zeroed((Self::LINES * THREADS * self.bytes) as usize);
            let base = memory
                .address
                .wrapping_add_signed((i64::from(place(active.start)) - index) * i64::from(self.bytes));
            let (stored, count) = (Buffer::from_slice(&[start]), active.end - active.start);
            kernel.run(1, THREADS, &[&base, &stored, &start, &active.start, &count, &Self::LINES]);

            let is_touched =
                |at: u32| at.is_multiple_of(self.bytes) && active.contains(&place(at / self.bytes % THREADS));
            let expected = (0..Self::LINES * THREADS * self.bytes).map(|at| u8::from(is_touched(at)));
            assert_eq!(
                memory.to_vec(),
                Vec::from_iter(expected),
                "{self:?} from {start:#x}, threads {active:?}"
            );
        }
    }
}
