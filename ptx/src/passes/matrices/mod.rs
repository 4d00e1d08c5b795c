//! Builds the matrix operations from arithmetic and exchanges between lanes.
//!
//! A product takes hundreds of instructions, and a kernel may have hundreds of products. So operations become
//! functions: on a GPU those that are used often, and on a CPU all, with their operands in [shared memory](rows).

mod exchange;
mod movement;
mod product;
mod rows;

use rustc_hash::FxHashMap;

use self::exchange::Exchange;
use self::rows::Rows;
use super::inline::GROWTH_BUDGET;
use super::{Shape, simplify};
use crate::abi::Processor;
use crate::analysis::Cfg;
use crate::ir::*;

pub fn run(module: &mut Module, shape: Shape, processor: Processor) {
    let kernel = module.kernel();
    let operations: Vec<_> = (kernel.insts_in(Cfg::new(kernel).order()))
        .filter_map(|inst| if let Op::Matrix(operation) = inst.op { Some(operation) } else { None })
        .collect();
    if operations.is_empty() {
        return;
    }
    let rows = (processor == Processor::Cpu).then(|| Rows::reserve(&mut module.shared, shape, &operations));

    let mut routines = FxHashMap::default();
    for &operation in operations.iter().filter(|&&operation| operation != Matrix::Meet) {
        routines.entry(operation).or_insert_with(|| {
            let routine = routine(operation, rows);
            let copies = operations.iter().filter(|&&other| other == operation).count();
            let growth = routine.blocks[Block::ENTRY].insts.len() * (copies - 1);
            (rows.is_some() || growth > GROWTH_BUDGET).then(|| module.functions.push(routine))
        });
    }

    let mut contents = rows::Contents::default();
    module.kernel_mut().rewrite(|builder, inst| {
        let InstData { op: Op::Matrix(operation), args, .. } = builder.function.insts[inst].clone() else {
            return None;
        };
        Some(match (routines.get(&operation).copied().flatten(), rows) {
            (Some(routine), Some(rows)) => {
                rows.call(builder, &mut contents, routine, &args, &operation.results())
            }
            (Some(routine), None) => builder.emit(Op::Call(routine), &args, &operation.results()),
            (None, _) => build(builder, operation, &args, None),
        })
    });
    simplify::run(module.kernel_mut());
}

fn routine(operation: Matrix, rows: Option<Rows>) -> Function {
    let mut function = Function::new(Op::Matrix(operation).to_string());
    let mut builder = Builder::new(&mut function, Block::ENTRY);
    if let Some(rows) = rows {
        rows.serve(&mut builder, &operation.arguments(), |builder, args| {
            build(builder, operation, args, Some(rows))
        });
    } else {
        let params: Values =
            operation.arguments().iter().map(|&ty| builder.function.add_param(Block::ENTRY, ty)).collect();
        let results = build(&mut builder, operation, &params, None);
        builder.function.returns = operation.results();
        builder.terminate(Terminator::Return(results.to_vec()));
    }
    simplify::run(&mut function);
    function
}

fn build(builder: &mut Builder, operation: Matrix, args: &[Value], rows: Option<Rows>) -> Values {
    let exchange = &Exchange::new(builder, args, rows);
    match operation {
        Matrix::Meet => Values::new(),
        Matrix::Multiply(product) => product::multiply(builder, exchange, product, args),
        Matrix::MultiplyFour { a_by_rows, b_by_columns, c, d } => {
            product::multiply_four(builder, exchange, [a_by_rows, b_by_columns], [c, d], args)
        }
        Matrix::Load { tiles, transposed } => movement::load(builder, exchange, args[0], tiles, transposed),
        Matrix::Transpose => movement::transpose(builder, exchange, args[0]),
    }
}
