//! Takes the lane out of a loop's counter that starts at it and steps by whole warps.
//!
//! What is left is the same in all lanes. So is the loop's test, if its limit is a multiple of the warp's size.

use rustc_hash::FxHashMap;

use super::simplify;
use crate::abi::WARP_SIZE;
use crate::analysis::Cfg;
use crate::ir::*;

pub fn run(kernel: &mut Function) {
    let cfg = Cfg::new(kernel);
    let mut replacements = FxHashMap::default();
    for &header in cfg.order() {
        let (&[preheader, latch], [_]) =
            (cfg.predecessors(header), &cfg.latches(header).collect::<Vec<_>>()[..])
        else {
            continue;
        };
        for (index, counter) in kernel.blocks[header].params.clone().into_iter().enumerate() {
            let incoming: Values = kernel.edges_to(&cfg, header).map(|edge| edge.args[index]).collect();
            let Some([previous, step]) = kernel.as_sum(incoming[1]) else { continue };
            if previous != counter || kernel.bounds(step).trailing_zeros < WARP_SIZE.ilog2() {
                continue;
            }
            let Some(start) = Builder::new(kernel, preheader).without_lane(incoming[0]) else { continue };
            let shared = kernel.add_param(header, Type::I32);
            kernel.assume_multiple(shared, WARP_SIZE);
            let next = Builder::new(kernel, latch).add(shared, step);
            for (from, arg) in [(preheader, start), (latch, next)] {
                let edges = kernel.blocks[from].terminator.edges_mut().iter_mut();
                edges.filter(|edge| edge.target == header).for_each(|edge| edge.args.push(arg));
            }
            let own = kernel.prepend(header, |builder| {
                let lane = builder.input(Input::Lane);
                builder.add(shared, lane)
            });
            replacements.insert(counter, own);
        }
    }
    if !replacements.is_empty() {
        kernel.map_uses(cfg.order(), |_, value| *replacements.get(&value).unwrap_or(&value));
        simplify::run(kernel);
    }
}
