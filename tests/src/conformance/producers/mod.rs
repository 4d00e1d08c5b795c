//! The idioms of producers that are too heavy to run here, and the forms that PTX text can take.

use super::{Case, F16, Form};
use crate::cuda::{Buffer, Module, read};
use crate::fails;

const TEXT: &str = include_str!("text.ptx");

pub fn cases() -> Vec<Case> {
    let traps = |case: Case| case.process(|process| process.reports(&["trap"]));
    vec![
        Case::kernels("producers::triton", include_str!("triton.ptx"), triton).block([64, 1, 1]),
        Case::kernels("producers::tinygrad", include_str!("tinygrad.ptx"), tinygrad).block([8, 1, 1]),
        traps(Case::kernels("producers::rust_cuda", include_str!("rust_cuda.ptx"), rust_cuda)),
        traps(Case::kernels("producers::hat", include_str!("hat.ptx"), hat)),
        Case::kernels("producers::text", TEXT, text),
        Case::kernels("producers::text_with_crlf", TEXT.replace('\n', "\r\n"), text),
        Case::forms("producers::forms_beyond_the_manual", beyond_the_manual),
        Case::kernels("producers::ptx_1_3", include_str!("ptx_1_3.ptx"), ptx_1_3),
        Case::kernels("producers::ptx_3_0", PTX_3_0, ptx_3_0),
    ]
}

/// ptxas takes these, and they can mean only one thing.
fn beyond_the_manual() -> Vec<Form> {
    let clamp = |a: u64| (a as i32).clamp(0, 0xffff) as u64;
    vec![
        Form::new("cvt.pack.sat.u16.s32", move |a, b| clamp(a) << 16 | clamp(b)),
        Form::new("and.pred %0|_, %1, %2;", |a: bool, b: bool| a && b),
        Form::new(".reg .b16 zero; mov.b16 zero, 0; setp.eq.f16 %0|_, %1, zero;", |a: F16| a.0 << 1 == 0),
    ]
}

fn ptx_1_3(module: Module) {
    module.kernel("k").run(1, 1, &[]);
    let singles = read::<f32>(module.variable("singles").0, 9);
    let is_close = |(got, wanted): (&f32, f32)| (got - wanted).abs() <= 1e-6 * wanted;
    let wanted = [20.0, 0.25, 0.25, 2.0, 0.5, 1.0, 2.0, 16.0, 0.0];
    assert!(singles.iter().zip(wanted).all(is_close), "{singles:?}");
    let doubles = read::<f64>(module.variable("doubles").0, 5);
    assert_eq!(doubles, [12.0, 2.0 / 3.0, 1.0 / 3.0, 3.0_f64.sqrt(), f32::from_bits(1).into()]);
}

const PTX_3_0: &str = ".version 3.0\n.target sm_20\n.address_size 64
    .entry k(.param .u64 out, .param .f32 a, .param .f32 c) {
        .reg .u64 p; .reg .f32 x, z; ld.param.u64 p, [out]; ld.param.f32 x, [a]; ld.param.f32 z, [c];
        mad.f32 x, x, x, z; st.f32 [p], x;
    }";

/// `mad.f32` is fused, and keeps subnormal numbers.
fn ptx_3_0(module: Module) {
    for (a, c) in [(1.0 + f32::EPSILON, -1.0 - 2.0 * f32::EPSILON), (1e-20, 0.0)] {
        let out = Buffer::<f32>::zeroed(1);
        module.kernel("k").run(1, 1, &[&out, &a, &c]);
        assert_eq!(out.to_vec(), [a.mul_add(a, c)]);
    }
}

fn triton(module: Module) {
    const WIDTH: usize = 90;
    let values: Vec<_> = (0..2 * WIDTH).map(|index| (index * 37 % 191) as f32 - 100.0).collect();
    let largest = |row: &[f32]| row.iter().fold(0.0, |most, value| value.abs().max(most));
    let (rows, total) = (Buffer::from_slice(&values), Buffer::<f32>::zeroed(1));
    module.kernel("normalise").shared(8).run(2, 64, &[&rows, &total, &(WIDTH as u32), &0_u64]);
    let expected = values.chunks(WIDTH).flat_map(|row| row.iter().map(|value| value / largest(row)));
    assert_eq!(rows.to_vec(), expected.collect::<Vec<_>>());
    assert_eq!(total.to_vec(), [values.chunks(WIDTH).map(largest).sum()]);
}

fn tinygrad(module: Module) {
    let [one_and_a_half, minus_two] = [0x3e00_u16, 0xc000];
    let halves = Vec::from_iter((0..40).map(|i| if i % 5 < i / 5 { one_and_a_half } else { minus_two }));
    let (sums, flags) = (Buffer::<f32>::zeroed(8), Buffer::from_slice(&[9_u8; 8]));
    module.kernel("r_8_5").run(1, 8, &[&sums, &flags, &Buffer::from_slice(&halves)]);
    assert_eq!(sums.to_vec(), [0.0, 1.5, 3.0, 4.5, 6.0, 7.5, 7.5, 4.5]);
    assert_eq!(flags.to_vec(), [0, 1, 1, 1, 1, 1, 1, 1]);
}

fn rust_cuda(module: Module) {
    let (gather, out) = (module.kernel("gather"), Buffer::<u8>::zeroed(4));
    gather.run(1, 32, &[&out, &3_u64]);
    assert_eq!(out.to_vec(), [20, 30, 250, 0]);
    gather.launch(1, 32, &[&out, &4_u64]);
    fails!(LAUNCH_FAILED, cuCtxSynchronize());
}

fn hat(module: Module) {
    let (squares, array) = (module.kernel("squares"), Buffer::from_slice(&[3, 5, -6, 7, 8]));
    squares.run(1, 32, &[&array, &26.5_f32]);
    assert_eq!(array.to_vec(), [3, 25, 37, 53, 8]);
    squares.launch(1, 32, &[&array, &26.5_f32]);
    fails!(LAUNCH_FAILED, cuCtxSynchronize());
}

fn text(module: Module) {
    let out = Buffer::<i32>::zeroed(9);
    module.kernel("k").run(1, 1, &[&out]);
    assert_eq!(out.to_vec(), [5, 11, 37, 5, -344, 1, 17, 104, 1000]);
}
