//! Each lane fetches the rows of A and the columns of B that its results need, and multiplies them.

use std::array;

use super::Exchange;
use crate::ir::*;
use crate::lower::directed_fma;

const TF32_BITS: u64 = 0xffff_e000;

pub fn multiply(builder: &mut Builder, exchange: &Exchange, product: Product, args: &[Value]) -> Values {
    let [a_count, b_count, c_count] = product.operands().map(|types| types.len());
    let (a, b, c) = (&args[..a_count], &args[a_count..][..b_count], &args[a_count + b_count..][..c_count]);
    let addends: Values = c.iter().flat_map(|&register| unpack(builder, register, product.c)).collect();
    let mut sums = addends.clone();
    if product.arithmetic == Arithmetic::Saturating {
        sums.fill(builder.i32(0));
    }

    // A lane has two neighbouring columns of the result. Words are counted down the whole of B.
    let column_word = |builder: &mut Builder, column: u32, word: u32| {
        exchange.in_series(builder, b[(word / QUAD) as usize], column * QUAD + word % QUAD, 2 * QUAD)
    };
    for (along, tiles) in (0..).zip(a.chunks(product.height.into())) {
        let indices: Vec<_> = (0..product.height.into())
            .filter_map(|down| sparse_indices(builder, exchange, product, *args.last()?, down, along))
            .collect();
        for position in 0..QUAD {
            let (word, density) = (along * QUAD + position, (b_count / usize::from(product.depth)) as u32);
            let columns: [Values; 2] = [0, 1].map(|column| {
                (0..density).map(|index| column_word(builder, column, density * word + index)).collect()
            });
            for (down, &tile) in tiles.iter().enumerate() {
                let row = exchange.in_quad(builder, tile, position);
                for (sum, words) in sums[2 * down..].iter_mut().zip(&columns) {
                    let column = match indices.get(down) {
                        Some(&indices) => {
                            compress(builder, product.b, [words[0], words[1]], indices, position)
                        }
                        None => words[0],
                    };
                    *sum = accumulate(builder, product, row, column, *sum);
                }
            }
        }
    }

    if product.arithmetic == Arithmetic::Saturating {
        sums = addends.iter().zip(sums).map(|(&addend, sum)| saturating_add(builder, addend, sum)).collect();
    }
    pack(builder, &sums, product.d)
}

/// Adds the dot product of two registers.
fn accumulate(builder: &mut Builder, product: Product, a: Value, b: Value, sum: Value) -> Value {
    if let Arithmetic::CountCommon | Arithmetic::CountDifferent = product.arithmetic {
        let op = if product.arithmetic == Arithmetic::CountCommon { Binary::And } else { Binary::Xor };
        let bits = builder.binary(op, a, b);
        let count = builder.unary(Unary::CountOnes, bits);
        return builder.add(sum, count);
    }
    let pairs = unpack(builder, a, product.a).into_iter().zip(unpack(builder, b, product.b));
    pairs.fold(sum, |sum, (a, b)| match product.arithmetic {
        Arithmetic::Fused(rounding) => directed_fma(builder, [a, b, sum], rounding),
        _ => {
            let term = builder.mul(a, b);
            builder.add(sum, term)
        }
    })
}

fn saturating_add(builder: &mut Builder, a: Value, b: Value) -> Value {
    let (sum, sign) = (builder.add(a, b), builder.sshr(b, 31));
    let (has_fallen, should_fall) = (builder.less(true, sum, a), builder.less(true, b, 0));
    let (has_wrapped, limit) = (builder.xor(has_fallen, should_fall), builder.xor(sign, i32::MAX as u64));
    builder.select(has_wrapped, limit, sum)
}

/// The bits of what one index of the metadata places: half of a `tf32`, one element, or two of four bits.
fn sparse_unit(element: Element) -> u32 {
    element.bits().clamp(8, 16)
}

/// The 2-bit indices for the lane's line in a tile of a sparse A.
fn sparse_indices(
    builder: &mut Builder,
    exchange: &Exchange,
    product: Product,
    metadata: Value,
    down: u32,
    along: u32,
) -> Option<Value> {
    let holder = u32::from(product.selector? * product.depth) + along;
    if sparse_unit(product.a) == 8 {
        return Some(exchange.in_quad(builder, metadata, 2 * holder + down));
    }
    let both_lines = exchange.in_quad(builder, metadata, holder);
    Some(builder.ushr(both_lines, u64::from(16 * down)))
}

/// The half of two words of B that meets the word at a position of a sparse A. Each index picks one of four units.
fn compress(
    builder: &mut Builder,
    element: Element,
    words: [Value; 2],
    indices: Value,
    position: u32,
) -> Value {
    let (unit, count) = (sparse_unit(element), 32 / sparse_unit(element));
    (0..count).fold(builder.i32(0), |picked, slot| {
        let field = builder.ushr(indices, u64::from(2 * (position * count + slot)));
        let index = builder.and(field, 3);
        let start = builder.mul(index, u64::from(unit));
        let is_in_first = if unit == 8 { builder.bool(slot < 2) } else { builder.less(false, index, 2) };
        let (word, shift) = (builder.select(is_in_first, words[0], words[1]), builder.and(start, 31));
        let lowered = builder.ushr(word, shift);
        let bits = builder.and(lowered, (1 << unit) - 1);
        let placed = builder.shl(bits, u64::from(slot * unit));
        builder.or(picked, placed)
    })
}

