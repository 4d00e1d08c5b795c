//! The approximate instructions, within the manual's bounds and exact where it has a table.

use std::f64::consts::PI;

use fastrand::Rng;
use rustc_apfloat::Float;
use rustc_apfloat::ieee::{Semantics, SingleS};

use super::model::{Allowed, Finish, Real, flush, from_host, lanewise, optional, to_host};
use crate::conformance::{Bf16, Expect, F16, Form, Operand};

/// Takes the argument and the true result.
type Tolerance = fn(f64, f64) -> f64;

/// The spacing of a format's numbers around a value.
fn ulp<S: Semantics>(value: f64) -> f64 {
    let exponent = (value.abs().log2().floor() as i32).clamp(S::MIN_EXP, S::MAX_EXP);
    f64::from(exponent + 1 - S::PRECISION as i32).exp2()
}

/// The results within a tolerance, and those that they overflow or are flushed to.
fn near<T: Real>(exact: f64, tolerance: f64, flushes: bool) -> Allowed {
    if !exact.is_finite() {
        return from_host::<T::Format>(exact).into();
    }
    let [low, high] = [exact - tolerance, exact + tolerance].map(|end| {
        let rounded = from_host::<T::Format>(end);
        let finished = to_host(flush(rounded, flushes));
        if rounded.is_infinite() || flushes && finished == 0.0 { finished } else { end }
    });
    Allowed::Between(low, high)
}

fn function<T: Real>(opcode: &str, modifiers: &str, exact: fn(f64) -> f64, tolerance: Tolerance) -> Form {
    let ftz = modifiers.contains(".ftz");
    // The manual is silent on this, but programs take `acos` and `sqrt(1 - y * y)` of these results.
    let is_within_one = matches!(opcode, "sin" | "cos" | "tanh");
    lanewise::<T, 1>(format!("{opcode}.approx{modifiers}"), move |[a]| {
        let (x, y) = (to_host(a), exact(to_host(a)));
        if !a.is_finite_non_zero() {
            return Finish { ftz, ..Finish::NONE }.apply(from_host::<T::Format>(y));
        }
        // No relative bound can hold among the subnormal numbers.
        match near::<T>(y, tolerance(x, y).max(ulp::<T::Format>(0.0)), ftz) {
            Allowed::Between(low, high) if is_within_one => Allowed::Between(low.max(-1.0), high.min(1.0)),
            allowed => allowed,
        }
    })
}

fn uniform(limit: f32) -> impl Fn(&mut Rng) -> [u64; 1] {
    move |random| {
        [if random.bool() { (limit * (2.0 * random.f32() - 1.0)).word() } else { f32::random(random) }]
    }
}

fn relative(exponent: f64, of: f64) -> f64 {
    exponent.exp2() * of.abs()
}

pub fn forms() -> Vec<Form> {
    let circular: Tolerance = |x, _| match x.abs() / PI {
        ..=2.0 => relative(-20.5, 1.0),
        ..=100.0 => relative(-14.7, 1.0),
        _ => f64::INFINITY,
    };
    let logarithmic: Tolerance = |x, y| relative(-22.0, if 0.5 < x && x < 2.0 { 1.0 } else { y });
    let peak = (0..128).map(|step| [(1.5705 + step as f32 * 5e-6).word()]);
    let mut forms = Vec::new();
    for (ftz, flushes) in optional(".ftz", true) {
        let divide = move |a: f64, b: f64| near::<f32>(a / b, 2.0 * ulp::<SingleS>(a / b), flushes);
        forms.extend([
            function::<f32>("rcp", ftz, f64::recip, |_, y| ulp::<SingleS>(y)),
            function::<f32>("sqrt", ftz, f64::sqrt, |_, y| relative(-23.0, y)),
            function::<f32>("rsqrt", ftz, |x| x.sqrt().recip(), |_, y| relative(-22.9, y)),
            function::<f32>("sin", ftz, f64::sin, circular).random(uniform(7.0)).also(peak.clone()),
            function::<f32>("cos", ftz, f64::cos, circular).random(uniform(7.0)),
            function::<f32>("lg2", ftz, f64::log2, logarithmic).random(uniform(4.0)),
            function::<f32>("ex2", ftz, f64::exp2, |_, y| 2.0 * ulp::<SingleS>(y)).random(uniform(160.0)),
            lanewise::<f32, 2>(format!("div.full{ftz}"), move |[a, b]| divide(to_host(a), to_host(b))),
            lanewise::<f32, 2>(format!("div.approx{ftz}"), move |[a, b]| match (to_host(a), to_host(b)) {
                (a, b) if b.abs() > 126f64.exp2() => from_host::<SingleS>(a * 0f64.copysign(b)).into(),
                (a, b) => divide(a, b),
            }),
        ]);
    }
    forms.extend([
        function::<f32>("tanh", "", f64::tanh, |_, y| relative(-11.0, y)).random(uniform(10.0)),
        // The bound is that of CUDA's `rsqrt`, and the error of the host's two operations.
        function::<f64>("rsqrt", "", |x| x.sqrt().recip(), |_, y| relative(-51.0, y)),
        gross("rcp", f64::recip),
        gross("rsqrt", |x| x.sqrt().recip()),
    ]);
    forms.extend(f16::<F16>().into_iter().chain(f16::<[F16; 2]>()));
    forms
}

fn f16<T: Real>() -> [Form; 2] {
    [
        function::<T>("ex2", "", f64::exp2, |_, y| relative(-9.9, y)),
        function::<T>("tanh", "", f64::tanh, |_, _| relative(-10.987, 1.0)),
    ]
}

pub fn bf16() -> Vec<Form> {
    fn forms<T: Real>() -> [Form; 2] {
        [
            function::<T>("ex2", ".ftz", f64::exp2, |_, y| relative(-7.0, y)),
            function::<T>("tanh", "", f64::tanh, |_, _| relative(-8.0, 1.0)),
        ]
    }
    forms::<Bf16>().into_iter().chain(forms::<[Bf16; 2]>()).collect()
}

/// The `.f64` forms that work on the high word.
fn gross(opcode: &str, exact: fn(f64) -> f64) -> Form {
    let flushed = |x: f64| if x.is_subnormal() { 0f64.copysign(x) } else { x };
    Form::new(format!("{opcode}.approx.ftz.f64"), move |a: f64| {
        let y = flushed(exact(flushed(f64::from_bits(a.to_bits() >> 32 << 32))));
        if !y.is_normal() {
            return Expect::Exactly(if y.is_nan() { f64::from_bits(0x7fff_ffff << 32) } else { y });
        }
        Expect::such_that(format!("{y:e} to 19 bits, with a low word of 0"), move |got: f64| {
            got.to_bits() as u32 == 0 && (got - y).abs() <= relative(-19.0, y)
        })
    })
}
