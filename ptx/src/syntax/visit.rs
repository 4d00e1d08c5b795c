//! Walks over the syntax tree.
//!
//! Override the methods of [`Visitor`] for the nodes of interest. To go on into a node's children, call the
//! `walk_` function that the default method calls.

use super::ast::{
    Address, Annotation, Block, Function, InitialValue, Initializer, Instruction, Item, Module, Operand,
    Signature, Spanned, Statement, Variable,
};
use crate::Span;

/// Sees a tree's nodes in source order.
pub trait Visitor<'ast> {
    /// A directive at module scope.
    fn visit_item(&mut self, item: &'ast Item) {
        walk_item(self, item);
    }

    /// A function's declaration or definition.
    fn visit_function(&mut self, function: &'ast Function) {
        walk_function(self, function);
    }

    /// The results and parameters of a function or prototype.
    fn visit_signature(&mut self, signature: &'ast Signature) {
        walk_signature(self, signature);
    }

    /// A variable or parameter.
    fn visit_variable(&mut self, variable: &'ast Variable) {
        walk_variable(self, variable);
    }

    /// A body or a nested scope.
    fn visit_block(&mut self, block: &'ast Block) {
        walk_block(self, block);
    }

    /// A statement.
    fn visit_statement(&mut self, statement: &'ast Statement) {
        walk_statement(self, statement);
    }

    /// An instruction.
    fn visit_instruction(&mut self, instruction: &'ast Instruction) {
        walk_instruction(self, instruction);
    }

    /// An operand, or a part of one.
    fn visit_operand(&mut self, operand: &'ast Spanned<Operand>) {
        walk_operand(self, operand);
    }

    /// A hint or debugging information.
    fn visit_annotation(&mut self, _annotation: &'ast Annotation) {}

    /// A use of a name, with the span of the smallest node around it.
    fn visit_use(&mut self, _name: &'ast str, _span: Span) {}
}

/// Visits a module's items.
pub fn walk_module<'ast>(visitor: &mut (impl Visitor<'ast> + ?Sized), module: &'ast Module) {
    module.items.iter().for_each(|item| visitor.visit_item(item));
}

/// Visits what an item holds.
pub fn walk_item<'ast>(visitor: &mut (impl Visitor<'ast> + ?Sized), item: &'ast Item) {
    match item {
        Item::Function(function) => visitor.visit_function(function),
        Item::Variable(variable) => visitor.visit_variable(variable),
        Item::Alias { name, target } => {
            [name, target].into_iter().for_each(|name| visitor.visit_use(name, name.span))
        }
        Item::Annotation(annotation) => visitor.visit_annotation(annotation),
    }
}

/// Visits a function's signature and body.
pub fn walk_function<'ast>(visitor: &mut (impl Visitor<'ast> + ?Sized), function: &'ast Function) {
    visitor.visit_signature(&function.signature);
    function.body.iter().for_each(|body| visitor.visit_block(body));
}

/// Visits the results and then the parameters.
pub fn walk_signature<'ast>(visitor: &mut (impl Visitor<'ast> + ?Sized), signature: &'ast Signature) {
    signature
        .returns
        .iter()
        .chain(&signature.parameters)
        .for_each(|variable| visitor.visit_variable(variable));
}

/// Visits the names in a variable's initialiser.
pub fn walk_variable<'ast>(visitor: &mut (impl Visitor<'ast> + ?Sized), variable: &'ast Variable) {
    variable.initializer.iter().for_each(|initializer| walk_initializer(visitor, initializer));
}

fn walk_initializer<'ast>(visitor: &mut (impl Visitor<'ast> + ?Sized), initializer: &'ast Initializer) {
    match initializer {
        Initializer::Value(InitialValue::Address { name, .. }) => visitor.visit_use(name, name.span),
        Initializer::Value(_) => {}
        Initializer::List(elements) => elements.iter().for_each(|element| walk_initializer(visitor, element)),
    }
}

/// Visits a block's statements.
pub fn walk_block<'ast>(visitor: &mut (impl Visitor<'ast> + ?Sized), block: &'ast Block) {
    for statement in &block.statements {
        visitor.visit_statement(statement);
    }
}

/// Visits what a statement holds.
pub fn walk_statement<'ast>(visitor: &mut (impl Visitor<'ast> + ?Sized), statement: &'ast Statement) {
    match statement {
        Statement::Instruction(instruction) => visitor.visit_instruction(instruction),
        Statement::Label(_) => {}
        Statement::Variable(variable) => visitor.visit_variable(variable),
        Statement::Function(function) => visitor.visit_function(function),
        Statement::Block(block) => visitor.visit_block(block),
        Statement::CallPrototype { signature, .. } => visitor.visit_signature(signature),
        Statement::CallTargets { targets, .. } | Statement::BranchTargets { targets, .. } => {
            targets.iter().for_each(|target| visitor.visit_use(target, target.span));
        }
        Statement::Annotation(annotation) => visitor.visit_annotation(annotation),
    }
}

/// Visits an instruction's guard and operands.
pub fn walk_instruction<'ast>(visitor: &mut (impl Visitor<'ast> + ?Sized), instruction: &'ast Instruction) {
    instruction.guard.iter().for_each(|guard| visitor.visit_use(&guard.predicate, guard.predicate.span));
    instruction.operands.iter().for_each(|operand| visitor.visit_operand(operand));
}

/// Visits the names and operands within an operand.
pub fn walk_operand<'ast>(visitor: &mut (impl Visitor<'ast> + ?Sized), operand: &'ast Spanned<Operand>) {
    match &operand.node {
        Operand::Name(name) | Operand::Select(name, _) | Operand::Offset(name, _) => {
            visitor.visit_use(name, operand.span);
        }
        Operand::Constant(_) | Operand::Sink => {}
        Operand::Negate(inner) | Operand::Not(inner) => visitor.visit_operand(inner),
        Operand::Element(array, index) => {
            visitor.visit_use(array, operand.span);
            walk_address(visitor, index);
        }
        Operand::Address(address) => walk_address(visitor, address),
        Operand::Pair(pair) => pair.iter().for_each(|part| visitor.visit_operand(part)),
        Operand::Vector(parts) | Operand::List(parts) | Operand::Coordinates(parts) => {
            parts.iter().for_each(|part| visitor.visit_operand(part));
        }
    }
}

fn walk_address<'ast>(visitor: &mut (impl Visitor<'ast> + ?Sized), address: &'ast Address) {
    address.base.iter().for_each(|base| visitor.visit_use(base, base.span));
}
