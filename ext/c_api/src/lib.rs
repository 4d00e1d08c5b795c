//! Declares the C entry points of a library, each once.
//!
//! [`library!`] exports every function of an API. [`implement!`] says which Rust function does the work of
//! one; the rest return "not supported" and name themselves once on stderr. From those two come the
//! exported symbols, their per-thread-stream variants, panic catching, tracing, and
//! `exports::FUNCTIONS`, the table behind `cuGetProcAddress` and the support page of the docs.
//!
//! ```
//! use cuda_sys::driver::*;
//!
//! struct Driver;
//!
//! impl c_api::Library for Driver {
//!     type Status = CUresult;
//!     type Error = CUresult; // Or a type of your own, with a message.
//!     const SUCCESS: CUresult = CUresult::CUDA_SUCCESS;
//!     const NOT_SUPPORTED: CUresult = CUresult::CUDA_ERROR_NOT_SUPPORTED;
//!     const PANICKED: CUresult = CUresult::CUDA_ERROR_UNKNOWN;
//!
//!     fn failed(_function: &'static str, error: CUresult) -> CUresult {
//!         error
//!     }
//! }
//!
//! // Once, at the crate's root. It makes the module `exports`.
//! c_api::library!(crate::Driver, cuda_sys::driver, cuda_sys::driver_functions);
//!
//! // In any module, beside the functions. Safe functions, unsafe ones and closures all fit.
//! c_api::implement! {
//!     cuStreamDestroy_v2 | cuStreamDestroy => destroy,
//!     cuStreamQuery => query,
//!     cuMemsetD8Async => fill,
//!     cuMemsetD8_v2 => |to, value, count, stream| fill(to, value, count, stream).and(query(stream)),
//! }
//!
//! fn destroy(_stream: CUstream) -> Result<(), CUresult> {
//!     Err(CUresult::CUDA_ERROR_INVALID_HANDLE)
//! }
//!
//! fn query(stream: CUstream) -> Result<(), CUresult> {
//!     if stream == CU_STREAM_PER_THREAD { Ok(()) } else { Err(CUresult::CUDA_ERROR_NOT_READY) }
//! }
//!
//! fn fill(_to: CUdeviceptr, _value: u8, count: usize, _stream: CUstream) -> Result<(), CUresult> {
//!     assert!(count > 0, "a bug");
//!     Ok(())
//! }
//!
//! fn main() {
//! #   unsafe { std::env::remove_var("ZLUDA_CALL_LOG") }; // These are not the product's functions.
//!     let null = std::ptr::null_mut();
//!     unsafe {
//!         assert_eq!(exports::cuStreamQuery(null), CUresult::CUDA_ERROR_NOT_READY);
//!         assert_eq!(exports::cuStreamQuery_ptsz(null), CUresult::CUDA_SUCCESS);
//!         assert_eq!(exports::cuMemsetD8_v2(8, 0, 1), CUresult::CUDA_ERROR_NOT_READY);
//!         assert_eq!(exports::cuMemsetD8_v2_ptds(8, 0, 1), CUresult::CUDA_SUCCESS);
//!         assert_eq!(exports::cuMemsetD8_v2(8, 0, 0), CUresult::CUDA_ERROR_UNKNOWN);
//!         assert_eq!(exports::cuInit(0), CUresult::CUDA_ERROR_NOT_SUPPORTED);
//!     }
//!
//!     let find = |name, version, per_thread| {
//!         c_api::find(exports::FUNCTIONS, name, version, per_thread).map(|function| function.symbol)
//!     };
//!     assert_eq!(find("cuMemsetD8", 3000, false), Ok("cuMemsetD8"));
//!     assert_eq!(find("cuMemsetD8", 12000, false), Ok("cuMemsetD8_v2"));
//!     assert_eq!(find("cuMemsetD8", 12000, true), Ok("cuMemsetD8_v2_ptds"));
//!     assert_eq!(find("cuInit", 12000, true), Ok("cuInit"));
//!     assert_eq!(find("cuLaunchKernelEx", 11000, false), Err(c_api::Missing::TooNew));
//!     assert_eq!(find("cuMemsetD8_v2", 12000, false), Err(c_api::Missing::Unknown));
//! }
//! ```
//!
//! # Signatures
//!
//! The Rust function takes the C function's parameters, which the compiler checks, and returns
//! `Result<(), Error>`. Where C returns a value rather than a status, it returns `Result<Value, Error>`,
//! and an error becomes a zero value.
//!
//! # The per-thread default stream
//!
//! A `_ptsz` or `_ptds` variant is never declared: it shares the implementation of the plain function.
//! - If the function takes a stream, the variant passes `CU_STREAM_PER_THREAD` in place of null.
//! - If it takes none (`cuMemcpyHtoD_v2`, `cuLaunchKernelEx`), the Rust function has one more, last
//!   parameter: the default stream, either `CU_STREAM_LEGACY` or `CU_STREAM_PER_THREAD`.

mod argument;
mod call;
mod history;
mod macros;
mod table;
pub mod trace;

pub use call::{Call, Library, report, report_once};
pub use table::{Function, Missing, find};

/// What the macros expand to.
#[doc(hidden)]
pub mod support {
    pub use cuda_sys::default_stream::{LEGACY, PER_THREAD, per_thread};
    pub use cuda_sys::driver::CUstream;

    pub use crate::call::{run, unimplemented};
    pub use crate::history::History;
}
