//! Turns global addresses into pointers.
//!
//! Intel's compilers do far better with a pointer argument plus an offset than with an integer that is cast
//! at the access. So each global address gets a twin that is built the same way from pointers, and dead-code
//! removal takes whichever of the two is not needed.

use cranelift_entity::SecondaryMap;

use super::simplify;
use crate::analysis::Cfg;
use crate::ir::*;

const GLOBAL: Type = Type::Pointer(Space::Global);

pub fn run(function: &mut Function) {
    let cfg = Cfg::new(function);
    let mut twins = Twins { roles: roles(function, &cfg), pointers: SecondaryMap::new() };
    let mut merged = SecondaryMap::<Block, Vec<usize>>::new();
    for &block in &cfg.order()[1..] {
        for (index, param) in function.blocks[block].params.clone().into_iter().enumerate() {
            if role(function, &twins.roles, param) != Role::Offset {
                twins.pointers[param] = Some(function.add_param(block, GLOBAL));
                merged[block].push(index);
            }
        }
    }
    function.rewrite(|builder, inst| {
        let InstData { op, args, results, .. } = builder.function.insts[inst].clone();
        if op.access().is_some_and(|access| access.space == Space::Global) {
            builder.function.insts[inst].args[0] = twins.global(builder, args[0]);
        } else if let [result] = results[..] {
            twins.pointers[result] = twins.derive(builder, op, &args, result);
        }
        None
    });
    function.extend_edges(&cfg, |builder, edge| {
        merged[edge.target].iter().map(|&index| twins.global(builder, edge.args[index])).collect()
    });
    function.rewrite(|builder, inst| {
        let InstData { op, args, .. } = &builder.function.insts[inst];
        (*op == Op::Unary(Unary::AssumeGlobal)).then(|| args.clone())
    });
    simplify::run(function);
}

/// The part that a value seems to play in an address. It decides which side of a sum is the base.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Offset,
    Unknown,
    Base,
}

type Roles = SecondaryMap<Value, Option<Role>>;

fn role(function: &Function, roles: &Roles, value: Value) -> Role {
    match function.definition(value) {
        _ if function.ty(value) != Type::I64 => Role::Offset,
        Definition::Constant(_) => Role::Offset,
        Definition::Input(Input::ModuleData(_) | Input::ParameterBlock(_)) => Role::Base,
        _ => roles[value].unwrap_or(Role::Unknown),
    }
}

/// A loop's parameter is judged by the value that enters the loop.
fn roles(function: &Function, cfg: &Cfg) -> Roles {
    let mut roles = Roles::new();
    for &block in cfg.order() {
        for (index, &param) in function.blocks[block].params.iter().enumerate() {
            let incoming = function.edges_to(cfg, block).map(|edge| edge.args[index]);
            let known = incoming.filter(|&arg| function.is_ambient(arg) || roles[arg].is_some());
            roles[param] = Some(known.map(|arg| role(function, &roles, arg)).max().unwrap_or(Role::Unknown));
        }
        for inst in function.insts_of(block) {
            let of = |index: usize| role(function, &roles, inst.args[index]);
            let role = match inst.op {
                Op::Unary(Unary::AssumeGlobal) => Role::Base,
                Op::Binary(Binary::Add) => of(0).max(of(1)),
                Op::Binary(Binary::Sub) if of(0) > of(1) || of(0) == Role::Offset => of(0),
                Op::Select => of(1).max(of(2)),
                Op::Binary(Binary::Mul | Binary::Shl)
                | Op::Convert(Conversion::ZeroExtend | Conversion::SignExtend) => Role::Offset,
                _ => Role::Unknown,
            };
            inst.results.iter().for_each(|&result| roles[result] = Some(role));
        }
    }
    roles
}

struct Twins {
    roles: Roles,
    pointers: SecondaryMap<Value, Option<Value>>,
}

impl Twins {
    /// The twin of an instruction's result, if it can be built from the twin of an argument.
    fn derive(&self, builder: &mut Builder, op: Op, args: &[Value], result: Value) -> Option<Value> {
        let role = |value| role(builder.function, &self.roles, value);
        let (base, bytes) = match (op, args) {
            _ if role(result) == Role::Offset => return None,
            (Op::Unary(Unary::AssumeGlobal), &[address]) => return Some(self.global(builder, address)),
            (Op::Select, &[condition, a, b]) => {
                let (a, b) = (self.global(builder, a), self.global(builder, b));
                return Some(builder.select(condition, a, b));
            }
            (Op::Binary(Binary::Add), &[a, b]) if role(a) > role(b) => (a, b),
            (Op::Binary(Binary::Add), &[a, b]) if role(a) < role(b) => (b, a),
            (Op::Binary(Binary::Sub), &[a, b]) if role(a) > role(b) => (a, builder.negate(b)),
            _ => return None,
        };
        let base = self.global(builder, base);
        Some(builder.offset(base, bytes))
    }

    fn global(&self, builder: &mut Builder, address: Value) -> Value {
        match builder.function.as_input(address) {
            Some(Input::Parameter { offset, .. }) => builder.input(Input::Parameter { offset, ty: GLOBAL }),
            Some(Input::ModuleData(_)) => builder.input(Input::ModuleData(GLOBAL)),
            Some(Input::ParameterBlock(_)) => builder.input(Input::ParameterBlock(GLOBAL)),
            _ => self.pointers[address]
                .unwrap_or_else(|| builder.convert(Conversion::ToPointer, address, GLOBAL)),
        }
    }
}
