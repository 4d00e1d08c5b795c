//! `mma`, `ldmatrix` and `movmatrix`, and what they share with [`wmma`].

mod wmma;

use super::float::ROUNDINGS;
use super::operand::{immediate, is_signed, untyped};
use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::abi::check::Action;
use crate::ir::{Arithmetic, Element, LINES, Matrix, Op, Product, QUAD, Rounding, Type, Value, Values};
use crate::syntax::ast::ScalarType::{self, *};
use crate::syntax::ast::{MatrixShape, Modifier, Operand, Spanned, Word};

const FACTORS: &[ScalarType] = &[F16, Bf16, Tf32, F64, S8, U8, S4, U4, B1];
const ACCUMULATORS: &[ScalarType] = &[F16, F32, F64, S32];
/// Whether rows are contiguous.
const LAYOUTS: &[(Word, bool)] = &[(Word::Row, true), (Word::Col, false)];

impl Lowering<'_> {
    pub fn mma(&mut self, instruction: &mut Instruction) -> Result {
        take_convergence(instruction)?;
        let is_sparse = instruction.one_of(&[Word::Sp, Word::SpOrderedMetadata]).is_some();
        let shape = take_shape(instruction)?;
        let by_rows = [instruction.require_choice(LAYOUTS)?, instruction.require_choice(LAYOUTS)?];
        let mut product = take_product(instruction, false)?;
        let ([d, sources @ ..], sparsity) = match is_sparse {
            true => instruction.operands::<6>().map(|[d, a, b, c, e, f]| ([d, a, b, c], Some((e, f))))?,
            false => (instruction.operands::<4>()?.each_ref(), None),
        };
        if (shape, product.a, is_sparse) == ([8, 8, 4], Element::F16, false) {
            return self.multiply_four(product, by_rows, d, sources);
        }
        if by_rows != [true, false] || product.c != product.d {
            return Err(
                Error::invalid("this shape of `mma` needs `.row.col`, and one type for C and D").tolerated()
            );
        }

        let stored = if is_sparse { shape[2] / 2 } else { shape[2] };
        let line = line_length(product.a);
        let is_valid = match shape {
            _ if is_sparse && (shape[2] % 2 == 1 || product.a.bits() == 1) => false,
            [8, 8, _] => !is_sparse && stored == line && !matches!(product.a.bits(), 16 | 32),
            [16, 8, _] => (stored == line || stored == 2 * line) && product.a != Element::F64,
            _ => false,
        };
        if !is_valid {
            return Err(no_such_shape(instruction, shape));
        }
        (product.height, product.depth) = ((shape[0] / LINES) as u8, (stored / line) as u8);
        let mut metadata = None;
        if let Some((word, selector)) = sparsity {
            let holders = u64::from(product.depth) * if product.a.bits() < 16 { 2 } else { 1 };
            product.selector = Some(immediate(selector, u64::from(QUAD) / holders - 1)? as u8);
            metadata = Some(self.read(word, B32)?);
        }
        let mut args = self.read_fragments(sources, product.operands())?.concat();
        args.extend(metadata);
        let results = self.perform(Matrix::Multiply(product), &args);
        self.write_fragment(d, &results)
    }

    fn multiply_four(
        &mut self,
        Product { c, d, .. }: Product,
        [a_by_rows, b_by_rows]: [bool; 2],
        destination: &Spanned<Operand>,
        sources: [&Spanned<Operand>; 3],
    ) -> Result {
        if (c, d) == (Element::F32, Element::F16) {
            return Err(Error::invalid("with `.f32` for C, this shape of `mma` needs `.f32` for D"));
        }
        let args = self.read_fragments(sources, [vec![Type::I32; 2], vec![Type::I32; 2], c.registers(8)])?;
        let operation = Matrix::MultiplyFour { a_by_rows, b_by_columns: !b_by_rows, c, d };
        let results = self.perform(operation, &args.concat());
        self.write_fragment(destination, &results)
    }

    pub fn ldmatrix(&mut self, instruction: &mut Instruction) -> Result {
        take_one_tile(instruction)?;
        let tiles = instruction.require_choice(&[(Word::X1, 1), (Word::X2, 2), (Word::X4, 4)])?;
        let transposed = instruction.flag(Word::Trans);
        let [destination, address] = instruction.operands()?;
        let address = self.shared_address(instruction, address)?;
        if self.is_checked() {
            const ROW_BYTES: u32 = 16;
            let (lane, row) = (self.lane(), self.i32(ROW_BYTES));
            let names_a_row = self.less(false, lane, u64::from(tiles) * u64::from(LINES));
            let used = self.select(names_a_row, row, 0);
            self.check_prefix(Action::Load, crate::ir::Space::Shared, address, ROW_BYTES, used)?;
        }
        let results = self.perform(Matrix::Load { tiles, transposed }, &[address]);
        self.write_fragment(destination, &results)
    }

    pub fn movmatrix(&mut self, instruction: &mut Instruction) -> Result {
        take_one_tile(instruction)?;
        instruction.require(&[Word::Trans])?;
        self.compute_from(instruction, [B32], |this, tile| this.perform(Matrix::Transpose, &tile)[0])
    }

    fn perform(&mut self, operation: Matrix, args: &[Value]) -> Values {
        self.emit(Op::Matrix(operation), args, &operation.results())
    }

    fn read_fragments<const N: usize>(
        &mut self,
        operands: [&Spanned<Operand>; N],
        types: [Vec<Type>; N],
    ) -> Result<[Vec<Value>; N]> {
        let mut fragments = [const { Vec::new() }; N];
        for ((fragment, operand), types) in fragments.iter_mut().zip(operands).zip(types) {
            for (register, ty) in self.vector(operand, types.len())?.iter().zip(types) {
                let written = match ty {
                    Type::F32 => F32,
                    Type::F64 => F64,
                    _ => untyped(ty),
                };
                fragment.push(self.read(register, written)?);
            }
        }
        Ok(fragments)
    }

    fn write_fragment(&mut self, operand: &Spanned<Operand>, values: &[Value]) -> Result {
        let registers = self.vector(operand, values.len())?;
        registers.iter().zip(values).try_for_each(|(register, &value)| self.write(register, value))
    }
}

