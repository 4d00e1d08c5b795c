//! Keeps the driver's compiler from working out floats that the device would work out differently.
//!
//! A compiler's NaNs, and its results of approximate operations, are not the hardware's. If it saw constants in
//! one version of a kernel and not in another, results would depend on which version ran.

use cranelift_entity::SecondaryMap;

use crate::analysis::Cfg;
use crate::ir::*;

#[derive(Clone, Copy, Default, PartialEq)]
struct Facts {
    /// It could be a constant once branches are decided and loops unrolled.
    may_fold: bool,
    /// It depends on an input that is about to become a constant.
    from_known: bool,
}

impl Facts {
    fn or(self, other: Self) -> Self {
        Self { may_fold: self.may_fold || other.may_fold, from_known: self.from_known || other.from_known }
    }
}

pub fn run(function: &mut Function, is_known: impl Fn(Input) -> bool) {
    if !function.inputs().iter().any(|&(input, _)| is_known(input)) && !function.contains(is_approximate) {
        return;
    }
    let cfg = Cfg::new(function);
    let mut analysis = Analysis { is_known, values: SecondaryMap::new() };
    // Callers may pass constants.
    function.params().iter().for_each(|&param| analysis.values[param].may_fold = true);
    while cfg.order().iter().fold(false, |changed, &block| analysis.visit(function, &cfg, block) | changed) {}

    function.rewrite(|builder, inst| {
        if analysis.must_hide(builder.function, &builder.function.insts[inst]) {
            builder.function.insts[inst].args[0] = builder.disguise(builder.function.insts[inst].args[0]);
        }
        None
    });
}

/// Whether an instruction turns an integer into a float.
pub fn makes_float(function: &Function, inst: &InstData) -> bool {
    matches!(inst.op, Op::Convert(Conversion::IntToFloat { .. } | Conversion::Bitcast))
        && function.ty(inst.results[0]).is_float()
}

fn is_approximate(op: Op) -> bool {
    matches!(op, Op::Unary(Unary::Rsqrt))
}

struct Analysis<F> {
    is_known: F,
    values: SecondaryMap<Value, Facts>,
}

impl<F: Fn(Input) -> bool> Analysis<F> {
    fn of(&self, function: &Function, value: Value) -> Facts {
        match function.definition(value) {
            Definition::Constant(_) => Facts { may_fold: true, from_known: false },
            Definition::Input(input) if (self.is_known)(input) => Facts { may_fold: true, from_known: true },
            _ => self.values[value],
        }
    }

    fn must_hide(&self, function: &Function, inst: &InstData) -> bool {
        let Some(argument) = inst.args.first().map(|&arg| self.of(function, arg)) else { return false };
        argument.may_fold && (is_approximate(inst.op) || argument.from_known && makes_float(function, inst))
    }

    fn of_result(&self, function: &Function, inst: &InstData) -> Facts {
        let mut args = inst.args.iter().map(|&arg| self.of(function, arg));
        let from_known = args.clone().any(|arg| arg.from_known);
        match inst.op {
            Op::Call(_) => Facts { may_fold: true, from_known },
            op if !op.is_pure() || self.must_hide(function, inst) => Facts::default(),
            Op::Select => Facts { may_fold: args.skip(1).any(|arg| arg.may_fold), from_known },
            _ => Facts { may_fold: args.all(|arg| arg.may_fold), from_known },
        }
    }

    fn visit(&mut self, function: &Function, cfg: &Cfg, block: Block) -> bool {
        let mut changed = false;
        let mut update = |this: &mut Self, value: Value, facts| {
            let raised = this.values[value].or(facts);
            changed |= std::mem::replace(&mut this.values[value], raised) != raised;
        };
        for edge in function.edges_to(cfg, block) {
            for (&param, &arg) in function.blocks[block].params.iter().zip(&edge.args) {
                update(self, param, self.of(function, arg));
            }
        }
        for inst in function.insts_of(block) {
            let facts = self.of_result(function, inst);
            inst.results.iter().for_each(|&result| update(self, result, facts));
        }
        changed
    }
}
