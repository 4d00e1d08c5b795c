//! Lowers a function's statements.

use std::ops::{Deref, DerefMut};

use super::scope::{Binding, Scope};
use super::{Instruction, Origin, Result, Unit, builtins, legacy};
use crate::ir::{Block, Builder, Function, Type, Variable};
use crate::syntax::ast::{self, Annotation, FunctionDirective, Statement};
use crate::{FunctionId, Program};

/// The state of lowering one function. It is also the builder of that function.
pub struct Lowering<'a> {
    builder: Builder<'a>,
    pub unit: &'a mut Unit,
    pub program: &'a Program,
    pub origin: Origin,
    pub id: FunctionId,
    /// The innermost is last.
    pub scopes: Vec<Scope<'a>>,
    /// Where the function's results are when it returns.
    pub results: Vec<(Binding<'a>, Vec<Type>)>,
    /// The condition code register's carry flag.
    pub carry: Variable,
    /// Whether `mov` has taken the address of one of a device function's own parameters.
    pub took_parameter_address: bool,
    /// Whether the function has an `alloca`.
    pub allocates: bool,
    /// Where a thread goes after a stray access.
    pub stray_exit: Option<Block>,
}

impl<'a> Deref for Lowering<'a> {
    type Target = Builder<'a>;

    fn deref(&self) -> &Builder<'a> {
        &self.builder
    }
}

impl<'a> DerefMut for Lowering<'a> {
    fn deref_mut(&mut self) -> &mut Builder<'a> {
        &mut self.builder
    }
}

pub fn lower(unit: &mut Unit, program: &Program, origin: Origin, id: FunctionId) -> Result<Function> {
    let body = program.body(id)?;
    let mut function = Function::new(program[id].name.as_str());
    function.is_lock_free =
        origin == Origin::Builtin && function.name.starts_with(builtins::LOCK_FREE_PREFIX);
    let mut builder = Builder::new(&mut function, Block::ENTRY);
    let carry = builder.variable(Type::Bool);
    let scopes = vec![Scope::default()];
    let mut lowering = Lowering {
        builder,
        unit,
        program,
        origin,
        id,
        scopes,
        results: Vec::new(),
        carry,
        took_parameter_address: false,
        allocates: false,
        stray_exit: None,
    };
    lowering.receive_parameters()?;
    lowering.statements(&body)?;
    lowering.return_to_caller()?;
    if let Some(stack) = lowering.unit.stack.filter(|_| lowering.allocates) {
        stack.restore_on_return(&mut function);
    }
    let applies_to_all =
        |directive: &_| matches!(directive, FunctionDirective::Pragma(hints) if forbids_unrolling(hints));
    if program[id].signature.directives.iter().any(applies_to_all) {
        function.blocks.values_mut().for_each(|block| block.stays_rolled = true);
    }
    Ok(function)
}

/// nvcc says this of what it has unrolled itself, and of the remainders. Intel's compilers would unroll both again.
fn forbids_unrolling(hints: &[String]) -> bool {
    hints.iter().any(|hint| hint == "nounroll")
}

impl<'a> Lowering<'a> {
    fn statements(&mut self, block: &'a ast::Block) -> Result {
        self.enter_scope(block)?;
        for statement in &block.statements {
            match statement {
                Statement::Instruction(instruction) => {
                    self.span = instruction.span;
                    self.guarded(instruction).map_err(|error| error.at(instruction.span))?;
                }
                Statement::Label(name) => {
                    let target = self.label(name)?;
                    self.jump(target);
                    self.block = target;
                }
                Statement::Variable(variable) => _ = self.declare(variable)?,
                Statement::Block(inner) => self.statements(inner)?,
                Statement::Annotation(Annotation::Pragma(hints)) if forbids_unrolling(hints) => {
                    self.builder.function.blocks[self.builder.block].stays_rolled = true;
                }
                Statement::Function(_)
                | Statement::CallPrototype { .. }
                | Statement::CallTargets { .. }
                | Statement::BranchTargets { .. }
                | Statement::Annotation(_) => {}
            }
        }
        self.scopes.pop();
        Ok(())
    }

    fn guarded(&mut self, ast: &ast::Instruction) -> Result {
        crate::support::check(ast)?;
        let mut after = None;
        if let Some(ast::Guard { predicate, negated }) = &ast.guard {
            let holds =
                self.read_name(predicate, ast::ScalarType::Pred).map_err(|error| error.at(predicate.span))?;
            let skips = if *negated { holds } else { self.not(holds) };
            let skip = *after.insert(self.function.add_block());
            self.jump_if(skips, skip);
        }
        let mut instruction = Instruction::new(ast, legacy::implied_modifiers(ast, &self.program[self.id]));
        self.instruction(&mut instruction)?;
        instruction.finish()?;
        if let Some(after) = after {
            self.jump(after);
            self.block = after;
        }
        Ok(())
    }
}
