//! `cvt` and `cvt.pack`.

use fastrand::Rng;
use rustc_apfloat::ieee::{IeeeFloat, Semantics, SingleS};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::join;
use super::model::{
    Allowed, Finish, Number, ROUNDINGS, Real, Typed, expect, flush, from_host, optional, to_host,
};
use crate::conformance::{Bf16, Expect, F16, Form, Operand};

trait Integer: Typed + Into<i128> {
    fn range() -> (i128, i128) {
        let least = Self::from_word(1 << (Self::BITS - 1)).into().min(0);
        (least, least + (1 << Self::BITS) - 1)
    }
}

impl<T: Typed + Into<i128>> Integer for T {}

/// Joins the forms of a generic function for each integer type, which is its last parameter.
macro_rules! for_integers {
    ($function:ident $(, $first:ty)?) => {
        join([
            $function::<$($first,)? u8>(), $function::<$($first,)? i8>(),
            $function::<$($first,)? u16>(), $function::<$($first,)? i16>(),
            $function::<$($first,)? u32>(), $function::<$($first,)? i32>(),
            $function::<$($first,)? u64>(), $function::<$($first,)? i64>(),
        ])
    };
}

fn text<D: Typed, S: Typed>(modifiers: &str) -> String {
    format!("cvt{modifiers}{}{}", D::TYPE, S::TYPE)
}

fn has<D: Typed, S: Typed>(ty: &str) -> bool {
    [D::TYPE, S::TYPE].contains(&ty)
}

fn finishes<D: Typed, S: Typed>() -> Vec<(String, Finish)> {
    Finish::all(has::<D, S>(".f32"), if has::<D, S>(".bf16") { &[] } else { &[".sat"] })
}

/// Each rounding mode with each way to finish. `suffix` is `i` for rounding to an integer.
fn modes<D: Typed, S: Typed>(suffix: &'static str) -> impl Iterator<Item = (String, Round, Finish)> {
    ROUNDINGS.into_iter().flat_map(move |(rounding, round)| {
        let finishes = finishes::<D, S>().into_iter();
        finishes.map(move |(text, finish)| (format!("{rounding}{suffix}{text}"), round, finish))
    })
}

pub fn between_integers() -> Vec<Form> {
    fn pair<D: Integer, S: Integer>() -> Vec<Form> {
        let ((least, greatest), source) = (D::range(), S::range());
        let form = |(sat, saturates)| {
            Form::new(text::<D, S>(sat), move |a: S| {
                D::from_word((if saturates { a.into().clamp(least, greatest) } else { a.into() }) as u64)
            })
        };
        optional(".sat", source.0 < least || source.1 > greatest).map(form).collect()
    }
    fn to<D: Integer>() -> Vec<Form> {
        for_integers!(pair, D)
    }
    let wider_registers = vec![
        Form::new("cvt.s8.u16", |a: u64| i32::from(a as i8)),
        Form::new("cvt.u16.s8", |a: u32| u64::from(a as i8 as u16)),
        Form::new("cvt.rzi.s16.f32", |a: f32| i64::from(a as i16)),
        Form::new("cvt.rn.f32.s8", |a: u32| f32::from(a as i8)),
    ];
    join([for_integers!(to), wider_registers, packs()])
}

fn packs() -> Vec<Form> {
    let form = |(sign, width): (char, u32)| {
        let least = if sign == 's' { -1 << (width - 1) } else { 0 };
        let field = move |a: i32| a.clamp(least, least + (1 << width) - 1).cast_unsigned() % (1 << width);
        let text = format!("cvt.pack.sat.{sign}{width}.s32");
        match width {
            16 => Form::new(text, move |a, b| field(a) << 16 | field(b)),
            _ => {
                Form::new(text + ".b32", move |a, b, c: u32| c << (2 * width) | field(a) << width | field(b))
            }
        }
    };
    [2, 4, 8, 16].into_iter().flat_map(|width| [('u', width), ('s', width)]).map(form).collect()
}

