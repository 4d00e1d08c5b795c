//! Unrolled loops whose counter or index wraps around in some launches, which C forbids and PTX does not.

use super::{Case, HEADER};
use crate::cuda::{Buffer, Module};

const THREADS: u32 = 64;

pub fn cases() -> Vec<Case> {
    vec![
        Case::kernels("execution::wrapping_counter", format!("{HEADER}{COUNTER}"), counter),
        Case::kernels("execution::wrapping_index", format!("{HEADER}{INDEX}"), index),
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
