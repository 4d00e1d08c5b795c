//! Types and state spaces.

/// The type of a value. Integers have no sign: operations do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    Bool,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
    /// A pointer to bytes.
    Pointer(Space),
}

impl Type {
    /// The integer type of 1, 2, 4 or 8 bytes.
    pub fn integer(bytes: u32) -> Self {
        match bytes {
            1 => Self::I8,
            2 => Self::I16,
            4 => Self::I32,
            8 => Self::I64,
            _ => unreachable!("no integer type has {bytes} bytes"),
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I8 => 8,
            Self::I16 | Self::F16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 | Self::Pointer(_) => 64,
        }
    }

    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// The integer type of the same size.
    pub fn as_integer(self) -> Self {
        Self::integer(self.bytes())
    }

    pub fn halved(self) -> Self {
        Self::integer(self.bytes() / 2)
    }

    pub fn doubled(self) -> Self {
        Self::integer(self.bytes() * 2)
    }

    /// The value with every bit set.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// Reads the bits of a constant as a signed number.
    pub fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        (bits << unused).cast_signed() >> unused
    }
}

/// Where memory lives. Constant memory is global memory that nothing writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Space {
    Global,
    Shared,
    Local,
    /// The kernel's parameter block.
    Param,
    /// Global, shared or local, as the address says.
    Generic,
}

impl Space {
    pub fn address_type(self) -> Type {
        match self {
            Self::Global | Self::Generic => Type::I64,
            Self::Shared | Self::Local | Self::Param => Type::I32,
        }
    }

    /// The high word of the generic addresses of shared or local memory. No device or host pointer has it,
    /// for it is not canonical.
    pub fn window(self) -> Option<u64> {
        match self {
            Self::Shared => Some(0x4a5a_0001),
            Self::Local => Some(0x4a5a_0002),
            _ => None,
        }
    }
}
