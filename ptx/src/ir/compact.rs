//! Renumbers what is left of a function, so that later passes work on dense tables.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, packed_option::PackedOption};

use super::{Block, BlockData, Definition, Function, Inst, Value};
use crate::analysis::Cfg;

impl Function {
    /// Drops the blocks, instructions and values that the entry does not reach. No old number stays valid.
    pub fn compact(&mut self) {
        let cfg = Cfg::new(self);
        let mut values = PrimaryMap::<Value, _>::new();
        let mut renumbered = SecondaryMap::<Value, PackedOption<Value>>::with_capacity(self.values.len());
        for (old, &data) in self.values.iter().filter(|&(old, _)| self.is_ambient(old)) {
            renumbered[old] = values.push(data).into();
        }
        self.interned.values_mut().for_each(|value| *value = renumbered[*value].unwrap());

        let mut insts = PrimaryMap::<Inst, _>::with_capacity(self.size());
        let mut blocks = PrimaryMap::<Block, BlockData>::with_capacity(cfg.order().len());
        // In this order, definitions come before uses.
        for &block in cfg.order() {
            let mut data = std::mem::take(&mut self.blocks[block]);
            for param in &mut data.params {
                renumbered[*param] = values.push(self.values[*param]).into();
                *param = renumbered[*param].unwrap();
            }
            for inst in &mut data.insts {
                let (mut moved, new) = (self.insts[*inst].clone(), insts.next_key());
                moved.args.iter_mut().for_each(|arg| *arg = renumbered[*arg].unwrap());
                for result in &mut moved.results {
                    let copy = values.push(self.values[*result]);
                    values[copy].definition = Definition::Result(new);
                    (renumbered[*result], *result) = (copy.into(), copy);
                }
                *inst = insts.push(moved);
            }
            data.terminator.map_uses(|value| renumbered[value].unwrap());
            let edges = data.terminator.edges_mut().iter_mut();
            edges.for_each(|edge| edge.target = Block::new(cfg.position(edge.target)));
            blocks.push(data);
        }
        (self.blocks, self.insts, self.values) = (blocks, insts, values);
    }
}
