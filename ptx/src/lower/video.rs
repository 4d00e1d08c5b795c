//! Video instructions and dot products, which work on the bytes and half-words of registers.

use super::bits::{blend, bound, take_clamp};
use super::integer::saturate;
use super::operand::{ir_type, is_signed};
use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::ir::{Binary, Builder, Type, Value};
use crate::syntax::ast::ScalarType::{self, *};
use crate::syntax::ast::{Opcode, Operand, Selector, Spanned, Word};

/// The first stage, on signed numbers wide enough for any result.
#[derive(Clone, Copy)]
enum Primary {
    Plain(Binary),
    AbsoluteDifference,
    Average,
    Shift { left: bool, clamps: bool },
    Compare(Word),
}

/// What an instruction's modifiers say, up to its secondary operation.
struct Operation {
    primary: Primary,
    /// Whether the result and the two sources are signed.
    signed: [bool; 3],
    saturates: bool,
}

impl Operation {
    fn take(instruction: &mut Instruction) -> Result<Self> {
        use Opcode::*;
        let primary = match instruction.opcode {
            Vadd | Vadd2 | Vadd4 => Primary::Plain(Binary::Add),
            Vsub | Vsub2 | Vsub4 => Primary::Plain(Binary::Sub),
            Vmin | Vmin2 | Vmin4 => Primary::Plain(Binary::SMin),
            Vmax | Vmax2 | Vmax4 => Primary::Plain(Binary::SMax),
            Vabsdiff | Vabsdiff2 | Vabsdiff4 => Primary::AbsoluteDifference,
            Vavrg2 | Vavrg4 => Primary::Average,
            Vshl | Vshr => {
                Primary::Shift { left: instruction.opcode == Vshl, clamps: take_clamp(instruction)? }
            }
            _ => Primary::Compare(instruction.require(&[
                Word::Eq,
                Word::Ne,
                Word::Lt,
                Word::Le,
                Word::Gt,
                Word::Ge,
            ])?),
        };
        let computes = !matches!(primary, Primary::Compare(_));
        let (result, a) = (computes && take_sign(instruction)?, take_sign(instruction)?);
        let b = is_signed(instruction.ty(if matches!(primary, Primary::Shift { .. }) {
            &[U32]
        } else {
            &[U32, S32]
        })?);
        Ok(Self { primary, signed: [result, a, b], saturates: computes && instruction.flag(Word::Sat) })
    }

    /// The result for a destination of `width` bits, in the type of the sources.
    fn apply(&self, builder: &mut Builder, a: Value, b: Value, width: u32) -> Value {
        let exact = match self.primary {
            Primary::Plain(op) => builder.binary(op, a, b),
            Primary::AbsoluteDifference => {
                let (forwards, backwards) = (builder.sub(a, b), builder.sub(b, a));
                builder.binary(Binary::SMax, forwards, backwards)
            }
            // Halves round away from zero.
            Primary::Average => {
                let sum = builder.add(a, b);
                let (is_negative, raised) = (builder.less(true, sum, 0), builder.add(sum, 1));
                let rounded = builder.select(is_negative, sum, raised);
                builder.sshr(rounded, 1)
            }
            Primary::Shift { left, clamps } => {
                let amount = bound(builder, b, clamps);
                let shifted = builder.binary(if left { Binary::Shl } else { Binary::SShr }, a, amount);
                field(builder, shifted, 0, INTERMEDIATE_BITS, true)
            }
            Primary::Compare(relation) => {
                let holds = match relation {
                    Word::Eq | Word::Ne => builder.equal(a, b),
                    Word::Lt | Word::Ge => builder.less(true, a, b),
                    _ => builder.less(true, b, a),
                };
                let negates = matches!(relation, Word::Ne | Word::Ge | Word::Le);
                let holds = if negates { builder.not(holds) } else { holds };
                builder.indicator(holds, builder.ty(a))
            }
        };
        if !self.saturates {
            return exact;
        }
        let narrow = saturate(builder, exact, true, integer_type(width, self.signed[0]));
        builder.resize(narrow, builder.ty(a), self.signed[0])
    }
}

/// The width of a scalar video instruction's signed intermediate result.
const INTERMEDIATE_BITS: u32 = 34;

/// Bits of a register.
#[derive(Clone, Copy)]
struct Part {
    start: u32,
    width: u32,
}

impl Part {
    const WHOLE: Self = Self { start: 0, width: 32 };

    fn lane(index: u32, width: u32) -> Self {
        Self { start: index * width, width }
    }

