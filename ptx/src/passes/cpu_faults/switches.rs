//! The compiler joins tests of one value against several constants into a `switch`, and can fail to vectorise that.
//!
//! A kernel with warps cannot run at all then. So it sees only the first constant.

use rustc_hash::FxHashSet;

use crate::analysis::Cfg;
use crate::ir::*;

pub fn run(function: &mut Function) {
    let cfg = Cfg::new(function);
    let conditions: FxHashSet<_> =
        cfg.order().iter().filter_map(|&block| function.blocks[block].terminator.condition()).collect();
    let mut selectors = FxHashSet::default();
    function.rewrite(|builder, inst| {
        let (function, InstData { op, args, results, .. }) =
            (&*builder.function, &builder.function.insts[inst]);
        let is_case = match op {
            Op::Compare(Compare::Equal) => true,
            // It may know that only one number is left on one side.
            Op::Compare(Compare::SLess | Compare::ULess) => conditions.contains(&results[0]),
            _ => false,
        };
        let position =
            is_case.then(|| args.iter().position(|&arg| function.as_constant(arg).is_some()))??;
        let (constant, selector) = (args[position], without_offset(function, args[1 - position]));
        if !selectors.insert(selector) {
            builder.function.insts[inst].args[position] = builder.disguise(constant);
        }
        None
    });
}

fn without_offset(function: &Function, value: Value) -> Value {
    match function.producer(value) {
        Some((Op::Binary(Binary::Add), &[base, offset])) if function.as_constant(offset).is_some() => base,
        _ => value,
    }
}
