//! What textures and surfaces share: handles, coordinates, and `txq`, `suq` and `istypep`.

use std::mem::offset_of;

use super::scope::{Binding, Place};
use super::{Instruction, Lowering, Result};
use crate::abi::texture::{DESCRIPTOR_BYTES, Descriptor, SURFACE, TEXTURE, mode};
use crate::ir::{Access, Binary, Space, Type, Value};
use crate::syntax::ast::ScalarType::{self, B32, U32, U64};
use crate::syntax::ast::{Address, Opcode, Operand, Spanned, StateSpace, Word};
use crate::{Error, VariableId};

/// The shape that an instruction takes its texture or surface to have.
#[derive(Clone, Copy)]
pub struct Geometry {
    /// The coordinates after the layer's.
    pub axes: usize,
    pub is_layered: bool,
    pub is_cube: bool,
}

impl Geometry {
    pub fn take(instruction: &mut Instruction, allowed: &[Word]) -> Result<Self> {
        let word = instruction.require(allowed)?;
        let axes = match word {
            Word::Dim1 | Word::A1d => 1,
            Word::Dim2 | Word::A2d => 2,
            _ => 3,
        };
        let is_layered = matches!(word, Word::A1d | Word::A2d | Word::Acube);
        Ok(Self { axes, is_layered, is_cube: matches!(word, Word::Cube | Word::Acube) })
    }
}

/// `[handle, {layer, x, y, z}]`. What the geometry lacks is zero.
pub struct Position {
    pub handle: Value,
    pub layer: Value,
    pub coordinates: [Value; 3],
}

