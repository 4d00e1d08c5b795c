//! The functions of each API as data, from the lists that the libraries export them by.

use std::any::type_name;
use std::ffi::c_void;
use std::marker::PhantomData;

#[path = "../../../../ext/cublas/src/sys/mod.rs"]
mod blas_sys;
#[path = "../../../../ext/nvml/src/sys/mod.rs"]
mod management_sys;

pub struct Function {
    pub symbol: &'static str,
    pub parameters: &'static [Parameter],
    /// Calls the function at an address. The result is its status, if it returns one.
    pub call: unsafe fn(*const c_void, &[Word]) -> Option<u32>,
}

pub struct Parameter {
    pub name: &'static str,
    /// As the header spells it.
    pub spelling: &'static str,
    /// With aliases resolved.
    pub type_name: fn() -> &'static str,
    /// The size of what it points to, which is 0 for a handle.
    pub pointee_bytes: Option<usize>,
}

/// An argument: its first 8 bytes are repeated to fill a struct.
pub type Word = u64;

/// # Safety
/// `T` must be plain data.
unsafe fn next<T>(words: &mut std::slice::Iter<Word>) -> T {
    // SAFETY: `transmute_copy` checks the size.
    unsafe { std::mem::transmute_copy(&[*words.next().unwrap(); 64]) }
}

/// Its inherent constants take precedence over the trait's.
struct Probe<T>(PhantomData<T>);

trait NoPointer {
    const POINTEE_BYTES: Option<usize> = None;
}

impl<T> NoPointer for Probe<T> {}

impl<T> Probe<*mut T> {
    const POINTEE_BYTES: Option<usize> = Some(size_of::<T>());
}

impl<T> Probe<*const T> {
    const POINTEE_BYTES: Option<usize> = Some(size_of::<T>());
}

macro_rules! describe {
    ([] $($symbol:ident($($name:ident: $type:ty),*) $(-> $value:ty)? => $work:ident $arguments:tt $lookup:tt)*) => {
        pub static FUNCTIONS: &[Function] = &[$(Function {
            symbol: stringify!($symbol),
            parameters: &[$(Parameter {
                name: stringify!($name),
                spelling: stringify!($type),
                type_name: type_name::<$type>,
                pointee_bytes: Probe::<$type>::POINTEE_BYTES,
            }),*],
            call: |address, words| {
                let _words = &mut words.iter();
                // SAFETY: the caller passes this function's address, and C's types are plain data.
                unsafe { describe!(@call address($($type = next(_words)),*) $($value)?) }
            },
        }),*];
    };
    (@call $address:ident $arguments:tt) => { Some(describe!(@typed $address $arguments u32)) };
    (@call $address:ident $arguments:tt $value:ty) => {{
        describe!(@typed $address $arguments $value);
        None
    }};
    (@typed $address:ident($($type:ty = $argument:expr),*) $value:ty) => {
        std::mem::transmute::<*const c_void, unsafe extern "C" fn($($type),*) -> $value>($address)($($argument),*)
    };
}

macro_rules! tables {
    ($($name:ident: $($types:ident)::+, $($list:ident)::+;)*) => {$(
        pub mod $name {
            use std::ffi::*;
            use super::{Function, NoPointer, Parameter, Probe, next, type_name};
            use $($types)::+::*;
            $($list)::+!(describe);
        }
    )*};
}

tables! {
    driver: cuda_sys::driver, cuda_sys::driver_functions;
    runtime: cuda_sys::runtime, cuda_sys::runtime_functions;
    blas: super::blas_sys, crate::blas_functions;
    management: super::management_sys, crate::management_functions;
}