/// [`Matrix::MultiplyFour`]. `along_k` says for each factor whether a lane's four elements run along the dot product.
pub fn multiply_four(
    builder: &mut Builder,
    exchange: &Exchange,
    along_k: [bool; 2],
    [c, d]: [Element; 2],
    args: &[Value],
) -> Values {
    // The eight lanes of a product are a quad in each half of the warp.
    let (quad, is_upper) = (builder.and(exchange.lane, 12), builder.ushr(exchange.lane, 4));
    let member = |builder: &mut Builder, number: Value| {
        let (position, upper) = (builder.and(number, 3), builder.and(number, 4));
        let (lower_lane, half) = (builder.or(quad, position), builder.shl(upper, 2));
        builder.or(lower_lane, half)
    };
    let element = |builder: &mut Builder, registers: &[Value], lane: Value, index: Value| {
        let elements = registers.iter().flat_map(|&register| {
            let register = exchange.in_lane(builder, register, lane);
            unpack(builder, register, Element::F16)
        });
        let elements: Values = elements.collect();
        (1..).zip(&elements[1..]).fold(elements[0], |so_far, (number, &element)| {
            let is_wanted = builder.equal(index, number);
            builder.select(is_wanted, element, so_far)
        })
    };
    let line = |builder: &mut Builder, factor: usize, number: Value| -> [Value; 4] {
        let (upper, place) = (builder.and(number, 4), builder.and(number, 3));
        array::from_fn(|k| {
            let k = builder.i32(k as u32);
            let (holder, index) = if along_k[factor] { (number, k) } else { (builder.or(upper, k), place) };
            let lane = member(builder, holder);
            element(builder, &args[2 * factor..][..2], lane, index)
        })
    };

    // Of the bits of a result's row and column, some come from the lane, and the others from its index.
    let (row_bits, column_bits, index_bits) = if d == Element::F16 { (3, 0, 0) } else { (1, 2, 2) };
    let (upper_rows, own_row) = (builder.shl(is_upper, 2), builder.and(exchange.lane, row_bits));
    let (first_row, first_column) =
        (builder.or(upper_rows, own_row), builder.and(exchange.lane, column_bits));
    let addends: Values = args[4..].iter().flat_map(|&register| unpack(builder, register, c)).collect();
    let mut lines = rustc_hash::FxHashMap::default();
    let mut sums = Values::new();
    for index in 0..8 {
        let places = [(first_row, index & index_bits), (first_column, index & !index_bits)];
        let [(row, a), (column, b)] = [0, 1].map(|factor| {
            let (first, offset) = places[factor];
            *lines.entry((factor, offset)).or_insert_with(|| {
                let number = builder.or(first, offset);
                (number, line(builder, factor, number))
            })
        });
        let addend = if c == d {
            addends[index as usize]
        } else {
            let lane = member(builder, row);
            element(builder, &args[4..], lane, column)
        };
        sums.push(a.into_iter().zip(b).fold(addend, |sum, (a, b)| builder.fma(a, b, sum)));
    }
    pack(builder, &sums, d)
}

/// The elements of a register, as `f32`, `f64` or `i32`.
fn unpack(builder: &mut Builder, register: Value, element: Element) -> Values {
    let bits = u64::from(element.bits());
    let unpack_one = |index: u64| match element {
        Element::F32 | Element::F64 => register,
        Element::F16 => {
            let bits = builder.split(register, Type::I16)[index as usize];
            let half = builder.bitcast(bits, Type::F16);
            builder.convert(Conversion::FloatToFloat(Rounding::NearestEven), half, Type::F32)
        }
        Element::Bf16 | Element::Tf32 => {
            let raised = builder.shl(register, 32 - bits * (index + 1));
            let kept = builder.and(raised, if element == Element::Tf32 { TF32_BITS } else { 0xffff_0000 });
            builder.bitcast(kept, Type::F32)
        }
        Element::Signed(_) => {
            let raised = builder.shl(register, 32 - bits * (index + 1));
            builder.sshr(raised, 32 - bits)
        }
        Element::Unsigned(_) => {
            let lowered = builder.ushr(register, bits * index);
            builder.and(lowered, (1 << bits) - 1)
        }
    };
    (0..element.per_register().into()).map(unpack_one).collect()
}

/// The registers of a result.
fn pack(builder: &mut Builder, sums: &[Value], element: Element) -> Values {
    if element != Element::F16 {
        return sums.into();
    }
    let pack_pair = |pair: &[Value; 2]| {
        let halves = pair.map(|sum| {
            let half = builder.convert(Conversion::FloatToFloat(Rounding::NearestEven), sum, Type::F16);
            builder.bits(half)
        });
        builder.concat(&halves)
    };
    sums.as_chunks().0.iter().map(pack_pair).collect()
}
