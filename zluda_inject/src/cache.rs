//! `zluda cache`: shows and clears the compiled kernels.

use std::process::ExitCode;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use zluda_cache::Cache;

pub const EXAMPLES: &str = "\
Examples:
  zluda cache                             Show where the cache is, and how full
  zluda cache clear                       Remove every compiled kernel
  ZLUDA_CACHE_SIZE=500MB zluda run ./app  Keep the cache within another limit";

#[derive(clap::Args)]
pub struct Options {
    #[arg(value_enum, default_value_t = Action::Show)]
    action: Action,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Show the folder, its size and its limit
    Show,
    /// Remove every entry; running programs are not disturbed
    Clear,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let cache = of_user()?;
    if let Action::Clear = options.action {
        cache.clear().with_context(|| format!("cannot clear {}", cache.folder().display()))?;
    }
    crate::say(summary(&cache)?);
    Ok(ExitCode::SUCCESS)
}

pub fn of_user() -> Result<Cache> {
    Cache::of_user(|complaint| eprintln!("zluda: {complaint}"))
        .context("there is no cache, since this user has no home; set XDG_CACHE_HOME to a folder")
}

pub fn summary(cache: &Cache) -> Result<String> {
    let folder = cache.folder().display();
    let entries = cache.entries().with_context(|| format!("cannot read {folder}"))?;
    let (used, limit) = (ByteSize(entries.iter().map(|entry| entry.bytes).sum()), ByteSize(cache.limit()));
    let noun = if entries.len() == 1 { "entry" } else { "entries" };
    Ok(format!("{folder}: {} {noun}, {used} of at most {limit}", entries.len()))
}
