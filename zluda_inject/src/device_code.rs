//! The CUDA modules in a file: PTX, a fatbin, a cubin, or anything that nvcc built for the host.

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};
use ptx::{Program, image};

/// The compute capability that our devices report.
pub const CAPABILITY: u32 = 86;

/// Why a module cannot be loaded.
pub enum Failure {
    /// With the module's name.
    Image(String, image::Error),
    Link(ptx::Error),
}

/// Links each module in turn, as a device of this capability would.
pub fn modules<'a>(
    name: &'a str,
    file: &'a [u8],
    capability: u32,
) -> Result<impl Iterator<Item = Result<Program, Failure>> + 'a, image::Error> {
    let modules = images(file)?;
    let (is_alone, mut link_products) = (modules.len() == 1, device_links(file));
    Ok((1..).zip(modules).filter_map(move |(number, images)| {
        let name = if is_alone { name.into() } else { format!("{name} (module {number})") };
        match link(&name, &images, capability) {
            Err(Failure::Image(_, image::Error::NoPtx { .. })) if link_products > 0 => {
                link_products -= 1;
                None
            }
            program => Some(program),
        }
    }))
}

/// Whether the file has any module, sound or not.
pub fn is_present(file: &[u8]) -> bool {
    images(file).map_or(true, |modules| !modules.is_empty())
}

/// The modules in a file, each as the images that are linked to make it.
pub fn images(file: &[u8]) -> Result<Vec<Vec<&[u8]>>, image::Error> {
    if !image::is_host_program(file) {
        return Ok(vec![vec![file]]);
    }
    let embedded = image::embedded(file)?;
    let mut modules: Vec<_> = embedded.modules.into_iter().map(|fatbin| vec![fatbin]).collect();
    if !embedded.relocatable.is_empty() {
        modules.push(embedded.relocatable);
    }
    Ok(modules)
}

/// How many of a program's modules are the product of nvcc's device link step, which runs even without
/// `-rdc`. They hold machine code for the relocatable PTX, if there is any, and no kernels of their own.
fn device_links(file: &[u8]) -> usize {
    const WRAPPER_BYTES: usize = 24;
    let linked_wrapper = [image::FATBIN_WRAPPER_MAGIC, 2].map(u32::to_le_bytes).concat();
    let wrappers =
        || ElfFile64::<Endianness>::parse(file).ok()?.section_by_name(".nvFatBinSegment")?.data().ok();
    wrappers()
        .unwrap_or_default()
        .chunks(WRAPPER_BYTES)
        .filter(|wrapper| wrapper.starts_with(&linked_wrapper))
        .count()
}

fn link(name: &str, images: &[&[u8]], capability: u32) -> Result<Program, Failure> {
    let mut sources = Vec::new();
    for bytes in images {
        let found = image::sources(name, bytes, capability);
        sources.extend(found.map_err(|error| Failure::Image(name.into(), error))?);
    }
    sources.retain(|source| !image::is_device_runtime(source));
    Program::link(sources).map_err(Failure::Link)
}
