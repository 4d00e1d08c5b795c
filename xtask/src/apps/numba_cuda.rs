//! numba-cuda runs its own tests.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{Application, Report, Row, Trial};
use crate::tools::{Commands, Source, Tool};

pub const APPLICATION: Application = Application { name: "numba-cuda", check, slice: Some(slice) };

const PACKAGES: Tool = Tool {
    name: "numba-cuda",
    source: Source::PyPi(&[
        "numba-cuda[cu12]==0.30.4",
        "numba==0.68.1",
        "numpy==2.4.6",
        "cuda-bindings==12.9.11",
        "cuda-core==1.3.1",
        "cuda-pathfinder==1.10.2",
        "cuda-toolkit==12.9.2.0",
        "nvidia-nvjitlink-cu12==12.9.86",
        "cffi==2.1.1",
        "filecheck==1.0.6",
        "ml_dtypes==0.7.0",
        "psutil==7.2.2",
        "pytest==9.2.0",
        "pytest-benchmark==5.3.1",
        "pytest-timeout==2.4.0",
    ]),
    commands: Commands::NONE,
};

const SLICE: &[&str] =
    &["doc_examples.test_vecadd", "cudadrv.test_events", "cudapy.test_sync", "doc_examples.test_reduction"];
const LEAST_PERCENTAGE: f64 = 90.0;
const SECONDS: u32 = 4 * 3600;

struct Results {
    passed: u32,
    failed: u32,
    left_out: u32,
    /// The failures and skips by cause.
    tables: String,
}

fn check(trial: &Trial) -> Result<Report> {
    let mut first_kernel = trial.python(300, &PACKAGES.fetch()?, "numba_saxpy.py")?;
    let first_kernel = trial.row("saxpy", "zluda run python3 numba_saxpy.py", &mut first_kernel)?;

    let Results { passed, failed, left_out, tables } = run(trial, &journal_of_this_build(trial)?, &[])?;
    let percentage = 100.0 * f64::from(passed) / f64::from(passed + failed);
    let suite = Row {
        command: "zluda run python3 numba_suite.py JOURNAL".into(),
        result: format!(
            "{passed} of its own {} tests pass ({percentage:.1}%). Another {left_out} are skipped and do not count",
            passed + failed
        ),
        passed: percentage >= LEAST_PERCENTAGE,
        times: None,
    };
    Ok(Report {
        build: "numba-cuda 0.30.4 for CUDA 12, from PyPI".into(),
        rows: vec![first_kernel, suite],
        notes: format!(
            "A test passes if all of its subtests do, or if it is marked to fail and does. Crashes, time-outs and the\n\
             skips that our device causes are failures.\n\n{tables}"
        ),
    })
}

fn slice(trial: &Trial) -> Result<()> {
    let Results { passed, failed, tables, .. } = run(trial, &trial.folder.join("journal"), SLICE)?;
    ensure!(passed > 0 && failed == 0, "{passed} tests passed and {failed} failed\n{tables}");
    Ok(())
}

fn run(trial: &Trial, journal: &Path, modules: &[&str]) -> Result<Results> {
    let mut command = trial.python(SECONDS, &PACKAGES.fetch()?, "numba_suite.py")?;
    let output = trial.output("suite", command.arg(journal).args(modules))?;
    let (_, results) = output.rsplit_once("\nResults: ").context("the suite printed no results")?;
    let (counts, tables) = results.split_once('\n').unwrap_or((results, ""));
    let [passed, failed, left_out] = counts.split(' ').map(str::parse).collect::<Result<Vec<_>, _>>()?[..]
    else {
        bail!("the suite printed `{counts}` for its three counts")
    };
    Ok(Results { passed, failed, left_out, tables: tables.trim().into() })
}

/// The suite takes long, so a run goes on where the last one on the same libraries and packages stopped.
fn journal_of_this_build(trial: &Trial) -> Result<PathBuf> {
    let sh = crate::shell()?;
    let stage = trial.launcher.ancestors().nth(2).context("the launcher lies in a stage")?;
    let mut hasher = blake3::Hasher::new();
    for file in sh.read_dir(stage.join("lib/zluda"))?.iter().filter(|file| file.is_file()) {
        hasher.update(&sh.read_binary_file(file)?);
    }
    hasher.update(format!("{:?}", PACKAGES.source).as_bytes());
    Ok(trial.folder.with_extension(format!("{:.8}.journal", hasher.finalize().to_hex().as_str())))
}
