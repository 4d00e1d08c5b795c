//! The containers in which PTX arrives: fatbins, cubins, host programs and plain text.

mod elf;
mod fatbin;

pub use elf::{Embedded, embedded, is_host_program, members};

use crate::{Program, Source, Symbol};

/// The first four bytes, little-endian, of the structure through which nvcc registers a fatbin.
pub const FATBIN_WRAPPER_MAGIC: u32 = 0x4662_43b1;

/// The largest image that [`extent`] believes in.
pub const MAX_IMAGE_BYTES: u64 = 1 << 32;

/// Why an image yields no PTX.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The image is sound, but has only machine code.
    #[error(
        "it holds no PTX, only NVIDIA machine code{}; rebuild it with PTX (for nvcc, `-arch=sm_80` or \
         `-lineinfo`), and clear any cache of compiled kernels that the program keeps",
        describe_targets(.targets)
    )]
    NoPtx {
        /// The architectures of the machine code, where the image lists them.
        targets: Vec<u32>,
    },
    /// The image is damaged, or is not an image.
    #[error("{0}")]
    Malformed(String),
}

fn describe_targets(targets: &[u32]) -> String {
    let names: Vec<_> = targets.iter().map(|target| format!("sm_{target}")).collect();
    if names.is_empty() { String::new() } else { format!(" for {}", names.join(", ")) }
}

/// Whether it is NVIDIA's device runtime, which nvcc links in unasked. That works only with NVIDIA's driver, so it
/// must be left out of a program, which then gets ours.
pub fn is_device_runtime(source: &Source) -> bool {
    /// A function that `cuda_device_runtime_api.h` declares, and no program defines.
    const NAME: &str = "__cudaCDP2GetLastError";
    let defines = |program: Program| {
        program.lookup(NAME).filter_map(Symbol::function).any(|id| program[id].is_defined())
    };
    source.text().contains(NAME) && Program::link(vec![source.clone()]).is_ok_and(defines)
}

fn malformed(reason: impl Into<String>) -> Error {
    Error::Malformed(reason.into())
}

/// What the first bytes of an image say about its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// The image has at least this many bytes. Ask again with them.
    AtLeast(usize),
    /// The image has this many bytes.
    Exactly(usize),
    /// The image is text, and ends at its first NUL.
    Text,
    /// This is a fatbin wrapper, whose pointers lead to the images.
    Wrapper,
}

#[derive(Clone, Copy)]
enum Format {
    Wrapper,
    Fatbin,
    Elf,
}

const MAGICS: [([u8; 4], Format); 3] = [
    (FATBIN_WRAPPER_MAGIC.to_le_bytes(), Format::Wrapper),
    (fatbin::MAGIC, Format::Fatbin),
    (*b"\x7fELF", Format::Elf),
];

fn binary_format(bytes: &[u8]) -> Option<Format> {
    MAGICS.iter().find(|(magic, _)| bytes.starts_with(magic)).map(|&(_, format)| format)
}

/// Measures an image that a C caller passed without a length.
///
/// Start with an empty prefix, and grow it as [`Extent::AtLeast`] asks. No request reaches past the end of
/// a sound image, or past the NUL of a text.
pub fn extent(prefix: &[u8]) -> Result<Extent, Error> {
    let length = match binary_format(prefix) {
        Some(Format::Wrapper) => return Ok(Extent::Wrapper),
        Some(Format::Fatbin) => fatbin::length(prefix)?,
        Some(Format::Elf) => elf::length(prefix)?,
        None if MAGICS.iter().any(|(magic, _)| magic.starts_with(prefix)) => prefix.len() as u64 + 1,
        None => return Ok(Extent::Text),
    };
    match usize::try_from(length) {
        Ok(bytes) if length <= MAX_IMAGE_BYTES && bytes > prefix.len() => Ok(Extent::AtLeast(bytes)),
        Ok(bytes) if length <= MAX_IMAGE_BYTES => Ok(Extent::Exactly(bytes)),
        _ => Err(malformed(format!("its header claims {length} bytes, and the limit is {MAX_IMAGE_BYTES}"))),
    }
}

/// The PTX of a fatbin, a cubin or a text, to be linked into one program.
///
/// Of a fatbin's targets it takes the highest that is at most `capability` (86 for sm_86), which is what
/// the program's host code expects, and failing that the lowest.
pub fn sources(name: &str, bytes: &[u8], capability: u32) -> Result<Vec<Source>, Error> {
    let texts = match binary_format(bytes) {
        Some(Format::Wrapper) => {
            return Err(malformed("it is a fatbin wrapper, whose pointers mean nothing outside its process"));
        }
        Some(Format::Fatbin) => fatbin::ptx(bytes, capability)?,
        Some(Format::Elf) => elf::ptx(bytes)?,
        None => vec![bytes.to_vec()],
    };
    let several = texts.len() > 1;
    let source = |(index, text)| {
        let name = if several { format!("{name}[{index}]") } else { name.to_owned() };
        Source::from_vec(name, text)
            .map_err(|error| malformed(format!("it is not a fatbin, a cubin or PTX text: {error}")))
    };
    texts.into_iter().enumerate().map(source).collect()
}
