//! A library's exported functions, as data.

use std::ffi::c_void;

/// One exported symbol.
#[derive(Debug)]
pub struct Function {
    pub symbol: &'static str,
    /// The name that programs write: the symbol without its version and per-thread suffixes.
    pub name: &'static str,
    /// The CUDA version that brought this symbol, or 0 if it cannot be looked up by version.
    pub since: u32,
    pub per_thread: bool,
    pub implemented: bool,
    pub address: *mut c_void,
}

// SAFETY: the address is that of code, which no thread writes to.
unsafe impl Sync for Function {}

/// Why [`find`] found nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    Unknown,
    /// The function came after the version that was asked for.
    TooNew,
}

/// The symbol that `name` meant in CUDA `version`, as `cuGetProcAddress` defines it.
pub fn find<'a>(
    functions: &'a [Function],
    name: &str,
    version: u32,
    per_thread: bool,
) -> Result<&'a Function, Missing> {
    let mut named =
        functions.iter().filter(|function| function.name == name && function.since != 0).peekable();
    named.peek().ok_or(Missing::Unknown)?;
    named
        .filter(|function| function.since <= version && (per_thread || !function.per_thread))
        .max_by_key(|function| (function.per_thread, function.since))
        .ok_or(Missing::TooNew)
}
