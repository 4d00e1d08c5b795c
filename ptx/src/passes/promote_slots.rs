//! Turns slots of local memory into variables where every access is at a known offset.
//!
//! This is what takes call arguments, which PTX passes in memory, back into registers.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::Cfg;
use crate::ir::*;

/// Bytes of a slot. They are aligned to their size, so two pieces are disjoint or one holds the other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Piece {
    slot: Slot,
    offset: u64,
    bytes: u32,
}

impl Piece {
    fn halves(self) -> [Self; 2] {
        let bytes = self.bytes / 2;
        [0, bytes].map(|skip| Self { offset: self.offset + u64::from(skip), bytes, ..self })
    }

    /// The larger pieces that hold this one.
    fn holders(self) -> impl Iterator<Item = Self> {
        let sizes = [2, 4, 8].into_iter().filter(move |&bytes| bytes > self.bytes);
        sizes.map(move |bytes| Self { offset: self.offset & !u64::from(bytes - 1), bytes, ..self })
    }
}

/// Returns whether any slot was promoted.
pub fn run(function: &mut Function) -> bool {
    let cfg = Cfg::new(function);
    let mut escapes = SecondaryMap::<Slot, bool>::new();
    let mut accessed = Vec::new();
    let mut escape = |values: &mut dyn Iterator<Item = Value>| {
        values.filter_map(|value| slot_address(function, value)).for_each(|(slot, _)| escapes[slot] = true);
    };
    for &block in cfg.order() {
        for inst in function.insts_of(block) {
            let pieces = pieces(function, inst);
            let is_address =
                inst.results.first().is_some_and(|&result| slot_address(function, result).is_some());
            escape(&mut inst.args[usize::from(is_address || pieces.is_some())..].iter().copied());
            accessed.extend(pieces.into_iter().flatten());
        }
        escape(&mut function.blocks[block].terminator.uses());
    }
    accessed.retain(|piece| !escapes[piece.slot]);
    if accessed.is_empty() {
        return false;
    }

    let split = accessed.iter().flat_map(|piece| piece.holders()).collect();
    let mut storage = Storage { split, variables: FxHashMap::default() };
    function.rewrite(|builder, inst| {
        let inst = builder.function.insts[inst].clone();
        let pieces = pieces(builder.function, &inst).filter(|pieces| !escapes[pieces[0].slot])?;
        for (&piece, &value) in pieces.iter().zip(&inst.args[1..]) {
            let bits = builder.bits(value);
            storage.write(builder, piece, bits);
        }
        let loaded = pieces.iter().zip(&inst.results).map(|(&piece, &result)| {
            let bits = storage.read(builder, piece);
            builder.bitcast(bits, builder.ty(result))
        });
        Some(loaded.collect())
    });
    true
}

fn slot_address(function: &Function, address: Value) -> Option<(Slot, u64)> {
    let (base, offset) = match function.producer(address) {
        Some((Op::Binary(Binary::Add), &[base, offset])) => (base, function.as_constant(offset)?),
        _ => (address, 0),
    };
    match function.as_input(base)? {
        Input::Slot(slot) => Some((slot, offset)),
        _ => None,
    }
}

/// What a load or store touches, if that is a well-aligned part of a slot.
fn pieces(function: &Function, inst: &InstData) -> Option<Vec<Piece>> {
    let data = match inst.op {
        Op::Load(Access { space: Space::Local, .. }) => &inst.results[..],
        Op::Store(Access { space: Space::Local, .. }) => &inst.args[1..],
        _ => return None,
    };
    let (slot, start) = slot_address(function, inst.args[0])?;
    let bytes = function.ty(data[0]).bytes();
    let end = start + u64::from(bytes) * data.len() as u64;
    let offsets = (start..end).step_by(bytes as usize);
    (start.is_multiple_of(bytes.into()) && end <= function.slots[slot].size)
        .then(|| offsets.map(|offset| Piece { slot, offset, bytes }).collect())
}

struct Storage {
    /// The pieces that are kept as their two halves, because something accesses less than all of them.
    split: FxHashSet<Piece>,
    variables: FxHashMap<Piece, Variable>,
}

impl Storage {
    fn variable(&mut self, builder: &mut Builder, piece: Piece) -> Variable {
        *self.variables.entry(piece).or_insert_with(|| builder.variable(Type::integer(piece.bytes)))
    }

    fn read(&mut self, builder: &mut Builder, piece: Piece) -> Value {
        if self.split.contains(&piece) {
            let halves = piece.halves().map(|half| self.read(builder, half));
            return builder.concat(&halves);
        }
        let variable = self.variable(builder, piece);
        builder.get(variable)
    }

    fn write(&mut self, builder: &mut Builder, piece: Piece, bits: Value) {
        if self.split.contains(&piece) {
            let halves = builder.split(bits, builder.ty(bits).halved());
            return piece
                .halves()
                .into_iter()
                .zip(halves)
                .for_each(|(half, bits)| self.write(builder, half, bits));
        }
        let variable = self.variable(builder, piece);
        builder.set(variable, bits);
    }
}
