//! `suld`, `sust` and `sured`.

use std::mem::offset_of;

use super::descriptor::{Geometry, Position};
use super::operand::{Fit, ir_type, is_signed};
use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::abi::Fault;
use crate::abi::texture::{Descriptor, mode};
use crate::ir::{Access, Atomic, Binary, Builder, Op, Scope, Space, Type, Value, Values};
use crate::syntax::ast::ScalarType::{self, *};
use crate::syntax::ast::{Operand, Spanned, Word};

const GEOMETRIES: &[Word] = &[Word::Dim1, Word::Dim2, Word::Dim3, Word::A1d, Word::A2d];

/// What the first coordinate counts.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    /// Bytes, for an access of this size.
    Bytes(u32),
    /// Values of this size.
    Values(u32),
    Texels,
}

/// The place of an access that is carried out.
struct Target {
    handle: Value,
    address: Value,
}

/// Takes the type and the length of an unformatted access.
fn take_data(instruction: &mut Instruction) -> Result<(ScalarType, usize, Step)> {
    let (ty, length) = (instruction.ty(&[B8, B16, B32, B64])?, instruction.vector());
    match ty.bytes() * length as u32 {
        bytes @ ..=16 if length <= 4 => Ok((ty, length, Step::Bytes(bytes))),
        _ => Err(Error::unsupported("an access to a surface has at most 4 components and 128 bits")),
    }
}

