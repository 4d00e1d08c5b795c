//! docs/compatibility.md, which is rewritten one section at a time.

use std::time::Duration;
use std::{fs, io};

use anyhow::Result;

const PATH: &str = "docs/compatibility.md";

const INTRODUCTION: &str = "\
# Compatibility

Published builds of applications, unmodified, on the CPU device with a release build of zluda. None has run on an
Intel GPU. `cargo xtask apps NAME` installs the application, runs its checks and writes its section of this page.
The scripts that the commands name are in `xtask/apps`.

Cold and warm are the wall time of the whole command, run once with empty caches, both ours and the application's, and
then once more.
";

pub struct Report {
    /// The version, and where it comes from.
    pub build: String,
    pub rows: Vec<Row>,
    /// Markdown for below the table.
    pub notes: String,
}

pub struct Row {
    /// As a user would type it, without this machine's paths.
    pub command: String,
    pub result: String,
    pub passed: bool,
    /// Cold and warm.
    pub times: Option<[Duration; 2]>,
}

impl Report {
    pub fn section(&self, name: &str, machine: &str) -> String {
        let mut text = format!("## {name}\n\n{}. Measured on {machine}.\n\n", self.build);
        text += "| Command | Result | Cold | Warm |\n|---|---|--:|--:|\n";
        for Row { command, result, passed, times } in &self.rows {
            let verdict = if *passed { "" } else { "**Falls short.** " };
            let seconds = |time: Duration| format!("{:.1} s", time.as_secs_f64());
            let [cold, warm] = times.map(|times| times.map(seconds)).unwrap_or_default();
            text += &format!("| `{command}` | {verdict}{result} | {cold} | {warm} |\n");
        }
        format!("{text}\n{}", self.notes).trim_end().to_owned() + "\n"
    }
}

pub fn update(order: &[&str], name: &str, section: &str) -> Result<()> {
    let path = crate::checkout().join(PATH);
    let old = match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        other => other?,
    };
    Ok(fs::write(path, with_section(&old, order, name, section))?)
}

fn with_section(old: &str, order: &[&str], name: &str, section: &str) -> String {
    let kept = |name: &str| {
        let text = old.split("\n## ").skip(1).find(|text| text.lines().next() == Some(name))?;
        Some(format!("## {}\n", text.trim_end()))
    };
    let sections =
        order.iter().filter_map(|&other| if other == name { Some(section.into()) } else { kept(other) });
    sections.fold(INTRODUCTION.into(), |page, section| page + "\n" + &section)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_is_replaced_and_the_others_stay() {
        let order = ["a", "ab", "c"];
        let mut page = String::new();
        for (name, text) in [("c", "old"), ("ab", "one\n\n### Part"), ("a", "two"), ("c", "new")] {
            page = with_section(&page, &order, name, &format!("## {name}\n\n{text}\n"));
        }
        assert_eq!(page, format!("{INTRODUCTION}\n## a\n\ntwo\n\n## ab\n\none\n\n### Part\n\n## c\n\nnew\n"));
    }
}
