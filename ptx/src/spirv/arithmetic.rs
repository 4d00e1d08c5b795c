//! Writes the pure operations.

use rspirv::dr::Operand;
use rspirv::spirv::{Decoration, FPRoundingMode, Op as Core, OpenclStd100Op as Library, Word};

use super::function::{FunctionWriter, references};
use crate::ir::{Binary, Compare, Conversion, InstData, Op, Rounding, Type, Unary, Value};

/// One instruction of SPIR-V itself, or of the `OpenCL.std` library.
enum Opcode {
    Core(Core),
    Library(Library),
}

impl From<Core> for Opcode {
    fn from(op: Core) -> Self {
        Self::Core(op)
    }
}

impl From<Library> for Opcode {
    fn from(op: Library) -> Self {
        Self::Library(op)
    }
}

impl FunctionWriter<'_> {
    pub fn arithmetic(&mut self, inst: &InstData) -> Word {
        let (ty, from) = (self.function.ty(inst.results[0]), self.function.ty(inst.args[0]));
        let args = self.ids(&inst.args);
        if let (Op::Convert(Conversion::ZeroExtend), Some(&original)) =
            (inst.op, self.truncated.get(&args[0]))
        {
            return original;
        }
        let opcode = match inst.op {
            Op::Unary(Unary::Flush) => return self.flush(args[0], ty),
            Op::Unary(op) => unary(op, ty),
            Op::Binary(op @ (Binary::UMin | Binary::SMin | Binary::UMax | Binary::SMax)) => {
                return self.extreme(op, args[0], args[1], ty);
            }
            Op::Binary(op) => binary(op, ty),
            Op::Compare(op) => compare(op).into(),
            Op::Select => Core::Select.into(),
            Op::Fma => Library::fma.into(),
            Op::Convert(conversion) => return self.convert(conversion, args[0], from, ty),
            Op::Concat => return self.concat(args[0], args[1], ty),
            Op::Offset => return self.offset(inst.args[0], inst.args[1]),
            op => unreachable!("the passes leave no `{op}`"),
        };
        match opcode {
            Opcode::Core(op) => self.apply(op, ty, &args),
            Opcode::Library(op) => {
                let head = [Operand::IdRef(self.writer.opencl), Operand::LiteralExtInstInteger(op as u32)];
                let ty = self.writer.ty(ty);
                self.compute(Core::ExtInst, ty, head.into_iter().chain(references(&args)))
            }
        }
    }

    fn convert(&mut self, conversion: Conversion, mut value: Word, from: Type, to: Type) -> Word {
        let (op, rounding) = match conversion {
            Conversion::Bitcast => (Core::Bitcast, None),
            Conversion::ZeroExtend | Conversion::Truncate => (Core::UConvert, None),
            Conversion::SignExtend => (Core::SConvert, None),
            Conversion::High => {
                let half = self.writer.constant(from, to.bits().into());
                value = self.apply(Core::ShiftRightLogical, from, &[value, half]);
                (Core::UConvert, None)
            }
            Conversion::FloatToFloat(rounding) => (Core::FConvert, Some(rounding)),
            Conversion::IntToFloat { signed: true, rounding } => (Core::ConvertSToF, Some(rounding)),
            Conversion::IntToFloat { signed: false, rounding } => (Core::ConvertUToF, Some(rounding)),
            Conversion::FloatToInt { signed: true } => (Core::ConvertFToS, None),
            Conversion::FloatToInt { signed: false } => (Core::ConvertFToU, None),
            Conversion::ToPointer => (Core::ConvertUToPtr, None),
            Conversion::ToGenericPointer => (Core::PtrCastToGeneric, None),
        };
        let converted = self.apply(op, to, &[value]);
        let mode = match rounding {
            // This is the default.
            None | Some(Rounding::NearestEven) => return converted,
            Some(Rounding::Zero) => FPRoundingMode::RTZ,
            Some(Rounding::Down) => FPRoundingMode::RTN,
            Some(Rounding::Up) => FPRoundingMode::RTP,
        };
        self.writer.decorate(converted, Decoration::FPRoundingMode, Operand::FPRoundingMode(mode));
        converted
    }

    fn flush(&mut self, value: Word, ty: Type) -> Word {
        let integer = ty.as_integer();
        let bits = self.apply(Core::Bitcast, integer, &[value]);
        let [exponent, sign] = [ty.infinity(), ty.sign_bit()].map(|mask| {
            let mask = self.writer.constant(integer, mask);
            self.apply(Core::BitwiseAnd, integer, &[bits, mask])
        });
        let zero = self.writer.constant(integer, 0);
        let is_tiny = self.apply(Core::IEqual, Type::Bool, &[exponent, zero]);
        let flushed = self.apply(Core::Select, integer, &[is_tiny, sign, bits]);
        self.apply(Core::Bitcast, ty, &[flushed])
    }

    /// Intel's compilers follow an index into an array better than a count of bytes.
    fn offset(&mut self, pointer: Value, bytes: Value) -> Word {
        let (function, ty) = (self.function, self.function.ty(pointer));
        if let Some((Op::Binary(Binary::Shl), &[index, shift])) = function.producer(bytes)
            && let (Type::Pointer(space), Type::I64, Some(shift @ 1..=4)) =
                (ty, function.ty(index), function.as_constant(shift))
        {
            let size = 1_u32 << shift;
            let element = self.writer.vector(Type::integer(size.min(4)), size.div_ceil(4) as usize);
            let (typed, ids) = (self.writer.pointer(space, element), self.ids(&[pointer, index]));
            let array = self.compute(Core::Bitcast, typed, references(&ids[..1]));
            let moved = self.compute(Core::PtrAccessChain, typed, references(&[array, ids[1]]));
            return self.apply(Core::Bitcast, ty, &[moved]);
        }
        let ids = self.ids(&[pointer, bytes]);
        self.apply(Core::PtrAccessChain, ty, &ids)
    }

    /// Intel's CPU compiler takes the result of a library call to differ between lanes, and would then gather
    /// from any address that depends on it.
    fn extreme(&mut self, op: Binary, a: Word, b: Word, ty: Type) -> Word {
        let picks_first = match op {
            Binary::UMin => Core::ULessThan,
            Binary::SMin => Core::SLessThan,
            Binary::UMax => Core::UGreaterThan,
            _ => Core::SGreaterThan,
        };
        let condition = self.apply(picks_first, Type::Bool, &[a, b]);
        self.apply(Core::Select, ty, &[condition, a, b])
    }

    fn concat(&mut self, low: Word, high: Word, ty: Type) -> Word {
        let [low, high] = [low, high].map(|half| self.apply(Core::UConvert, ty, &[half]));
        let half = self.writer.constant(ty, (ty.bits() / 2).into());
        let shifted = self.apply(Core::ShiftLeftLogical, ty, &[high, half]);
        self.apply(Core::BitwiseOr, ty, &[low, shifted])
    }
}

