//! The list of samples, `xtask/samples.toml`, whose first lines explain its fields.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::expect::Expectation;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sample {
    #[serde(skip)]
    pub path: String,
    pub verdict: Verdict,
    pub expect: Vec<Expectation>,
    pub runs: Vec<Vec<String>>,
    pub seconds: u32,
    pub ci: bool,
    pub kernel_files: Option<Vec<String>>,
    pub printed_ptx: Option<String>,
    pub static_runtime: bool,
    pub cmake_project: Option<String>,
    pub note: String,
}

/// Who judges a sample's result.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Sample,
    Weak,
    Ours,
    None,
}

impl Default for Sample {
    fn default() -> Self {
        Self {
            path: String::new(),
            verdict: Verdict::Sample,
            expect: Vec::new(),
            runs: vec![Vec::new()],
            seconds: 180,
            ci: false,
            kernel_files: None,
            printed_ptx: None,
            static_runtime: false,
            cmake_project: None,
            note: String::new(),
        }
    }
}

impl Sample {
    pub fn name(&self) -> &str {
        self.path.rsplit_once('/').map_or(&self.path, |(_, name)| name)
    }
}

/// The samples with these names, or without names all of them.
pub fn named(names: &[String]) -> Result<Vec<Sample>> {
    let table: BTreeMap<String, Sample> = toml::from_str(include_str!("../../samples.toml"))?;
    let mut samples: Vec<_> = table.into_iter().map(|(path, sample)| Sample { path, ..sample }).collect();
    for name in names {
        let known = samples.iter().any(|sample| sample.name() == name);
        ensure!(known, "no sample is called `{name}`; xtask/samples.toml lists them");
    }
    samples.retain(|sample| names.is_empty() || names.iter().any(|name| name == sample.name()));
    Ok(samples)
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_sample_passes_in_silence() {
        for sample in super::named(&[]).unwrap() {
            assert!(!sample.expect.is_empty() && !sample.runs.is_empty(), "{}", sample.path);
            for expectation in &sample.expect {
                let complaint = expectation.check("").unwrap_err().to_string();
                assert!(complaint.contains("found 0"), "{}: {complaint}", sample.path);
            }
        }
    }
}