pub fn to_integers<S: Real>() -> Vec<Form> {
    fn pair<S: Real, D: Integer>() -> Vec<Form> {
        if D::BITS == 8 && S::TYPE == ".bf16" {
            return Vec::new();
        }
        let (least, greatest) = D::range();
        let limits = [least, greatest].map(|limit| Number::<S>::from_i128(limit).value.to_bits() as u64);
        let around = limits.into_iter().flat_map(|bits| [[bits.saturating_sub(1)], [bits], [bits + 1]]);
        let form = |(modifiers, round, finish): (String, Round, Finish)| {
            let form = Form::new(text::<D, S>(&modifiers), move |a: S| {
                let whole = to_host(flush(a.lane(0), finish.ftz).round_to_integral(round).value);
                D::from_word(match whole.is_nan() {
                    true if S::BITS == 64 || D::BITS == 64 => 1 << (D::BITS - 1),
                    true => 0,
                    false => (whole as i128).clamp(least, greatest) as u64,
                })
            });
            if modifiers.ends_with('i') { form.also(around.clone()) } else { form }
        };
        modes::<D, S>("i").map(form).collect()
    }
    for_integers!(pair, S)
}

pub fn from_integers<D: Real>() -> Vec<Form> {
    fn pair<D: Real, S: Integer>() -> Vec<Form> {
        if S::BITS == 8 && D::TYPE == ".bf16" {
            return Vec::new();
        }
        let form = |(modifiers, round, finish): (String, Round, Finish)| {
            let form = Form::new(text::<D, S>(&modifiers), move |a: S| {
                expect::<D>(|_| finish.apply(Number::<D>::from_i128_r(a.into(), round).value))
            });
            let dropped = |word: u64| (64 - word.leading_zeros()).saturating_sub(D::Format::PRECISION as u32);
            if modifiers.len() > ".rn".len() { form } else { form.random(near_ties::<S>(dropped)) }
        };
        modes::<D, S>("").map(form).collect()
    }
    for_integers!(pair, D)
}

/// Sources that are mostly at or beside a multiple of half of the result's ulp, given the bits to be dropped.
fn near_ties<S: Operand>(dropped: impl Fn(u64) -> u32) -> impl Fn(&mut Rng) -> [u64; 1] {
    move |random| {
        let word = S::random(random);
        let cleared =
            if random.u8(0..4) == 0 { random.u32(0..S::BITS) } else { dropped(word).saturating_sub(1) };
        [S::from_word((word >> cleared << cleared).wrapping_add_signed(random.i64(-1..=1))).word()]
    }
}

pub fn between_floats() -> Vec<Form> {
    join([
        same::<F16>(),
        same::<f32>(),
        same::<f64>(),
        wider::<f32, F16>(),
        wider::<f32, Bf16>(),
        wider::<f64, F16>(),
        wider::<f64, f32>(),
        narrower::<F16, f32>(),
        narrower::<Bf16, f32>(),
        narrower::<F16, f64>(),
        narrower::<f32, f64>(),
        limited::<F16>(),
        limited::<[F16; 2]>(),
        limited::<Bf16>(),
        limited::<[Bf16; 2]>(),
        tf32(),
    ])
}

pub fn bf16() -> Vec<Form> {
    join([
        to_integers::<Bf16>(),
        from_integers::<Bf16>(),
        same::<Bf16>(),
        wider::<f64, Bf16>(),
        // ptxas takes a rounding mode here too, though nothing can be lost.
        modes::<f32, Bf16>("")
            .map(|(text, round, finish)| float::<f32, Bf16>(&text, round, finish))
            .collect(),
        modes::<f64, Bf16>("")
            .map(|(text, round, finish)| float::<f64, Bf16>(&text, round, finish))
            .collect(),
        narrower::<Bf16, f64>(),
        wider::<F16, Bf16>(),
        wider::<Bf16, F16>(),
        narrower::<F16, Bf16>(),
        narrower::<Bf16, F16>(),
    ])
}

fn float<D: Real, S: Real>(modifiers: &str, round: Round, finish: Finish) -> Form {
    // `.ftz` acts on the `.f32` side alone.
    let (flushes, finish) =
        (finish.ftz && S::BITS == 32, Finish { ftz: finish.ftz && D::BITS == 32, ..finish });
    Form::new(text::<D, S>(modifiers), move |a: S| {
        let converted: Number<D> = flush(a.lane(0), flushes).convert_r(round, &mut false).value;
        expect::<D>(|_| finish.apply(converted))
    })
}

