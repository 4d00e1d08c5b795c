//! The edits from which passes are made.

use std::mem;

use super::{Block, Builder, Edge, Function, Input, Inst, Terminator, Value, Values};
use crate::analysis::Cfg;

impl Function {
    /// Offers each instruction to `visit`, definitions before uses. If that returns values, they replace the
    /// instruction's results, and what it built replaces the instruction. Otherwise the instruction stays,
    /// after what was built. `visit` may add blocks.
    pub fn rewrite(&mut self, mut visit: impl FnMut(&mut Builder, Inst) -> Option<Values>) {
        for &block in Cfg::new(self).order() {
            self.rewrite_block(block, &mut visit);
        }
        self.resolve_aliases();
    }

    /// [`rewrite`](Self::rewrite) for one block, which leaves aliases behind.
    pub fn rewrite_block(
        &mut self,
        block: Block,
        mut visit: impl FnMut(&mut Builder, Inst) -> Option<Values>,
    ) {
        let insts = mem::take(&mut self.blocks[block].insts);
        let terminator = mem::take(&mut self.blocks[block].terminator);
        self.blocks[block].insts.reserve(insts.len());
        let mut builder = Builder::new(self, block);
        for inst in insts {
            builder.function.resolve_args(inst);
            builder.span = builder.function.insts[inst].span;
            let Some(replacements) = visit(&mut builder, inst) else {
                builder.append(inst);
                continue;
            };
            for (old, new) in builder.function.insts[inst].results.clone().into_iter().zip(replacements) {
                builder.function.replace(old, new);
            }
        }
        builder.terminate(terminator);
    }

    /// Offers each use in some blocks to `map`, which can build its replacement just before the user.
    pub fn map_uses(&mut self, blocks: &[Block], mut map: impl FnMut(&mut Builder, Value) -> Value) {
        for &block in blocks {
            let insts = mem::take(&mut self.blocks[block].insts);
            let mut terminator = mem::take(&mut self.blocks[block].terminator);
            let mut builder = Builder::new(self, block);
            for inst in insts {
                let args = mem::take(&mut builder.function.insts[inst].args);
                builder.function.insts[inst].args =
                    args.into_iter().map(|arg| map(&mut builder, arg)).collect();
                builder.append(inst);
            }
            terminator.map_uses(|value| map(&mut builder, value));
            builder.terminate(terminator);
        }
    }

    /// Replaces inputs by what `map` builds for them at the function's entry.
    pub fn map_inputs(&mut self, mut map: impl FnMut(&mut Builder, Input) -> Option<Value>) {
        let inputs = self.inputs();
        let replacements: Vec<_> = self.prepend(Block::ENTRY, |builder| {
            inputs.into_iter().filter_map(|(input, old)| Some((old, map(builder, input)?))).collect()
        });
        for (old, new) in replacements {
            self.replace(old, new);
        }
        self.resolve_aliases();
    }

    /// The edges that lead to a block.
    pub fn edges_to<'a>(&'a self, cfg: &'a Cfg, target: Block) -> impl Iterator<Item = &'a Edge> {
        let edges = cfg.predecessors(target).iter().flat_map(|&from| self.blocks[from].terminator.edges());
        edges.filter(move |edge| edge.target == target)
    }

    /// Drops the parameters of reachable blocks that `keep` rejects, and the arguments for them.
    pub fn retain_params(&mut self, cfg: &Cfg, keep: impl Fn(Value) -> bool) {
        for &block in cfg.order() {
            let mut terminator = mem::take(&mut self.blocks[block].terminator);
            for edge in terminator.edges_mut() {
                let mut params = self.blocks[edge.target].params.iter();
                edge.args.retain(|_| params.next().is_some_and(|&param| keep(param)));
            }
            self.blocks[block].terminator = terminator;
        }
        for &block in &cfg.order()[1..] {
            self.blocks[block].params.retain(|&param| keep(param));
        }
    }

    /// Gives each edge the further arguments that `extra` builds, at the end of its source, from the edge.
    pub fn extend_edges(&mut self, cfg: &Cfg, mut extra: impl FnMut(&mut Builder, &Edge) -> Vec<Value>) {
        for &block in cfg.order() {
            let mut terminator = mem::take(&mut self.blocks[block].terminator);
            let mut builder = Builder::new(self, block);
            for edge in terminator.edges_mut() {
                let args = extra(&mut builder, edge);
                edge.args.extend(args);
            }
            builder.terminate(terminator);
        }
    }

    /// Builds code that runs before everything else in a block. `build` may add blocks.
    pub fn prepend<T>(&mut self, block: Block, build: impl FnOnce(&mut Builder) -> T) -> T {
        let rest = mem::take(&mut self.blocks[block].insts);
        let terminator = mem::take(&mut self.blocks[block].terminator);
        let mut builder = Builder::new(self, block);
        let built = build(&mut builder);
        builder.function.blocks[builder.block].insts.extend(rest);
        builder.terminate(terminator);
        built
    }

    /// Puts a new, empty block on one of a block's edges.
    pub fn split_edge(&mut self, block: Block, index: usize) -> Block {
        let between = self.add_block();
        let edge = mem::replace(&mut self.blocks[block].terminator.edges_mut()[index], between.into());
        self.blocks[between].terminator = Terminator::Jump(edge);
        between
    }
}