impl Lowering<'_> {
    pub fn suld(&mut self, instruction: &mut Instruction) -> Result {
        instruction.require(&[Word::B])?;
        instruction.one_of(&[Word::Ca, Word::Cg, Word::Cs, Word::Cv]);
        let (ty, length, step) = take_data(instruction)?;
        let [destination, position] = instruction.operands()?;
        let loaded: Vec<_> = (0..length).map(|_| self.variable(ir_type(ty))).collect();
        loaded.iter().for_each(|&variable| self.set(variable, 0));
        self.on_surface(instruction, position, step, |this, Target { address, .. }| {
            let values =
                this.emit(Op::Load(Access::weak(Space::Global)), &[address], &vec![ir_type(ty); length]);
            loaded.iter().zip(values).for_each(|(&variable, value)| this.set(variable, value));
            Ok(())
        })?;
        self.vector(destination, length)?.iter().zip(loaded).try_for_each(|(register, variable)| {
            let value = self.get(variable);
            self.write_fitting(register, value, Fit::OrWider, false)
        })
    }

    pub fn sust(&mut self, instruction: &mut Instruction) -> Result {
        let is_formatted = instruction.require(&[Word::B, Word::P])? == Word::P;
        instruction.one_of(&[Word::Wb, Word::Cg, Word::Cs, Word::Wt]);
        let (ty, length, step) = take_data(instruction)?;
        let [position, data] = instruction.operands()?;
        let parts = self.vector(data, length)?;
        if is_formatted {
            let channels = self.read_padded::<4>(&parts, ty).map_err(Error::tolerated)?;
            let channels = channels.map(|channel| self.resize(channel, Type::I32, false));
            return self.on_surface(
                instruction,
                position,
                Step::Texels,
                |this, Target { handle, address }| {
                    let mode = this.field(handle, offset_of!(Descriptor, mode), Type::I32);
                    this.call_builtin("__zluda_store_texel", &[&[mode, address][..], &channels].concat(), &[])
                        .map(drop)
                },
            );
        }
        let mut values =
            parts.iter().map(|part| self.read_fitting(part, ty, Fit::OrWider)).collect::<Result<Values>>()?;
        self.on_surface(instruction, position, step, |this, Target { address, .. }| {
            values.insert(0, address);
            this.emit(Op::Store(Access::weak(Space::Global)), &values, &[]);
            Ok(())
        })
    }

    pub fn sured(&mut self, instruction: &mut Instruction) -> Result {
        let by_value = instruction.require(&[Word::B, Word::P])? == Word::P;
        let [unsigned, signed] = instruction.require_choice(&[
            (Word::Add, [Atomic::Add; 2]),
            (Word::And, [Atomic::And; 2]),
            (Word::Or, [Atomic::Or; 2]),
            (Word::Min, [Atomic::UMin, Atomic::SMin]),
            (Word::Max, [Atomic::UMax, Atomic::SMax]),
        ])?;
        let ty = instruction.ty(&[B32, U32, S32, B64, U64, S64])?;
        let [position, operand] = instruction.operands()?;
        let operand = self.read(operand, ty)?;
        let step = if by_value { Step::Values(ty.bytes()) } else { Step::Bytes(ty.bytes()) };
        self.on_surface(instruction, position, step, |this, Target { handle, address }| {
            let reduce = |builder: &mut Builder, operation| {
                builder.atomic(operation, Access::relaxed(Space::Global, Scope::Device), address, operand);
            };
            if by_value && signed != unsigned {
                let sign = this.mode_bits(handle, mode::SIGNED.ilog2() as usize, 1);
                for (bit, operation) in [(0, unsigned), (1, signed)] {
                    let applies = this.equal(sign, bit);
                    this.when(applies, |builder| reduce(builder, operation));
                }
            } else {
                reduce(this, if is_signed(ty) { signed } else { unsigned });
            }
            Ok(())
        })
    }

    /// Takes the geometry and the rule for positions outside the surface, and builds `access` under that rule.
    fn on_surface(
        &mut self,
        instruction: &mut Instruction,
        position: &Spanned<Operand>,
        step: Step,
        access: impl FnOnce(&mut Self, Target) -> Result,
    ) -> Result {
        let geometry = Geometry::take(instruction, GEOMETRIES)?;
        let rule = instruction.one_of(&[Word::Trap, Word::Clamp, Word::Zero]).unwrap_or(Word::Trap);
        let Position { handle, layer, coordinates: [x, y, z] } = self.position(position, geometry, S32)?;

        // Along a row, everything counts accesses, which drops the low bits of a misaligned position.
        let shift = match step {
            Step::Bytes(bytes) | Step::Values(bytes) => self.i32(bytes.ilog2()),
            Step::Texels => {
                let [channel, count] = [0, 2].map(|first| self.mode_bits(handle, first, 3));
                self.add(channel, count)
            }
        };
        let x = if matches!(step, Step::Bytes(_)) { self.sshr(x, shift) } else { x };
        let row_bytes = self.field(handle, offset_of!(Descriptor, row_bytes), Type::I32);
        let (width, height) = (self.ushr(row_bytes, shift), self.size_along(handle, 1));
        let (slice, slices) = match geometry.is_layered {
            true => (
                self.umin(layer, i32::MAX as u64),
                self.field(handle, offset_of!(Descriptor, slices), Type::I32),
            ),
            false => (z, self.size_along(handle, 2)),
        };

        let (mut index, after) = ([x, y, slice], self.function.add_block());
        let outside = if rule == Word::Trap { self.function.add_block() } else { after };
        let mut misses = self.bool(false);
        for (index, count) in index.iter_mut().zip([width, height, slices]) {
            if rule == Word::Clamp {
                let last = self.sub(count, 1);
                let lowered = self.binary(Binary::SMin, *index, last);
                *index = self.binary(Binary::SMax, lowered, 0);
            } else {
                let hits = self.less(false, *index, count);
                let is_outside = self.not(hits);
                misses = self.or(misses, is_outside);
            }
        }
        self.jump_if(misses, outside);
        let address = self.texel_address(handle, index, shift, height);
        access(self, Target { handle, address })?;
        self.jump(after);
        if rule == Word::Trap {
            self.block = outside;
            self.stop(Fault::OutsideSurface);
        }
        self.block = after;
        Ok(())
    }

    fn texel_address(
        &mut self,
        handle: Value,
        [x, y, slice]: [Value; 3],
        shift: Value,
        height: Value,
    ) -> Value {
        let rows_before = self.mul(slice, height);
        let (row, column) = (self.add(rows_before, y), self.shl(x, shift));
        let pitch = self.field(handle, offset_of!(Descriptor, pitch), Type::I32);
        let [row, pitch, column] = [row, pitch, column].map(|part| self.resize(part, Type::I64, false));
        let (start, row_offset) =
            (self.field(handle, offset_of!(Descriptor, starts), Type::I64), self.mul(row, pitch));
        let offset = self.add(row_offset, column);
        self.add(start, offset)
    }
}
