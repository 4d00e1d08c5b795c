//! The IR's text form. Blocks and values are numbered in the order of printing, so that the text changes
//! only when the code does.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use super::*;
use crate::analysis::{CallGraph, Cfg};

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.form != Form::Direct {
            writeln!(f, "form {}", mnemonic(self.form))?;
        }
        for &func in CallGraph::new(self).callees_first().iter().rev() {
            write!(f, "{func} {}", self.functions[func])?;
        }
        Ok(())
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let cfg = Cfg::new(self);
        let values = cfg.order().iter().flat_map(|&block| self.definitions_in(block)).zip(0..).collect();
        let names = Names { function: self, cfg: &cfg, values };
        write!(f, "{}", self.name)?;
        if !self.returns.is_empty() {
            write!(f, " -> {}", list(&self.returns, Type::to_string))?;
        }
        writeln!(f, " {{")?;
        for &block in cfg.order() {
            let BlockData { params, terminator, stays_rolled, .. } = &self.blocks[block];
            let label = names.block(block, list(params, |&param| names.declaration(param)));
            writeln!(f, "{label}:{}", if *stays_rolled { " rolled" } else { "" })?;
            for inst in self.insts_of(block) {
                writeln!(f, "    {}", names.instruction(inst).trim_end())?;
            }
            writeln!(f, "    {}", names.terminator(terminator).trim_end())?;
        }
        writeln!(f, "}}")
    }
}

struct Names<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    values: HashMap<Value, usize>,
}

impl Names<'_> {
    fn value(&self, value: Value) -> String {
        match (self.function.definition(value), self.function.ty(value)) {
            (Definition::Constant(bits), Type::Bool) => (bits == 1).to_string(),
            (Definition::Constant(bits), ty) if ty.is_integer() => ty.signed(bits).to_string(),
            (Definition::Constant(bits), _) => format!("{bits:#x}"),
            (Definition::Input(input), _) => input.to_string(),
            _ => self.values.get(&value).map_or("undefined".to_owned(), |number| format!("v{number}")),
        }
    }

    fn values(&self, values: &[Value]) -> String {
        list(values, |&value| self.value(value))
    }

    fn declaration(&self, value: Value) -> String {
        format!("{}: {}", self.value(value), self.function.ty(value))
    }

    fn block(&self, block: Block, values: String) -> String {
        let number = self.cfg.position(block);
        if values.is_empty() { format!("block{number}") } else { format!("block{number}({values})") }
    }

    fn instruction(&self, inst: &InstData) -> String {
        let results = list(&inst.results, |&result| self.declaration(result));
        let equals = if results.is_empty() { "" } else { " = " };
        format!("{results}{equals}{} {}", inst.op, self.values(&inst.args))
    }

    fn terminator(&self, terminator: &Terminator) -> String {
        let edges = list(terminator.edges(), |edge| self.block(edge.target, self.values(&edge.args)));
        match terminator {
            Terminator::Jump(_) => format!("jump {edges}"),
            Terminator::Branch(condition, _) => format!("branch {}, {edges}", self.value(*condition)),
            Terminator::Return(values) => format!("return {}", self.values(values)),
            Terminator::Exit => "exit".to_owned(),
        }
    }
}

fn list<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(", ")
}

/// `FloatToFloat(NearestEven)` as `float_to_float.nearest_even`.
fn mnemonic(item: impl fmt::Debug) -> String {
    let debug = format!("{item:?}");
    let words = debug.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(heck::ToSnakeCase::to_snake_case).collect::<Vec<_>>().join(".")
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&match *self {
            Self::Unary(op) => mnemonic(op),
            Self::Binary(op) => mnemonic(op),
            Self::Compare(op) => mnemonic(op),
            Self::Convert(Conversion::IntToFloat { signed, rounding }) => {
                format!("{}_to_float.{}", sign(signed), mnemonic(rounding))
            }
            Self::Convert(Conversion::FloatToInt { signed }) => format!("float_to_{}", sign(signed)),
            Self::Convert(conversion) => mnemonic(conversion),
            Self::Load(access) => format!("load.{access}"),
            Self::Store(access) => format!("store.{access}"),
            Self::Atomic(op, access) => format!("atomic.{}.{access}", mnemonic(op)),
            Self::NamedBarrier { wait } => format!("named_barrier.{}", if wait { "wait" } else { "arrive" }),
            other => mnemonic(other),
        })
    }
}

fn sign(signed: bool) -> &'static str {
    if signed { "signed" } else { "unsigned" }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&match self.consistency {
            Consistency::Weak => mnemonic(self.space),
            Consistency::ReadOnly | Consistency::Volatile => mnemonic((self.space, self.consistency)),
            Consistency::Atomic(ordering, scope) => mnemonic((self.space, ordering, scope)),
        })
    }
}

impl Display for Input {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let letter = |axis: u8| char::from(b'x' + axis);
        match *self {
            Self::ThreadIndex { axis, .. } => write!(f, "%thread_index.{}", letter(axis)),
            Self::Warp { .. } => write!(f, "%warp"),
            Self::BlockSize(axis) => write!(f, "%block_size.{}", letter(axis)),
            Self::BlockIndex(axis) => write!(f, "%block_index.{}", letter(axis)),
            Self::GridSize(axis) => write!(f, "%grid_size.{}", letter(axis)),
            Self::Parameter { offset, .. } => write!(f, "%parameter.{offset}"),
            Self::ParameterBlock(_) => write!(f, "%parameter_block"),
            Self::ModuleData(_) => write!(f, "%module_data"),
            Self::Slot(slot) => write!(f, "%{slot}"),
            other => write!(f, "%{}", mnemonic(other)),
        }
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&mnemonic(self))
    }
}
