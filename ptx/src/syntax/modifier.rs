//! What follows an opcode's name: types, state spaces, vector lengths, shapes and keywords.

use std::fmt;

use super::ast::Word;
use super::keyword::keywords;

/// One dotted suffix of an opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Modifier {
    /// `.u32`
    Type(ScalarType),
    /// `.global`, `.shared::cta`
    Space(StateSpace),
    /// `.v2`, `.v4` or `.v8`
    Vector(u8),
    /// `.m16n8k16`
    Shape(MatrixShape),
    /// Any other, such as `.rn`.
    Word(Word),
}

impl Modifier {
    /// The modifier that is spelled `name` after its dot.
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "v2" => Some(Self::Vector(2)),
            "v4" => Some(Self::Vector(4)),
            "v8" => Some(Self::Vector(8)),
            _ => (ScalarType::from_name(name).map(Self::Type))
                .or_else(|| StateSpace::from_name(name).map(Self::Space))
                .or_else(|| Word::from_name(name).map(Self::Word))
                .or_else(|| MatrixShape::from_name(name).map(Self::Shape)),
        }
    }
}

impl fmt::Display for Modifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Type(ty) => ty.fmt(f),
            Self::Space(space) => space.fmt(f),
            Self::Vector(length) => write!(f, ".v{length}"),
            Self::Shape(MatrixShape { m, n, k: None }) => write!(f, ".m{m}n{n}"),
            Self::Shape(MatrixShape { m, n, k: Some(k) }) => write!(f, ".m{m}n{n}k{k}"),
            Self::Word(word) => word.fmt(f),
        }
    }
}

/// The dimensions of a product of an M×K and a K×N matrix, or of one M×N matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatrixShape {
    /// Rows of the result.
    pub m: u16,
    /// Columns of the result.
    pub n: u16,
    /// The length of the dot products.
    pub k: Option<u16>,
}

impl MatrixShape {
    fn from_name(name: &str) -> Option<Self> {
        let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
        let (n, k) = match rest.split_once('k') {
            Some((n, k)) => (n, Some(k.parse().ok()?)),
            None => (rest, None),
        };
        Some(Self { m: m.parse().ok()?, n: n.parse().ok()?, k })
    }
}

keywords! {
    /// Where a variable lives, or an address points.
    StateSpace, prefix "." {
        Reg = "reg", Const = "const", Global = "global", Local = "local", Param = "param", Shared = "shared",
        // Only in instructions
        SharedCta = "shared::cta", SharedCluster = "shared::cluster",
        ParamEntry = "param::entry", ParamFunc = "param::func",
    }
}

impl StateSpace {
    /// The space without its `::` qualifier.
    pub const fn base(self) -> Self {
        match self {
            Self::SharedCta | Self::SharedCluster => Self::Shared,
            Self::ParamEntry | Self::ParamFunc => Self::Param,
            _ => self,
        }
    }
}

keywords! {
    /// A type that is not a vector. Packed types such as `.f16x2` count as scalars.
    ScalarType, prefix "." {
        // Fundamental
        Pred = "pred", B8 = "b8", B16 = "b16", B32 = "b32", B64 = "b64", B128 = "b128", U8 = "u8",
        U16 = "u16", U32 = "u32", U64 = "u64", S8 = "s8", S16 = "s16", S32 = "s32", S64 = "s64",
        F16 = "f16", F16x2 = "f16x2", F32 = "f32", F64 = "f64",
        // Only in instructions
        Bf16 = "bf16", Bf16x2 = "bf16x2", Tf32 = "tf32", F32x2 = "f32x2", U16x2 = "u16x2", S16x2 = "s16x2",
        B1 = "b1", U2 = "u2", S2 = "s2", U4 = "u4", S4 = "s4", B1024 = "b1024", E4m3 = "e4m3",
        E5m2 = "e5m2", E2m3 = "e2m3", E3m2 = "e3m2", E2m1 = "e2m1", Ue8m0 = "ue8m0", Ue4m3 = "ue4m3",
        E4m3x2 = "e4m3x2", E5m2x2 = "e5m2x2", E2m3x2 = "e2m3x2", E3m2x2 = "e3m2x2", E2m1x2 = "e2m1x2",
        Ue8m0x2 = "ue8m0x2", S2f6x2 = "s2f6x2", E4m3x4 = "e4m3x4", E5m2x4 = "e5m2x4", E2m3x4 = "e2m3x4",
        E3m2x4 = "e3m2x4", E2m1x4 = "e2m1x4", B8x16 = "b8x16", B6x16P32 = "b6x16_p32",
        B4x16P64 = "b4x16_p64",
    }
}

/// How the bits of a [`ScalarType`] are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TypeClass {
    /// True or false.
    Predicate,
    /// Untyped.
    Bits,
    /// Unsigned integers.
    Unsigned,
    /// Two's complement integers or fixed-point numbers.
    Signed,
    /// Floating point in any format.
    Float,
}

impl ScalarType {
    /// Its width, padding and all packed elements included. A predicate has one bit.
    pub const fn bits(self) -> u32 {
        use ScalarType::*;
        match self {
            Pred | B1 => 1,
            U2 | S2 => 2,
            U4 | S4 | E2m1 => 4,
            B8 | U8 | S8 | E4m3 | E5m2 | E2m3 | E3m2 | Ue8m0 | Ue4m3 | E2m1x2 => 8,
            B16 | U16 | S16 | F16 | Bf16 => 16,
            E4m3x2 | E5m2x2 | E2m3x2 | E3m2x2 | Ue8m0x2 | S2f6x2 | E2m1x4 => 16,
            B32 | U32 | S32 | F32 | Tf32 | F16x2 | Bf16x2 | U16x2 | S16x2 => 32,
            E4m3x4 | E5m2x4 | E2m3x4 | E3m2x4 => 32,
            B64 | U64 | S64 | F64 | F32x2 => 64,
            B128 | B8x16 | B6x16P32 | B4x16P64 => 128,
            B1024 => 1024,
        }
    }

    /// Its width in whole bytes.
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// How its bits, or those of its packed elements, are read.
    pub const fn class(self) -> TypeClass {
        use ScalarType::*;
        match self {
            Pred => TypeClass::Predicate,
            B1 | B8 | B16 | B32 | B64 | B128 | B1024 | B8x16 | B6x16P32 | B4x16P64 => TypeClass::Bits,
            U2 | U4 | U8 | U16 | U32 | U64 | U16x2 => TypeClass::Unsigned,
            S2 | S4 | S8 | S16 | S32 | S64 | S16x2 | S2f6x2 => TypeClass::Signed,
            _ => TypeClass::Float,
        }
    }

    /// Whether variables can have this type.
    pub fn is_fundamental(self) -> bool {
        (Self::Pred..=Self::F64).contains(&self)
    }
}
