//! Getting the PTX out of what a program hands us.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::{fs, slice};

use cuda_sys::driver::CUresult;
use ptx::Source;
use ptx::image::{Extent, is_device_runtime};

use super::config::CONFIG;
use crate::error::{Error, Result};

/// What diagnostics call an image that came from memory.
pub const UNNAMED: &str = "<module>";

/// Parts the modules of a linked image, which is otherwise PTX text.
pub(super) const SEPARATOR: &str = "\n// zluda: the next linked module starts here\n";

#[derive(Default)]
pub struct Image {
    pub(super) sources: Vec<Source>,
    /// Whether it came as text, which is checked whole. A compiler wrote what is in a binary image, and it
    /// can be huge, so only the kernels that are used are parsed.
    pub(super) is_text: bool,
}

/// The structure through which nvcc registers a fatbin.
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    fatbin: *const c_void,
    /// In version 2, the fatbins of the translation units that were linked, up to a null pointer.
    units: *const *const c_void,
}

pub fn read(path: &CStr) -> Result<Vec<u8>> {
    // There is no message, since programs look for cached modules this way.
    Ok(fs::read(OsStr::from_bytes(path.to_bytes())).map_err(|_| CUresult::CUDA_ERROR_FILE_NOT_FOUND)?)
}

pub fn from_file(path: &CStr) -> Result<Image> {
    from_bytes(&path.to_string_lossy(), &read(path)?)
}

/// The device code in a host object file. It may have none.
pub fn from_object(name: &str, bytes: &[u8]) -> Result<Image> {
    let embedded = ptx::image::embedded(bytes).map_err(|error| refuse(name, &error))?;
    let mut sources = Vec::new();
    for fatbin in embedded.relocatable.into_iter().chain(embedded.modules) {
        sources.extend(
            from_bytes(name, fatbin)?.sources.into_iter().filter(|source| !is_device_runtime(source)),
        );
    }
    Ok(Image { sources, is_text: false })
}

/// The members of a static library that hold PTX. Only the kernels that need one of the others fail.
pub fn from_library(name: &str, bytes: &[u8]) -> Result<Vec<Image>> {
    let members = ptx::image::members(bytes).map_err(|error| refuse(name, &error))?;
    let objects = members.into_iter().filter(|member| ptx::image::is_host_program(member));
    let lacks_ptx = |error: &Error| error.code == CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU;
    objects
        .map(|object| from_object(name, object))
        .filter(|image| !image.as_ref().is_err_and(lacks_ptx))
        .collect()
}

pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Image> {
    let sources =
        ptx::image::sources(name, bytes, CONFIG.capability).map_err(|error| refuse(name, &error))?;
    let is_text = matches!(ptx::image::extent(bytes), Ok(Extent::Text));
    let sources = match &sources[..] {
        [linked] if is_text && linked.text().contains(SEPARATOR) => {
            let parts = linked.text().split(SEPARATOR).enumerate();
            parts.map(|(index, text)| Source::new(format!("{name}[{index}]"), text)).collect()
        }
        _ => sources,
    };
    Ok(Image { sources, is_text })
}

/// # Safety
/// Unless it is null, `start` must point to a whole fatbin, wrapper, cubin or C string.
pub unsafe fn from_pointer(start: *const c_void) -> Result<Image> {
    // SAFETY: the caller vouches for the image, and a wrapper's pointers are part of it.
    unsafe {
        if let Some(bytes) = measure(start)? {
            return from_bytes(UNNAMED, bytes);
        }
        let fatbin = |start| measure(start)?.ok_or(Error::INVALID_IMAGE);
        let wrapper = start.cast::<Wrapper>().read_unaligned();
        match wrapper.version {
            1 => from_bytes(UNNAMED, fatbin(wrapper.fatbin)?),
            2 if !wrapper.units.is_null() => {
                let units = (0..).map(|index| *wrapper.units.add(index)).take_while(|unit| !unit.is_null());
                from_units(&units.map(fatbin).collect::<Result<Vec<_>>>()?, fatbin(wrapper.fatbin)?)
            }
            version => Err(Error::INVALID_IMAGE.because(format_args!(
                "the fatbin wrapper has version {version}, and only 1 and 2 are known"
            ))),
        }
    }
}

/// The bytes of an image, or `None` for a wrapper.
unsafe fn measure<'a>(start: *const c_void) -> Result<Option<&'a [u8]>> {
    if start.is_null() {
        return Err(Error::INVALID_VALUE);
    }
    // SAFETY: `extent` asks for no byte past the end of the image, for which the caller vouches.
    let prefix = |length| unsafe { slice::from_raw_parts(start.cast::<u8>(), length) };
    let mut length = 0;
    loop {
        match ptx::image::extent(prefix(length)).map_err(|error| refuse(UNNAMED, &error))? {
            Extent::AtLeast(more) => length = more,
            Extent::Exactly(length) => return Ok(Some(prefix(length))),
            // SAFETY: as above.
            Extent::Text => return Ok(Some(unsafe { CStr::from_ptr(start.cast()) }.to_bytes())),
            Extent::Wrapper => return Ok(None),
        }
    }
}

/// The PTX of separately compiled code, or failing that, whatever PTX the linked machine code kept.
fn from_units(units: &[&[u8]], linked: &[u8]) -> Result<Image> {
    let mut sources = Vec::new();
    for (index, unit) in units.iter().enumerate() {
        match ptx::image::sources(&format!("<unit {index}>"), unit, CONFIG.capability) {
            Ok(found) => sources.extend(found.into_iter().filter(|source| !is_device_runtime(source))),
            // Only the kernels that need this unit's functions fail.
            Err(ptx::image::Error::NoPtx { .. }) => {}
            Err(error) => return Err(refuse(UNNAMED, &error)),
        }
    }
    if sources.is_empty() { from_bytes(UNNAMED, linked) } else { Ok(Image { sources, is_text: false }) }
}

fn refuse(name: &str, error: &ptx::image::Error) -> Error {
    match error {
        ptx::image::Error::NoPtx { .. } => Error::new(CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU)
            .because(format_args!("cannot load {name}: {error}")),
        ptx::image::Error::Malformed(_) => {
            Error::INVALID_IMAGE.because(format_args!("cannot load {name}: {error}; rebuild it"))
        }
    }
}
