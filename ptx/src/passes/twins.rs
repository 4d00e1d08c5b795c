//! Recomputes addresses in another form. Each value on the way to an address gets a twin, through block
//! parameters too, and dead-code removal then takes whichever of the two is not needed.

use cranelift_entity::SecondaryMap;

use crate::analysis::Cfg;
use crate::ir::{Block, Builder, Function, InstData, Space, Type, Value};

pub type Twins = SecondaryMap<Value, Option<Value>>;

pub trait Mirror {
    /// The type of a value's twin, if it should have one.
    fn twin_type(&self, function: &Function, value: Value) -> Option<Type>;

    /// Builds the twin of an instruction's result from those of its arguments.
    fn derive(&self, builder: &mut Builder, twins: &Twins, inst: &InstData) -> Option<Value>;

    /// What serves as the twin of a value that has none.
    fn stand_in(&self, builder: &mut Builder, value: Value) -> Value;

    /// The address that an access should use.
    fn address(&self, builder: &mut Builder, twins: &Twins, space: Space, address: Value) -> Value;

    fn twin(&self, builder: &mut Builder, twins: &Twins, value: Value) -> Value {
        twins[value].unwrap_or_else(|| self.stand_in(builder, value))
    }
}

pub fn build(function: &mut Function, cfg: &Cfg, mirror: &impl Mirror) -> Twins {
    let mut twins = Twins::new();
    let mut mirrored = SecondaryMap::<Block, Vec<usize>>::new();
    for &block in &cfg.order()[1..] {
        for (index, param) in function.blocks[block].params.clone().into_iter().enumerate() {
            if let Some(ty) = mirror.twin_type(function, param) {
                twins[param] = Some(function.add_param(block, ty));
                mirrored[block].push(index);
            }
        }
    }
    function.rewrite(|builder, inst| {
        let data = builder.function.insts[inst].clone();
        if let Some(access) = data.op.access() {
            builder.function.insts[inst].args[0] =
                mirror.address(builder, &twins, access.space, data.args[0]);
        } else if let [result] = data.results[..]
            && mirror.twin_type(builder.function, result).is_some()
        {
            twins[result] = mirror.derive(builder, &twins, &data);
        }
        None
    });
    function.extend_edges(cfg, |builder, edge| {
        mirrored[edge.target].iter().map(|&index| mirror.twin(builder, &twins, edge.args[index])).collect()
    });
    twins
}
