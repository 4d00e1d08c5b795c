//! Sums with the thread's index that pass zero or wrap around within a block, in guards and as values.

use super::{Case, HEADER};
use crate::cuda::{Buffer, Module};

const BLOCKS: u32 = 2;
/// Along the axis in question. The other has [`OTHERS`].
const THREADS: u32 = 32;
const OTHERS: u32 = 8;
const STARTS: [u32; 5] = [0, 19, -21_i32 as u32, 0x7fff_ffeb, 0x8000_0013];
const LIMITS: [u32; 6] = [0, 5, 40, -7_i32 as u32, 0x7fff_fff9, 0x8000_0004];

/// Code that exits or leaves `wide` to be stored, and what it stores given `sum` and `limit`. Zero stands for nothing.
type Use = (&'static str, fn(u32, u32) -> i64);

const USES: [Use; 12] = [
    ("setp.ge.s32 p, sum, limit; @p ret;", |sum, limit| (sum.cast_signed() < limit.cast_signed()).into()),
    ("setp.gt.s32 p, sum, limit; @p ret;", |sum, limit| (sum.cast_signed() <= limit.cast_signed()).into()),
    ("setp.lt.s32 p, sum, limit; @p ret;", |sum, limit| (sum.cast_signed() >= limit.cast_signed()).into()),
    ("setp.ge.u32 p, sum, limit; @p ret;", |sum, limit| (sum < limit).into()),
    ("setp.le.u32 p, sum, limit; @p ret;", |sum, limit| (sum > limit).into()),
    ("setp.ne.u32 p, sum, limit; @p ret;", |sum, limit| (sum == limit).into()),
    ("setp.lt.s32 p, sum, 1; setp.ge.or.s32 p, sum, limit, p; @p ret;", |sum, limit| {
        (1..limit.cast_signed()).contains(&sum.cast_signed()).into()
    }),
    ("cvt.s64.s32 a, sum; cvt.u64.u32 b, limit; setp.ge.u64 p, a, b; @p ret;", |sum, limit| {
        (sum.cast_signed() >= 0 && sum < limit).into()
    }),
    (
        "cvt.u64.u32 a, sum; add.u64 a, a, 3; cvt.s64.s32 b, limit; setp.ge.s64 p, a, b; @p ret;",
        |sum, limit| (i64::from(sum) + 3 < limit.cast_signed().into()).into(),
    ),
    ("cvt.s64.s32 wide, sum;", |sum, _| sum.cast_signed().into()),
    ("mul.lo.u32 sum, sum, 0x9e3779b9; cvt.s64.s32 wide, sum;", |sum, _| {
        sum.wrapping_mul(0x9e37_79b9).cast_signed().into()
    }),
    ("cvt.rn.f32.s32 sum, sum; cvt.rzi.s64.f32 wide, sum;", |sum, _| sum.cast_signed() as f32 as i64),
];

pub fn cases() -> Vec<Case> {
    let kernels =
        || ['x', 'y'].into_iter().flat_map(|axis| (0..USES.len()).map(move |number| (axis, number)));
    let ptx: String = kernels().map(|(axis, number)| kernel(axis, number)).collect();
    let check_all = move |module| kernels().for_each(|(axis, number)| check(module, axis, number));
    vec![Case::kernels("execution::index_sums", format!("{HEADER}{ptx}"), check_all)]
}

fn kernel(axis: char, number: usize) -> String {
    format!(
        ".entry along_{axis}_{number}(.param .u64 out_, .param .u32 start_, .param .u32 limit_) {{
         .reg .b32 i, size, sum, limit; .reg .b64 a, b, wide; .reg .pred p;
         mov.u32 i, %tid.{axis}; mov.u32 sum, %ctaid.{axis}; mov.u32 size, %ntid.{axis}; mad.lo.u32 i, sum, size, i;
         ld.param.u32 sum, [start_]; add.u32 sum, sum, i; ld.param.u32 limit, [limit_]; mov.u64 wide, 1;
         {}
         ld.param.u64 a, [out_]; mad.wide.u32 a, i, 8, a; st.global.u64 [a], wide;
         }}\n",
        USES[number].0
    )
}

fn check(module: Module, axis: char, number: usize) {
    let (kernel, (code, model)) = (module.kernel(&format!("along_{axis}_{number}")), USES[number]);
    let shape = |along, across| if axis == 'x' { [along, across, 1] } else { [across, along, 1] };
    for (start, limit) in STARTS.into_iter().flat_map(|start| LIMITS.map(|limit| (start, limit))) {
        let out = Buffer::<i64>::zeroed((BLOCKS * THREADS) as usize);
        kernel.run(shape(BLOCKS, 1), shape(THREADS, OTHERS), &[&out, &start, &limit]);
        let expected = Vec::from_iter((0..BLOCKS * THREADS).map(|i| model(start.wrapping_add(i), limit)));
        assert_eq!(
            out.to_vec(),
            expected,
            "`{code}` along {axis}, from {start:#x} with the limit {limit:#x}"
        );
    }
}
