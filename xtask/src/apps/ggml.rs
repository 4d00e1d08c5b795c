//! ggml's test-backend-ops, which compares each operation of its CUDA back end with its CPU back end.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result};

use super::debian::{LIBRARIES, Packages};
use super::{Application, Report, Row, Trial};
use crate::tools::{Commands, Source, Tool};

pub const APPLICATION: Application = Application { name: "ggml", check, slice: None };

const PACKAGES: Tool = Tool {
    name: "ggml",
    source: Source::Debian {
        suite: "sid",
        component: "main contrib",
        packages: &["libggml0", "libggml0-backend-cuda", "libc6", "libgcc-s1", "libgomp1", "libstdc++6"],
    },
    commands: Commands::NONE,
};

/// How many cases are taken of each operation, and of those that have by far the most kernels.
const SAMPLE: usize = 4;
const LARGER_SAMPLES: [(&str, usize); 2] = [("MUL_MAT", 20), ("FLASH_ATTN_EXT", 6)];
/// Cases with a larger dimension need many gigabytes.
const LARGEST_DIMENSION: u64 = 1 << 21;
const SECONDS_FOR_AN_OPERATION: u32 = 240;
const NEEDED_PERCENT: usize = 99;

fn check(trial: &Trial) -> Result<Report> {
    let packages = Packages::fetch(PACKAGES)?;
    let supported = supported_cases(
        &trial.output("support", command(trial, &packages, "support")?.args(["--output", "csv"]))?,
    );
    let (_, times) = trial.cold_and_warm("start", command(trial, &packages, "test")?.args(["-o", "SILU"]))?;

    let (mut passed, mut failed) = (0, Vec::new());
    for (operation, cases) in &supported {
        let cases = sample(operation, cases);
        // A process for each, so that a crash fails only the cases of one operation.
        if let Err(error) =
            trial.output(operation, command(trial, &packages, "test")?.args(["-o", &cases.join(",")]))
        {
            eprintln!("{operation}: {error:#}");
        }
        let log =
            fs::read(trial.folder.join(operation).with_added_extension("log")).context("there is no log")?;
        let log = String::from_utf8_lossy(&log);
        for case in cases {
            match verdicts(&log, case)[..] {
                // The CPU back end cannot judge it.
                [verdict, ..] if verdict.contains("not supported [CPU]") => {}
                ref all @ [_, ..] if all.iter().all(|verdict| verdict.contains("OK")) => passed += 1,
                _ => failed.push(case),
            }
        }
    }

    let (run, all) = (passed + failed.len(), supported.values().map(Vec::len).sum::<usize>());
    let larger = LARGER_SAMPLES.map(|(operation, size)| format!("{size} of `{operation}`")).join(" and ");
    let failures: String = failed.iter().map(|case| format!("\n- Fails: `{case}`")).collect();
    let row = |operations: &str, result: String, passed, times| Row {
        command: format!("zluda run test-backend-ops -b CUDA0 -o {operations}"),
        result,
        passed,
        times,
    };
    Ok(Report {
        build: packages.describe("libggml0-backend-cuda")?,
        rows: vec![
            row("SILU", "All of its cases pass".into(), true, Some(times)),
            row(
                "SAMPLE",
                format!("{passed} of {run} cases pass"),
                run > 0 && 100 * passed >= NEEDED_PERCENT * run,
                None,
            ),
        ],
        notes: format!(
            "At capability 8.6 the back end supports {all} distinct cases of {} operations, and compiling their kernels\n\
             would take hours. The sample has, of each operation, the {SAMPLE} cases whose names have the lowest BLAKE3\n\
             hashes, but {larger}. It has no fused operations, and no\n\
             dimension over {LARGEST_DIMENSION}. A crash counts as a failure, and so does a case that is left\n\
             after its operation has run for {SECONDS_FOR_AN_OPERATION} seconds.\n{failures}",
            supported.len()
        ),
    })
}

fn command(trial: &Trial, packages: &Packages, mode: &str) -> Result<Command> {
    let program = "usr/libexec/x86_64-linux-gnu/ggml/test-backend-ops";
    let mut command = packages.command(trial, SECONDS_FOR_AN_OPERATION, program, &[])?;
    // Where its back ends are not installed, it looks for them in the current folder.
    command.args([mode, "-b", "CUDA0"]).current_dir(packages.root.join(LIBRARIES).join("ggml/backends0"));
    Ok(command)
}

/// The names of each operation's cases, in an order that favours none.
fn supported_cases(table: &str) -> BTreeMap<String, Vec<String>> {
    let mut operations = BTreeMap::<_, Vec<_>>::new();
    for line in table.lines() {
        if let [_, operation, parameters, "support", "1", ..] = line.split("\",\"").collect::<Vec<_>>()[..] {
            operations.entry(operation.to_owned()).or_default().push(format!("{operation}({parameters})"));
        }
    }
    for cases in operations.values_mut() {
        cases.sort_by_cached_key(|case| *blake3::hash(case.as_bytes()).as_bytes());
        cases.dedup();
    }
    operations
}

fn sample<'a>(operation: &str, cases: &'a [String]) -> Vec<&'a str> {
    let size =
        LARGER_SAMPLES.iter().find(|(larger, _)| *larger == operation).map_or(SAMPLE, |&(_, size)| size);
    let is_huge = |case: &str| {
        let mut numbers = case.split(['=', ',', '[', ']', ')']).filter_map(|word| word.parse::<u64>().ok());
        numbers.any(|number| number > LARGEST_DIMENSION)
    };
    cases.iter().map(String::as_str).filter(|case| !is_huge(case)).take(size).collect()
}

/// A case can be listed more than once.
fn verdicts<'a>(log: &'a str, case: &str) -> Vec<&'a str> {
    let label = format!(" {case}: ");
    log.lines().filter_map(|line| Some(line.split_once(&label)?.1)).collect()
}
