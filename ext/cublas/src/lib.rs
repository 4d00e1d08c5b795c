//! `libcublas.so.12` and `.13`: the real BLAS routines that programs use most, on the public driver API.
//!
//! `api/` checks arguments and describes them as the structs of `operand`, which the kernels take. Those are
//! C, in `../kernels`, and `cargo xtask generate` compiles them to the PTX that `kernel` embeds.
//!
//! The same code makes `libcublasLt`, which has little more than its symbols. The linker scripts in
//! `../exports` say which library gets which.

#[macro_use]
mod error;
#[macro_use]
mod argument;

mod api;
mod context;
mod handle;
mod kernel;
mod operand;
mod product;
mod scratch;
mod sys;

c_api::library!(crate::error::Blas, crate::sys, crate::blas_functions);
