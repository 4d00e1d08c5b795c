//! The arithmetic whose result the manual fixes.

use std::cmp::Ordering;

use fastrand::Rng;
use rustc_apfloat::ieee::{IeeeFloat, Quad, Semantics, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::join;
use super::model::{
    Allowed, Finish, Number, ROUNDINGS, Real, from_host, lanewise, number, optional, to_host, word,
};
use crate::conformance::Form;

/// All that `.f32` or `.f64` has.
pub fn full<T: Real>() -> Vec<Form> {
    join([
        basic::<T>(),
        fused::<T>("fma"),
        fused::<T>("mad"),
        quotients::<T>(),
        signs::<T>(),
        extremes::<T>(),
        classes::<T>(),
    ])
}

/// All that a half-precision type has on sm_86.
pub fn half<T: Real>() -> Vec<Form> {
    join([
        if T::HAS_FTZ { basic::<T>() } else { Vec::new() },
        fused::<T>("fma"),
        signs::<T>(),
        extremes::<T>(),
    ])
}

fn is_half<T: Real>() -> bool {
    T::Format::BITS == 16
}

/// Each rounding mode, with each way to finish.
fn modes<T: Real>(only_nearest: bool, clamps: &[&'static str]) -> Vec<(String, Round, Finish)> {
    let with = |&(rounding, round): &(&'static str, Round)| {
        let finishes = Finish::all(T::HAS_FTZ, clamps).into_iter();
        finishes.map(move |(text, finish)| (format!("{rounding}{text}"), round, finish))
    };
    ROUNDINGS[..if only_nearest { 1 } else { 4 }].iter().flat_map(with).collect()
}

pub fn basic<T: Real>() -> Vec<Form> {
    let mut modes = modes::<T>(is_half::<T>(), if T::HAS_FTZ { &[".sat"] } else { &[] });
    let implied = modes
        .iter()
        .filter_map(|(text, round, finish)| Some((text.strip_prefix(".rn")?.into(), *round, *finish)));
    modes.extend(implied.collect::<Vec<_>>());
    let forms = |(text, round, finish): (String, Round, Finish)| {
        [("add", Number::<T>::add_r as fn(_, _, _) -> _), ("sub", Float::sub_r), ("mul", Float::mul_r)].map(
            |(opcode, op)| {
                lanewise::<T, 2>(format!("{opcode}{text}"), move |[a, b]| finish.apply(op(a, b, round).value))
            },
        )
    };
    modes.into_iter().flat_map(forms).collect()
}

fn fused<T: Real>(opcode: &str) -> Vec<Form> {
    let clamps = [T::HAS_FTZ.then_some(".sat"), is_half::<T>().then_some(".relu")];
    let form = |(text, round, finish): (String, Round, Finish)| {
        let is_bare = text.len() == ".rn".len();
        let form = lanewise::<T, 3>(format!("{opcode}{text}"), move |[a, b, c]| {
            finish.apply(a.mul_add_r(b, c, round).value)
        });
        if is_bare && opcode == "fma" { form.random(hard_sum::<T>) } else { form }
    };
    // ptxas gives `fma.bf16` every mode.
    let only_nearest = is_half::<T>() && T::HAS_FTZ;
    modes::<T>(only_nearest, &clamps.into_iter().flatten().collect::<Vec<_>>())
        .into_iter()
        .map(form)
        .collect()
}

/// A clamped number times a constant, plus another. Where the addend dominates, the compiler takes a short cut.
pub fn clamped_products() -> Vec<Form> {
    let constants =
        [(252.0, 12_582_913.0), (-0.75, 1.75), (1e-3, -1.0), (3e-39, 9e-39), (1.5, 1.0), (1e38, 3e38)];
    let form = |(&(rounding, round), (b, c)): (&(&str, Round), (f32, f32))| {
        let (scale, addend) = (b.to_bits(), c.to_bits());
        let text =
            format!("cvt.sat.f32.f32 %0, %1; fma{rounding}.f32 %0, %0, 0f{scale:08x}, 0f{addend:08x};");
        let model = move |a: f32| {
            let clamped = if a > 0.0 { a.min(1.0) } else { 0.0 };
            let [a, b, c] = [clamped, b, c].map(|number| Single::from_bits(number.to_bits().into()));
            f32::from_bits(a.mul_add_r(b, c, round).value.to_bits() as u32)
        };
        Form::new(text, model).random(|random| [random.f32().to_bits().into()])
    };
    ROUNDINGS.iter().flat_map(|rounding| constants.map(|pair| form((rounding, pair)))).collect()
}

/// Operands whose low lane cancels, or falls beside a tie or a float, also at both ends of the range.
fn hard_sum<T: Real>(random: &mut Rng) -> [u64; 3] {
    let words = [(); 3].map(|()| T::random(random));
    let [a, mut b, other] = words.map(number::<T::Format>);
    let digits = T::Format::PRECISION as i32;
    let exponent = match random.u8(0..4) {
        0 => Some(T::Format::MIN_EXP + random.i32(-digits..2 * digits)),
        1 => Some(T::Format::MAX_EXP - random.i32(-1..3)),
        _ => None,
    };
    if let Some(exponent) = exponent.filter(|_| a.is_finite_non_zero() && b.is_finite_non_zero()) {
        b = b.scalbn(exponent - a.ilogb() - b.ilogb());
    }
    let product = a.mul_r(b, Round::TowardZero).value;
    let excess = a.mul_add(b, -product).value;
    let c = match random.u8(0..6) {
        0 => -product,
        1 | 2 => -excess,
        3 => Number::<T>::SMALLEST.copy_sign(other),
        4 => product.scalbn(random.i32(-2 * digits..2 * digits)).copy_sign(other),
        _ => other,
    };
    let c = [c, c, c.next_up().value, c.next_down().value][random.usize(..4)];
    let high_lane = |index: usize| if T::LANES == 2 { words[index] & !0xffff } else { 0 };
    [word(a) | high_lane(0), word(b) | high_lane(1), word(c) | high_lane(2)]
}

fn quotients<T: Real>() -> Vec<Form> {
    let one = from_host::<T::Format>(1.0);
    let forms = |(text, round, finish): (String, Round, Finish)| {
        let squares = (1..40).map(|root| [word(from_host::<T::Format>(f64::from(root * root)))]);
        [
            lanewise::<T, 2>(format!("div{text}"), move |[a, b]| finish.apply(a.div_r(b, round).value)),
            lanewise::<T, 1>(format!("rcp{text}"), move |[a]| finish.apply(one.div_r(a, round).value)),
            lanewise::<T, 1>(format!("sqrt{text}"), move |[a]| finish.apply(sqrt(a, round))).also(squares),
        ]
    };
    // The manual has no `.ftz` for `rcp.f64`, but ptxas takes it.
    let flushed = ROUNDINGS.into_iter().filter(|_| !T::HAS_FTZ).map(|(rounding, round)| {
        let finish = Finish { ftz: true, ..Finish::NONE };
        lanewise::<T, 1>(format!("rcp{rounding}.ftz"), move |[a]| finish.apply(one.div_r(a, round).value))
    });
    modes::<T>(false, &[]).into_iter().flat_map(forms).chain(flushed).collect()
}

fn sqrt<S: Semantics>(a: IeeeFloat<S>, round: Round) -> IeeeFloat<S> {
    let nearest = from_host::<S>(to_host(a).sqrt());
    let [root, a]: [Quad; 2] = [nearest, a].map(|number| number.convert(&mut false).value);
    match (round, (root * root).value.partial_cmp(&a)) {
        (Round::TowardZero | Round::TowardNegative, Some(Ordering::Greater)) => nearest.next_down().value,
        (Round::TowardPositive, Some(Ordering::Less)) => nearest.next_up().value,
        _ => nearest,
    }
}

fn signs<T: Real>() -> Vec<Form> {
    let forms = |(ftz, _)| {
        [
            lanewise::<T, 1>(format!("abs{ftz}"), |[a]| a.abs().into()),
            lanewise::<T, 1>(format!("neg{ftz}"), |[a]| (-a).into()),
        ]
    };
    let copysign = (!is_half::<T>())
        .then(|| lanewise::<T, 2>("copysign".into(), |[a, b]| Allowed::Bits(word(b.copy_sign(a)))));
    optional(".ftz", T::HAS_FTZ).flat_map(forms).chain(copysign).collect()
}

fn extremes<T: Real>() -> Vec<Form> {
    let (mut forms, is_narrow) = (Vec::new(), T::Format::BITS < 64);
    for (opcode, extreme) in [("min", Number::<T>::minimum as fn(_, _) -> _), ("max", Float::maximum)] {
        for (ftz, _) in optional(".ftz", T::HAS_FTZ) {
            for (nan, propagates) in optional(".NaN", is_narrow) {
                forms.extend(optional(".xorsign.abs", is_narrow).map(|(xorsign, xors)| {
                    lanewise::<T, 2>(format!("{opcode}{ftz}{nan}{xorsign}"), move |[a, b]| {
                        let negates = xors && a.is_negative() != b.is_negative();
                        let (a, b) = if xors { (a.abs(), b.abs()) } else { (a, b) };
                        let result = match (a.is_nan(), b.is_nan()) {
                            (false, false) => extreme(a, b),
                            _ if propagates => return Allowed::canonical_nan::<T::Format>(),
                            (true, _) => b,
                            (_, true) => a,
                        };
                        (if negates { -result } else { result }).into()
                    })
                }));
            }
        }
    }
    forms
}

fn classes<T: Real>() -> Vec<Form> {
    let classes = [
        ("finite", Number::<T>::is_finite as fn(_) -> bool),
        ("infinite", Float::is_infinite),
        ("number", |a: Number<T>| !a.is_nan()),
        ("notanumber", Float::is_nan),
        ("normal", |a: Number<T>| a.is_normal() || a.is_zero()),
        ("subnormal", Float::is_denormal),
    ];
    classes
        .map(|(class, holds)| Form::new(format!("testp.{class}{}", T::TYPE), move |a: T| holds(a.lane(0))))
        .into()
}
