//! Finds the comments with which rust-cuda marks pointers to constants. See [`Pointee`](crate::abi::Pointee).

use std::collections::HashMap;

use super::{FunctionId, Program};
use crate::syntax::ast::{Instruction, Opcode, Operand};
use crate::syntax::visit::Visitor;
use crate::{Error, Span};

const OPENING: &str = "// <rust-cuda-ptx-jit-const-load-";
const CLOSING: &str = "> //";

/// A load of the start of the struct that a parameter points to.
pub(crate) struct Mark {
    pub parameter: u32,
    pub load: Span,
}

impl Program {
    /// The marks in a kernel and in the functions that it can call.
    pub(crate) fn marks(&self, kernel: FunctionId) -> Result<Vec<Mark>, Error> {
        let mut marks = Vec::new();
        for (id, _) in self.reachable(kernel)? {
            let (source, Some(body)) = (&self.sources[self[id].source], self[id].body) else { continue };
            let text = source.slice(body.span);
            if !text.contains(OPENING) {
                continue;
            }
            let (block, mut writes) = (self.body(id)?, Writes::default());
            writes.visit_block(&block);
            for (offset, _) in text.match_indices(OPENING) {
                let start = body.span.range().start + offset;
                let fail =
                    |message: String| Error::invalid(message).at(source.span(start..start + OPENING.len()));
                let (register, parameter) = parse(&text[offset + OPENING.len()..]).ok_or_else(|| {
                    fail(format!("a mark is written `{OPENING}REGISTER-PARAMETER{CLOSING}`"))
                })?;
                let mut earlier = writes.0.get(register).into_iter().flatten();
                let load = earlier.rfind(|write| write.span.range().start < start).filter(|write| {
                    write.opcode == Opcode::Ld
                        && matches!(&write.operands[..], [_, from] if is_plain_address(&from.node))
                });
                let load = load.ok_or_else(|| {
                    fail(format!("this mark must follow `ld.global.u32 {register}, [base]`"))
                })?;
                marks.push(Mark { parameter, load: load.span });
            }
        }
        Ok(marks)
    }
}

fn parse(rest: &str) -> Option<(&str, u32)> {
    let (register, parameter) = rest.lines().next()?.split_once(CLOSING)?.0.rsplit_once('-')?;
    Some((register, parameter.parse().ok()?))
}

fn is_plain_address(operand: &Operand) -> bool {
    matches!(operand, Operand::Address(address) if address.offset == 0)
}

/// The instructions that have each register as their first operand, in order.
#[derive(Default)]
struct Writes<'ast>(HashMap<&'ast str, Vec<&'ast Instruction>>);

impl<'ast> Visitor<'ast> for Writes<'ast> {
    fn visit_instruction(&mut self, instruction: &'ast Instruction) {
        if let Some(Operand::Name(register)) = instruction.operands.first().map(|operand| &operand.node) {
            self.0.entry(register).or_default().push(instruction);
        }
    }
}
