//! A compiler from NVIDIA's PTX to SPIR-V.

#![forbid(unsafe_code)]

pub mod abi;
mod error;
mod source;
pub mod syntax;

pub use error::{Error, ErrorKind};
pub use source::{Position, Source, Span};
