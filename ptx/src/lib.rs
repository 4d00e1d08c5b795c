//! A compiler from NVIDIA's PTX to SPIR-V.
//!
//! The modules are the pipeline:
//!
//! 1. [`image`] finds PTX in fatbins, cubins and programs.
//! 2. [`syntax`] parses it. Tools that only read or rewrite PTX need no more.
//! 3. [`link`] joins modules into a [`Program`], without parsing the bodies of functions.
//! 4. `lower` turns one kernel, and what it calls, into the SSA form that `ir` describes.
//! 5. `passes` bring that within what SPIR-V can say, with the help of `analysis`.
//! 6. `spirv` writes it out, with the [`abi::Interface`] by which to launch it.
//!
//! ```
//! use ptx::{Program, Source, abi::Options};
//!
//! let text = ".version 8.4 .target sm_86 .address_size 64
//!     .entry answer(.param .u64 out) {
//!         .reg .u64 address;
//!         ld.param.u64 address, [out];
//!         st.global.u32 [address], 42;
//!     }";
//! let program = Program::link(vec![Source::new("answer.ptx", text)])?;
//! let kernel = program.kernel("answer").expect("the module defines it");
//! let compiled = ptx::compile(&program, kernel, &Options::default())?;
//! assert_eq!(compiled.interface.arguments, [ptx::abi::Argument::Pointer { offset: 0 }]);
//! # Ok::<(), ptx::Error>(())
//! ```

#![forbid(unsafe_code)]

pub mod abi;
mod analysis;
mod compile;
mod error;
pub mod image;
mod ir;
pub mod link;
mod lower;
mod passes;
mod source;
mod spirv;
pub mod support;
pub mod syntax;

pub use compile::{Stage, compile, compile_traced, validate};
pub use error::{Error, ErrorKind};
pub use link::{
    Data, Function, FunctionId, Parameter, Program, Resources, Storage, Symbol, Variable, VariableId,
};
pub use source::{Position, Source, Span};

/// Differs between any two builds of the compiler that could translate a kernel differently.
pub const BUILD_ID: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("SOURCE_HASH"));
