//! What is computed from certain values.

use rustc_hash::FxHashSet;

use super::Cfg;
use crate::ir::{Function, Input, InstData, Value};

/// The chosen inputs, the function's own parameters, the block parameters that can get a value of the set, and the
/// results of each instruction that `is_fed`, given the set so far.
pub fn dependents(
    function: &Function,
    cfg: &Cfg,
    is_source: impl Fn(Input) -> bool,
    is_fed: impl Fn(&InstData, &FxHashSet<Value>) -> bool,
) -> FxHashSet<Value> {
    let sources = function.inputs().into_iter().filter(|&(input, _)| is_source(input));
    let mut found: FxHashSet<_> =
        sources.map(|(_, value)| value).chain(function.params().iter().copied()).collect();
    loop {
        let known = found.len();
        for &block in cfg.order() {
            for (index, &param) in function.blocks[block].params.iter().enumerate() {
                if function.edges_to(cfg, block).any(|edge| found.contains(&edge.args[index])) {
                    found.insert(param);
                }
            }
            for inst in function.insts_of(block) {
                if is_fed(inst, &found) {
                    found.extend(&inst.results);
                }
            }
        }
        if found.len() == known {
            return found;
        }
    }
}
