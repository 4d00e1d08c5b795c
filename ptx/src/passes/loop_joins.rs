//! Works around a fault in the vectoriser of Intel's CPU compiler.
//!
//! Where threads branch into two different loops and join again, it misses that they can bring different values.
//! If no such value is computed from the thread's index, all lanes get the first lane's. The compiler also makes
//! that shape itself, by copying a loop for each outcome of a test that does not change in it.

use rustc_hash::FxHashSet;

use super::{Shape, promote_variables};
use crate::analysis::{Cfg, Dominators, Liveness, Loop, Loops, Uniformity, Variance, dependents, postorder};
use crate::ir::*;

pub fn run(kernel: &mut Function, shape: Shape) {
    let cfg = Cfg::new(kernel);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg)).natural;
    if loops.is_empty() {
        return;
    }
    let (uniformity, liveness) = (Uniformity::new(kernel, &cfg, cfg.order()), Liveness::new(kernel, &cfg));
    let per_thread = computed_per_thread(kernel, &cfg);
    let edges = edges_to_joins(&cfg, &uniformity, &loops);
    let fixed_tests: Vec<_> = (loops.iter().rev())
        .filter(|the_loop| is_copied_at_risk(kernel, &cfg, &liveness, &per_thread, the_loop))
        .map(|the_loop| (the_loop, fixed_tests(kernel, &uniformity, the_loop)))
        .filter(|(_, tests)| !tests.is_empty())
        .collect();

    for (from, join) in edges {
        let mut terminator = std::mem::take(&mut kernel.blocks[from].terminator);
        let mut builder = Builder::new(kernel, from);
        let args = terminator
            .edges_mut()
            .iter_mut()
            .filter(|edge| edge.target == join)
            .flat_map(|edge| &mut edge.args);
        args.filter(|arg| !per_thread.contains(arg))
            .for_each(|arg| *arg = tie_to_thread(&mut builder, *arg, shape));
        builder.terminate(terminator);
    }
    if !fixed_tests.is_empty() {
        let drift = kernel.variables.push(Type::I32);
        fixed_tests.iter().for_each(|(the_loop, tests)| unfix(kernel, the_loop, tests, drift));
        promote_variables::run(kernel);
    }
}

/// The values that the vectoriser sees to differ between threads, whatever it makes of the branches.
fn computed_per_thread(kernel: &Function, cfg: &Cfg) -> FxHashSet<Value> {
    let is_index = |input| matches!(input, Input::ThreadIndex { axis: 0, .. } | Input::Lane);
    dependents(kernel, cfg, is_index, |inst, found| match inst.op {
        Op::Atomic(..) => true,
        Op::Subgroup(Collective::Ballot | Collective::Reduce(_)) => false,
        // A select may become a branch.
        op => inst.args.iter().skip(usize::from(op == Op::Select)).any(|arg| found.contains(arg)),
    })
}

/// For each divergent branch with a loop on both sides, the edges by which one side joins the other.
fn edges_to_joins(cfg: &Cfg, uniformity: &Uniformity, loops: &[Loop]) -> Vec<(Block, Block)> {
    let headers: FxHashSet<_> = loops.iter().map(|the_loop| the_loop.header).collect();
    let mut edges = Vec::new();
    for fork in uniformity.forks().filter(|_| headers.len() > 1) {
        let between: FxHashSet<_> =
            uniformity.between(fork).into_iter().filter(|&block| block != fork).collect();
        let onwards = |block| cfg.successors(block).iter().copied().filter(|next| between.contains(next));
        let side = |index: usize| {
            postorder(Some(cfg.successors(fork)[index]).filter(|first| between.contains(first)), onwards)
        };
        let [first, second] = [0, 1].map(|index| side(index).into_iter().collect::<FxHashSet<_>>());
        let has_own_loop =
            |side: &FxHashSet<Block>, other| side.difference(other).any(|block| headers.contains(block));
        if has_own_loop(&first, &second) && has_own_loop(&second, &first) {
            for &from in first.difference(&second) {
                let joins =
                    cfg.successors(from).iter().filter(|next| second.contains(next) || !first.contains(next));
                edges.extend(joins.map(|&join| (from, join)));
            }
        }
    }
    edges.sort();
    edges.dedup();
    edges
}

