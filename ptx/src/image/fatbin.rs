//! Fatbins: the code of one translation unit for several targets.

use std::borrow::Cow;
use std::io::Read;

use super::{Error, MAX_IMAGE_BYTES, elf, malformed};
use crate::Source;

pub(super) const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const HEADER_BYTES: u64 = 16;
const MIN_ENTRY_HEADER_BYTES: u64 = 48;

const KIND_PTX: u64 = 1;
const KIND_CUBIN: u64 = 2;
const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTANDARD: u64 = 0x8000;

/// The most that one byte of an LZ4 block can expand to.
const LZ4_MAX_RATIO: usize = 255;

fn truncated() -> Error {
    malformed("the fatbin is truncated or damaged: a size in it points past its end")
}

/// A little-endian integer of `size` bytes.
fn field(bytes: &[u8], offset: usize, size: usize) -> Result<u64, Error> {
    let field = bytes.get(offset..offset + size).ok_or_else(truncated)?;
    Ok(field.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

pub(super) fn split(bytes: &[u8], at: u64) -> Result<(&[u8], &[u8]), Error> {
    usize::try_from(at).ok().and_then(|at| bytes.split_at_checked(at)).ok_or_else(truncated)
}

/// The length of the fatbin, as far as its prefix shows.
pub(super) fn length(prefix: &[u8]) -> Result<u64, Error> {
    if (prefix.len() as u64) < HEADER_BYTES {
        return Ok(HEADER_BYTES);
    }
    match (field(prefix, 4, 2)?, field(prefix, 6, 2)?) {
        (1, header @ HEADER_BYTES..) => Ok(field(prefix, 8, 8)?.saturating_add(header)),
        (1, _) => Err(malformed("the fatbin's header is damaged")),
        (version, _) => Err(malformed(format!("the fatbin has version {version}, and only 1 is known"))),
    }
}

struct Entry<'a> {
    kind: u64,
    target: u32,
    header: &'a [u8],
    payload: &'a [u8],
}

fn entries(fatbin: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    let (fatbin, _) = split(fatbin, length(fatbin)?)?;
    let (_, mut rest) = split(fatbin, field(fatbin, 6, 2)?)?;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let header_bytes = field(rest, 4, 4)?;
        if header_bytes < MIN_ENTRY_HEADER_BYTES {
            return Err(malformed("the header of an entry in the fatbin is damaged"));
        }
        let (header, after_header) = split(rest, header_bytes)?;
        let (payload, after_payload) = split(after_header, field(header, 8, 8)?)?;
        entries.push(Entry {
            kind: field(header, 0, 2)?,
            target: field(header, 28, 4)? as u32,
            header,
            payload,
        });
        rest = after_payload;
    }
    Ok(entries)
}

impl<'a> Entry<'a> {
    fn compression(&self) -> Result<u64, Error> {
        Ok(field(self.header, 40, 8)? & (FLAG_LZ4 | FLAG_ZSTANDARD))
    }

    fn expanded_bytes(&self) -> Result<u64, Error> {
        if self.compression()? == 0 { Ok(0) } else { field(self.header, 56, 8) }
    }

    fn contents(&self) -> Result<Cow<'a, [u8]>, Error> {
        let flags = self.compression()?;
        if flags == 0 {
            return Ok(self.payload.into());
        }
        let (compressed, _padding) = split(self.payload, field(self.header, 16, 4)?)?;
        let size = self.expanded_bytes()?;
        if size > Source::MAX_BYTES as u64 {
            return Err(malformed(format!(
                "an entry of the fatbin expands to {size} bytes, and the limit is {}",
                Source::MAX_BYTES
            )));
        }
        let decompress = if flags & FLAG_LZ4 != 0 { lz4 } else { zstandard };
        match decompress(compressed, size as usize) {
            Some(contents) if contents.len() as u64 == size => Ok(contents.into()),
            _ => Err(malformed(format!("the fatbin's compressed entry for sm_{} is damaged", self.target))),
        }
    }
}

fn lz4(compressed: &[u8], size: usize) -> Option<Vec<u8>> {
    let possible = size <= compressed.len().saturating_mul(LZ4_MAX_RATIO);
    possible.then(|| lz4_flex::block::decompress(compressed, size).ok())?
}

fn zstandard(compressed: &[u8], size: usize) -> Option<Vec<u8>> {
    let decoder = ruzstd::decoding::StreamingDecoder::new(compressed).ok()?;
    let mut contents = Vec::new();
    contents.try_reserve_exact(size + 1).ok()?;
    // The extra byte reveals a frame that is longer than declared.
    decoder.take(size as u64 + 1).read_to_end(&mut contents).ok()?;
    Some(contents)
}

/// The text of the best PTX entry or, if there is none, the texts that the best cubin keeps.
pub(super) fn ptx(fatbin: &[u8], capability: u32) -> Result<Vec<Vec<u8>>, Error> {
    let mut entries = entries(fatbin)?;
    entries.sort_by_key(|entry| (entry.target > capability, entry.target.abs_diff(capability)));
    if let Some(entry) = entries.iter().find(|entry| entry.kind == KIND_PTX) {
        let mut text = entry.contents()?.into_owned();
        text.truncate(memchr::memchr(0, &text).unwrap_or(text.len()));
        return Ok(vec![text]);
    }
    entries.retain(|entry| entry.kind == KIND_CUBIN);
    let size = entries
        .iter()
        .try_fold(0u64, |sum, cubin| cubin.expanded_bytes().map(|size| sum.saturating_add(size)))?;
    if size > MAX_IMAGE_BYTES {
        return Err(malformed(format!(
            "the fatbin's machine code expands to {size} bytes, and the limit is {MAX_IMAGE_BYTES}"
        )));
    }
    let mut targets = Vec::new();
    for cubin in entries {
        match elf::ptx(&cubin.contents()?) {
            Err(Error::NoPtx { .. }) => targets.push(cubin.target),
            texts => return texts,
        }
    }
    targets.sort_unstable();
    targets.dedup();
    Err(Error::NoPtx { targets })
}
