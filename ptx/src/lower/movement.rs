//! `mov`, which also packs and unpacks.

use super::operand::{ir_type, untyped, widen_constant};
use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::ir::{Type, Values};
use crate::syntax::ast::ScalarType::*;
use crate::syntax::ast::TypeClass;

impl Lowering<'_> {
    pub fn mov(&mut self, instruction: &mut Instruction) -> Result {
        let length = instruction.vector();
        let ty = instruction.ty(&[Pred, B16, B32, B64, B128, U16, U32, U64, S16, S32, S64, F32, F64])?;
        let [destination, source] = instruction.operands()?;
        let source = if ty == B128 { &widen_constant(source) } else { source };
        let (destinations, sources) = (self.components(destination)?, self.components(source)?);

        let bits = ty.bits() * length as u32;
        let part_type =
            |count: usize| match bits / count.max(1) as u32 {
                _ if count == length && ty != B128 => Ok(ty),
                width @ (8 | 16 | 32 | 64) if matches!(count, 1 | 2 | 4) && ty.class() == TypeClass::Bits => {
                    Ok(untyped(Type::integer(width / 8)))
                }
                _ => Err(Error::invalid(format!("this `mov` of `{ty}` cannot have {count} components"))
                    .tolerated()),
            };
        let (from, to) = (part_type(sources.len())?, part_type(destinations.len())?);
        let mut parts = sources.iter().map(|source| self.read(source, from)).collect::<Result<Values>>()?;
        if from != to {
            let integers: Values = parts.iter().map(|&part| self.bits(part)).collect();
            parts = if from.bits() < to.bits() {
                integers.chunks(sources.len() / destinations.len()).map(|group| self.concat(group)).collect()
            } else {
                integers.into_iter().flat_map(|whole| self.split(whole, ir_type(to).as_integer())).collect()
            };
        }
        destinations.iter().zip(parts).try_for_each(|(destination, part)| self.write(destination, part))
    }
}
