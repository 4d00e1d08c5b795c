//! Fatbins, cubins and host programs, built here byte by byte.

use ptx::image::{self, Error, Extent};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

const PTX: u16 = 1;
const CUBIN: u16 = 2;
const PLAIN: u64 = 0;
const LZ4: u64 = 0x2000;
const ZSTANDARD: u64 = 0x8000;
const CUDA: u16 = 190;
const X86_64: u16 = 62;

/// Where the first entry of a fatbin has its size after decompression.
const EXPANDED_SIZE: usize = 16 + 56;

fn put(bytes: &mut [u8], offset: usize, value: &[u8]) {
    bytes[offset..][..value.len()].copy_from_slice(value);
}

fn entry(kind: u16, target: u32, flags: u64, contents: &[u8]) -> Vec<u8> {
    let mut payload = match flags {
        LZ4 => lz4_flex::block::compress(contents),
        ZSTANDARD => compress_to_vec(contents, CompressionLevel::Fastest),
        _ => contents.to_vec(),
    };
    let mut header = vec![0; 72];
    put(&mut header, 16, &(payload.len() as u32).to_le_bytes());
    payload.resize(payload.len().next_multiple_of(8), 0);
    put(&mut header, 0, &kind.to_le_bytes());
    put(&mut header, 4, &72_u32.to_le_bytes());
    put(&mut header, 8, &payload.len().to_le_bytes());
    put(&mut header, 28, &target.to_le_bytes());
    put(&mut header, 40, &flags.to_le_bytes());
    put(&mut header, 56, &contents.len().to_le_bytes());
    [header, payload].concat()
}

fn fatbin(entries: &[Vec<u8>]) -> Vec<u8> {
    let entries = entries.concat();
    [&[0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0], &entries.len().to_le_bytes(), &entries[..]].concat()
}

/// An ELF file whose section table comes before the sections.
fn elf(machine: u16, sections: &[(&str, &[u8])]) -> Vec<u8> {
    let names: String = sections.iter().map(|(name, _)| format!("\0{name}")).chain(["\0".into()]).collect();
    let count = sections.len() + 2;
    let mut file = vec![0; 64 + 64 * count];
    put(&mut file, 0, b"\x7fELF\x02\x01\x01");
    put(&mut file, 18, &machine.to_le_bytes());
    put(&mut file, 40, &64_u64.to_le_bytes());
    put(&mut file, 58, &[64, 0, count as u8, 0, 1, 0]);
    let mut name_offset = 0;
    for (index, (name, contents)) in [("", names.as_bytes())].iter().chain(sections).enumerate() {
        let (header, offset) = (128 + 64 * index, file.len());
        put(&mut file, header, &[name_offset, 0, 0, 0, if index == 0 { 3 } else { 1 }]);
        put(&mut file, header + 24, &[offset.to_le_bytes(), contents.len().to_le_bytes()].concat());
        file.extend_from_slice(contents);
        name_offset += name.len() as u8 + 1;
    }
    file
}

fn cubin_with_ptx() -> Vec<u8> {
    elf(CUDA, &[(".nv_debug_ptx_txt.7", b"a\0b\0"), (".text.k", b"code"), (".nv_debug_ptx_txt.9", b"c")])
}

fn texts(image: &[u8], capability: u32) -> Result<Vec<String>, Error> {
    Ok(image::sources("image", image, capability)?.iter().map(|source| source.text().to_owned()).collect())
}

/// One image of each kind.
pub fn samples() -> Vec<Vec<u8>> {
    let text = "ret; ".repeat(20);
    let mut samples =
        [PLAIN, LZ4, ZSTANDARD].map(|flags| fatbin(&[entry(PTX, 80, flags, text.as_bytes())])).to_vec();
    samples.push(elf(X86_64, &[(".nv_fatbin", &samples[1])]));
    samples.extend([cubin_with_ptx(), fatbin(&[entry(CUBIN, 80, LZ4, &cubin_with_ptx())]), fatbin(&[])]);
    samples
}

#[test]
fn a_section_can_hold_several_modules() {
    let cubin = elf(CUDA, &[(".nv_debug_ptx_txt.7", b"\0.version 8.0\0a\0.version 8.1\0b\0")]);
    assert_eq!(texts(&cubin, 86).unwrap(), ["\n.version 8.0\na\n", ".version 8.1\nb\n"]);
}

#[test]
fn every_compression_gives_the_text_up_to_its_nul() {
    let text = "ret;\n".repeat(1001);
    for flags in [PLAIN, LZ4, ZSTANDARD] {
        let image = fatbin(&[entry(PTX, 80, flags, format!("{text}\0").as_bytes())]);
        assert_eq!(texts(&image, 86).unwrap(), [text.as_str()]);
    }
}

