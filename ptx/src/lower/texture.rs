//! `tex` and `tld4`, which call the routine in `builtins/texture.c`.

use super::descriptor::{Geometry, Position};
use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::abi::texture::mode;
use crate::ir::{Conversion, Rounding, Type, Value, Values};
use crate::syntax::ast::ScalarType::{self, F16, F16x2, F32, S32, U32};
use crate::syntax::ast::{Opcode, Operand, Spanned, Word};

pub const ROUTINE: &str = "__zluda_fetch";

/// What an instruction asks of the routine. The lowest two bits count the axes of an image.
mod form {
    pub const LAYERED: u32 = 1 << 2;
    pub const CUBE: u32 = 1 << 3;
    pub const INTEGER_COORDINATES: u32 = 1 << 4;
    pub const LEVEL: u32 = 1 << 5;
    pub const GRADIENT: u32 = 1 << 6;
    pub const OFFSET: u32 = 1 << 7;
    pub const COMPARE: u32 = 1 << 8;

    pub const fn gather(channel: u32) -> u32 {
        1 << 9 | channel << 10
    }
}

/// Takes the modifiers that say what is fetched, apart from the types.
fn take_form(instruction: &mut Instruction) -> Result<(Geometry, u32)> {
    use Word::*;
    if instruction.one_of(&[Dim2Ms, A2dms]).is_some() {
        return Err(Error::unsupported("multi-sample textures are not implemented"));
    }
    let (geometries, asked): (&[_], _) = if instruction.opcode == Opcode::Tld4 {
        let channel = instruction.require_choice(&[(R, 0), (G, 1), (B, 2), (A, 3)])?;
        (&[Dim2, A2d, Cube, Acube], form::gather(channel))
    } else {
        let level = instruction.choice(&[(Base, 0), (Level, form::LEVEL), (Grad, form::GRADIENT)]);
        (&[Dim1, Dim2, Dim3, A1d, A2d, Cube, Acube], level.unwrap_or(0))
    };
    let geometry = Geometry::take(instruction, geometries)?;
    let image = if geometry.is_cube { form::CUBE | 2 } else { geometry.axes as u32 };
    Ok((geometry, asked | image | if geometry.is_layered { form::LAYERED } else { 0 }))
}

impl Lowering<'_> {
    pub fn tex_or_tld4(&mut self, instruction: &mut Instruction) -> Result {
        let (geometry, mut form) = take_form(instruction)?;
        let is_gather = instruction.opcode == Opcode::Tld4;
        let result =
            instruction.ty(if is_gather { &[U32, S32, F32] } else { &[U32, S32, F32, F16, F16x2] })?;
        let coordinate = instruction.ty(if is_gather || geometry.is_cube { &[F32] } else { &[F32, S32] })?;
        let length = if result == F16x2 { 2 } else { 4 };
        if instruction.vector() != length {
            return Err(Error::invalid(format!("a result of `{result}` needs `.v{length}`")).tolerated());
        }
        if coordinate == S32 {
            form |= form::INTEGER_COORDINATES;
        }

        let mut operands = instruction.operands;
        let mut next = || {
            operands
                .split_off_first()
                .ok_or_else(|| Error::invalid(format!("`{}` needs more operands", instruction.opcode)))
        };
        let destination = next()?;
        let Position { handle, layer, coordinates } = self.position(next()?, geometry, coordinate)?;
        let zero = self.i32(0);
        let level = if form & form::LEVEL != 0 { self.level(next()?, coordinate)? } else { zero };
        let (mut gradients, mut offsets, mut reference) = ([[zero; 3]; 2], [zero; 3], [zero]);
        for gradient in gradients.iter_mut().filter(|_| form & form::GRADIENT != 0) {
            let parts = self.leading(next()?, geometry.axes)?;
            *gradient = self.read_padded(&parts, F32)?;
        }
        if let Some((vector, rest)) = operands.split_first()
            && (matches!(vector.node, Operand::Vector(_)) || self.components(vector)?.len() > 1)
            && !geometry.is_cube
        {
            let parts = self.leading(vector, geometry.axes)?;
            (offsets, operands) = (self.read_padded(&parts, S32)?, rest);
            form |= form::OFFSET;
        }
        match operands {
            [] => {}
            [_] => (reference, form) = (self.read_padded(operands, F32)?, form | form::COMPARE),
            [_, extra, ..] => return Err(Error::invalid("this operand is one too many").at(extra.span)),
        }

        let head = [handle, self.i32(mode::UNKNOWN), self.i32(form), layer];
        let arguments =
            [&head[..], &coordinates, &[level], gradients.as_flattened(), &offsets, &reference].concat();
        let halves = self.call_builtin(ROUTINE, &arguments, &[Type::I64; 2])?;
        let channels: Values = halves.into_iter().flat_map(|half| self.split(half, Type::I32)).collect();
        self.write_texel(destination, &channels, result)
    }

    /// The bits of a level as a float.
    fn level(&mut self, operand: &Spanned<Operand>, ty: ScalarType) -> Result<Value> {
        let mut level = self.read(operand, ty)?;
        if ty == S32 {
            level = self.convert(
                Conversion::IntToFloat { signed: true, rounding: Rounding::NearestEven },
                level,
                Type::F32,
            );
        }
        Ok(self.bits(level))
    }

    /// The texture decides whether 32 bits are a float or an integer, whatever the instruction calls them.
    fn write_texel(&mut self, destination: &Spanned<Operand>, channels: &[Value], ty: ScalarType) -> Result {
        let mut values = Values::from_slice(channels);
        for value in values.iter_mut().filter(|_| matches!(ty, F16 | F16x2)) {
            let single = self.bitcast(*value, Type::F32);
            let half = self.convert(Conversion::FloatToFloat(Rounding::NearestEven), single, Type::F16);
            *value = self.bits(half);
        }
        if ty == F16x2 {
            values = values.chunks(2).map(|pair| self.concat(pair)).collect();
        }
        let mut vector = destination;
        if let Operand::Pair(pair) = &destination.node {
            // Without sparse arrays, every texel is resident.
            let is_resident = self.bool(true);
            self.write(&pair[1], is_resident)?;
            vector = &pair[0];
        }
        let registers = self.vector(vector, values.len())?;
        registers.iter().zip(values).try_for_each(|(register, value)| self.write(register, value))
    }
}
