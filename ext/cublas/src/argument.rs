//! C's arguments in one form, so that a routine serves every type of element, its `Ex` form and its `_64` form.

use std::ffi::c_void;

use crate::error::{Error, Result};
use crate::sys::*;

/// Implements functions that take a handle. The body gets it looked up, and the rest [`Argument::accept`]ed.
macro_rules! routines {
    ($($($name:ident)|+ => |$handle:ident $(, $parameter:ident)*| $body:expr),* $(,)?) => {
        c_api::implement! {$(
            $($name)|+ => |$handle $(, $parameter)*| {
                // SAFETY: the program keeps the function's contract.
                $(let $parameter = unsafe { $crate::argument::Argument::accept($parameter) };)*
                $crate::handle::with($handle, |$handle| $body)
            }
        ),*}
    };
}

pub trait Argument {
    type Accepted;

    /// # Safety
    ///
    /// A pointer must be null, or lead to what the manual asks for until the call returns.
    unsafe fn accept(self) -> Self::Accepted;
}

macro_rules! values {
    ($($from:ty => $to:ty),*) => {$(
        impl Argument for $from {
            type Accepted = $to;

            unsafe fn accept(self) -> $to {
                self.into()
            }
        }
    )*};
}

values! {
    i32 => i64, i64 => i64, usize => usize, cudaStream_t => Self, cudaDataType => Self,
    cublasOperation_t => Self, cublasSideMode_t => Self, cublasFillMode_t => Self, cublasDiagType_t => Self,
    cublasComputeType_t => Self, cublasGemmAlgo_t => Self, cublasPointerMode_t => Self, cublasMath_t => Self,
    cublasAtomicsMode_t => Self
}

/// The type of what is not a number, or has yet to be named by another argument.
const UNTYPED: cudaDataType = cudaDataType_t(u32::MAX);

macro_rules! pointers {
    ($($to:ty => $ty:expr),*) => {$(
        pointers!(@ *const $to, $ty, false, false);
        pointers!(@ *mut $to, $ty, true, false);
        pointers!(@ *const *const $to, $ty, false, true);
        pointers!(@ *const *mut $to, $ty, false, true);
    )*};
    (@ $pointer:ty, $ty:expr, $is_writable:expr, $is_list:expr) => {
        impl Argument for $pointer {
            type Accepted = Pointer;

            unsafe fn accept(self) -> Pointer {
                Pointer { address: self as u64, ty: $ty, is_writable: $is_writable, is_list: $is_list }
            }
        }
    };
}

pointers! {
    f32 => cudaDataType::CUDA_R_32F, f64 => cudaDataType::CUDA_R_64F, __half => cudaDataType::CUDA_R_16F,
    __nv_bfloat16 => cudaDataType::CUDA_R_16BF, i32 => cudaDataType::CUDA_R_32I, i64 => cudaDataType::CUDA_R_64I,
    c_void => UNTYPED, cudaStream_t => UNTYPED, cublasOperation_t => UNTYPED, cublasPointerMode_t => UNTYPED,
    cublasMath_t => UNTYPED, cublasAtomicsMode_t => UNTYPED
}

/// A pointer that the program vouches for. Only where the manual puts it on the host may it be read or written.
#[derive(Clone, Copy)]
pub struct Pointer {
    address: u64,
    pub ty: cudaDataType,
    pub is_writable: bool,
    /// Whether it leads to an array of pointers to such numbers.
    pub is_list: bool,
}

impl Pointer {
    /// With the type that an `Ex` function names for it.
    pub fn of(self, ty: cudaDataType) -> Self {
        Self { ty, ..self }
    }

    /// The size of what it leads to.
    pub fn size(self) -> usize {
        match self.ty {
            _ if self.is_list => size_of::<u64>(),
            cudaDataType::CUDA_R_16F | cudaDataType::CUDA_R_16BF => 2,
            cudaDataType::CUDA_R_64F | cudaDataType::CUDA_R_64I => 8,
            _ => 4,
        }
    }

    /// Further on in its array. Null stays null.
    pub fn at(self, index: i64) -> Self {
        let distance = if self.address == 0 { 0 } else { index.wrapping_mul(self.size() as i64) };
        Self { address: self.address.wrapping_add_signed(distance), ..self }
    }

    pub fn address(self) -> u64 {
        self.address
    }

    pub fn non_null(self, name: &str) -> Result<u64> {
        if self.address == 0 { Err(Error::invalid(format_args!("{name} is null"))) } else { Ok(self.address) }
    }

    pub fn read(self, name: &str, bytes: &mut [u8]) -> Result {
        // SAFETY: see the type.
        unsafe { bytes.as_mut_ptr().copy_from(self.non_null(name)? as *const u8, bytes.len()) };
        Ok(())
    }

    pub fn write(self, name: &str, bytes: &[u8]) -> Result {
        // SAFETY: see the type.
        unsafe { bytes.as_ptr().copy_to(self.non_null(name)? as *mut u8, bytes.len()) };
        Ok(())
    }

    /// The number that it leads to, as bits with zeros above.
    pub fn bits(self, name: &str) -> Result<u64> {
        let mut bytes = [0; 8];
        self.read(name, &mut bytes[..self.size()])?;
        Ok(u64::from_le_bytes(bytes))
    }

    pub fn integer(self, name: &str) -> Result<i64> {
        self.bits(name).map(|bits| if self.size() == 4 { (bits as i32).into() } else { bits as i64 })
    }

    pub fn set<T>(self, value: T) -> Result {
        // SAFETY: see the type.
        unsafe { (self.non_null("the place for the result")? as *mut T).write_unaligned(value) };
        Ok(())
    }
}
