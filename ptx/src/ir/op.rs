//! Operations, and the values that a thread is given.

use super::{Func, Matrix, Slot, Space, Type, Variable};
use crate::abi::{Quantity, Service};

/// What an instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Unary(Unary),
    Binary(Binary),
    Compare(Compare),
    /// `(condition, if_true, if_false)`
    Select,
    /// `(a, b, c)`: `a * b + c`, rounded once to nearest.
    Fma,
    /// Converts to the type of the result.
    Convert(Conversion),
    /// `(low, high)`: an integer of twice the width.
    Concat,
    /// The generic address of an offset in shared, local or parameter memory.
    ToGeneric(Space),
    /// `(pointer, bytes)`: the pointer moved by a signed `i32` or `i64`.
    Offset,

    /// `(address)`: several results are one vector, aligned to its size.
    Load(Access),
    /// `(address, values…)`
    Store(Access),
    /// `(address, operand)` or `(address, expected, replacement)`: returns the old contents.
    Atomic(Atomic, Access),
    Fence(Ordering, Scope),

    /// Waits for all of the block's threads that have not exited, and orders their memory accesses.
    Barrier,
    /// The same, but it orders only shared memory. It exists only after the last pass.
    SharedBarrier,
    /// `(id, threads, predicate)`: waits at a named barrier, and counts the threads whose predicate holds.
    BarrierCount,
    /// `(id, threads)`: counts the warp in at a barrier for so many threads, or for all if that is zero.
    NamedBarrier {
        wait: bool,
    },
    /// `(members, …)`: waits for the member lanes that have not exited, wherever they are.
    Warp(Collective),
    /// Acts at once, among the lanes that the hardware has running together.
    Subgroup(Collective),
    /// Waits for the whole warp, which works on a matrix together.
    Matrix(Matrix),
    /// A counter that rises at a steady rate.
    Clock,

    Call(Func),
    Get(Variable),
    Set(Variable),
}

impl Op {
    /// Whether the result depends on the arguments alone.
    pub fn is_pure(self) -> bool {
        use Op::*;
        matches!(
            self,
            Unary(_) | Binary(_) | Compare(_) | Select | Fma | Convert(_) | Concat | ToGeneric(_) | Offset
        )
    }

    /// Whether a pure operation is unsafe to run on a path where the program does not.
    pub fn can_trap(self) -> bool {
        matches!(self, Self::Binary(Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem))
    }

    /// Whether the instruction matters even if its results are unused.
    pub fn has_effect(self) -> bool {
        match self {
            Self::Load(access) => !access.is_weak(),
            Self::Subgroup(collective) => collective == Collective::Sync,
            Self::Matrix(operation) => operation == Matrix::Meet,
            Self::Clock | Self::Get(_) => false,
            _ => !self.is_pure(),
        }
    }

    pub fn is_never_subnormal(self) -> bool {
        matches!(
            self,
            Self::Unary(Unary::Flush | Unary::Round(_)) | Self::Convert(Conversion::IntToFloat { .. })
        )
    }

    pub fn is_barrier(self) -> bool {
        matches!(self, Self::Barrier | Self::BarrierCount | Self::NamedBarrier { .. })
    }

    /// The memory access whose address is the first argument.
    pub fn access(mut self) -> Option<Access> {
        self.access_mut().copied()
    }

    pub fn access_mut(&mut self) -> Option<&mut Access> {
        match self {
            Self::Load(access) | Self::Store(access) | Self::Atomic(_, access) => Some(access),
            _ => None,
        }
    }
}

/// An operation whose result has the type of its argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Of an integer or a boolean.
    Not,
    LeadingZeros,
    CountOnes,
    /// The identity, with the program's word that the value is a global address.
    AssumeGlobal,
    FNeg,
    FAbs,
    /// Correctly rounded.
    Sqrt,
    /// To an integral value.
    Round(Rounding),
    /// Replaces a subnormal number by the zero of its sign.
    Flush,
    /// Within 2 ulps.
    Rsqrt,
}

/// An operation whose arguments and result have one type.
///
/// Integers wrap. The result of a shift by the width or more is undefined, and the behaviour of a division
/// by zero or one that overflows. Floats round to nearest, keep subnormals and are never fused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    UMulHigh,
    SMulHigh,
    UDiv,
    SDiv,
    URem,
    /// Has the sign of the dividend.
    SRem,
    UMin,
    SMin,
    UMax,
    SMax,
    /// Of integers or booleans, like `Or` and `Xor`.
    And,
    Or,
    Xor,
    Shl,
    UShr,
    SShr,
    RotateLeft,
    FAdd,
    FSub,
    FMul,
    FDiv,
    /// Ignores a NaN argument, like `FMax`. Either zero is the lesser of two.
    FMin,
    FMax,
}

impl Binary {
    pub fn is_commutative(self) -> bool {
        use Binary::*;
        matches!(self, Add | Mul | UMulHigh | SMulHigh | UMin | SMin | UMax | SMax | And | Or | Xor)
    }

