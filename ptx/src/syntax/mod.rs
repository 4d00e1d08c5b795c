//! PTX's syntax: a typed tree, a parser, a visitor and a printer.

pub mod ast;
mod constant;
mod declaration;
mod instruction;
mod keyword;
mod modifier;
mod opcode;
mod word;
