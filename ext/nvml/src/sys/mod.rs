//! NVML's types and functions, in the form of `cuda_sys`.

#![allow(dead_code, unused_imports, non_camel_case_types, non_snake_case, non_upper_case_globals)]

mod functions;
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod types;

pub use functions::ERROR_NAMES;
pub use types::*;