    fn extract(self, builder: &mut Builder, word: Value, signed: bool) -> Value {
        field(builder, word, self.start, self.width, signed)
    }

    fn insert(self, builder: &mut Builder, bits: Value, into: Value) -> Value {
        let mask = builder.i32(u32::MAX >> (32 - self.width) << self.start);
        let placed = builder.shl(bits, u64::from(self.start));
        blend(builder, mask, placed, into)
    }
}

impl Lowering<'_> {
    pub fn scalar_video(&mut self, instruction: &mut Instruction) -> Result {
        let operation = Operation::take(instruction)?;
        let ([destination, a, b], c) = instruction.operands_and_optional()?;
        let (destination, part) = scalar_part(destination)?;
        let merges = part.width < 32;
        let secondaries = [(Word::Add, Binary::Add), (Word::Min, Binary::SMin), (Word::Max, Binary::SMax)];
        let secondary = if merges { None } else { instruction.choice(&secondaries) };
        if merges || secondary.is_some() {
            instruction.operands::<4>()?;
        }

        let (a, b) = (self.widened(a, operation.signed[1])?, self.widened(b, operation.signed[2])?);
        let c = c.map(|c| self.read(c, B32)).transpose()?;
        let mut result = operation.apply(self, a, b, part.width);
        if let (Some(op), Some(c)) = (secondary, c) {
            let c = self.resize(c, Type::I64, operation.signed[0]);
            result = self.binary(op, result, c);
        }
        let result = self.resize(result, Type::I32, false);
        let result = c.map_or(result, |c| part.insert(self, result, c));
        self.write(&destination, result)
    }

    pub fn vmad(&mut self, instruction: &mut Instruction) -> Result {
        // The result's sign follows from the operands, whatever its type says.
        let [_, a_signed, b_signed] =
            [take_sign(instruction)?, take_sign(instruction)?, take_sign(instruction)?];
        let (plus_one, saturates) = (instruction.flag(Word::Po), instruction.flag(Word::Sat));
        let scale = instruction.choice(&[(Word::Shr7, 7_u64), (Word::Shr15, 15)]).unwrap_or(0);
        let [destination, sources @ ..] = instruction.operands::<4>()?;
        let [(a, negates_a), (b, negates_b), (c, negates_c)] = sources.each_ref().map(without_negation);
        let negates_product = negates_a != negates_b;
        if negates_product && negates_c || plus_one && (negates_a || negates_b || negates_c) {
            return Err(Error::invalid(
                "`vmad` can negate the product, negate the addend or add one, but only one of those",
            ));
        }
        let signed = a_signed || b_signed || negates_product || negates_c;

        let (a, b, c) = (self.widened(a, a_signed)?, self.widened(b, b_signed)?, self.read(c, B32)?);
        let (mut product, c) = (self.mul(a, b), self.resize(c, Type::I64, signed));
        if saturates && !a_signed && !b_signed {
            // Any greater product saturates alike, and this one leaves room for a sign.
            product = self.umin(product, 1 << 62);
        }
        let sum = match (negates_product, negates_c) {
            (true, _) => self.sub(c, product),
            (_, true) => self.sub(product, c),
            _ => self.add(product, c),
        };
        let sum = self.add(sum, u64::from(plus_one));
        let scaled = self.sshr(sum, scale);
        let result = match saturates {
            true => saturate(self, scaled, true, integer_type(32, signed)),
            false => self.resize(scaled, Type::I32, false),
        };
        self.write(destination, result)
    }

    /// A scalar video instruction's source, as an `i64`.
    fn widened(&mut self, operand: &Spanned<Operand>, signed: bool) -> Result<Value> {
        let (register, part) = scalar_part(operand)?;
        let word = self.read(&register, B32)?;
        let narrow = part.extract(self, word, signed);
        Ok(self.resize(narrow, Type::I64, signed))
    }

    pub fn simd_video(&mut self, instruction: &mut Instruction, lanes: u32) -> Result {
        let operation = Operation::take(instruction)?;
        let accumulates = !operation.saturates && instruction.flag(Word::Add);
        let [destination, a, b, c] = instruction.operands()?;
        let width = 32 / lanes;
        let is_mask =
            |digits: &[u32]| digits.is_sorted_by(|a, b| a < b) && digits.iter().all(|&lane| lane < lanes);
        let is_choice =
            |digits: &[u32]| digits.len() == lanes as usize && digits.iter().all(|&lane| lane < 2 * lanes);
        let (destination, mask) = lane_list(destination, width, 0, is_mask)?;
        let ((a, a_lanes), (b, b_lanes)) =
            (lane_list(a, width, 0, is_choice)?, lane_list(b, width, lanes, is_choice)?);

        let words = [self.read(&a, B32)?, self.read(&b, B32)?];
        let mut result = self.read(c, B32)?;
        for lane in mask {
            let [a, b] = [(&a_lanes, operation.signed[1]), (&b_lanes, operation.signed[2])].map(
                |(choices, signed)| {
                    let chosen = choices[lane as usize];
                    Part::lane(chosen % lanes, width).extract(self, words[(chosen / lanes) as usize], signed)
                },
            );
            let value = operation.apply(self, a, b, width);
            result = if accumulates {
                self.add(result, value)
            } else {
                Part::lane(lane, width).insert(self, value, result)
            };
        }
        self.write(&destination, result)
    }

    pub fn dot_product(&mut self, instruction: &mut Instruction) -> Result {
        let (terms, first_byte) = match instruction.opcode {
            Opcode::Dp4a => (4, 0),
            _ => (2, instruction.require_choice(&[(Word::Lo, 0), (Word::Hi, 2)])?),
        };
        let (a_signed, b_signed) = (take_sign(instruction)?, take_sign(instruction)?);
        self.compute_from(instruction, [B32; 3], |this, [a, b, c]| {
            (0..terms).fold(c, |sum, term| {
                let a = Part::lane(term, 32 / terms).extract(this, a, a_signed);
                let b = Part::lane(first_byte + term, 8).extract(this, b, b_signed);
                let product = this.mul(a, b);
                this.add(sum, product)
            })
        })
    }
}

