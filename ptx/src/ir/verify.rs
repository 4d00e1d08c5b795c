//! Checks the IR's invariants: definitions dominate uses, and types agree.

use cranelift_entity::SecondaryMap;

use super::*;
use crate::Error;
use crate::analysis::{CallGraph, Cfg, Dominators};

/// Fails, as a bug of the compiler, if any reachable function is malformed.
pub fn verify(module: &Module) -> Result<(), Error> {
    CallGraph::new(module).callees_first().iter().try_for_each(|&func| {
        let function = &module.functions[func];
        Verifier { module, function }.run()
    })
}

struct Verifier<'a> {
    module: &'a Module,
    function: &'a Function,
}

impl Verifier<'_> {
    fn run(&self) -> Result<(), Error> {
        let function = self.function;
        let cfg = Cfg::new(function);
        let dominators = Dominators::new(&cfg);
        let mut homes: SecondaryMap<Value, Option<Block>> = SecondaryMap::new();
        // Dominators come first in this order, so a value without a home is used before its definition.
        for &block in cfg.order() {
            let available = |homes: &SecondaryMap<Value, Option<Block>>, value| {
                function.is_ambient(value)
                    || homes[value].is_some_and(|home| dominators.dominates(home, block))
            };
            let BlockData { params, terminator, .. } = &function.blocks[block];
            params.iter().for_each(|&param| homes[param] = Some(block));
            for inst in function.insts_of(block) {
                let defined = inst.args.iter().all(|&arg| available(&homes, arg));
                self.require(defined, inst.op, "uses a value that does not dominate it")
                    .and_then(|()| self.require(self.is_well_typed(inst), inst.op, "has the wrong types"))
                    .map_err(|error| error.at(inst.span))?;
                inst.results.iter().for_each(|&result| homes[result] = Some(block));
            }
            let end = format_args!("the end of block{}", cfg.position(block));
            let defined = terminator.uses().all(|value| available(&homes, value));
            self.require(defined, end, "uses a value that does not dominate it")?;
            self.require(self.terminator_is_well_typed(terminator), end, "has the wrong types")?;
        }
        self.require(cfg.predecessors(Block::ENTRY).is_empty(), "the entry", "has a predecessor")
    }

    fn require(&self, holds: bool, what: impl std::fmt::Display, problem: &str) -> Result<(), Error> {
        if holds {
            return Ok(());
        }
        Err(Error::internal(format!("invalid IR in `{}`: {what} {problem}", self.function.name)))
    }

    fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.function.ty(value)).collect()
    }

    fn terminator_is_well_typed(&self, terminator: &Terminator) -> bool {
        let operands_fit = match terminator {
            Terminator::Branch(condition, _) => self.function.ty(*condition) == Type::Bool,
            Terminator::Return(values) => self.types(values) == self.function.returns,
            Terminator::Jump(_) | Terminator::Exit => true,
        };
        let fits =
            |edge: &Edge| self.types(&edge.args) == self.types(&self.function.blocks[edge.target].params);
        operands_fit && terminator.edges().iter().all(fits)
    }

    fn is_well_typed(&self, inst: &InstData) -> bool {
        use Type::{Bool, I32, I64, Pointer};
        let (args, results) = (self.types(&inst.args), self.types(&inst.results));
        let addresses = |access: Access, ty| ty == access.space.address_type() || ty == Pointer(access.space);
        let is_data = |types: &[Type]| {
            matches!(types.len(), 1 | 2 | 4 | 8)
                && types.iter().all(|&ty| ty == types[0] && (ty.is_integer() || ty.is_float()))
        };
        match (inst.op, &args[..], &results[..]) {
            (Op::Unary(op), &[a], &[result]) => a == result && unary_takes(op, a),
            (Op::Binary(op), &[a, b], &[result]) => a == b && a == result && binary_takes(op, a),
            (Op::Compare(Compare::Equal | Compare::ULess | Compare::SLess), &[a, b], [Bool]) => {
                a == b && a.is_integer()
            }
            (Op::Compare(_), &[a, b], [Bool]) => a == b && a.is_float(),
            (Op::Select, &[Bool, a, b], &[result]) => a == b && a == result,
            (Op::Fma, &[a, b, c], &[result]) => a.is_float() && [a, b, c] == [result; 3],
            (Op::Convert(conversion), &[from], &[to]) => converts(conversion, from, to),
            (Op::Concat, &[low, high], &[whole]) => low == high && converts(Conversion::High, whole, high),
            (Op::ToGeneric(_), [I32], [I64]) => true,
            (Op::Offset, &[pointer @ Pointer(_), I32 | I64], &[result]) => pointer == result,
            (Op::Load(access), [address], data) | (Op::Store(access), [address, data @ ..], []) => {
                addresses(access, *address) && is_data(data)
            }
            (Op::Atomic(op, access), &[address, ref operands @ ..], &[result]) => {
                let count = if op == Atomic::CompareExchange { 2 } else { 1 };
                addresses(access, address)
                    && operands == vec![result; count]
                    && result.bits() >= 32
                    && result.is_float() == (op == Atomic::FAdd)
            }
            (Op::Fence(..) | Op::Barrier | Op::SharedBarrier, [], []) | (Op::Clock, [], [I64]) => true,
            (Op::BarrierCount, [I32, I32, Bool], [I32]) | (Op::NamedBarrier { .. }, [I32, I32], []) => true,
            (Op::Warp(op), [I32, args @ ..], results) | (Op::Subgroup(op), args, results) => matches!(
                (op, args, results),
                (Collective::Sync, [], [])
                    | (Collective::Shuffle, [I32, I32], [I32])
                    | (Collective::Ballot, [Bool], [I32])
                    | (Collective::Reduce(_) | Collective::Scan(_) | Collective::Match, [I32], [I32])
            ),
            (Op::Matrix(op), args, results) => op.arguments() == args && op.results() == results,
            (Op::Call(callee), args, results) => {
                let callee = &self.module.functions[callee];
                callee.params().iter().map(|&param| callee.ty(param)).eq(args.iter().copied())
                    && callee.returns == results
            }
            (Op::Get(variable), [], &[ty]) | (Op::Set(variable), &[ty], []) => {
                self.function.variables[variable] == ty
            }
            _ => false,
        }
    }
}

