//! ggml's test-backend-ops, which compares each operation of its CUDA back end with its CPU back end.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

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

/// The operations that have too many kernels to compile, and how many cases are taken of each. The others run whole.
const SAMPLES: [(&str, usize); 3] = [("MUL_MAT", 60), ("MUL_MAT_ID", 12), ("FLASH_ATTN_EXT", 16)];
/// Patterns for the graphs that the back end fuses, which the table of supported cases leaves out.
const FUSED: &str = "ADD_ADD,ADD_RMS_NORM,GATED_DELTA_NET_.*,L2_NORM_BATCH,MOE_REDUCE,MUL_MAT_ADD,RELU_SQR,\
    RMS_NORM_MUL_ROPE,ROPE_SET_ROWS,SNAKE_FUSE,SOFTCAP,SSM_CONV_BIAS_SILU,SSM_SCAN_.*,TOPK_.*,.*_MUL,.*NORM_MUL_ADD,\
    .*NORM_SCALE";
/// Cases with a larger dimension need many gigabytes.
const LARGEST_DIMENSION: u64 = 1 << 21;
const SECONDS_FOR_AN_OPERATION: u32 = 900;
const NEEDED_PERCENT: usize = 99;

fn check(trial: &Trial) -> Result<Report> {
    let packages = Packages::fetch(PACKAGES)?;
    let supported = supported_cases(
        &trial.output("support", command(trial, &packages, "support")?.args(["--output", "csv"]))?,
    );
    let (_, times) = trial.cold_and_warm("start", command(trial, &packages, "test")?.args(["-o", "SILU"]))?;

    let tallies = supported.par_iter().map(|(operation, cases)| test(trial, &packages, operation, cases));
    let tallies = tallies.chain([()].into_par_iter().map(|()| test_fused(trial, &packages)));
    let tallies = tallies.collect::<Result<Vec<_>>>()?;
    let passed: usize = tallies.iter().map(|tally| tally.passed).sum();
    let failed: Vec<_> = tallies.iter().flat_map(|tally| &tally.failed).collect();

    let (run, all) = (passed + failed.len(), supported.values().map(Vec::len).sum::<usize>());
    let samples = SAMPLES
        .map(|(name, size)| format!("{size} of the {} of `{name}`", supported.get(name).map_or(0, Vec::len)));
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
                "OPERATION",
                format!("{passed} of {run} cases pass"),
                run > 0 && 100 * passed >= NEEDED_PERCENT * run,
                None,
            ),
        ],
        notes: format!(
            "At capability 8.6 the back end supports {all} distinct cases of {} operations. Those of three have too many\n\
             kernels to compile, so the cases whose names have the lowest BLAKE3 hashes stand for them:\n\
             {}.\n\
             All other operations run whole, but for cases with a dimension over {LARGEST_DIMENSION}. So do the fused graphs,\n\
             except `MUL_MAT_VEC_FUSION` and those of `MUL_MAT_ID`. A crash counts as a failure, and so does a case that is\n\
             left after its operation has run for {SECONDS_FOR_AN_OPERATION} seconds.\n{failures}",
            supported.len(),
            samples.join(", "),
        ),
    })
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: Vec<String>,
}

impl Tally {
    fn add(&mut self, case: &str, verdicts: &[&str]) {
        match verdicts {
            // The CPU back end cannot judge it.
            [verdict, ..] if verdict.contains("not supported [CPU]") => {}
            [_, ..] if verdicts.iter().all(|verdict| verdict.contains("OK")) => self.passed += 1,
            _ => self.failed.push(case.into()),
        }
    }
}

/// A process for each operation, so that a crash fails only its cases.
fn test(trial: &Trial, packages: &Packages, operation: &str, cases: &[String]) -> Result<Tally> {
    let chosen = sample(operation, cases);
    let filter = if chosen.len() == cases.len() { operation.into() } else { chosen.join(",") };
    let log = run(trial, packages, operation, &filter)?;
    let (verdicts, mut tally) = (verdicts(&log), Tally::default());
    chosen.into_iter().for_each(|case| tally.add(case, verdicts.get(case).map_or(&[], Vec::as_slice)));
    Ok(tally)
}

fn test_fused(trial: &Trial, packages: &Packages) -> Result<Tally> {
    let (log, mut tally) = (run(trial, packages, "fused", FUSED)?, Tally::default());
    let is_supported = |verdicts: &[&str]| !verdicts[0].contains("not supported");
    for (case, verdicts) in verdicts(&log).into_iter().filter(|(_, verdicts)| is_supported(verdicts)) {
        tally.add(case, &verdicts);
    }
    // Nothing tells how many cases are left.
    ensure!(log.contains("backends passed"), "the fused graphs did not run to their end");
    Ok(tally)
}

/// Returns the log, also of a run that fails.
fn run(trial: &Trial, packages: &Packages, name: &str, filter: &str) -> Result<String> {
    if let Err(error) = trial.output(name, command(trial, packages, "test")?.args(["-o", filter])) {
        eprintln!("{name}: {error:#}");
    }
    let log = fs::read(trial.folder.join(name).with_added_extension("log")).context("there is no log")?;
    Ok(String::from_utf8_lossy(&log).into_owned())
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
        SAMPLES.iter().find(|(sampled, _)| *sampled == operation).map_or(usize::MAX, |&(_, size)| size);
    let is_huge = |case: &str| {
        let mut numbers = case.split(['=', ',', '[', ']', ')']).filter_map(|word| word.parse::<u64>().ok());
        numbers.any(|number| number > LARGEST_DIMENSION)
    };
    cases.iter().map(String::as_str).filter(|case| !is_huge(case)).take(size).collect()
}

/// A case can be listed more than once.
fn verdicts(log: &str) -> BTreeMap<&str, Vec<&str>> {
    let mut verdicts = BTreeMap::<_, Vec<_>>::new();
    for line in log.lines() {
        // A failure's details come before the name.
        if let Some(end) = line.find("): ")
            && let Some(open) = line[..end].rfind("  ")
        {
            verdicts.entry(&line[open + 2..=end]).or_default().push(&line[end + 3..]);
        }
    }
    verdicts
}
