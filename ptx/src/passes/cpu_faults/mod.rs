//! Keeps code out of the shapes that Intel's CPU compiler gets wrong, a file for each fault.
//!
//! It runs last, because other passes add branches. [`strides`](super::strides) deals with the thread's index.

mod drift;
mod fixed_tests;
mod joins;
mod local_fills;
mod shortcuts;
mod switches;

use self::drift::Drift;
use self::fixed_tests::FixedTests;
use self::joins::Ties;
use self::shortcuts::Shortcut;
use super::{Shape, for_each_function};
use crate::analysis::{Cfg, Divergence, Dominators, Loops};
use crate::ir::{Function, Module};

pub fn run(module: &mut Module, shape: Shape) {
    local_fills::run(module);
    for_each_function(module, switches::run);
    for_each_function(module, |function| reveal_divergence(function, shape));
}

fn reveal_divergence(function: &mut Function, shape: Shape) {
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators).natural;
    let divergence = Divergence::new(function, &cfg, &dominators, &loops);
    let per_thread = joins::computed_per_thread(function, &cfg);
    let ties = Ties::new(function, &cfg, &divergence, &per_thread);
    let fixed_tests = FixedTests::all(function, &cfg, &divergence, &loops, &per_thread);
    let shortcuts = Shortcut::all(function, &cfg, &divergence, &loops);

    let mut drift = Drift::new(function, &loops, shape);
    fixed_tests.iter().for_each(|tests| tests.disguise(function, &mut drift));
    ties.build(function, &cfg, &mut drift);
    shortcuts.iter().for_each(|shortcut| shortcut.build(function, &mut drift));
    drift.finish(function);
}
