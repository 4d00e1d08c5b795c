//! The compiler joins tests of one value against several constants into a `switch`, and can fail to vectorise that.
//!
//! Where the cases leave loops, threads then get wrong values, or a warp operation aborts the process.

use rustc_hash::FxHashMap;

use crate::analysis::Cfg;
use crate::ir::*;

pub fn run(function: &mut Function) {
    let mut tests = FxHashMap::<Value, u32>::default();
    for inst in function.insts_in(Cfg::new(function).order()) {
        if let Some([selector, _]) = as_case(function, inst) {
            *tests.entry(selector).or_default() += 1;
        }
    }
    tests.retain(|_, &mut count| count > 1);
    if tests.is_empty() {
        return;
    }
    function.rewrite(|builder, inst| {
        let [selector, constant] = as_case(builder.function, &builder.function.insts[inst])?;
        tests.get(&selector)?;
        builder.function.insts[inst].args[1] = builder.disguise(constant);
        None
    });
}

fn as_case(function: &Function, inst: &InstData) -> Option<[Value; 2]> {
    let args = <[Value; 2]>::try_from(&inst.args[..]).ok()?;
    (inst.op == Op::Compare(Compare::Equal) && function.as_constant(args[1]).is_some()).then_some(args)
}
