//! The Rust types that stand for PTX operands, and the values that each is tried with.

use std::any::TypeId;
use std::fmt::Debug;

use fastrand::Rng;

/// The type of a model's argument or result.
pub trait Operand: Copy + Debug + 'static {
    /// The register's size, which is 1 for a predicate.
    const BITS: u32;

    fn from_word(word: u64) -> Self;

    /// The bits, extended with zeros.
    fn word(self) -> u64;

    /// The values at which an implementation is most likely to be wrong.
    fn edges() -> Vec<u64>;

    fn random(random: &mut Rng) -> u64;

    /// The value as an immediate operand, if instructions take one of this type.
    fn literal(self) -> Option<String> {
        None
    }
}

/// An [`Operand`] type as a value.
#[derive(Clone, Copy)]
pub struct Kind {
    pub id: TypeId,
    pub bits: u32,
    pub edges: fn() -> Vec<u64>,
    pub random: fn(&mut Rng) -> u64,
    pub literal: fn(u64) -> Option<String>,
    pub show: fn(u64) -> String,
}

impl Kind {
    pub fn of<T: Operand>() -> Self {
        Self {
            id: TypeId::of::<T>(),
            bits: T::BITS,
            edges: T::edges,
            random: T::random,
            literal: |word| T::from_word(word).literal(),
            show: |word| show(T::from_word(word)),
        }
    }
}

pub fn show<T: Operand>(value: T) -> String {
    format!("{:#x} ({value:?})", value.word())
}

fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

impl Operand for bool {
    const BITS: u32 = 1;

    fn from_word(word: u64) -> Self {
        word != 0
    }

    fn word(self) -> u64 {
        self.into()
    }

    fn edges() -> Vec<u64> {
        vec![0, 1]
    }

    fn random(random: &mut Rng) -> u64 {
        random.u64(0..2)
    }
}

fn integer_edges(bits: u32) -> Vec<u64> {
    // The limits of every narrower type, and of the 24-bit multiplications.
    let powers = [7, 8, 15, 16, 23, 31, 32, 63].into_iter().filter(|&power| power < bits);
    let limits = powers.flat_map(|power| [(1 << power) - 1, 1 << power]);
    let others = [
        0,
        1,
        2,
        u64::MAX,
        u64::MAX - 1,
        (1 << (bits - 1)) + 1,
        0x8080_8080_8080_8080,
        0x7f7f_7f7f_7f7f_7f7f,
    ];
    others.into_iter().chain(limits).map(|edge| edge & mask(bits)).collect()
}

/// Half are uniform, and half have a uniform number of significant bits.
fn random_integer(bits: u32, random: &mut Rng) -> u64 {
    let uniform = random.i64(..);
    (if random.bool() { uniform } else { uniform >> random.u32(64 - bits..64) }).cast_unsigned() & mask(bits)
}

macro_rules! integers {
    ($($ty:ty),*) => {$(
        impl Operand for $ty {
            const BITS: u32 = <$ty>::BITS;

            fn from_word(word: u64) -> Self {
                word as Self
            }

            fn word(self) -> u64 {
                self as u64 & mask(Self::BITS)
            }

            fn edges() -> Vec<u64> {
                integer_edges(Self::BITS)
            }

            fn random(random: &mut Rng) -> u64 {
                random_integer(Self::BITS, random)
            }

            fn literal(self) -> Option<String> {
                (Self::BITS > 8).then(|| self.to_string())
            }
        }
    )*};
}

integers!(u8, i8, u16, i16, u32, i32, u64, i64);

/// A `.u32` that counts bits: mostly near an operand's width, and sometimes far past it.
#[derive(Clone, Copy, Debug)]
pub struct Count(pub u32);

impl Operand for Count {
    const BITS: u32 = 32;

    fn from_word(word: u64) -> Self {
        Self(word as u32)
    }

    fn word(self) -> u64 {
        self.0.into()
    }

    fn edges() -> Vec<u64> {
        vec![0, 1, 15, 16, 31, 32, 33, 63, 64, 255, 256, 257, 0x1_0001, 0xffff_ffff]
    }

    fn random(random: &mut Rng) -> u64 {
        let limit = 16 << random.u32(0..3);
        random.u64(0..limit + 4)
    }

