//! The hardware behind a measured figure.

use std::{fs, thread};

use anyhow::{Context, Result};

pub fn describe() -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let field =
        |name| processors.lines().find_map(|line| Some(line.strip_prefix(name)?.split_once(':')?.1.trim()));
    let model = field("model name").context("/proc/cpuinfo names no processor")?;
    let vectors = [("avx512f", " with AVX-512"), ("avx2", " with AVX2")]
        .into_iter()
        .find(|(flag, _)| field("flags").is_some_and(|flags| flags.split(' ').any(|other| other == *flag)))
        .map_or("", |(_, text)| text);
    Ok(format!("{} cores of an {model}{vectors}", thread::available_parallelism()?))
}
