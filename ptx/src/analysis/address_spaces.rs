//! Which state spaces a generic address can point into.
//!
//! A shared or local generic address starts at an [`Op::ToGeneric`], and is followed through arithmetic and
//! block parameters. Where we lose sight of one it has *escaped*, and may come back from any load or call.

use cranelift_entity::SecondaryMap;

use super::Cfg;
use crate::ir::{Binary, Block, Conversion, Function, InstData, Op, Space, Type, Unary, Value};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Spaces: u8 {
        /// A global address, or a plain number.
        const GLOBAL = 1;
        const SHARED = 2;
        const LOCAL = 4;
        /// Whatever has escaped.
        const ESCAPED = 8;

        const WINDOWS = Self::SHARED.bits() | Self::LOCAL.bits();
    }
}

impl Spaces {
    pub fn of(space: Space) -> Self {
        match space {
            Space::Shared => Self::SHARED,
            Space::Local => Self::LOCAL,
            Space::Global | Space::Param => Self::GLOBAL,
            Space::Generic => Self::GLOBAL | Self::WINDOWS,
        }
    }

    /// The space, if there is just one.
    pub fn only(self) -> Option<Space> {
        [Space::Global, Space::Shared, Space::Local].into_iter().find(|&space| Self::of(space) == self)
    }
}

pub struct AddressSpaces<'f> {
    function: &'f Function,
    values: SecondaryMap<Value, Spaces>,
    /// The windows of the addresses that escape from this function.
    pub escaped: Spaces,
}

const UNKNOWN: Spaces = Spaces::GLOBAL.union(Spaces::ESCAPED);

impl<'f> AddressSpaces<'f> {
    pub fn new(function: &'f Function) -> Self {
        let cfg = Cfg::new(function);
        let mut spaces = Self { function, values: SecondaryMap::new(), escaped: Spaces::empty() };
        function.params().iter().for_each(|&param| spaces.values[param] = UNKNOWN);
        while cfg.order().iter().fold(false, |changed, &block| spaces.visit(&cfg, block) | changed) {}
        spaces
    }

    /// The spaces of an address, given all that escapes anywhere in the kernel.
    pub fn of(&self, address: Value, escaped: Spaces) -> Spaces {
        let spaces = self.get(address);
        if spaces.contains(Spaces::ESCAPED) { (spaces - Spaces::ESCAPED) | escaped } else { spaces }
    }

    fn get(&self, value: Value) -> Spaces {
        let is_tracked = self.function.ty(value) == Type::I64 && !self.function.is_ambient(value);
        if is_tracked { self.values[value] } else { Spaces::GLOBAL }
    }

    fn visit(&mut self, cfg: &Cfg, block: Block) -> bool {
        let function = self.function;
        let mut changed = false;
        for edge in function.edges_to(cfg, block) {
            for (&param, &arg) in function.blocks[block].params.iter().zip(&edge.args) {
                changed |= self.widen(param, self.get(arg));
            }
        }
        for inst in function.insts_of(block) {
            let spaces = self.follow(inst).unwrap_or_else(|| {
                let is_access = inst.op.access().is_some();
                self.escape(&inst.args[usize::from(is_access)..]);
                UNKNOWN
            });
            inst.results.iter().for_each(|&result| changed |= self.widen(result, spaces));
        }
        self.escape(function.blocks[block].terminator.operands());
        changed
    }

    fn widen(&mut self, value: Value, spaces: Spaces) -> bool {
        let old = self.values[value];
        self.values[value] |= spaces;
        self.values[value] != old
    }

    fn escape(&mut self, values: &[Value]) {
        values.iter().for_each(|&value| self.escaped |= self.get(value) & Spaces::WINDOWS);
    }

    /// The spaces of an instruction's result, unless we lose sight of its arguments.
    fn follow(&self, inst: &InstData) -> Option<Spaces> {
        let of = |index: usize| self.get(inst.args[index]);
        let constant = || self.function.as_constant(inst.args[1]);
        Some(match inst.op {
            Op::ToGeneric(space) => Spaces::of(space),
            Op::Binary(Binary::Add | Binary::Sub) if of(1) == Spaces::GLOBAL => of(0),
            Op::Binary(Binary::Add) if of(0) == Spaces::GLOBAL => of(1),
            Op::Binary(Binary::Add | Binary::Sub) => of(0) | of(1) | Spaces::GLOBAL,
            // Aligning an address leaves its window alone.
            Op::Binary(Binary::Or) if constant()? >> 32 == 0 => of(0),
            Op::Binary(Binary::And) if !constant()? >> 32 == 0 => of(0),
            Op::Binary(Binary::Mul | Binary::Shl) if of(0) | of(1) == Spaces::GLOBAL => {
                // A high word that is shifted into place could be that of a window.
                if constant().is_some_and(|by| by == 32) { UNKNOWN } else { Spaces::GLOBAL }
            }
            Op::Select => of(1) | of(2),
            Op::Unary(Unary::AssumeGlobal)
            | Op::Compare(_)
            | Op::Convert(Conversion::ZeroExtend | Conversion::SignExtend | Conversion::Truncate) => {
                Spaces::GLOBAL
            }
            _ => return None,
        })
    }
}
