//! The syntax of variables and parameters.

use super::ast::{Constant, Name, ScalarType, Spanned, StateSpace};
use super::keyword::keywords;

/// The declaration of a variable, a range of variables or a parameter.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable<I = Initializer> {
    /// Who else can see it.
    pub linkage: Option<Linkage>,
    /// Where it lives; never a space with a `::` qualifier.
    pub space: StateSpace,
    /// `.attribute(…)`
    pub attributes: Vec<Attribute>,
    /// `.align 16`, a power of two.
    pub align: Option<u32>,
    /// The type of the variable, or of the array's elements.
    pub ty: Type,
    /// What a kernel's parameter says about the memory that it points to.
    pub pointer: Option<Pointer>,
    /// Its name, or the prefix of a range.
    pub name: Spanned<Name>,
    /// The 10 of `%r<10>`, which declares `%r0` to `%r9`.
    pub count: Option<u32>,
    /// An array's extents, outermost first. Only the first can be left open.
    pub dimensions: Vec<Option<u64>>,
    /// What follows `=`.
    pub initializer: Option<Spanned<I>>,
}

impl<I> Variable<I> {
    /// Its name, or every name of a range.
    pub fn names(&self) -> impl Iterator<Item = Spanned<Name>> {
        self.name.spelled_out(self.count)
    }

    /// Its size in bytes, in which an open extent counts as 0. The parser refuses sizes that would overflow.
    pub fn size(&self) -> u64 {
        let extents = self.dimensions.iter().map(|extent| extent.unwrap_or(0));
        extents.fold(self.ty.size().into(), u64::saturating_mul)
    }

    /// Its alignment in bytes: the declared one, and at least its type's.
    pub fn alignment(&self) -> u32 {
        self.align.unwrap_or(1).max(self.ty.size())
    }

    /// Whether it is an array like `x[]`, whose extent comes from an initialiser or from elsewhere.
    pub fn is_open_array(&self) -> bool {
        self.dimensions.first() == Some(&None)
    }
}

/// The type of a variable, or of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// `.u32`
    Scalar(ScalarType),
    /// `.v4 .f32`
    Vector(u8, ScalarType),
    /// `.texref`
    Opaque(OpaqueType),
}

impl Type {
    /// Its size in bytes. An opaque value is a 64-bit handle.
    pub fn size(self) -> u32 {
        match self {
            Self::Scalar(scalar) => scalar.bytes(),
            Self::Vector(length, scalar) => u32::from(length) * scalar.bytes(),
            Self::Opaque(_) => 8,
        }
    }

    /// The type itself, or that of a vector's components.
    pub fn scalar(self) -> Option<ScalarType> {
        match self {
            Self::Scalar(scalar) | Self::Vector(_, scalar) => Some(scalar),
            Self::Opaque(_) => None,
        }
    }
}

keywords! {
    /// A type whose layout programs cannot see.
    OpaqueType, prefix "." { Texture = "texref", Sampler = "samplerref", Surface = "surfref" }
}

keywords! {
    /// How a name is shared between modules. Without one, it is its module's own.
    Linkage, prefix "." { Extern = "extern", Visible = "visible", Weak = "weak", Common = "common" }
}

/// An entry of `.attribute(…)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribute {
    /// `.managed`
    Managed,
    /// `.unified(upper, lower)`, with the halves of a UUID.
    Unified(u64, u64),
}

/// `.ptr .global .align 16`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    /// The space pointed into, or none for a generic address.
    pub space: Option<StateSpace>,
    /// The alignment of what is pointed to.
    pub align: Option<u32>,
}

/// A variable's initial value.
#[derive(Clone, Debug, PartialEq)]
pub enum Initializer {
    /// One element.
    Value(InitialValue),
    /// `{1, 2}`
    List(Vec<Spanned<Initializer>>),
}

/// One element of an [`Initializer`].
#[derive(Clone, Debug, PartialEq)]
pub enum InitialValue {
    /// A number.
    Constant(Constant),
    /// `x`, `generic(x)+4` or `0xff00(x+4)`
    Address {
        /// A variable or a function.
        name: Spanned<Name>,
        /// Whether the name is in `generic(…)`.
        generic: bool,
        /// Bytes to add.
        offset: i64,
        /// The one byte of the address that a mask picks, counted from the least significant.
        byte: Option<u8>,
    },
    /// `filter_mode = nearest` or `width = 16`, for a variable of an opaque type.
    Field {
        /// The property.
        name: Name,
        /// A keyword or a decimal number.
        value: Name,
    },
}
