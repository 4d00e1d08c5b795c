//! What the models share: PTX's float types as `rustc_apfloat`'s, and the modifiers that wrap an operation.

use rustc_apfloat::ieee::{BFloatS, Double, DoubleS, HalfS, IeeeFloat, Semantics, SingleS};
use rustc_apfloat::{Float, FloatConvert, Round};

use crate::conformance::{Bf16, Expect, F16, Form, Operand};

pub const ROUNDINGS: [(&str, Round); 4] = [
    (".rn", Round::NearestTiesToEven),
    (".rz", Round::TowardZero),
    (".rm", Round::TowardNegative),
    (".rp", Round::TowardPositive),
];

/// An operand with a name in PTX.
pub trait Typed: Operand {
    const TYPE: &str;
}

/// An operand that holds one or two floats.
pub trait Real: Typed {
    type Format: Semantics + 'static;
    const LANES: usize = Self::BITS as usize / Self::Format::BITS;
    /// Whether arithmetic has `.ftz` and `.sat`.
    const HAS_FTZ: bool = matches!(Self::Format::PRECISION, 11 | 24);

    fn lane(self, index: usize) -> Number<Self> {
        number(self.word() >> (index * Self::Format::BITS))
    }
}

pub type Number<T> = IeeeFloat<<T as Real>::Format>;

macro_rules! types {
    ($($ty:ty = $name:literal $(in $format:ty)?,)*) => {$(
        impl Typed for $ty {
            const TYPE: &str = $name;
        }
        $(impl Real for $ty {
            type Format = $format;
        })?
    )*};
}

types! {
    u8 = ".u8", u16 = ".u16", u32 = ".u32", u64 = ".u64", i8 = ".s8", i16 = ".s16", i32 = ".s32", i64 = ".s64",
    F16 = ".f16" in HalfS, [F16; 2] = ".f16x2" in HalfS, Bf16 = ".bf16" in BFloatS,
    [Bf16; 2] = ".bf16x2" in BFloatS, f32 = ".f32" in SingleS, f64 = ".f64" in DoubleS,
}

/// The float in a word's low bits.
pub fn number<S: Semantics>(word: u64) -> IeeeFloat<S> {
    IeeeFloat::from_bits(u128::from(word) & ((1 << S::BITS) - 1))
}

pub fn word<S: Semantics>(number: IeeeFloat<S>) -> u64 {
    number.to_bits() as u64
}

pub fn to_host<S: Semantics>(number: IeeeFloat<S>) -> f64 {
    let double: Double = number.convert(&mut false).value;
    f64::from_bits(word(double))
}

pub fn from_host<S: Semantics>(value: f64) -> IeeeFloat<S> {
    number::<DoubleS>(value.to_bits()).convert(&mut false).value
}

pub fn flush<S: Semantics>(number: IeeeFloat<S>, flushes: bool) -> IeeeFloat<S> {
    if flushes && number.is_denormal() { IeeeFloat::ZERO.copy_sign(number) } else { number }
}

/// The results that the manual allows for one number.
#[derive(Clone, Copy, Debug)]
pub enum Allowed {
    Bits(u64),
    AnyNan,
    EitherZero,
    Between(f64, f64),
}

impl<S: Semantics> From<IeeeFloat<S>> for Allowed {
    fn from(number: IeeeFloat<S>) -> Self {
        if number.is_nan() { Self::AnyNan } else { Self::Bits(word(number)) }
    }
}

impl Allowed {
    pub fn canonical_nan<S: Semantics>() -> Self {
        Self::Bits(u64::MAX >> (65 - S::BITS))
    }

    fn allows<S: Semantics>(self, got: IeeeFloat<S>) -> bool {
        match self {
            Self::Bits(bits) => word(got) == bits,
            Self::AnyNan => got.is_nan(),
            Self::EitherZero => got.is_zero(),
            Self::Between(low, high) => (low..=high).contains(&to_host(got)),
        }
    }
}

/// Joins what is allowed for each lane.
pub fn expect<T: Real>(lane: impl Fn(usize) -> Allowed) -> Expect<T> {
    let lanes = [lane(0), if T::LANES == 2 { lane(1) } else { Allowed::Bits(0) }];
    if let [Allowed::Bits(low), Allowed::Bits(high)] = lanes {
        return Expect::Exactly(T::from_word(low | high << 16));
    }
    Expect::such_that(format!("{:x?}", &lanes[..T::LANES]), move |got: T| {
        (0..T::LANES).all(|index| lanes[index].allows(got.lane(index)))
    })
}

/// Whether an optional modifier is there, and its text.
pub fn optional(
    modifier: &'static str,
    is_allowed: bool,
) -> impl Iterator<Item = (&'static str, bool)> + Clone {
    [("", false), (modifier, true)].into_iter().take(1 + usize::from(is_allowed))
}

/// The modifiers that act on a rounded result.
#[derive(Clone, Copy)]
pub struct Finish {
    pub ftz: bool,
    /// `.sat`, `.relu` or nothing.
    pub clamp: &'static str,
}

impl Finish {
    pub const NONE: Self = Self { ftz: false, clamp: "" };

    /// Every combination, with its text.
    pub fn all(has_ftz: bool, clamps: &[&'static str]) -> Vec<(String, Self)> {
        let with = |(text, ftz)| {
            [""].iter().chain(clamps).map(move |&clamp| (format!("{text}{clamp}"), Self { ftz, clamp }))
        };
        optional(".ftz", has_ftz).flat_map(with).collect()
    }

    pub fn apply<S: Semantics>(self, result: IeeeFloat<S>) -> Allowed {
        let (result, one) = (flush(result, self.ftz), IeeeFloat::<S>::from_u128(1).value);
        match self.clamp {
            "" => result.into(),
            ".relu" if result.is_nan() => Allowed::canonical_nan::<S>(),
            // The manual does not say whether -0 is below the range.
            _ if result.is_neg_zero() => Allowed::EitherZero,
            _ if result.is_nan() || result.is_negative() => Allowed::Bits(0),
            ".sat" if result > one => one.into(),
            _ => result.into(),
        }
    }
}

/// A form of one to three sources of one type. The model takes one lane, which `.ftz` has flushed.
pub fn lanewise<T: Real, const N: usize>(
    opcode: String,
    model: impl Fn([Number<T>; N]) -> Allowed + 'static,
) -> Form {
    let (text, flushes) = (format!("{opcode}{}", T::TYPE), opcode.contains(".ftz"));

    form_of::<T, N>(text, flushes, Box::new(model))
}

/// Apart from [`lanewise`], so that it is not compiled again for each model.
fn form_of<T: Real, const N: usize>(
    text: String,
    flushes: bool,
    model: Box<dyn Fn([Number<T>; N]) -> Allowed>,
) -> Form {
    let whole = move |sources: &[T]| {
        expect::<T>(|lane| model(std::array::from_fn(|index| flush(sources[index].lane(lane), flushes))))
    };
    match N {
        1 => Form::new(text, move |a| whole(&[a])),
        2 => Form::new(text, move |a, b| whole(&[a, b])),
        _ => Form::new(text, move |a, b, c| whole(&[a, b, c])),
    }
}
