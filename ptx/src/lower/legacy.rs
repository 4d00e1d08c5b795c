//! The modifiers that old versions of PTX, and old targets, leave unwritten.

use super::float::ROUNDINGS;
use crate::Function;
use crate::syntax::ast::{Instruction, Modifier, Opcode, ScalarType, Word};

/// The version that brought parameter lists for kernels, and `.approx`.
pub const EXPLICIT_VERSION: (u32, u32) = (1, 4);
/// The first target with subnormal `.f32` numbers and a fused `mad`.
const IEEE_TARGET: u32 = 20;
/// From this version on, `mad.f32` needs a rounding mode on such targets.
const STRICT_MAD_VERSION: (u32, u32) = (3, 2);

pub fn implied_modifiers(instruction: &Instruction, function: &Function) -> Vec<Word> {
    use Opcode::*;
    let Function { version, target, .. } = *function;
    if version >= STRICT_MAD_VERSION && target >= IEEE_TARGET {
        return Vec::new();
    }
    let has = |wanted| instruction.modifiers.iter().any(|modifier| modifier.node == wanted);
    let is_single = has(Modifier::Type(ScalarType::F32));
    let mut accuracies = ROUNDINGS.iter().map(|&(word, _)| word).chain([Word::Approx, Word::Full]);
    let accuracy = match instruction.opcode {
        _ if accuracies.any(|word| has(Modifier::Word(word))) => None,
        Mad if is_single => Some(Word::Rn),
        _ if version >= EXPLICIT_VERSION => None,
        Mad | Div | Rcp | Sqrt if !is_single => Some(Word::Rn),
        Div | Rcp | Sqrt | Rsqrt | Sin | Cos | Lg2 | Ex2 => Some(Word::Approx),
        _ => None,
    };
    // The manual's erratum: `cvt` did not flush on the way to or from 64 bits.
    let has_64_bits = [ScalarType::F64, ScalarType::S64, ScalarType::U64].map(Modifier::Type).map(has);
    let is_erratum = version <= EXPLICIT_VERSION && instruction.opcode == Cvt && has_64_bits.contains(&true);
    let flushes = target < IEEE_TARGET && is_single && !is_erratum;
    accuracy.into_iter().chain(flushes.then_some(Word::Ftz)).collect()
}
