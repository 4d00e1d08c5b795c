//! Which values are still needed where.

use cranelift_entity::SecondaryMap;

use super::Cfg;
use crate::ir::{Block, Function, Value};

pub struct Liveness {
    live_in: SecondaryMap<Block, Vec<Value>>,
    homes: SecondaryMap<Value, Option<Block>>,
}

impl Liveness {
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let mut homes = SecondaryMap::new();
        let mut users = SecondaryMap::<Value, Vec<Block>>::new();
        for &block in cfg.order() {
            function.definitions_in(block).for_each(|value| homes[value] = Some(block));
            function.uses_in(block).for_each(|value| users[value].push(block));
        }
        let mut live_in = SecondaryMap::<Block, Vec<Value>>::new();
        for (value, pending) in users.iter_mut() {
            let Some(home) = homes[value] else { continue };
            while let Some(block) = pending.pop() {
                if block != home && live_in[block].last() != Some(&value) {
                    live_in[block].push(value);
                    pending.extend(cfg.predecessors(block));
                }
            }
        }
        Self { live_in, homes }
    }

    /// The values of other blocks that are needed in this block or after it.
    pub fn live_in(&self, block: Block) -> &[Value] {
        &self.live_in[block]
    }

    /// The block that defines a value.
    pub fn home(&self, value: Value) -> Option<Block> {
        self.homes[value]
    }
}
