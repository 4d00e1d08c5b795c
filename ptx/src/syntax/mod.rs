//! PTX's syntax: a typed tree, a parser, a visitor and a printer.

pub mod ast;
mod constant;
mod declaration;
mod instruction;
mod keyword;
mod modifier;
mod opcode;
pub(crate) mod parser;
mod print;
pub mod visit;
mod word;

pub use parser::{MAX_NESTING, MAX_RANGE_BYTES, MAX_VARIABLE_BYTES, parse};
