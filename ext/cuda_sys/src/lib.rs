//! The types and functions of CUDA's [`driver`] and [`runtime`] APIs.
//!
//! `cargo xtask generate` writes each API's `types.rs` and `functions.rs` from the toolkit's headers.
//! A C enum is a newtype with associated constants, such as `CUresult::CUDA_SUCCESS`, so that any value
//! a program passes is sound.
//!
//! # Lists of functions
//!
//! [`driver_functions!`] and [`runtime_functions!`] hand every exported function to another macro:
//! `driver_functions!(callback, extra tokens)` expands to
//!
//! ```text
//! callback! {
//!     [extra tokens]
//!     cuMemcpyHtoD_v2(dstDevice: CUdeviceptr, ...) => cuMemcpyHtoD_v2(dstDevice, ..., LEGACY) {...}
//! }
//! ```
//!
//! with one such line for each symbol:
//!
//! | Part | Meaning |
//! |---|---|
//! | `name(parameters) -> Type` | the C signature; without `-> Type` it returns the API's status code |
//! | `=> name(arguments)` | the call that does the work, which differs for per-thread-stream variants |
//! | `{"base", version, per_thread}` | how `cuGetProcAddress` finds it; the version is 0 if it cannot |
//!
//! The arguments may name `LEGACY`, `PER_THREAD` and `per_thread(stream)`, from [`default_stream`].

#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]

pub mod default_stream;
pub mod driver;
pub mod foreign;
pub mod runtime;
