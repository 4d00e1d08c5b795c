//! Turns global addresses into pointers.
//!
//! Intel's compilers do far better with a pointer argument plus an offset than with an integer that is cast
//! at the access. So each global address gets a [twin](twins) that is built the same way from pointers.

use cranelift_entity::SecondaryMap;

use super::simplify;
use super::twins::{self, Mirror, Twins};
use crate::analysis::Cfg;
use crate::ir::*;

const GLOBAL: Type = Type::Pointer(Space::Global);

pub fn run(function: &mut Function) {
    let cfg = Cfg::new(function);
    let pointers = Pointers { roles: roles(function, &cfg) };
    twins::build(function, &cfg, &pointers);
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

struct Pointers {
    roles: Roles,
}

impl Mirror for Pointers {
    fn twin_type(&self, function: &Function, value: Value) -> Option<Type> {
        (role(function, &self.roles, value) != Role::Offset).then_some(GLOBAL)
    }

    fn derive(&self, builder: &mut Builder, twins: &Twins, inst: &InstData) -> Option<Value> {
        let role = |value| role(builder.function, &self.roles, value);
        let (base, bytes) = match (inst.op, &inst.args[..]) {
            (Op::Unary(Unary::AssumeGlobal), &[address]) => return Some(self.twin(builder, twins, address)),
            (Op::Select, &[condition, a, b]) => {
                let (a, b) = (self.twin(builder, twins, a), self.twin(builder, twins, b));
                return Some(builder.select(condition, a, b));
            }
            (Op::Binary(Binary::Add), &[a, b]) if role(a) > role(b) => (a, b),
            (Op::Binary(Binary::Add), &[a, b]) if role(a) < role(b) => (b, a),
            (Op::Binary(Binary::Sub), &[a, b]) if role(a) > role(b) => (a, builder.negate(b)),
            _ => return None,
        };
        let base = self.twin(builder, twins, base);
        Some(builder.offset(base, bytes))
    }

    fn stand_in(&self, builder: &mut Builder, address: Value) -> Value {
        match builder.function.as_input(address) {
            Some(Input::Parameter { offset, .. }) => builder.input(Input::Parameter { offset, ty: GLOBAL }),
            Some(Input::ModuleData(_)) => builder.input(Input::ModuleData(GLOBAL)),
            Some(Input::ParameterBlock(_)) => builder.input(Input::ParameterBlock(GLOBAL)),
            _ => builder.convert(Conversion::ToPointer, address, GLOBAL),
        }
    }

    fn address(&self, builder: &mut Builder, twins: &Twins, space: Space, address: Value) -> Value {
        if space == Space::Global { self.twin(builder, twins, address) } else { address }
    }
}