fn wider<D: Real, S: Real>() -> Vec<Form> {
    let form =
        |(modifiers, finish): (String, Finish)| float::<D, S>(&modifiers, Round::NearestTiesToEven, finish);
    finishes::<D, S>().into_iter().map(form).collect()
}

fn narrower<D: Real, S: Real>() -> Vec<Form> {
    let dropped = |_| S::Format::PRECISION.saturating_sub(D::Format::PRECISION) as u32;
    let (least, normal) = (Number::<D>::SMALLEST, Number::<D>::smallest_normalized());
    let form = |(modifiers, round, finish): (String, Round, Finish)| {
        let limits = [least, least.next_up().value, normal, Number::<D>::largest()]
            .into_iter()
            .flat_map(around::<_, S::Format>);
        float::<D, S>(&modifiers, round, finish).random(near_ties::<S>(dropped)).also(limits)
    };
    modes::<D, S>("").map(form).collect()
}

/// A result, the ties beside it, and the sources beside those.
fn around<D: Semantics, S: Semantics>(result: IeeeFloat<D>) -> Vec<[u64; 1]> {
    let half_ulp = (to_host(result) - to_host(result.next_down().value)) / 2.0;
    let centres = [-half_ulp, 0.0, half_ulp].map(|offset| from_host::<S>(to_host(result) + offset));
    let sources =
        centres.into_iter().flat_map(|centre| [centre.next_down().value, centre, centre.next_up().value]);
    sources.flat_map(|source| [source, -source]).map(|source| [source.to_bits() as u64]).collect()
}

fn same<T: Real>() -> Vec<Form> {
    let rounded = modes::<T, T>("i").map(|(modifiers, round, finish)| {
        Form::new(text::<T, T>(&modifiers), move |a: T| {
            expect::<T>(|_| finish.apply(flush(a.lane(0), finish.ftz).round_to_integral(round).value))
        })
    });
    rounded.chain(wider::<T, T>()).collect()
}

/// The forms with `.relu` and `.satfinite`, and those that make a pair.
fn limited<D: Real>() -> Vec<Form> {
    let mut forms = Vec::new();
    for &(rounding, round) in &ROUNDINGS[..2] {
        for (relu, finish) in Finish::all(false, &[".relu"]) {
            forms.extend(optional(".satfinite", true).map(|(satfinite, stays_finite)| {
                let lane = move |a: f32| -> Allowed {
                    let rounded: Number<D> = a.lane(0).convert_r(round, &mut false).value;
                    let is_limited = stays_finite && rounded.is_infinite();
                    finish.apply(if is_limited { Number::<D>::largest().copy_sign(rounded) } else { rounded })
                };
                let text = text::<D, f32>(&format!("{rounding}{relu}{satfinite}"));
                match D::LANES {
                    1 => Form::new(text, move |a| expect::<D>(|_| lane(a)))
                        .also(around::<_, SingleS>(Number::<D>::largest())),
                    _ => Form::new(text, move |a, b| expect::<D>(|index| lane([b, a][index]))),
                }
            }));
        }
    }
    forms
}

fn tf32() -> Vec<Form> {
    struct Tf32;
    impl Semantics for Tf32 {
        const BITS: usize = 19;
        const EXP_BITS: usize = 8;
    }
    let form = |(satfinite, stays_finite)| {
        let form = Form::new(format!("cvt.rna{satfinite}.tf32.f32"), move |a: f32| -> Expect<f32> {
            let mut rounded: IeeeFloat<Tf32> =
                a.lane(0).convert_r(Round::NearestTiesToAway, &mut false).value;
            if stays_finite && rounded.is_infinite() {
                rounded = IeeeFloat::largest().copy_sign(rounded);
            }
            let widened: Number<f32> = rounded.convert(&mut false).value;
            expect(|_| widened.into())
        });
        form.random(near_ties::<f32>(|_| 13)).also(around::<_, SingleS>(IeeeFloat::<Tf32>::largest()))
    };
    optional(".satfinite", true).map(form).collect()
}