#[test]
fn the_highest_target_that_fits_is_chosen_or_else_the_lowest() {
    let mut entries = [90, 61, 80, 120].map(|sm| entry(PTX, sm, PLAIN, sm.to_string().as_bytes())).to_vec();
    entries.push(entry(CUBIN, 86, PLAIN, &cubin_with_ptx()));
    for (capability, chosen) in [(86, "80"), (89, "80"), (90, "90"), (50, "61"), (130, "120")] {
        assert_eq!(texts(&fatbin(&entries), capability).unwrap(), [chosen]);
    }
}

#[test]
fn cubins_give_the_ptx_that_they_keep() {
    let bare = entry(CUBIN, 86, PLAIN, &elf(CUDA, &[]));
    for image in [cubin_with_ptx(), fatbin(&[bare, entry(CUBIN, 80, ZSTANDARD, &cubin_with_ptx())])] {
        assert_eq!(texts(&image, 86).unwrap(), ["a\nb\n", "c"]);
    }
}

#[test]
fn a_program_gives_its_fatbins() {
    let [a, b, c] = [b"a", b"b", b"c"].map(|text| fatbin(&[entry(PTX, 80, PLAIN, text)]));
    let padded = [&a[..], &[0; 8], &b].concat();
    let program = elf(X86_64, &[(".nv_fatbin", &padded), (".rodata", &a), ("__nv_relfatbin", &c)]);
    assert!(image::is_host_program(&program) && !image::is_host_program(&cubin_with_ptx()));
    assert_eq!(
        image::embedded(&program).unwrap(),
        image::Embedded { modules: vec![&a, &b], relocatable: vec![&c] }
    );
}

#[test]
fn measuring_never_reads_past_the_image() {
    fn measure(image: &[u8], known: usize) -> Extent {
        match image::extent(&image[..known]).unwrap() {
            Extent::AtLeast(more) => measure(image, more),
            extent => extent,
        }
    }
    for image in samples() {
        assert_eq!(measure(&image, 0), Extent::Exactly(image.len()));
    }
    for text in [&b"\0"[..], b"P\0", b"\x7fEL\0", b".version 8.0\0"] {
        assert_eq!(measure(text, 0), Extent::Text);
    }
    assert_eq!(measure(&image::FATBIN_WRAPPER_MAGIC.to_le_bytes(), 0), Extent::Wrapper);
}

#[test]
fn refusals() {
    let edited = |flags, offset, value: &[u8]| {
        let mut image = fatbin(&[entry(PTX, 80, flags, &[b' '; 100])]);
        put(&mut image, offset, value);
        image
    };
    let machine_code = |target| entry(CUBIN, target, PLAIN, &elf(CUDA, &[]));
    let mut overlapping = cubin_with_ptx();
    let whole_file = [0_usize.to_le_bytes(), overlapping.len().to_le_bytes()].concat();
    put(&mut overlapping, 192 + 24, &whole_file);
    let images = [
        ("overlapping sections", overlapping),
        ("machine code", fatbin(&[machine_code(90), machine_code(80)])),
        ("bare cubin", elf(CUDA, &[])),
        ("host program", elf(X86_64, &[])),
        ("truncated cubin", cubin_with_ptx()[..100].to_vec()),
        ("wrapper", image::FATBIN_WRAPPER_MAGIC.to_le_bytes().to_vec()),
        ("other binary", b"PK\x03\x04\0\0\x08".to_vec()),
        ("version", edited(PLAIN, 4, &[2])),
        ("header size", edited(PLAIN, 6, &[8])),
        ("total size", edited(PLAIN, 8, &[0xff; 8])),
        ("entry header size", edited(PLAIN, 16 + 4, &[0])),
        ("huge", edited(ZSTANDARD, EXPANDED_SIZE + 5, &[1])),
        ("impossible ratio", edited(LZ4, EXPANDED_SIZE + 3, &[1])),
        ("shorter than declared", edited(LZ4, EXPANDED_SIZE, &[101])),
        ("longer than declared", edited(ZSTANDARD, EXPANDED_SIZE, &[99])),
    ];
    let errors = images.map(|(case, image)| (case, texts(&image, 86).unwrap_err())).into_iter().chain([
        ("huge extent", image::extent(&edited(PLAIN, 8 + 5, &[1])).unwrap_err()),
        ("foreign section", image::embedded(&elf(X86_64, &[(".nv_fatbin", b"text")])).unwrap_err()),
    ]);
    let kind = |error: &Error| if matches!(error, Error::NoPtx { .. }) { "NoPtx" } else { "Malformed" };
    let report: String =
        errors.map(|(case, error)| format!("{case}: [{}] {error}\n", kind(&error))).collect();
    insta::assert_snapshot!(report);
}