fn unary_takes(op: Unary, ty: Type) -> bool {
    match op {
        Unary::Not => ty.is_integer() || ty == Type::Bool,
        Unary::LeadingZeros | Unary::CountOnes => ty.is_integer(),
        Unary::AssumeGlobal => ty == Type::I64,
        _ => ty.is_float(),
    }
}

fn binary_takes(op: Binary, ty: Type) -> bool {
    match op {
        Binary::And | Binary::Or | Binary::Xor => ty.is_integer() || ty == Type::Bool,
        _ if op.is_float() => ty.is_float(),
        _ => ty.is_integer(),
    }
}

fn converts(conversion: Conversion, from: Type, to: Type) -> bool {
    let integers = from.is_integer() && to.is_integer();
    match conversion {
        Conversion::Bitcast => from.bits() == to.bits() && from.is_float() != to.is_float(),
        Conversion::ZeroExtend | Conversion::SignExtend => integers && from.bits() < to.bits(),
        Conversion::Truncate => integers && from.bits() > to.bits(),
        Conversion::High => integers && from.bits() == 2 * to.bits(),
        Conversion::FloatToFloat(_) => from.is_float() && to.is_float() && from != to,
        Conversion::IntToFloat { .. } => from.is_integer() && to.is_float(),
        Conversion::FloatToInt { .. } => from.is_float() && to.is_integer(),
        Conversion::ToPointer => (from, to) == (Type::I64, Type::Pointer(Space::Global)),
        Conversion::ToGenericPointer => {
            matches!(from, Type::Pointer(_)) && to == Type::Pointer(Space::Generic)
        }
    }
}