impl Lowering<'_> {
    pub fn position(
        &mut self,
        operand: &Spanned<Operand>,
        geometry: Geometry,
        ty: ScalarType,
    ) -> Result<Position> {
        let (handle, vector) = match &operand.node {
            Operand::Coordinates(parts) if let [handle, vector] = &parts[..] => (handle, vector),
            Operand::Coordinates(_) => {
                return Err(Error::unsupported("samplers apart from their textures are not implemented")
                    .at(operand.span));
            }
            _ => {
                return Err(Error::invalid("expected a handle and coordinates in brackets")
                    .tolerated()
                    .at(operand.span));
            }
        };
        let first = usize::from(geometry.is_layered);
        let parts = self.leading(vector, first + geometry.axes)?;
        let layer = if geometry.is_layered { self.read(&parts[0], U32)? } else { self.i32(0) };
        Ok(Position {
            handle: self.handle(handle)?,
            layer,
            coordinates: self.read_padded(&parts[first..], ty)?,
        })
    }

    /// The first components of a vector, which may have more.
    pub fn leading(&mut self, vector: &Spanned<Operand>, count: usize) -> Result<Vec<Spanned<Operand>>> {
        let mut parts = self.components(vector)?;
        if parts.len() < count {
            return self.vector(vector, count);
        }
        parts.truncate(count);
        Ok(parts)
    }

    /// The bits of 32-bit operands, followed by zeros.
    pub fn read_padded<const N: usize>(
        &mut self,
        parts: &[Spanned<Operand>],
        ty: ScalarType,
    ) -> Result<[Value; N]> {
        let mut values = [self.i32(0); N];
        for (value, part) in values.iter_mut().zip(parts) {
            let read = self.read(part, ty)?;
            *value = self.bits(read);
        }
        Ok(values)
    }

    /// A register, a reference, or a kernel's parameter of an opaque type.
    fn handle(&mut self, operand: &Spanned<Operand>) -> Result<Value> {
        if let Operand::Name(name) = &operand.node
            && let Some(Binding::Memory(place @ Place { declared: StateSpace::Param, size: 8, .. })) =
                self.find(name)?
        {
            let address = self.address_of(place);
            return Ok(self.load(Access::weak(place.space), address, Type::I64));
        }
        self.read(operand, U64)
    }

    /// A launch passes what its [references](crate::Program::references) are bound to after its parameters.
    pub fn bound_handle(&mut self, reference: VariableId) -> Value {
        let index = self.unit.references.binary_search(&reference).unwrap_or_default();
        let offset = self.unit.parameter_bytes.next_multiple_of(8) + 8 * index as u32;
        let address = self.i32(offset);
        self.load(Access::weak(Space::Param), address, Type::I64)
    }

    pub fn field(&mut self, handle: Value, offset: usize, ty: Type) -> Value {
        let address = self.add(handle, offset as u64);
        self.load(Access::weak(Space::Global), address, ty)
    }

    pub fn size_along(&mut self, handle: Value, axis: usize) -> Value {
        self.field(handle, offset_of!(Descriptor, size) + 4 * axis, Type::I32)
    }

    pub fn mode_bits(&mut self, handle: Value, first: usize, mask: u64) -> Value {
        let mode = self.field(handle, offset_of!(Descriptor, mode), Type::I32);
        let lowered = self.ushr(mode, first as u64);
        self.and(lowered, mask)
    }

    pub fn txq_or_suq(&mut self, instruction: &mut Instruction) -> Result {
        use Word::*;
        let has_level = instruction.opcode == Opcode::Txq && instruction.flag(Level);
        let query = instruction.require(match instruction.opcode {
            _ if has_level => &[Width, Height, Depth],
            Opcode::Suq => &[Width, Height, Depth, ChannelDataType, ChannelOrder, ArraySize, MemoryLayout],
            _ => &[
                Width,
                Height,
                Depth,
                ChannelDataType,
                ChannelOrder,
                ArraySize,
                NumMipmapLevels,
                NumSamples,
                NormalizedCoords,
                ForceUnnormalizedCoords,
                FilterMode,
                AddrMode0,
                AddrMode1,
                AddrMode2,
            ],
        })?;
        instruction.ty(&[B32])?;
        let operands = instruction.exactly(2 + usize::from(has_level))?;
        let Operand::Address(Address { base: Some(name), offset: 0, .. }) = &operands[1].node else {
            return Err(Error::invalid("expected a handle in brackets").tolerated().at(operands[1].span));
        };
        let handle = self.handle(&Spanned { node: Operand::Name(name.node.clone()), span: name.span })?;
        let mut answer = self.answer(handle, query);
        if let Some(level) = operands.get(2) {
            let level = self.read(level, U32)?;
            let halvings = self.umin(level, 31);
            let halved = self.ushr(answer, halvings);
            answer = self.binary(Binary::UMax, halved, 1);
        }
        self.write(&operands[0], answer)
    }

    fn answer(&mut self, handle: Value, query: Word) -> Value {
        let axis_among = |words: [Word; 3]| words.iter().position(|&word| word == query);
        if let Some(axis) = axis_among([Word::Width, Word::Height, Word::Depth]) {
            return self.size_along(handle, axis);
        }
        if let Some(axis) = axis_among([Word::AddrMode0, Word::AddrMode1, Word::AddrMode2]) {
            // PTX numbers wrap 0, clamp 3, mirror 1 and border 4.
            let (ours, numbers) = (self.mode_bits(handle, mode::address_shift(axis), 3), self.i32(0x4130));
            let position = self.mul(ours, 4);
            let lowered = self.ushr(numbers, position);
            return self.and(lowered, 0xf);
        }
        let offset = match query {
            Word::ChannelDataType => offset_of!(Descriptor, channel_type),
            Word::ChannelOrder => offset_of!(Descriptor, channel_order),
            Word::ArraySize => offset_of!(Descriptor, array_size),
            Word::NumMipmapLevels => offset_of!(Descriptor, levels),
            Word::FilterMode => return self.mode_bits(handle, mode::LINEAR.ilog2() as usize, 1),
            Word::NormalizedCoords => {
                return self.mode_bits(handle, mode::NORMALIZED_COORDINATES.ilog2() as usize, 1);
            }
            // Our arrays lie in rows.
            Word::MemoryLayout => return self.i32(1),
            // CUDA has no multi-sample textures, and no samplers that could override a texture.
            _ => return self.i32(0),
        };
        self.field(handle, offset, Type::I32)
    }

    pub fn istypep(&mut self, instruction: &mut Instruction) -> Result {
        let kinds = [(Word::Texref, Some(TEXTURE)), (Word::Surfref, Some(SURFACE)), (Word::Samplerref, None)];
        let wanted = instruction.require_choice(&kinds)?;
        let [destination, source] = instruction.operands()?;
        let (handle, is_of_kind) = (self.read(source, U64)?, self.variable(Type::Bool));
        self.set(is_of_kind, 0);
        if let Some(wanted) = wanted {
            let misalignment = self.and(handle, DESCRIPTOR_BYTES as u64 - 1);
            let (is_aligned, is_set) = (self.equal(misalignment, 0), self.not_equal(handle, 0));
            let may_be_handle = self.and(is_aligned, is_set);
            self.when(may_be_handle, |builder| {
                let address = builder.add(handle, offset_of!(Descriptor, kind) as u64);
                let kind = builder.load(Access::weak(Space::Global), address, Type::I32);
                let matches = builder.equal(kind, u64::from(wanted));
                builder.set(is_of_kind, matches);
            });
        }
        let answer = self.get(is_of_kind);
        self.write(destination, answer)
    }
}
