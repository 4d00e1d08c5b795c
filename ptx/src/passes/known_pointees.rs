//! Makes constants of loads from the structs that [`Options::pointees`](crate::abi::Options::pointees) gives.
//!
//! Only a comment uses the result of a marked load. So it is made volatile at the start, which keeps it and has its
//! function inlined, and is found again by its span once addresses have been simplified.

use rustc_hash::FxHashMap;

use super::simplify;
use crate::abi::Pointee;
use crate::analysis::{Cfg, Dominators};
use crate::ir::*;
use crate::{Error, FunctionId, Program, Span};

/// The struct at the address of each marked load.
pub struct Marked<'a>(FxHashMap<Span, &'a Pointee>);

impl<'a> Marked<'a> {
    pub fn find(program: &Program, kernel: FunctionId, pointees: &'a [Pointee]) -> Result<Self, Error> {
        let marks = if pointees.is_empty() { Vec::new() } else { program.marks(kernel)? };
        let mut loads = FxHashMap::default();
        for pointee @ Pointee { parameter, .. } in pointees {
            let mut own = marks.iter().filter(|mark| mark.parameter == *parameter).peekable();
            if own.peek().is_none() {
                return Err(Error::invalid(format!(
                    "this kernel does not mark parameter {parameter} as pointing to constants"
                )));
            }
            if own.any(|mark| loads.insert(mark.load, pointee).is_some()) {
                return Err(Error::invalid(format!(
                    "there are two values for what parameter {parameter} points to"
                )));
            }
        }
        Ok(Self(loads))
    }

    pub fn keep_loads(&self, function: &mut Function) {
        for inst in function.insts.values_mut().filter(|inst| self.pointee(inst).is_some()) {
            inst.op.access_mut().expect("a load").consistency = Consistency::Volatile;
        }
    }

    fn pointee(&self, inst: &InstData) -> Option<&'a Pointee> {
        self.0.get(&inst.span).copied().filter(|_| can_fold(inst.op))
    }

    pub fn run(&self, function: &mut Function) -> Result<(), Error> {
        if self.0.is_empty() {
            return Ok(());
        }
        let cfg = Cfg::new(function);
        let dominators = Dominators::new(&cfg);
        let mut structs = FxHashMap::<Value, Vec<_>>::default();
        for &block in cfg.order() {
            for (inst, pointee) in
                function.insts_of(block).filter_map(|inst| Some((inst, self.pointee(inst)?)))
            {
                let (base, start) = split(function, inst.args[0]);
                // A computed base may be something else on a path that misses the mark.
                let scope = if function.is_ambient(base) { Block::ENTRY } else { block };
                structs.entry(base).or_default().push((start, scope, pointee));
            }
        }

        let mut outcome = Ok(());
        function.rewrite(|builder, inst| {
            let inst = builder.function.insts[inst].clone();
            let (base, offset) = split(builder.function, *inst.args.first().filter(|_| can_fold(inst.op))?);
            let ty = builder.ty(inst.results[0]);
            let size = i64::from(ty.bytes()) * inst.results.len() as i64;
            let in_scope = structs
                .get(&base)?
                .iter()
                .filter(|&&(_, scope, _)| dominators.dominates(scope, builder.block));
            // A struct in the middle of something else has neighbours.
            let (offset, pointee) = in_scope
                .map(|&(start, _, pointee)| (start, offset.wrapping_sub(start), pointee))
                .filter(|&(start, offset, pointee)| {
                    start == 0 || (1 - size..pointee.bytes.len() as i64).contains(&offset)
                })
                .max_by_key(|&(start, ..)| start != 0)
                .map(|(_, offset, pointee)| (offset, pointee))?;
            let bytes = usize::try_from(offset)
                .ok()
                .and_then(|offset| pointee.bytes.get(offset..)?.get(..size as usize));
            let Some(bytes) = bytes else {
                if self.pointee(&inst).is_some() {
                    // The mark's load takes four bytes even of a smaller struct.
                    let access = Access::weak(inst.op.access()?.space);
                    return Some(builder.emit(Op::Load(access), &inst.args, &vec![ty; inst.results.len()]));
                }
                outcome = outcome.clone().and(Err(out_of_range(pointee, offset, size).at(inst.span)));
                return None;
            };
            let number = |bytes: &[u8]| bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
            Some(bytes.chunks(ty.bytes() as usize).map(|bytes| builder.constant(ty, number(bytes))).collect())
        });
        simplify::run(function);
        outcome
    }
}

/// An atomic load also orders other accesses, so it stays.
fn can_fold(op: Op) -> bool {
    matches!(
        op,
        Op::Load(Access {
            space: Space::Global | Space::Generic,
            consistency: Consistency::Weak | Consistency::ReadOnly | Consistency::Volatile
        })
    )
}

/// An address as a base and a constant.
fn split(function: &Function, mut address: Value) -> (Value, i64) {
    let mut offset = 0_u64;
    loop {
        address = match function.producer(address) {
            Some((Op::Unary(Unary::AssumeGlobal), &[same])) => same,
            Some((Op::Binary(Binary::Add), &[base, step])) if let Some(step) = function.as_constant(step) => {
                offset = offset.wrapping_add(step);
                base
            }
            _ => return (address, offset.cast_signed()),
        };
    }
}

fn out_of_range(Pointee { parameter, bytes }: &Pointee, offset: i64, size: i64) -> Error {
    Error::invalid(format!(
        "this loads {size} bytes at offset {offset}, but parameter {parameter} points to {} bytes; give the whole struct",
        bytes.len()
    ))
}
