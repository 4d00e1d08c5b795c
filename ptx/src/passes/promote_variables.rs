//! Turns mutable variables into SSA values, with block parameters at the live part of each one's iterated
//! dominance frontier.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::analysis::{Cfg, Dominators, postorder};
use crate::ir::{Block, Function, Op, Value, Values, Variable};

pub fn run(function: &mut Function) {
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let mut accesses = accesses(function, &cfg);
    // nvcc writes most registers once, before all reads.
    accesses
        .values_mut()
        .filter(|it| it.has_one_source(&dominators))
        .for_each(|it| *it = Accesses::default());
    let merged = merged_variables(&accesses, &cfg, &dominators);

    let mut contents =
        Contents { dominators, accesses, latest: FxHashMap::default(), only: SecondaryMap::new() };
    for &block in cfg.order() {
        for &variable in &merged[block] {
            let param = function.add_param(block, function.variables[variable]);
            contents.write(block, variable, param);
        }
    }
    function.rewrite(|builder, inst| match builder.function.insts[inst].op {
        Op::Get(variable) => {
            Some(Values::from_slice(&[contents.read(builder.function, builder.block, variable)]))
        }
        Op::Set(variable) => {
            contents.write(builder.block, variable, builder.function.insts[inst].args[0]);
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
    /// Empty for a variable whose last value is the only one that can be read.
    accesses: SecondaryMap<Variable, Accesses>,
    latest: FxHashMap<(Block, Variable), Value>,
    only: SecondaryMap<Variable, Option<Value>>,
}

impl Contents {
    fn write(&mut self, block: Block, variable: Variable, value: Value) {
        if self.accesses[variable].readers.is_empty() {
            self.only[variable] = Some(value);
        } else {
            self.latest.insert((block, variable), value);
        }
    }

    fn read(&mut self, function: &mut Function, block: Block, variable: Variable) -> Value {
        if let Some(value) = self.only[variable] {
            return value;
        }
        let mut dominators = std::iter::successors(Some(block), |&block| self.dominators.parent(block));
        let found = dominators.find_map(|block| self.latest.get(&(block, variable)).copied());
        let value = found.unwrap_or_else(|| function.constant(function.variables[variable], 0));
        self.latest.insert((block, variable), value);
        value
    }
}

#[derive(Clone, Default)]
struct Accesses {
    writers: SmallVec<[Block; 2]>,
    /// The blocks that read it before they write it.
    readers: SmallVec<[Block; 2]>,
}

impl Accesses {
    fn has_one_source(&self, dominators: &Dominators) -> bool {
        let &[writer] = &self.writers[..] else { return false };
        self.readers.iter().all(|&reader| reader != writer && dominators.dominates(writer, reader))
    }
}

fn accesses(function: &Function, cfg: &Cfg) -> SecondaryMap<Variable, Accesses> {
    let mut all = SecondaryMap::<Variable, Accesses>::new();
    for &block in cfg.order() {
        for inst in function.insts_of(block) {
            match inst.op {
                Op::Set(variable) if all[variable].writers.last() != Some(&block) => {
                    all[variable].writers.push(block)
                }
                Op::Get(variable) if all[variable].writers.last() != Some(&block) => {
                    all[variable].readers.push(block)
                }
                _ => {}
            }
        }
    }
    all
}

/// The variables for which each block needs a parameter.
fn merged_variables(
    accesses: &SecondaryMap<Variable, Accesses>,
    cfg: &Cfg,
    dominators: &Dominators,
) -> SecondaryMap<Block, Vec<Variable>> {
    let frontiers = dominators.frontiers(cfg);
    let mut merged = SecondaryMap::<Block, Vec<Variable>>::new();
    for (variable, Accesses { writers, readers }) in accesses.iter().filter(|(_, it)| !it.readers.is_empty())
    {
        let written: FxHashSet<Block> = writers.iter().copied().collect();
        let earlier = |block| cfg.predecessors(block).iter().copied().filter(|from| !written.contains(from));
        let live: FxHashSet<Block> = postorder(readers.iter().copied(), earlier).into_iter().collect();
        let joins = |block: Block| frontiers[block].iter().copied().filter(|join| live.contains(join));
        for join in postorder(writers.iter().flat_map(|&block| joins(block)), joins) {
            merged[join].push(variable);
        }
    }
    merged
}
