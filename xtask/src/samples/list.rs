//! The lists of samples in `xtask/samples`, and how a pass of each is recognised.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::compare::Comparison;
use super::expect::Expectation;
use crate::tools::{self, Tool};

pub const SETS: [(&str, &str); 4] = [
    ("core", include_str!("../../samples/core.toml")),
    ("advanced", include_str!("../../samples/advanced.toml")),
    ("graphics", include_str!("../../samples/graphics.toml")),
    ("libraries", include_str!("../../samples/libraries.toml")),
];

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sample {
    #[serde(skip)]
    pub path: String,
    #[serde(skip)]
    pub set: &'static str,
    pub verdict: Verdict,
    /// What every run must print, besides exiting with status 0: many samples do that whatever they computed.
    pub expect: Vec<Expectation>,
    pub runs: Vec<Run>,
    /// Variables for its runs.
    pub environment: BTreeMap<String, String>,
    /// The time limit of each run.
    pub seconds: u32,
    /// Whether `--ci` takes it.
    pub ci: bool,
    /// If present, it is also built with `-G` and tried as `NAME-G`.
    debug: Option<DebugBuild>,
    /// Whether this is the build with `-G`.
    #[serde(skip)]
    pub is_debug: bool,
    /// The files that hold its kernels, if not the program.
    pub kernel_files: Option<Vec<String>>,
    /// The CUDA source that it compiles as it runs.
    pub kernel_source: Option<String>,
    /// A regular expression whose first group is PTX that the sample makes and prints.
    pub printed_ptx: Option<String>,
    /// Whether its Makefile names `libcudart_static`, so that it must be built under `zluda run`.
    pub static_runtime: bool,
    /// What it is built with, beyond the toolkit.
    pub library: Option<Library>,
    /// The folder whose Makefile builds it, if not its own.
    pub cmake_project: Option<String>,
    /// The name of its program, if not that of its folder.
    pub program: Option<String>,
    pub note: String,
}

#[derive(Clone, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum Run {
    Arguments(Vec<String>),
    Compared { arguments: Vec<String>, compare: Vec<Comparison> },
}

impl Run {
    pub fn arguments(&self) -> &[String] {
        let (Self::Arguments(arguments) | Self::Compared { arguments, .. }) = self;
        arguments
    }

    pub fn comparisons(&self) -> &[Comparison] {
        match self {
            Self::Arguments(_) => &[],
            Self::Compared { compare, .. } => compare,
        }
    }
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Library {
    Cublas,
    Nvrtc,
    OpenGl,
}

impl Library {
    /// The tool that has it, and the folder in there that holds `include` and `lib`.
    pub fn place(self) -> (Tool, &'static str) {
        match self {
            Self::Cublas => (tools::CUBLAS, tools::CUDA_TARGET),
            Self::Nvrtc => (tools::NVRTC_DEVELOPMENT, tools::CUDA_TARGET),
            Self::OpenGl => (tools::OPENGL, "."),
        }
    }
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
    /// The sample, with a check that wrong results could pass.
    Weak,
    Ours,
    /// It prints no result.
    None,
}

impl Default for Sample {
    fn default() -> Self {
        Self {
            path: String::new(),
            set: "",
            verdict: Verdict::Sample,
            expect: Vec::new(),
            runs: vec![Run::Arguments(Vec::new())],
            environment: BTreeMap::new(),
            seconds: 180,
            ci: false,
            debug: None,
            is_debug: false,
            kernel_files: None,
            kernel_source: None,
            printed_ptx: None,
            static_runtime: false,
            library: None,
            cmake_project: None,
            program: None,
            note: String::new(),
        }
    }
}

impl Sample {
    pub fn name(&self) -> &str {
        self.path.rsplit_once('/').map_or(&self.path, |(_, name)| name)
    }

    pub fn program(&self) -> &str {
        self.program.as_deref().unwrap_or(self.name())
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

/// The samples with these labels or in these sets, or without names all of them.
pub fn named(names: &[String]) -> Result<Vec<Sample>> {
    let mut samples = Vec::new();
    for (set, text) in SETS {
        let table: BTreeMap<String, Sample> =
            toml::from_str(text).with_context(|| format!("xtask/samples/{set}.toml"))?;
        samples.extend(table.into_iter().flat_map(|(path, sample)| Sample { path, set, ..sample }.builds()));
    }
    let is_called = |sample: &Sample, name: &String| sample.label() == *name || sample.set == name;
    for name in names {
        let known = samples.iter().any(|sample| is_called(sample, name));
        ensure!(known, "no sample is called `{name}`; the files in xtask/samples list them");
    }
    samples.retain(|sample| names.is_empty() || names.iter().any(|name| is_called(sample, name)));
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
            let is_judged = |run: &super::Run| !sample.expect.is_empty() || !run.comparisons().is_empty();
            assert!(!sample.runs.is_empty() && sample.runs.iter().all(is_judged), "{}", sample.path);
            for expectation in &sample.expect {
                let complaint = expectation.check("").unwrap_err().to_string();
                assert!(complaint.contains("found 0"), "{}: {complaint}", sample.path);
            }
        }
    }
}