    pub fn is_float(self) -> bool {
        use Binary::*;
        matches!(self, FAdd | FSub | FMul | FDiv | FMin | FMax)
    }
}

/// A comparison. The others are these with their arguments swapped or their result negated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compare {
    Equal,
    ULess,
    SLess,
    /// False if either argument is NaN, like the next three.
    FEqual,
    FNotEqual,
    FLess,
    FLessOrEqual,
    /// Whether either argument is NaN.
    FUnordered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Conversion {
    Bitcast,
    ZeroExtend,
    SignExtend,
    /// Keeps the low bits.
    Truncate,
    /// Keeps the high half.
    High,
    FloatToFloat(Rounding),
    IntToFloat {
        signed: bool,
        rounding: Rounding,
    },
    /// Rounds towards zero. The result is undefined if it is out of range.
    FloatToInt {
        signed: bool,
    },
    /// From a global address to a pointer.
    ToPointer,
    /// From any other pointer to a generic one.
    ToGenericPointer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    NearestEven,
    Zero,
    Down,
    Up,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub space: Space,
    pub consistency: Consistency,
}

impl Access {
    pub fn weak(space: Space) -> Self {
        Self { space, consistency: Consistency::Weak }
    }

    pub fn is_weak(self) -> bool {
        matches!(self.consistency, Consistency::Weak | Consistency::ReadOnly)
    }

    pub fn relaxed(space: Space, scope: Scope) -> Self {
        Self { space, consistency: Consistency::Atomic(Ordering::Relaxed, scope) }
    }
}

/// What other threads may assume of an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Consistency {
    Weak,
    /// A weak load of memory that the program promises not to write during the kernel.
    ReadOnly,
    /// Relaxed, never merged or removed, and in lockstep across a converged warp.
    Volatile,
    Atomic(Ordering, Scope),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ordering {
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    SequentiallyConsistent,
}

/// The threads with which an operation synchronises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Block,
    Device,
    System,
}

/// A read-modify-write of 32 or 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    Add,
    And,
    Or,
    Xor,
    UMin,
    SMin,
    UMax,
    SMax,
    FAdd,
    Exchange,
    CompareExchange,
}

/// An operation among lanes of a warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Collective {
    /// Orders the lanes' memory accesses.
    Sync,
    /// `(value, lane)`: that lane's `i32`, which is undefined if it does not take part.
    Shuffle,
    /// `(predicate)`: the mask of the lanes that take part and whose predicate holds.
    Ballot,
    /// `(value)`: the `i32`s of the lanes that take part, combined by a sum, an extreme or a bitwise operation.
    Reduce(Binary),
    /// `(value)`: the same, of this lane and those below it. Only sub-groups have this.
    Scan(Binary),
    /// `(value)`: the mask of the lanes that take part and have the same `i32`. Sub-groups lack this.
    Match,
}

/// A value that is fixed for the life of a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Input {
    /// The thread's index along an axis of its block, which is less than `limit`.
    ThreadIndex {
        axis: u8,
        limit: u32,
    },
    /// The thread's index in its block, counted along x, then y, then z.
    FlatThreadIndex,
    /// The thread's index in its sub-group, in a kernel whose sub-groups are warps.
    Lane,
    /// The index of that sub-group, which is less than `limit`.
    Warp {
        limit: u32,
    },
    BlockSize(u8),
    BlockIndex(u8),
    GridSize(u8),
    /// Bytes of the kernel's parameter block.
    Parameter {
        offset: u32,
        ty: Type,
    },
    /// The global address of the kernel's parameter block.
    ParameterBlock(Type),
    /// The global address of the module's data.
    ModuleData(Type),
    /// The offset of a slot in local memory.
    Slot(Slot),
    /// The offset of the dynamic shared memory.
    DynamicShared,
    DynamicSharedBytes,
    /// The size of the thread's whole local memory.
    LocalBytes,
    /// The number of the launch in its context.
    GridId,
    /// The nanoseconds in 2³² ticks of [`Op::Clock`].
    ClockPeriod,
    /// The global address of memory that the runtime provides.
    Service(Service),
    /// A pointer to the start of shared or local memory.
    Memory(Space),
    /// A zero that no compiler can see through.
    OpaqueZero,
}

impl Input {
    pub fn ty(self) -> Type {
        match self {
            Self::Parameter { ty, .. } | Self::ParameterBlock(ty) | Self::ModuleData(ty) => ty,
            Self::Memory(space) => Type::Pointer(space),
            Self::GridId | Self::ClockPeriod | Self::Service(_) => Type::I64,
            _ => Type::I32,
        }
    }

    /// What it is to the runtime, if it is an integer that the launch fixes.
    pub fn quantity(self) -> Option<Quantity> {
        Some(match self {
            Self::Parameter { offset, ty } if ty.is_integer() => {
                Quantity::Scalar { offset, size: ty.bytes() }
            }
            Self::BlockSize(axis) => Quantity::BlockSize(axis),
            Self::GridSize(axis) => Quantity::GridSize(axis),
            Self::DynamicSharedBytes => Quantity::DynamicSharedBytes,
            _ => return None,
        })
    }
}
