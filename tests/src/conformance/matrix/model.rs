//! Products of whole matrices, which know nothing of lanes.
//!
//! The manual leaves the order of a sum open. So floats other than `f64` are chosen to make every partial sum exact.

use fastrand::Rng;
use rustc_apfloat::ieee::{BFloatS, DoubleS, HalfS, SingleS};
use rustc_apfloat::{Float, Round};

use crate::conformance::numerics::model::{ROUNDINGS, from_host, number, to_host, word};

/// The bits of each element, by rows.
pub type Matrix = Vec<Vec<u64>>;

/// What an instruction's modifiers say.
#[derive(Clone)]
pub struct Product {
    pub modifiers: String,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub a: String,
    pub b: String,
    pub c: String,
    pub d: String,
    /// Whether A and B are `.row`.
    pub by_rows: [bool; 2],
}

pub fn bits(ty: &str) -> usize {
    ty.trim_start_matches(char::is_alphabetic).parse().expect("a type")
}

fn value(ty: &str, element: u64) -> f64 {
    match ty {
        "f16" => to_host(number::<HalfS>(element)),
        "bf16" => to_host(number::<BFloatS>(element)),
        "tf32" => to_host(number::<SingleS>(element >> 13 << 13)),
        "f32" => to_host(number::<SingleS>(element)),
        _ if ty.starts_with('s') => ((element << (64 - bits(ty))).cast_signed() >> (64 - bits(ty))) as f64,
        _ => element as f64,
    }
}

pub fn encode(ty: &str, value: f64) -> u64 {
    match ty {
        "f16" => word(from_host::<HalfS>(value)),
        "bf16" => word(from_host::<BFloatS>(value)),
        "tf32" | "f32" => word(from_host::<SingleS>(value)),
        "f64" => value.to_bits(),
        _ => (value as i64 as u32).into(),
    }
}

impl Product {
    /// Takes the shape, the two layouts, the types of D, A, B and C, and then any others.
    pub fn new(modifiers: &str) -> Self {
        let parts: Vec<_> = modifiers.split('.').collect();
        let sizes: Vec<_> = parts[0].split(['m', 'n', 'k']).filter_map(|size| size.parse().ok()).collect();
        let [d, a, b, c] = [3, 4, 5, 6].map(|index| parts[index].to_owned());
        let by_rows = [1, 2].map(|index| parts[index] == "row");
        Self { modifiers: modifiers.into(), m: sizes[0], n: sizes[1], k: sizes[2], a, b, c, d, by_rows }
    }

    /// A, B and C.
    pub fn random(&self, rng: &mut Rng) -> [Matrix; 3] {
        // Limits on multiples of 1/4, and for C of 1/16.
        let limits = match (self.a.as_str(), self.c.as_str(), self.d.as_str()) {
            (_, _, "f16") => [7, 7, 255],
            ("bf16", ..) => [255, 255, 1 << 20],
            (_, "f16", _) => [2047, 127, 2047],
            _ => [2047, 127, 1 << 20],
        };
        let mut element = |ty: &str, limit: i32, unit: f64| match ty {
            "f64" => (rng.f64() - 0.5).to_bits(),
            // Many are about to overflow.
            "s32" if rng.bool() => (0x8000_0000 + rng.i64(-200..200)) as u64,
            _ if !ty.contains('f') => rng.u64(..1 << bits(ty)),
            _ => {
                let ignored = if ty == "tf32" { rng.u64(..1 << 13) } else { 0 };
                encode(ty, f64::from(rng.i32(-limit..=limit)) * unit) | ignored
            }
        };
        let Self { m, n, k, .. } = *self;
        [
            (&self.a, m, k, limits[0], 0.25),
            (&self.b, k, n, limits[1], 0.25),
            (&self.c, m, n, limits[2], 0.0625),
        ]
        .map(|(ty, rows, columns, limit, unit)| {
            (0..rows).map(|_| (0..columns).map(|_| element(ty, limit, unit)).collect()).collect()
        })
    }

    pub fn compute(&self, a: &Matrix, b: &Matrix, c: &Matrix) -> Matrix {
        let has = |modifier: &str| self.modifiers.contains(modifier);
        let element = |row: usize, column: usize| {
            let pairs = (0..self.k).map(|k| (a[row][k], b[k][column]));
            if self.d == "f64" {
                let written = ROUNDINGS.iter().find(|(name, _)| has(name));
                let rounding = written.map_or(Round::NearestTiesToEven, |&(_, rounding)| rounding);
                return word(pairs.fold(number::<DoubleS>(c[row][column]), |sum, (a, b)| {
                    number(a).mul_add_r(number(b), sum, rounding).value
                }));
            }
            let term = |(a, b): (u64, u64)| match has(".xor") {
                true => (a ^ b) as f64,
                false => value(&self.a, a) * value(&self.b, b),
            };
            let sum = value(&self.c, c[row][column]) + pairs.map(term).sum::<f64>();
            let finished = match self.d.as_str() {
                _ if !has(".satfinite") => sum,
                _ if sum.is_nan() => 0.0,
                "f16" => sum.clamp(-65504.0, 65504.0),
                "f32" => sum.clamp(f32::MIN.into(), f32::MAX.into()),
                _ => sum.clamp(i32::MIN.into(), i32::MAX.into()),
            };
            encode(&self.d, finished)
        };
        (0..self.m).map(|row| (0..self.n).map(|column| element(row, column)).collect()).collect()
    }
}
