//! Gives each texture fetch a copy of the [routine](Module::fetch) that holds only what it needs.
//!
//! The instruction's form is always a constant. So is the texture's mode, if its handle is a parameter that
//! [`Options::textures`](crate::abi::Options::textures) describes.

use rustc_hash::FxHashMap;

use super::{inline, optimise, simplify};
use crate::abi::texture::mode;
use crate::analysis::{CallGraph, Cfg};
use crate::ir::*;

/// The routine's parameters that become constants. The handle precedes them.
const MODE: usize = 1;
const FORM: usize = 2;

/// How many fetches of unknown mode a function may inline. Each is some ten times the size of a known one.
const MAX_GENERAL_COPIES: usize = 8;

pub fn run(module: &mut Module, textures: &[(u32, u32)]) {
    let Some(routine) = module.fetch else { return };
    let graph = CallGraph::new(module);
    let mut copies = FxHashMap::default();
    for &func in graph.callees_first().iter().filter(|&&func| graph.callees(func).contains(&routine)) {
        let mut function = std::mem::replace(&mut module.functions[func], Function::new(""));
        simplify::run(&mut function);
        let is_general = |inst: &&InstData| {
            inst.op == Op::Call(routine) && known_mode(&function, inst, textures).is_none()
        };
        let inlines_all =
            function.insts_in(Cfg::new(&function).order()).filter(is_general).count() <= MAX_GENERAL_COPIES;
        function.rewrite(|builder, inst| {
            let call = Some(&builder.function.insts[inst]).filter(|call| call.op == Op::Call(routine))?;
            let (mode, form) = (
                known_mode(builder.function, call, textures),
                builder.function.as_constant(call.args[FORM])?,
            );
            let copy = *copies.entry((mode, form)).or_insert_with(|| {
                let copy = specialise(&module.functions[routine], mode.unwrap_or(mode::UNKNOWN), form);
                module.functions.push(copy)
            });
            builder.function.insts[inst].op = Op::Call(copy);
            (inlines_all || mode.is_some()).then(|| inline::inline(builder, inst, &module.functions[copy]))
        });
        optimise(&mut function);
        module.functions[func] = function;
    }
}

fn known_mode(function: &Function, call: &InstData, textures: &[(u32, u32)]) -> Option<u32> {
    let Input::Parameter { offset, .. } = function.as_input(function.resolve(call.args[0]))? else {
        return None;
    };
    textures.iter().find(|&&(known, _)| known == offset).map(|&(_, mode)| mode)
}

fn specialise(routine: &Function, mode: u32, form: u64) -> Function {
    let mut copy = routine.clone();
    let (blocks, params) = (Cfg::new(&copy).order().to_vec(), copy.params().to_vec());
    copy.map_uses(&blocks, |builder, value| match value {
        _ if value == params[MODE] => builder.i32(mode),
        _ if value == params[FORM] => builder.constant(Type::I32, form),
        _ => value,
    });
    simplify::run(&mut copy);
    copy
}
