//! The figures beside their targets, and the tables behind them, as Markdown.

use std::fmt::{self, Display, Formatter};

use crate::chart::Series;
use crate::timing::Times;

#[derive(Default)]
pub struct Report {
    figures: Vec<Vec<String>>,
    details: String,
    /// The kernels' ratios, for the chart.
    pub series: Vec<Series>,
}

impl Report {
    /// A figure whose target is to be at most `limit`.
    pub fn figure(&mut self, name: &str, value: f64, limit: f64, detail: impl Display) {
        // A miss must not be rounded into a hit.
        let shown = if value > limit { fixed(value.max(limit + 0.01)) } else { fixed(value) };
        self.figures.push(vec![
            name.into(),
            shown,
            limit.to_string(),
            verdict(value <= limit),
            detail.to_string(),
        ]);
    }

    pub fn comparison(&mut self, name: &str, times: Times, limit: f64) {
        let detail =
            format!("{} against {}; noise {:.2}", seconds(times.ours), seconds(times.twin), times.noise());
        self.figure(name, times.ratio(), limit, detail);
    }

    /// The number of things of which there should be none.
    pub fn count(&mut self, name: &str, found: &[&str]) {
        self.figures.push(vec![
            name.into(),
            found.len().to_string(),
            "0".into(),
            verdict(found.is_empty()),
            found.join(", "),
        ]);
    }

    /// A figure that was not taken.
    pub fn skipped(&mut self, name: &str, reason: &str) {
        self.figures.push([name, "", "", "skipped", reason].map(String::from).into());
    }

    pub fn details(&mut self, title: &str, columns: &[&str], rows: &[Vec<String>]) {
        self.details += &format!("\n## {title}\n\n{}", table(columns, rows));
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let figures = table(&["Figure", "Result", "At most", "Met", "Detail"], &self.figures);
        write!(f, "## Targets\n\n{figures}{}", self.details)
    }
}

fn verdict(met: bool) -> String {
    if met { "yes" } else { "**no**" }.into()
}

/// Columns of numbers are aligned right.
fn table(columns: &[&str], rows: &[Vec<String>]) -> String {
    let mut lines = vec![String::from("|"); rows.len() + 2];
    for (index, &title) in columns.iter().enumerate() {
        let cells = || rows.iter().map(|row| row[index].as_str());
        let width = cells().chain([title, "---"]).map(|cell| cell.chars().count()).max().unwrap_or_default();
        let numeric = cells().all(|cell| cell.chars().next().is_none_or(|first| first.is_ascii_digit()));
        let rule = format!("{:->width$}", if numeric { ":" } else { "" });
        for (line, cell) in lines.iter_mut().zip([title, &rule].into_iter().chain(cells())) {
            *line += &if numeric { format!(" {cell:>width$} |") } else { format!(" {cell:<width$} |") };
        }
    }
    lines.join("\n") + "\n"
}

pub fn fixed(value: f64) -> String {
    format!("{value:.2}")
}

pub fn seconds(time: f64) -> String {
    match time {
        ..1e-4 => format!("{:.2} µs", time * 1e6),
        ..1.0 => format!("{:.2} ms", time * 1e3),
        _ => format!("{time:.2} s"),
    }
}

pub fn megabytes(bytes: f64) -> String {
    format!("{:.1} MB", bytes / 1e6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_miss_is_shown_as_a_miss() {
        let mut report = Report::default();
        report.figure("hit", 1.05, 1.05, "a");
        report.figure("miss", 1.051, 1.05, "b");
        let expected = "## Targets

| Figure | Result | At most | Met    | Detail |
| ------ | -----: | ------: | ------ | ------ |
| hit    |   1.05 |    1.05 | yes    | a      |
| miss   |   1.06 |    1.05 | **no** | b      |
";
        assert_eq!(report.to_string(), expected);
    }
}