/// The same value, which now seems to depend on the thread.
fn tie_to_thread(builder: &mut Builder, value: Value, shape: Shape) -> Value {
    let (index, zero) = (builder.input(shape.innermost_index()), builder.input(Input::OpaqueZero));
    let never = builder.less(false, index, zero);
    let ty = builder.ty(value);
    let is_zero = builder.function.as_constant(value) == Some(0) && !matches!(ty, Type::Pointer(_));
    let other = builder.constant(ty, is_zero.into());
    builder.select(never, other, value)
}

/// Whether the loop may be copied, and the copies would leave values that seem the same in all threads.
fn is_copied_at_risk(
    kernel: &Function,
    cfg: &Cfg,
    liveness: &Liveness,
    per_thread: &FxHashSet<Value>,
    the_loop: &Loop,
) -> bool {
    let edges = the_loop.exiting(cfg).flat_map(|block| kernel.blocks[block].terminator.edges());
    let exits: Vec<_> = edges.filter(|edge| !the_loop.contains(edge.target)).collect();
    let is_made_inside = |&&value: &&Value| liveness.home(value).is_some_and(|home| the_loop.contains(home));
    let mut results = exits
        .iter()
        .flat_map(|exit| exit.args.iter().chain(liveness.live_in(exit.target).iter().filter(is_made_inside)));
    let synchronises = |inst: &InstData| matches!(inst.op, Op::Barrier | Op::Subgroup(_) | Op::Matrix(_));
    // Which exit was taken is a result too.
    (exits.len() > 1 || results.any(|result| !per_thread.contains(result)))
        && !kernel.insts_in(&the_loop.blocks).any(synchronises)
}

/// The conditions that differ between threads but not between iterations.
fn fixed_tests(kernel: &Function, uniformity: &Uniformity, the_loop: &Loop) -> FxHashSet<Value> {
    let changing =
        the_loop.changing_values(kernel, |op| op.is_pure() || matches!(op, Op::Load(_)) && !op.has_effect());
    let is_test = |value: &Value| {
        kernel.ty(*value) == Type::Bool && uniformity.of(*value) > Variance::None && !changing.contains(value)
    };
    // What follows from one will change with it. A second disguise could cancel the first.
    let mut derived = FxHashSet::<Value>::default();
    for inst in kernel.insts_in(&the_loop.blocks) {
        if inst.args.iter().any(|arg| is_test(arg) || derived.contains(arg)) {
            derived.extend(&inst.results);
        }
    }
    let used = the_loop.blocks.iter().flat_map(|&block| kernel.uses_in(block));
    used.filter(|value| is_test(value) && !derived.contains(value)).collect()
}

/// Makes the tests seem to change, by means of a variable that stays zero.
fn unfix(kernel: &mut Function, the_loop: &Loop, tests: &FxHashSet<Value>, drift: Variable) {
    // With a factor of its own for each, the outcome of one test tells nothing about another.
    let mut factor = 1;
    kernel.map_uses(&the_loop.blocks, |builder, value| {
        if !tests.contains(&value) {
            return value;
        }
        let drifted = builder.get(drift);
        factor += 2;
        let scaled = builder.mul(drifted, factor);
        let never = builder.less(true, scaled, 0);
        builder.xor(value, never)
    });
    kernel.prepend(the_loop.header, |builder| {
        let (before, zero) = (builder.get(drift), builder.input(Input::OpaqueZero));
        let after = builder.add(before, zero);
        builder.set(drift, after);
    });
}
