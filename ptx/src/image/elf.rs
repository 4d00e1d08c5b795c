//! ELF files: cubins that keep their PTX, and host programs that carry fatbins.

use std::mem;

use object::LittleEndian as LE;
use object::elf::{EM_CUDA, FileHeader64, SHT_PROGBITS, SHT_STRTAB, SectionHeader64};
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader};

use super::{Error, fatbin, malformed};

/// Where `-lineinfo` and `-G` leave the PTX. A linked cubin has one for each input, with a suffix.
const PTX_SECTION: &[u8] = b".nv_debug_ptx_txt";
const FATBIN_SECTION: &[u8] = b".nv_fatbin";
const RELOCATABLE_FATBIN_SECTION: &[u8] = b"__nv_relfatbin";

type Header = FileHeader64<LE>;

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        malformed(format!("the ELF file is truncated or damaged: {error}"))
    }
}

/// The length of the file, as far as its prefix shows.
pub(super) fn length(prefix: &[u8]) -> Result<u64, Error> {
    if prefix.len() < size_of::<Header>() {
        return Ok(size_of::<Header>() as u64);
    }
    let header = Header::parse(prefix)?;
    // A count that is too large for the file's header is in the first section's.
    let sections = header.shnum(LE, prefix).map_or(1, |count| count as u64);
    let table_end =
        |offset: u64, count: u64, size: usize| offset.saturating_add(count.saturating_mul(size as u64));
    let tables_end = (size_of::<Header>() as u64)
        .max(table_end(header.e_shoff(LE), sections, size_of::<SectionHeader64<LE>>()))
        .max(table_end(header.e_phoff(LE), header.e_phnum(LE).into(), header.e_phentsize(LE).into()));
    if (prefix.len() as u64) < tables_end {
        return Ok(tables_end);
    }
    // NVIDIA's own section types can have a size without taking room in the file.
    let stored = (header.section_headers(LE, prefix)?.iter())
        .filter(|section| [SHT_PROGBITS, SHT_STRTAB].contains(&section.sh_type(LE)));
    Ok(stored
        .map(|section| section.sh_offset(LE).saturating_add(section.sh_size(LE)))
        .fold(tables_end, u64::max))
}

/// The contents of the sections whose names are wanted.
fn sections(file: &[u8], wanted: impl Fn(&[u8]) -> bool) -> Result<Vec<&[u8]>, Error> {
    let table = Header::parse(file)?.sections(LE, file)?;
    let mut contents = Vec::new();
    for section in table.iter() {
        if wanted(table.section_name(LE, section)?) {
            contents.push(section.data(LE, file)?);
        }
    }
    if contents.iter().map(|section| section.len()).sum::<usize>() > file.len() {
        return Err(malformed("the ELF file is damaged: its sections overlap"));
    }
    Ok(contents)
}

/// Whether this is an executable, a library or an object file for the host, rather than device code.
pub fn is_host_program(file: &[u8]) -> bool {
    Header::parse(file).is_ok_and(|header| header.e_machine(LE) != EM_CUDA)
}

/// The PTX texts that a cubin keeps.
pub(super) fn ptx(cubin: &[u8]) -> Result<Vec<Vec<u8>>, Error> {
    if is_host_program(cubin) {
        return Err(malformed("it is a host program, not a cubin"));
    }
    let sections = sections(cubin, |name| name.starts_with(PTX_SECTION))?;
    if sections.is_empty() {
        return Err(Error::NoPtx { targets: Vec::new() });
    }
    Ok(sections.into_iter().flat_map(modules).collect())
}

/// The texts in a section, whose lines end with NUL. The linker joins the sections of inputs that have one suffix.
fn modules(section: &[u8]) -> Vec<Vec<u8>> {
    let (mut modules, mut text, mut has_version) = (Vec::new(), Vec::new(), false);
    for line in section.split_inclusive(|&byte| byte == 0) {
        if line.starts_with(b".version") && mem::replace(&mut has_version, true) {
            modules.push(mem::take(&mut text));
        }
        text.extend(line.iter().map(|&byte| if byte == 0 { b'\n' } else { byte }));
    }
    modules.push(text);
    modules
}

/// The fatbins of a host program.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Embedded<'a> {
    /// Those that are each a whole module.
    pub modules: Vec<&'a [u8]>,
    /// Those of separately compiled (`-rdc`) code, whose PTX is to be linked into one module.
    pub relocatable: Vec<&'a [u8]>,
}

/// Finds the fatbins in a host executable, library or object file.
pub fn embedded(program: &[u8]) -> Result<Embedded<'_>, Error> {
    Ok(Embedded {
        modules: fatbins(program, FATBIN_SECTION)?,
        relocatable: fatbins(program, RELOCATABLE_FATBIN_SECTION)?,
    })
}

/// The object files in a static library.
pub fn members(library: &[u8]) -> Result<Vec<&[u8]>, Error> {
    let read = || ArchiveFile::parse(library)?.members().map(|member| member?.data(library)).collect();
    let members: object::Result<_> = read();
    members.map_err(|error| malformed(format!("it is not a sound static library: {error}")))
}

fn fatbins<'a>(program: &'a [u8], section: &[u8]) -> Result<Vec<&'a [u8]>, Error> {
    let mut fatbins = Vec::new();
    for mut rest in sections(program, |name| name == section)? {
        // The linker pads with zeros between them.
        while let Some(start) = rest.iter().position(|&byte| byte != 0) {
            let next = &rest[start..];
            if !next.starts_with(&fatbin::MAGIC) {
                return Err(malformed("the program's fatbin section holds something other than fatbins"));
            }
            let (fatbin, after) = fatbin::split(next, fatbin::length(next)?)?;
            fatbins.push(fatbin);
            rest = after;
        }
    }
    Ok(fatbins)
}
