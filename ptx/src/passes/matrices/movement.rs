//! Loads and transposes tiles of 16-bit elements.

use super::Exchange;
use crate::ir::*;

pub fn load(
    builder: &mut Builder,
    exchange: &Exchange,
    address: Value,
    tiles: u8,
    transposed: bool,
) -> Values {
    let load_word = |builder: &mut Builder, line, position| {
        let offset = builder.mul(position, 4);
        let address = builder.add(line, offset);
        builder.load(Access::weak(Space::Shared), address, Type::I32)
    };
    let load_tile = |tile| {
        if transposed {
            return from_column(builder, exchange, |builder, which, position| {
                let line = exchange.in_series(builder, address, tile * LINES + which, 2);
                load_word(builder, line, position)
            });
        }
        let holder = builder.add(exchange.line, u64::from(tile * LINES));
        let line = exchange.in_lane(builder, address, holder);
        load_word(builder, line, exchange.position)
    };
    (0..tiles.into()).map(load_tile).collect()
}

pub fn transpose(builder: &mut Builder, exchange: &Exchange, tile: Value) -> Values {
    let transposed = from_column(builder, exchange, |builder, which, position| {
        let pair = builder.mul(exchange.position, u64::from(2 * QUAD));
        let quad = builder.add(pair, u64::from(which * QUAD));
        let lane = builder.add(quad, position);
        exchange.in_lane(builder, tile, lane)
    });
    Values::from_slice(&[transposed])
}

/// A lane's part of a transposed tile. `read` gives the word at a position of the first or second line that
/// the lane needs, which are twice its own position and the next.
fn from_column(
    builder: &mut Builder,
    exchange: &Exchange,
    read: impl Fn(&mut Builder, u32, Value) -> Value,
) -> Value {
    let (position, half) = (builder.ushr(exchange.line, 1), builder.and(exchange.line, 1));
    let shift = builder.mul(half, 16);
    let [low, high] = [0, 1].map(|which| {
        let word = read(builder, which, position);
        builder.ushr(word, shift)
    });
    let (low, high) = (builder.and(low, 0xffff), builder.shl(high, 16));
    builder.or(low, high)
}