fn take_sign(instruction: &mut Instruction) -> Result<bool> {
    instruction.ty(&[U32, S32]).map(is_signed)
}

fn integer_type(bits: u32, signed: bool) -> ScalarType {
    let types = if signed { [S8, S16, S32] } else { [U8, U16, U32] };
    types.into_iter().find(|&ty| ir_type(ty).bits() == bits).expect("the width of a part")
}

/// `width` bits from `start` up, extended to the value's own type.
fn field(builder: &mut Builder, value: Value, start: u32, width: u32, signed: bool) -> Value {
    let unused = u64::from(builder.ty(value).bits() - width);
    let raised = builder.shl(value, unused - u64::from(start));
    builder.binary(if signed { Binary::SShr } else { Binary::UShr }, raised, unused)
}

fn without_negation(operand: &Spanned<Operand>) -> (&Spanned<Operand>, bool) {
    match &operand.node {
        Operand::Negate(inner) => (inner, true),
        _ => (operand, false),
    }
}

/// The register, and the width and digits of its selector, with the lowest lane's first.
fn without_selector(operand: &Spanned<Operand>) -> (Spanned<Operand>, Option<(u32, Vec<u32>)>) {
    let (name, width, digits) = match &operand.node {
        Operand::Select(name, Selector::Bytes(digits)) => (name, 8, digits),
        Operand::Select(name, Selector::Halves(digits)) => (name, 16, digits),
        _ => return (operand.clone(), None),
    };
    let register = Spanned { node: Operand::Name(name.clone()), span: operand.span };
    (register, Some((width, digits.iter().rev().map(|&digit| digit.into()).collect())))
}

fn scalar_part(operand: &Spanned<Operand>) -> Result<(Spanned<Operand>, Part)> {
    let (register, selector) = without_selector(operand);
    match selector.as_ref().map(|(width, digits)| (*width, &digits[..])) {
        None => Ok((register, Part::WHOLE)),
        Some((width, &[index])) if index < 32 / width => Ok((register, Part::lane(index, width))),
        Some(_) => Err(wrong_selector(operand)),
    }
}

/// The register and the lanes that it selects, which by default count up from `first`.
fn lane_list(
    operand: &Spanned<Operand>,
    width: u32,
    first: u32,
    is_valid: impl Fn(&[u32]) -> bool,
) -> Result<(Spanned<Operand>, Vec<u32>)> {
    match without_selector(operand) {
        (register, None) => Ok((register, (first..first + 32 / width).collect())),
        (register, Some((found, digits))) if found == width && is_valid(&digits) => Ok((register, digits)),
        _ => Err(wrong_selector(operand)),
    }
}

fn wrong_selector(operand: &Spanned<Operand>) -> Error {
    Error::invalid("this operand cannot have this selector").at(operand.span)
}
