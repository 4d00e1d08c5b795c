//! Level Zero's types, and its functions as methods of a library opened at run time: [`LevelZero`].
//!
//! To add a function or a type, list it in `xtask/generate/src/level_zero.rs` and run `cargo xtask generate`.

#[allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]
#[allow(clippy::too_many_arguments, clippy::undocumented_unsafe_blocks)]
mod bindings;
mod library;

pub use bindings::*;
