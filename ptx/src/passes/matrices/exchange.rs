//! Lets lanes read each other's arguments.
//!
//! A GPU shuffles. A CPU loads them from their [rows](super::rows), and for the patterns of a product it need not
//! gather: a few plain loads and selects serve.

use super::rows::{self, Rows};
use crate::ir::*;

pub struct Exchange {
    /// The words of the arguments, each after the argument that it is from.
    words: Vec<(Value, Value)>,
    rows: Option<Rows>,
    pub lane: Value,
    /// The line of a tile that the lane has part of.
    pub line: Value,
    /// The lane's position in its quad.
    pub position: Value,
}

impl Exchange {
    pub fn new(builder: &mut Builder, args: &[Value], rows: Option<Rows>) -> Self {
        let lane = builder.input(Input::Lane);
        let (line, position) = builder.place_in_tile(lane);
        Self { words: rows::words(builder, args), rows, lane, line, position }
    }

    /// The argument in any lane.
    pub fn in_lane(&self, builder: &mut Builder, arg: Value, lane: Value) -> Value {
        self.by_words(builder, arg, |builder, row| match self.rows {
            Some(rows) => rows.load(builder, row, lane, 0),
            None => builder.subgroup_shuffle(self.words[row].1, lane),
        })
    }

    /// The argument at a position in this lane's quad.
    pub fn in_quad(&self, builder: &mut Builder, arg: Value, position: u32) -> Value {
        if let Some(rows) = self.rows {
            return self
                .by_position(builder, rows, arg, self.lane, |own| i64::from(position) - i64::from(own));
        }
        let first = builder.mul(self.line, u64::from(QUAD));
        let lane = builder.add(first, u64::from(position));
        self.in_lane(builder, arg, lane)
    }

    /// The argument in lane `first + step * position`.
    pub fn in_series(&self, builder: &mut Builder, arg: Value, first: u32, step: u32) -> Value {
        if let Some(rows) = self.rows {
            let zero = builder.i32(0);
            return self.by_position(builder, rows, arg, zero, |own| (first + step * own).into());
        }
        let distance = builder.mul(self.position, u64::from(step));
        let lane = builder.add(distance, u64::from(first));
        self.in_lane(builder, arg, lane)
    }

    /// Loads from a distance past `origin` that depends on the lane's position.
    fn by_position(
        &self,
        builder: &mut Builder,
        rows: Rows,
        arg: Value,
        origin: Value,
        distance: impl Fn(u32) -> i64,
    ) -> Value {
        self.by_words(builder, arg, |builder, row| {
            (1..QUAD).fold(rows.load(builder, row, origin, distance(0)), |so_far, position| {
                let is_own = builder.equal(self.position, u64::from(position));
                let word = rows.load(builder, row, origin, distance(position));
                builder.select(is_own, word, so_far)
            })
        })
    }

    fn by_words(
        &self,
        builder: &mut Builder,
        arg: Value,
        read: impl Fn(&mut Builder, usize) -> Value,
    ) -> Value {
        let ty = builder.ty(arg);
        let rows = (0..self.words.len()).filter(|&row| self.words[row].0 == arg);
        let words: Values = rows.take(ty.bits() as usize / 32).map(|row| read(builder, row)).collect();
        let bits = builder.concat(&words);
        builder.bitcast(bits, ty)
    }
}