    fn literal(self) -> Option<String> {
        self.0.literal()
    }
}

/// The widths of a floating-point format's fields.
#[derive(Clone, Copy)]
struct Format {
    exponent: u32,
    fraction: u32,
}

impl Format {
    fn edges(self) -> Vec<u64> {
        let (normal, infinity) = (1 << self.fraction, mask(self.exponent) << self.fraction);
        let one = mask(self.exponent - 1) << self.fraction;
        let half_ulp = one - u64::from(self.fraction + 1) * normal;
        let tiny = [0, 1, normal - 1, normal, half_ulp];
        let near_one = [one - normal, one - 1, one, one + 1, one + normal / 2, one + normal + normal / 4];
        let huge = [infinity - 1, infinity, infinity + 1, infinity + normal / 2];
        let magnitudes = tiny.into_iter().chain(near_one).chain(huge);
        magnitudes.flat_map(|bits| [bits, bits | 1 << (self.exponent + self.fraction)]).collect()
    }

    /// Close exponents make operands interact, and short fractions make ties.
    fn random(self, random: &mut Rng) -> u64 {
        let (top, bias) = (mask(self.exponent), mask(self.exponent - 1));
        let exponent = match random.u8(0..8) {
            0 => random.u64(0..4),
            1 => top - random.u64(1..4),
            2 | 3 => random.u64(0..top),
            4 => (bias + random.u64(0..66)).min(top - 1),
            _ => bias + random.u64(0..12) - 6,
        };
        let cleared = if random.u8(0..3) == 0 { random.u32(0..=self.fraction) } else { 0 };
        let fraction = random.u64(0..1 << self.fraction) >> cleared << cleared;
        (random.u64(0..2) << self.exponent | exponent) << self.fraction | fraction
    }
}

/// The bits of an `.f16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct F16(pub u16);

/// The bits of a `.bf16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bf16(pub u16);

macro_rules! floats {
    ($($ty:ty: $exponent:literal + $fraction:literal, $from:expr, $to:expr, $prefix:expr;)*) => {$(
        impl Operand for $ty {
            const BITS: u32 = 1 + $exponent + $fraction;

            fn from_word(word: u64) -> Self {
                $from(word as _)
            }

            fn word(self) -> u64 {
                $to(self).into()
            }

            fn edges() -> Vec<u64> {
                Format { exponent: $exponent, fraction: $fraction }.edges()
            }

            fn random(random: &mut Rng) -> u64 {
                Format { exponent: $exponent, fraction: $fraction }.random(random)
            }

            fn literal(self) -> Option<String> {
                let digits = <Self as Operand>::BITS as usize / 4;
                $prefix.map(|prefix: &str| format!("{prefix}{:0digits$X}", self.word()))
            }
        }
    )*};
}

floats! {
    F16: 5 + 10, F16, |F16(bits)| bits, None;
    Bf16: 8 + 7, Bf16, |Bf16(bits)| bits, None;
    f32: 8 + 23, f32::from_bits, f32::to_bits, Some("0f");
    f64: 11 + 52, f64::from_bits, f64::to_bits, Some("0d");
}

/// Lanes packed in one register, the least significant first: `[F16; 2]` is an `.f16x2`.
impl<T: Operand, const N: usize> Operand for [T; N] {
    const BITS: u32 = T::BITS * N as u32;

    fn from_word(word: u64) -> Self {
        std::array::from_fn(|lane| T::from_word(word >> (lane as u32 * T::BITS) & mask(T::BITS)))
    }

    fn word(self) -> u64 {
        self.iter().rfold(0, |word, lane| word << T::BITS | lane.word())
    }

    /// Each edge in each lane, beside different ones.
    fn edges() -> Vec<u64> {
        let edges = T::edges();
        let packed =
            |first| std::array::from_fn(|lane| T::from_word(edges[(first + 5 * lane) % edges.len()]));
        (0..edges.len()).map(|first| Self::word(packed(first))).collect()
    }

    fn random(random: &mut Rng) -> u64 {
        Self::word(std::array::from_fn(|_| T::from_word(T::random(random))))
    }
}
