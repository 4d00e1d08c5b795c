//! NVIDIA's libraries that hold its runtime, and so run only on its driver.

/// How their files start, after `lib`.
const REPLACED: [&str; 2] = ["cublas", "cudart"];
const NOT_REPLACED: [&str; 13] = [
    "cudnn",
    "cudss",
    "cufft",
    "cufile",
    "curand",
    "cusolver",
    "cusparse",
    "custatevec",
    "cutensor",
    "nccl",
    "npp",
    "nvinfer",
    "nvjpeg",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// We have a library of our own in its place, for CUDA 12 and 13.
    Replaced,
    NotReplaced,
}

/// What the library of this file name is, if it is one of them.
pub fn kind(file: &str) -> Option<Kind> {
    let is_among = |stems: &[&str]| stems.iter().any(|stem| file.trim_start_matches("lib").starts_with(stem));
    (is_among(&REPLACED).then_some(Kind::Replaced)).or(is_among(&NOT_REPLACED).then_some(Kind::NotReplaced))
}
