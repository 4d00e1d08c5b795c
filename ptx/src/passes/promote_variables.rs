//! Turns mutable variables into SSA values, with block parameters at the live part of each one's iterated
//! dominance frontier.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Cfg, Dominators, postorder};
use crate::ir::{Block, Function, Op, Value, Values, Variable};

pub fn run(function: &mut Function) {
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let merged = merged_variables(function, &cfg, &dominators);

    let mut contents = Contents { dominators, latest: FxHashMap::default() };
    for &block in cfg.order() {
        for &variable in &merged[block] {
            let param = function.add_param(block, function.variables[variable]);
            contents.latest.insert((block, variable), param);
        }
    }
    function.rewrite(|builder, inst| match builder.function.insts[inst].op {
        Op::Get(variable) => {
            Some(Values::from_slice(&[contents.read(builder.function, builder.block, variable)]))
        }
        Op::Set(variable) => {
            contents.latest.insert((builder.block, variable), builder.function.insts[inst].args[0]);
            Some(Values::new())
        }
        _ => None,
    });
    function.extend_edges(&cfg, |builder, edge| {
        merged[edge.target]
            .iter()
            .map(|&variable| contents.read(builder.function, builder.block, variable))
            .collect()
    });
    function.variables.clear();
}

/// What each variable holds at the end of each block, as far as the blocks have been visited.
struct Contents {
    dominators: Dominators,
    latest: FxHashMap<(Block, Variable), Value>,
}

impl Contents {
    fn read(&mut self, function: &mut Function, block: Block, variable: Variable) -> Value {
        let mut dominators = std::iter::successors(Some(block), |&block| self.dominators.parent(block));
        let found = dominators.find_map(|block| self.latest.get(&(block, variable)).copied());
        let value = found.unwrap_or_else(|| function.constant(function.variables[variable], 0));
        self.latest.insert((block, variable), value);
        value
    }
}

/// The variables for which each block needs a parameter.
fn merged_variables(
    function: &Function,
    cfg: &Cfg,
    dominators: &Dominators,
) -> SecondaryMap<Block, Vec<Variable>> {
    let mut writers = SecondaryMap::<Variable, Vec<Block>>::new();
    let mut readers = SecondaryMap::<Variable, Vec<Block>>::new();
    for &block in cfg.order() {
        for inst in function.insts_of(block) {
            match inst.op {
                Op::Set(variable) if writers[variable].last() != Some(&block) => {
                    writers[variable].push(block)
                }
                Op::Get(variable) if writers[variable].last() != Some(&block) => {
                    readers[variable].push(block)
                }
                _ => {}
            }
        }
    }

    let frontiers = dominators.frontiers(cfg);
    let mut merged = SecondaryMap::<Block, Vec<Variable>>::new();
    for (variable, readers) in readers.iter().filter(|(_, readers)| !readers.is_empty()) {
        let written: FxHashSet<Block> = writers[variable].iter().copied().collect();
        let earlier = |block| cfg.predecessors(block).iter().copied().filter(|from| !written.contains(from));
        let live: FxHashSet<Block> = postorder(readers.iter().copied(), earlier).into_iter().collect();
        let joins = |block: Block| frontiers[block].iter().copied().filter(|join| live.contains(join));
        for join in postorder(writers[variable].iter().flat_map(|&block| joins(block)), joins) {
            merged[join].push(variable);
        }
    }
    merged
}
