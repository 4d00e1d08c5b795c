//! What a sample must print.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use regex_lite::Regex;
use serde::Deserialize;

#[derive(Clone, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum Expectation {
    Once(String),
    Lines {
        line: String,
        times: Option<usize>,
        #[serde(default)]
        distinct: bool,
        within: Option<[f64; 2]>,
    },
}

impl Expectation {
    pub fn check(&self, output: &str) -> Result<()> {
        let (line, times, distinct, within) = match self {
            Self::Once(line) => (line, 1, false, None),
            Self::Lines { line, times, distinct, within } => (line, times.unwrap_or(1), *distinct, *within),
        };
        let pattern = Regex::new(&format!("^(?:{line})$"))?;
        let found: Vec<_> = output.lines().filter_map(|line| pattern.captures(line.trim())).collect();
        ensure!(found.len() == times, "expected {times} of `{line}`, found {}", found.len());
        let mut seen = HashSet::new();
        for groups in &found {
            let whole = &groups[0];
            ensure!(seen.insert(whole) || !distinct, "`{whole}` is printed twice");
            if let Some([low, high]) = within {
                let value = groups.get(1).and_then(|number| number.as_str().parse().ok());
                ensure!(
                    value.is_some_and(|value| (low..=high).contains(&value)),
                    "`{whole}` is not between {low} and {high}"
                );
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::Expectation;

    fn passes(expectation: &str, output: &str) -> bool {
        let table: HashMap<String, Expectation> = toml::from_str(&format!("it = {expectation}")).unwrap();
        table["it"].check(output).is_ok()
    }

    #[test]
    fn only_whole_lines_count() {
        assert!(passes("'OK'", "start\n\tOK \n"));
        assert!(!passes("'OK'", "NOT OK\n"));
        assert!(!passes("'OK|fine'", "OK, or not\n"));
    }

    #[test]
    fn a_repeated_line_cannot_stand_in_for_a_missing_one() {
        let threads = r"{ line = 'thread \d', times = 2, distinct = true }";
        assert!(passes(threads, "thread 1\nthread 0\n"));
        assert!(!passes(threads, "thread 0\nthread 0\n"));
        assert!(!passes(threads, "thread 0\n"));
    }

    #[test]
    fn nan_is_in_no_range() {
        let norm = "{ line = 'norm: (.*)', within = [0, 1e-6] }";
        assert!(passes(norm, "norm: 1.741792E-07"));
        assert!(!passes(norm, "norm: 1.741792E-05"));
        assert!(!passes(norm, "norm: -NAN"));
    }
}