fn unary(op: Unary, ty: Type) -> Opcode {
    match op {
        Unary::Not if ty == Type::Bool => Core::LogicalNot.into(),
        Unary::Not => Core::Not.into(),
        Unary::LeadingZeros => Library::clz.into(),
        Unary::CountOnes => Core::BitCount.into(),
        Unary::AssumeGlobal => Core::CopyObject.into(),
        Unary::FNeg => Core::FNegate.into(),
        Unary::FAbs => Library::fabs.into(),
        Unary::Sqrt => Library::sqrt.into(),
        Unary::Round(Rounding::NearestEven) => Library::rint.into(),
        Unary::Round(Rounding::Zero) => Library::trunc.into(),
        Unary::Round(Rounding::Down) => Library::floor.into(),
        Unary::Round(Rounding::Up) => Library::ceil.into(),
        Unary::Rsqrt => Library::rsqrt.into(),
        Unary::Flush => unreachable!("it takes several instructions"),
    }
}

fn binary(op: Binary, ty: Type) -> Opcode {
    match op {
        Binary::Add => Core::IAdd.into(),
        Binary::Sub => Core::ISub.into(),
        Binary::Mul => Core::IMul.into(),
        Binary::UMulHigh => Library::u_mul_hi.into(),
        Binary::SMulHigh => Library::s_mul_hi.into(),
        Binary::UDiv => Core::UDiv.into(),
        Binary::SDiv => Core::SDiv.into(),
        Binary::URem => Core::UMod.into(),
        Binary::SRem => Core::SRem.into(),
        Binary::UMin | Binary::SMin | Binary::UMax | Binary::SMax => {
            unreachable!("it takes two instructions")
        }
        Binary::And if ty == Type::Bool => Core::LogicalAnd.into(),
        Binary::Or if ty == Type::Bool => Core::LogicalOr.into(),
        Binary::Xor if ty == Type::Bool => Core::LogicalNotEqual.into(),
        Binary::And => Core::BitwiseAnd.into(),
        Binary::Or => Core::BitwiseOr.into(),
        Binary::Xor => Core::BitwiseXor.into(),
        Binary::RotateLeft => Library::rotate.into(),
        Binary::Shl => Core::ShiftLeftLogical.into(),
        Binary::UShr => Core::ShiftRightLogical.into(),
        Binary::SShr => Core::ShiftRightArithmetic.into(),
        Binary::FAdd => Core::FAdd.into(),
        Binary::FSub => Core::FSub.into(),
        Binary::FMul => Core::FMul.into(),
        Binary::FDiv => Core::FDiv.into(),
        Binary::FMin => Library::fmin.into(),
        Binary::FMax => Library::fmax.into(),
    }
}

fn compare(op: Compare) -> Core {
    match op {
        Compare::Equal => Core::IEqual,
        Compare::ULess => Core::ULessThan,
        Compare::SLess => Core::SLessThan,
        Compare::FEqual => Core::FOrdEqual,
        Compare::FNotEqual => Core::FOrdNotEqual,
        Compare::FLess => Core::FOrdLessThan,
        Compare::FLessOrEqual => Core::FOrdLessThanEqual,
        Compare::FUnordered => Core::Unordered,
    }
}
