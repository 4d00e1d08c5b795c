//! The functions that a file calls, and those that our libraries implement.

use std::ffi::c_void;
use std::path::PathBuf;

use anyhow::{Context, Result};
use libloading::Library;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol};

/// The symbols that a program or library leaves to the dynamic loader, sorted.
pub fn names(file: &[u8]) -> Vec<&str> {
    let Ok(file) = ElfFile64::<Endianness>::parse(file) else { return Vec::new() };
    let undefined = file.dynamic_symbols().filter(|symbol| symbol.is_undefined());
    let mut names: Vec<_> = undefined.filter_map(|symbol| symbol.name().ok()).collect();
    names.sort_unstable();
    names
}

type Query = unsafe extern "C" fn(*mut c_void) -> bool;

/// What `c_api` exports from each of our crates.
const QUERIES: [&str; 4] =
    ["zludaImplements_cuda", "zludaImplements_cudart", "zludaImplements_cublas", "zludaImplements_nvml"];

/// Our libraries, which are asked because they alone know what they implement.
pub struct Implemented(Vec<Library>);

impl Implemented {
    pub fn by(libraries: &[PathBuf]) -> Result<Self> {
        let open = |path: &PathBuf| {
            // SAFETY: the library is ours.
            unsafe { Library::new(path) }.with_context(|| format!("cannot load {}", path.display()))
        };
        libraries.iter().map(open).collect::<Result<_>>().map(Self)
    }

    /// Whether we export the function, and it only reports that it is not supported.
    pub fn lacks(&self, function: &str) -> bool {
        // A library also resolves the symbols of those that it needs, such as the C library's.
        let is_nvidias = ["cu", "__cuda", "nvml"].iter().any(|start| function.starts_with(start));
        // SAFETY: `c_api` gives the queries this type, and they only compare the address.
        let answer = |library: &Library| unsafe {
            let address = *library.get(function).ok()?;
            Some(
                QUERIES
                    .iter()
                    .filter_map(|&name| library.get::<Query>(name).ok())
                    .any(|query| query(address)),
            )
        };
        is_nvidias && self.0.iter().filter_map(answer).max() == Some(false)
    }
}
