//! The list of samples, `xtask/samples.toml`, whose first lines explain its fields.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::expect::Expectation;

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sample {
    #[serde(skip)]
    pub path: String,
    pub verdict: Verdict,
    pub expect: Vec<Expectation>,
    pub runs: Vec<Vec<String>>,
    pub seconds: u32,
    pub ci: bool,
    debug: Option<DebugBuild>,
    /// Whether this is the build with `-G`.
    #[serde(skip)]
    pub is_debug: bool,
    pub kernel_files: Option<Vec<String>>,
    pub printed_ptx: Option<String>,
    pub static_runtime: bool,
    pub cmake_project: Option<String>,
    pub note: String,
}

/// How a sample's build with `-G` differs from its ordinary one.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct DebugBuild {
    ci: bool,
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
            debug: None,
            is_debug: false,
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

    /// Its name, told apart from that of its other build.
    pub fn label(&self) -> String {
        format!("{}{}", self.name(), if self.is_debug { "-G" } else { "" })
    }

    fn builds(self) -> impl Iterator<Item = Self> {
        let debug = self.debug.as_ref().map(|debug| Self { ci: debug.ci, is_debug: true, ..self.clone() });
        std::iter::once(self).chain(debug)
    }
}

/// The samples with these labels, or without names all of them.
pub fn named(names: &[String]) -> Result<Vec<Sample>> {
    let table: BTreeMap<String, Sample> = toml::from_str(include_str!("../../samples.toml"))?;
    let mut samples: Vec<_> =
        table.into_iter().flat_map(|(path, sample)| Sample { path, ..sample }.builds()).collect();
    for name in names {
        let known = samples.iter().any(|sample| sample.label() == *name);
        ensure!(known, "no sample is called `{name}`; xtask/samples.toml lists them");
    }
    samples.retain(|sample| names.is_empty() || names.contains(&sample.label()));
    Ok(samples)
}

#[cfg(test)]
mod tests {
    #[test]
    fn ten_samples_that_check_themselves_are_built_for_debugging() {
        let mut samples = super::named(&[]).unwrap();
        samples.retain(|sample| sample.is_debug && sample.verdict == super::Verdict::Sample);
        assert!(samples.len() >= 10 && samples.iter().any(|sample| sample.ci));
    }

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
