//! What one function's body needs from the rest of the program.

use std::collections::{BTreeSet, HashMap};

use cranelift_entity::EntityRef;

use super::{FunctionId, Program, Symbol, VariableId};
use crate::syntax::ast::{self, Block, Instruction, Opcode, Operand, StateSpace};
use crate::syntax::visit::{self, Visitor};
use crate::{Error, Span};

#[derive(Debug, Default)]
pub(super) struct Summary {
    /// The module-scope names that it uses, and what they stand for, in the order of use.
    pub uses: Vec<Symbol>,
    /// The functions that it calls by name.
    pub callees: BTreeSet<FunctionId>,
    /// The functions that it names without calling them.
    pub taken: BTreeSet<FunctionId>,
    pub calls_indirectly: bool,
    /// Whether it has an `isspacep`, which depends on where the constants end.
    pub tests_spaces: bool,
    pub reads_grid_workspace: bool,
    pub fetches_textures: bool,
    /// The shared and local variables that it declares.
    pub allocations: Vec<Allocation>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Allocation {
    pub space: StateSpace,
    pub size: u64,
    pub align: u32,
}

impl Program {
    /// The summary of a function, which is empty if it has no body.
    pub(super) fn summary(&self, function: FunctionId) -> Result<&Summary, Error> {
        let summarize = || {
            let (summary, locals, declared) = Default::default();
            let mut reader = Reader { program: self, function, summary, locals, declared };
            if self[function].is_defined() {
                let body = self.body(function)?;
                visit::walk_signature(&mut reader, &self[function].signature);
                reader.visit_block(&body);
                return Ok(reader.summary);
            }
            Ok(Summary::default())
        };
        self[function].summary.get_or_init(summarize).as_ref().map_err(Error::clone)
    }
}

struct Reader<'ast> {
    program: &'ast Program,
    function: FunctionId,
    summary: Summary,
    /// The declarations in scope, by name or prefix: `None` for one variable, or a range's count.
    locals: HashMap<&'ast str, Vec<Option<u32>>>,
    /// The keys of `locals`, in the order of declaration.
    declared: Vec<&'ast str>,
}

impl Reader<'_> {
    /// The symbol that a name stands for here, unless a local variable hides it.
    fn resolve(&self, name: &str) -> Option<Symbol> {
        let symbol = self.program.resolve(self.function, name)?;
        let declarations = |name| self.locals.get(name).into_iter().flatten();
        let digits = name.trim_end_matches(|character: char| character.is_ascii_digit()).len();
        let in_range = (digits..name.len()).map(|at| name.split_at(at)).any(|(prefix, number)| {
            let index = number.parse::<u32>().ok().filter(|_| number == "0" || !number.starts_with('0'));
            index.is_some() && declarations(prefix).any(|&count| index < count)
        });
        (!in_range && !declarations(name).any(Option::is_none)).then_some(symbol)
    }
}

impl<'ast> Visitor<'ast> for Reader<'ast> {
    fn visit_block(&mut self, block: &'ast Block) {
        let outer = self.declared.len();
        visit::walk_block(self, block);
        for name in self.declared.drain(outer..) {
            self.locals.entry(name).or_default().pop();
        }
    }

    /// The parameters of prototypes and inner declarations are not in scope.
    fn visit_signature(&mut self, _: &'ast ast::Signature) {}

    fn visit_variable(&mut self, variable: &'ast ast::Variable) {
        self.locals.entry(&variable.name).or_default().push(variable.count);
        self.declared.push(&variable.name);
        let count = variable.count.unwrap_or(1) as usize;
        if let Some(first) = self.program.body_variable(variable) {
            let ids = (first.index()..first.index() + count).map(VariableId::new);
            self.summary.uses.extend(ids.map(Symbol::Variable));
        } else if matches!(variable.space, StateSpace::Shared | StateSpace::Local) {
            let (size, align) = (variable.size(), variable.alignment());
            let size = match variable.count {
                Some(count) => size.next_multiple_of(align.into()) * u64::from(count),
                None => size,
            };
            self.summary.allocations.push(Allocation { space: variable.space, size, align });
        }
    }

    fn visit_instruction(&mut self, instruction: &'ast Instruction) {
        self.summary.tests_spaces |= instruction.opcode == Opcode::Isspacep;
        self.summary.fetches_textures |= matches!(instruction.opcode, Opcode::Tex | Opcode::Tld4);
        match instruction.opcode {
            // A label can have the name of a function.
            Opcode::Bra => {}
            Opcode::Call => {
                let callee =
                    instruction.operands.iter().position(|operand| !matches!(operand.node, Operand::List(_)));
                for (index, operand) in instruction.operands.iter().enumerate() {
                    if Some(index) != callee {
                        self.visit_operand(operand);
                    } else if let Operand::Name(name) = &operand.node
                        && let Some(Symbol::Function(id)) = self.resolve(name)
                    {
                        self.summary.uses.push(Symbol::Function(id));
                        self.summary.callees.insert(id);
                    } else {
                        self.summary.calls_indirectly = true;
                    }
                }
            }
            _ => visit::walk_instruction(self, instruction),
        }
    }

    fn visit_use(&mut self, name: &'ast str, _: Span) {
        self.summary.reads_grid_workspace |= matches!(name, "%envreg1" | "%envreg2");
        if let Some(symbol) = self.resolve(name) {
            self.summary.uses.push(symbol);
            self.summary.taken.extend(symbol.function());
        }
    }
}
