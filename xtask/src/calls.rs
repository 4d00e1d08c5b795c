//! Checks that the tests call every function that the support page lists as implemented.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

const PAGE: &str = "docs/api-support.md";

/// `log` is the `ZLUDA_CALL_LOG` of a run of the tests.
pub fn check(log: &Path) -> Result<()> {
    let read =
        |path: &Path| fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()));
    let (page, log) = (read(&crate::checkout().join(PAGE))?, read(log)?);
    let with_outcome = |outcome| log.lines().filter_map(move |line| line.strip_suffix(outcome)).map(function);
    let succeeded: HashSet<_> = with_outcome(" succeeded").collect();
    let failed: HashSet<_> = with_outcome(" failed").collect();

    let mut uncalled = Vec::new();
    for (title, functions) in implemented(&page) {
        let (working, others): (Vec<&str>, Vec<_>) =
            functions.iter().partition(|name| succeeded.contains(*name));
        let (refusing, missed): (Vec<_>, Vec<_>) = others.into_iter().partition(|name| failed.contains(name));
        eprintln!(
            "{title}: {} of {} implemented functions succeeded in a test",
            working.len(),
            functions.len()
        );
        if !refusing.is_empty() {
            eprintln!("  tested only for their errors: {}", refusing.join(", "));
        }
        uncalled.extend(missed);
    }
    ensure!(
        uncalled.is_empty(),
        "{PAGE} lists these as implemented, and no test calls them: {}",
        uncalled.join(", ")
    );
    Ok(())
}

/// Each section's title, with the names in its table.
fn implemented(page: &str) -> impl Iterator<Item = (&str, Vec<&str>)> {
    page.split("\n## ").skip(1).map(|section| {
        let names =
            section.lines().filter_map(|line| Some(function(line.strip_prefix("| `")?.split_once('`')?.0)));
        (section.lines().next().unwrap_or_default(), names.collect())
    })
}

/// The function that a symbol is a version of.
fn function(symbol: &str) -> &str {
    let plain = symbol.trim_end_matches("_ptds").trim_end_matches("_ptsz");
    plain
        .rsplit_once("_v")
        .filter(|(_, version)| version.parse::<u32>().is_ok())
        .map_or(plain, |(name, _)| name)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_rows_of_a_table_count() {
        let page = "# Support\n\n## Driver\n\n| Implemented | Except |\n| `cuA` | `cuA_v2` |\n\nNot implemented: `cuB`.\n";
        assert_eq!(super::implemented(page).collect::<Vec<_>>(), [("Driver", vec!["cuA"])]);
    }

    #[test]
    fn every_version_is_a_call_of_its_function() {
        for symbol in ["cuMemcpy", "cuMemcpy_ptds", "cuMemcpy_v2", "cuMemcpy_v13_ptsz"] {
            assert_eq!(super::function(symbol), "cuMemcpy");
        }
    }
}
