//! A compiler from NVIDIA's PTX to SPIR-V.

#![forbid(unsafe_code)]

pub mod abi;
mod error;
pub mod image;
pub mod link;
mod source;
pub mod syntax;

pub use error::{Error, ErrorKind};
pub use link::{Data, Function, FunctionId, Parameter, Program, Resources, Symbol, Variable, VariableId};
pub use source::{Position, Source, Span};
