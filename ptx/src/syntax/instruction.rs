//! The syntax of instructions and their operands.

use smallvec::SmallVec;

use super::ast::{Constant, Modifier, Name, Opcode, Spanned};
use crate::Span;

/// `@!%p1 ld.global.u32 %r1, [%rd1+4];`
///
/// The grammar takes any modifiers and operands with any opcode. Whether they fit is for its users to say.
#[derive(Clone, Debug)]
pub struct Instruction {
    /// The condition under which it runs.
    pub guard: Option<Guard>,
    /// What it does.
    pub opcode: Opcode,
    /// The opcode's suffixes, in the order written.
    pub modifiers: Vec<Spanned<Modifier>>,
    /// The operands, destination first.
    pub operands: Vec<Spanned<Operand>>,
    /// The opcode with its modifiers: `ld.global.u32`.
    pub span: Span,
}

impl PartialEq for Instruction {
    fn eq(&self, other: &Self) -> bool {
        let Self { guard, opcode, modifiers, operands, span: _ } = self;
        (guard, opcode, modifiers, operands)
            == (&other.guard, &other.opcode, &other.modifiers, &other.operands)
    }
}

/// `@p` or `@!p`
#[derive(Clone, Debug, PartialEq)]
pub struct Guard {
    /// The predicate register.
    pub predicate: Spanned<Name>,
    /// Whether the instruction runs when it is false.
    pub negated: bool,
}

/// An operand of an instruction.
#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// A register, special register, variable, function or label.
    Name(Name),
    /// `%tid.x`, `a.b0`
    Select(Name, Selector),
    /// A literal, `WARP_SZ` or a constant expression.
    Constant(Constant),
    /// `_`, which discards a result.
    Sink,
    /// `-a`, in `vmad`.
    Negate(Box<Spanned<Operand>>),
    /// `!p`
    Not(Box<Spanned<Operand>>),
    /// `name+4`: so many bytes past a variable's address, or a register plus a constant.
    Offset(Name, i64),
    /// `array[i+1]`, whose index counts elements.
    Element(Name, Box<Address>),
    /// `[base+4]`
    Address(Address),
    /// `{a, b, _}`
    Vector(Vec<Spanned<Operand>>),
    /// `a|p`, two destinations.
    Pair(Box<[Spanned<Operand>; 2]>),
    /// `(a, b)`, the results or arguments of a `call`.
    List(Vec<Spanned<Operand>>),
    /// `[texture, sampler, {x, y}]`: two or more operands in brackets.
    Coordinates(Vec<Spanned<Operand>>),
}

/// A register or variable plus a constant, or a constant alone.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    /// The register or variable.
    pub base: Option<Spanned<Name>>,
    /// The constant.
    pub offset: i64,
    /// Whether `.unified` follows the brackets.
    pub unified: bool,
}

/// The part of a register that an operand names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selector {
    /// A vector's component, from 0 for `.x` or `.r` to 3 for `.w` or `.a`.
    Component(u8),
    /// The digits of a video instruction's `.b0` or `.b3210`, as written.
    Bytes(SmallVec<[u8; 4]>),
    /// The digits of a video instruction's `.h1` or `.h10`, as written.
    Halves(SmallVec<[u8; 4]>),
}
