//! The fuzzer's checks, on fixed mutations of the compiler's own test files.

use std::{fs, panic};

const MUTANTS_OF_EACH: usize = 40;

#[test]
fn mutants_compile_or_get_a_diagnostic() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/filetests/passes");
    let (mut tried, mut compiled) = (0, 0);
    for file in walkdir::WalkDir::new(folder).min_depth(1) {
        let text = fs::read_to_string(file.unwrap().path()).unwrap();
        let code: String = text.split_inclusive('\n').filter(|line| !line.starts_with("//")).collect();
        let (mut random, mut sound) = (fastrand::Rng::with_seed(1), code);
        for _ in 0..MUTANTS_OF_EACH {
            let mutant = ptx_fuzz::mutate::once(&sound, &mut random);
            let check = || ptx_fuzz::parser(mutant.as_bytes()) && ptx_fuzz::compiler(mutant.as_bytes());
            tried += 1;
            if panic::catch_unwind(check).unwrap_or_else(|_| panic!("the input was:\n{mutant}")) {
                (sound, compiled) = (mutant, compiled + 1);
            }
        }
    }
    assert!(tried / 5 < compiled && compiled < tried, "{compiled} of {tried}");
}
