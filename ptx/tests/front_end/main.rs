//! Tests of everything between an image's bytes and a linked program.

mod diagnostics;
mod expressions;
mod image;
mod link;
mod reach;
mod robustness;
mod syntax;

use ptx::syntax::ast::{Instruction, Item, Module, Statement};
use ptx::{Error, Program, Source};

/// Every form of the grammar, in one module.
const GRAMMAR: &str = include_str!("grammar.ptx");

const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

/// A module of these items, whose first is on line 4.
fn module(items: &str) -> String {
    format!("{HEADER}{items}")
}

/// A kernel `k` of these statements.
fn kernel(statements: &str) -> String {
    format!(".entry k() {{\n{statements}\n}}\n")
}

fn parse(text: &str) -> Result<Module, Error> {
    ptx::syntax::parse(&Source::new("test.ptx", text))
}

/// Links modules of these items, named `a.ptx`, `b.ptx` and so on.
fn link(modules: &[&str]) -> Result<Program, Error> {
    let source = |(letter, items): (char, &&str)| Source::new(format!("{letter}.ptx"), module(items));
    Program::link(('a'..).zip(modules).map(source).collect())
}

fn instruction(text: &str) -> Instruction {
    if let Item::Function(kernel) = parse(&module(&kernel(text))).unwrap().items.remove(0)
        && let Statement::Instruction(instruction) = kernel.body.unwrap().statements.remove(0)
    {
        return instruction;
    }
    panic!("not an instruction: {text}")
}
