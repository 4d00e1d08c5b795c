//! The fuzzer that `cargo xtask fuzz` builds. `PTX_FUZZ_TARGET` names the check.
//!
//! A panic does not end the run. The shortest input for each place is kept in the folder `PTX_FUZZ_FINDINGS`.

#![no_main]

use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};
use std::{env, fs, panic};

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

type Check = fn(&[u8]) -> bool;

/// The check, and how many of ten mutations are to respect PTX's grammar.
static TARGET: LazyLock<(Check, u32)> = LazyLock::new(|| match env::var("PTX_FUZZ_TARGET").as_deref() {
    Ok("images") => (ptx_fuzz::images, 0),
    Ok("parser") => (ptx_fuzz::parser, 3),
    Ok("compiler") => (ptx_fuzz::compiler, 9),
    other => panic!("PTX_FUZZ_TARGET is {other:?}"),
});

/// The name and the message of the latest panic.
static FINDING: Mutex<(String, String)> = Mutex::new((String::new(), String::new()));

fn remember(panic: &panic::PanicHookInfo) {
    let place =
        panic.location().map(|place| format!("{}-{}", place.file(), place.line())).unwrap_or_default();
    let is_plain = |character: &char| character.is_ascii_alphabetic();
    let gist: String = panic.payload_as_str().unwrap_or_default().chars().filter(is_plain).take(40).collect();
    let file = place.rsplit_once("src/").map_or(&*place, |(_, file)| file).replace('/', "-");
    *FINDING.lock().unwrap() = (format!("{file}-{gist}").replace('.', "-"), panic.to_string());
}

fn keep(input: &[u8]) {
    let (name, message) = &*FINDING.lock().unwrap();
    let path = PathBuf::from(env::var_os("PTX_FUZZ_FINDINGS").unwrap_or_default()).join(name);
    if !path.metadata().is_ok_and(|kept| kept.len() <= input.len() as u64) {
        fs::write(&path, input).and_then(|()| fs::write(path.with_extension("txt"), message)).unwrap();
    }
}

fuzz_target!(init: panic::set_hook(Box::new(remember)), |input: &[u8]| {
    if panic::catch_unwind(|| TARGET.0(input)).is_err() {
        keep(input);
    }
});

fuzz_mutator!(|buffer: &mut [u8], size: usize, most: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let text = str::from_utf8(&buffer[..size]).ok().filter(|_| random.u32(..10) < TARGET.1);
    match text.map(|text| ptx_fuzz::mutate::once(text, &mut random)) {
        Some(text) if text.len() <= most => {
            buffer[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        _ => fuzzer_mutate(buffer, size, most),
    }
});
