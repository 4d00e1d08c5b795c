//! The operations of a warp on matrices that are spread over its registers.
//!
//! A *tile* is one register in all 32 lanes. It has eight *lines*, each held by a *quad* of four lanes in a row.
//! A line of A is part of a row, and a line of B part of a column, so both run along the dot product. A tile of an
//! accumulator has eight rows of eight elements, two to a lane, which take two registers unless they are `f16`.

use super::{Builder, Rounding, Type, Value};

/// The lanes that hold a line of a tile.
pub const QUAD: u32 = 4;
/// The lines of a tile.
pub const LINES: u32 = 8;

/// The program promises that all 32 lanes run the same one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Matrix {
    /// Only waits for the other lanes, as they all do.
    Meet,
    /// `(a…, b…, c…)`, and then `(metadata)` if it is sparse: `a * b + c`. The tiles of A go down, then across.
    Multiply(Product),
    /// `(a, a, b, b, c…)`: four products of `f16`, 8 × 4 by 4 × 8, each among lanes 4n… and 16 + 4n….
    MultiplyFour { a_by_rows: bool, b_by_columns: bool, c: Element, d: Element },
    /// `(address)`: tiles of 16-bit elements from shared memory. Lane 8n + i has the address of line i of tile n.
    Load { tiles: u8, transposed: bool },
    /// `(tile)`, of 16-bit elements.
    Transpose,
}

/// A product whose result is one tile wide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Product {
    pub a: Element,
    pub b: Element,
    pub c: Element,
    pub d: Element,
    /// The tiles from the top of A to its bottom.
    pub height: u8,
    /// The tiles across A.
    pub depth: u8,
    /// If A leaves out half of its elements, and so B is twice as deep: which lanes of a quad say where they were.
    pub selector: Option<u8>,
    pub arithmetic: Arithmetic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    /// A chain of fused multiply-adds from C on, in `f32` or `f64`.
    Fused(Rounding),
    Wrapping,
    /// Only the whole sum is clamped.
    Saturating,
    /// Counts the bits that are set in both.
    CountCommon,
    /// Counts the bits that differ.
    CountDifferent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    F16,
    Bf16,
    /// An `f32` whose 13 lowest bits are ignored.
    Tf32,
    F32,
    F64,
    /// Of so many bits, like `Unsigned`.
    Signed(u8),
    Unsigned(u8),
}

impl Element {
    pub fn bits(self) -> u32 {
        match self {
            Self::F16 | Self::Bf16 => 16,
            Self::Tf32 | Self::F32 => 32,
            Self::F64 => 64,
            Self::Signed(bits) | Self::Unsigned(bits) => bits.into(),
        }
    }

    /// The type of a register that holds such elements.
    pub fn register(self) -> Type {
        match self {
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
            _ => Type::I32,
        }
    }

    pub fn per_register(self) -> u32 {
        self.register().bits() / self.bits()
    }

    /// The registers for so many elements in each lane.
    pub fn registers(self, elements: u32) -> Vec<Type> {
        vec![self.register(); (elements / self.per_register()) as usize]
    }
}

impl Product {
    /// The types of the registers of A, B and C.
    pub fn operands(self) -> [Vec<Type>; 3] {
        let density = if self.selector.is_some() { 2 } else { 1 };
        [
            vec![self.a.register(); (self.height * self.depth).into()],
            vec![self.b.register(); (density * self.depth).into()],
            self.c.registers(2 * u32::from(self.height)),
        ]
    }
}

impl Matrix {
    pub fn arguments(self) -> Vec<Type> {
        match self {
            Self::Meet => Vec::new(),
            Self::Multiply(product) => {
                product.operands().concat().into_iter().chain(product.selector.map(|_| Type::I32)).collect()
            }
            Self::MultiplyFour { c, .. } => [vec![Type::I32; 4], c.registers(8)].concat(),
            Self::Load { .. } | Self::Transpose => vec![Type::I32],
        }
    }

    pub fn results(self) -> Vec<Type> {
        match self {
            Self::Meet => Vec::new(),
            Self::Multiply(product) => product.d.registers(2 * u32::from(product.height)),
            Self::MultiplyFour { d, .. } => d.registers(8),
            Self::Load { tiles, .. } => vec![Type::I32; tiles.into()],
            Self::Transpose => vec![Type::I32],
        }
    }
}

impl Builder<'_> {
    /// The line of a tile that a lane holds part of, and its position in the quad.
    pub fn place_in_tile(&mut self, lane: Value) -> (Value, Value) {
        (self.ushr(lane, u64::from(QUAD.ilog2())), self.and(lane, u64::from(QUAD - 1)))
    }
}