/// The elements in a line of a factor's tile.
fn line_length(element: Element) -> u32 {
    QUAD * element.per_register()
}

fn take_convergence(instruction: &mut Instruction) -> Result {
    instruction.require(&[Word::Sync])?;
    instruction.require(&[Word::Aligned]).map(drop)
}

fn take_one_tile(instruction: &mut Instruction) -> Result {
    take_convergence(instruction)?;
    instruction.ty(&[B16])?;
    let tile = Modifier::Shape(MatrixShape { m: 8, n: 8, k: None });
    let shape = instruction.take_with(|modifier| (modifier == tile).then_some(()));
    shape.ok_or_else(|| Error::invalid(format!("`{}` needs `{tile}`", instruction.opcode)))
}

/// M, N and K.
fn take_shape(instruction: &mut Instruction) -> Result<[u32; 3]> {
    let shape = instruction.take_with(|modifier| match modifier {
        Modifier::Shape(MatrixShape { m, n, k }) => Some([m, n, k?].map(u32::from)),
        _ => None,
    });
    shape.ok_or_else(|| Error::invalid(format!("`{}` needs a shape, such as `.m8n8k4`", instruction.opcode)))
}

fn no_such_shape(instruction: &Instruction, [m, n, k]: [u32; 3]) -> Error {
    Error::unsupported(format!("`.m{m}n{n}k{k}` is not supported on this form of `{}`", instruction.opcode))
}

fn element(ty: ScalarType) -> Element {
    match ty {
        F16 => Element::F16,
        Bf16 => Element::Bf16,
        Tf32 => Element::Tf32,
        F32 => Element::F32,
        F64 => Element::F64,
        _ if is_signed(ty) => Element::Signed(ty.bits() as u8),
        _ => Element::Unsigned(ty.bits() as u8),
    }
}

/// Takes the types and the arithmetic, for a dense product of one tile by one.
fn take_product(instruction: &mut Instruction, may_imply_f16: bool) -> Result<Product> {
    let d = instruction.ty(ACCUMULATORS)?;
    let is_implied = may_imply_f16 && matches!(instruction.peek_type(), Some(F16 | F32));
    let a = match d {
        _ if is_implied && matches!(d, F16 | F32) => F16,
        F16 | F64 => instruction.ty(&[d])?,
        F32 => instruction.ty(&[F16, Bf16, Tf32])?,
        _ => instruction.ty(&[S8, U8, S4, U4, B1])?,
    };
    let b = match a {
        F16 if is_implied => F16,
        S8 | U8 => instruction.ty(&[S8, U8])?,
        S4 | U4 => instruction.ty(&[S4, U4])?,
        _ => instruction.ty(&[a])?,
    };
    let c = if a == F16 { instruction.ty(&[F16, F32])? } else { instruction.ty(&[d])? };
    let arithmetic = match (a, d) {
        (B1, _) => {
            instruction.require(&[Word::Popc])?;
            let counts = [(Word::And, Arithmetic::CountCommon), (Word::Xor, Arithmetic::CountDifferent)];
            instruction.require_choice(&counts)?
        }
        (_, S32) if instruction.flag(Word::Satfinite) => Arithmetic::Saturating,
        (_, S32) => Arithmetic::Wrapping,
        (_, F64) => Arithmetic::Fused(instruction.choice(ROUNDINGS).unwrap_or(Rounding::NearestEven)),
        _ => Arithmetic::Fused(Rounding::NearestEven),
    };
    let [a, b, c, d] = [a, b, c, d].map(element);
    Ok(Product { a, b, c, d, height: 1, depth: 1, selector: None, arithmetic })
}
