//! Writes the PTX of the conformance cases to a folder, in pieces that are small enough to fuzz.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};

const MAX_BYTES: usize = 6000;
/// Only every so many of a batch's forms are taken. Neighbours differ by little more than a type.
const STRIDE: usize = 13;
const FORMS_PER_SEED: usize = 4;

fn main() -> Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).context("usage: fuzz_seeds FOLDER")?);
    let texts = zluda_tests::conformance::cases().into_iter().map(|case| case.ptx());
    let seeds = texts.flat_map(|text| if text.len() <= MAX_BYTES { vec![text] } else { pieces(&text) });
    for (index, seed) in seeds.filter(|seed| seed.len() <= MAX_BYTES).enumerate() {
        fs::write(folder.join(format!("conformance-{index}")), seed)?;
    }
    Ok(())
}

/// Modules of one kernel each. A batch has a line for each form, and one for each input `inN` that it loads.
fn pieces(text: &str) -> Vec<String> {
    let mut parts = text.split(".entry ");
    let declarations = parts.next().unwrap_or_default();
    let is_form = |line: &&str| line.starts_with("{ .reg");
    let mut pieces = Vec::new();
    for kernel in parts {
        let lines = kernel.split_inclusive('\n');
        let forms: Vec<_> = lines.clone().filter(is_form).step_by(STRIDE).collect();
        for chosen in forms.chunks(FORMS_PER_SEED).chain(forms.is_empty().then_some(&[][..])) {
            let is_needed = |line: &&str| match line.split([' ', ';']).nth(2) {
                _ if is_form(line) => chosen.contains(line),
                Some(input) if line.contains("[inputs+") => chosen.iter().any(|form| form.contains(input)),
                _ => true,
            };
            pieces.push(format!(
                "{declarations}.entry {}",
                lines.clone().filter(is_needed).collect::<String>()
            ));
        }
    }
    pieces
}
