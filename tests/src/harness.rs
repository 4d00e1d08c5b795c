//! Runs each case in a process of its own, by starting the suite's program again.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{self, Command, ExitCode};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use libtest_mimic::{Arguments, Completion, Trial};

use crate::environment::{self, Skip};
use crate::process::{Outcome, TIME_LIMIT};

/// Names the case that a child is to run.
const CASE_VARIABLE: &str = "ZLUDA_TEST_CASE";
const SKIP_STATUS: i32 = 77;

/// What stands behind libcuda.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setup {
    /// The CPU device, unless `ZLUDA_DEVICE` says otherwise.
    Plain,
    /// The CPU device with a GPU's limits.
    EmulatedGpu,
    /// The CPU device behind Level Zero's loader and validation layer.
    Validated,
    /// Intel's GPU driver for one of [`crate::dry_run::FAMILIES`]. Nothing executes.
    DryRun(&'static str),
}

type Judge = dyn Fn(&Runner) -> Result<(), Skip> + Send + Sync;

/// A function that passes by returning. Unless told otherwise, it must leave stderr empty.
#[derive(Clone)]
pub struct Case {
    name: String,
    body: Arc<dyn Fn() + Send + Sync>,
    judge: Option<Arc<Judge>>,
    reports: &'static [&'static str],
    stdout: Option<String>,
    setup: Setup,
    variables: Vec<(OsString, OsString)>,
    limit: Duration,
}

/// A [`Case`] named after a function of the current module.
#[macro_export]
macro_rules! case {
    ($function:ident) => {{
        let module =
            module_path!().split_once("::").map_or(String::new(), |(_, module)| format!("{module}::"));
        $crate::Case::new(module + stringify!($function), $function)
    }};
}

impl Case {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn new(name: impl Into<String>, body: impl Fn() + Send + Sync + 'static) -> Self {
        Self {
            name: name.into(),
            body: Arc::new(body),
            judge: None,
            reports: &[],
            stdout: None,
            setup: Setup::Plain,
            variables: Vec::new(),
            limit: TIME_LIMIT,
        }
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.as_ref().into(), value.as_ref().into()));
        self
    }

    pub fn time_limit(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    /// Expects these lines on stderr, as in [`Outcome::assert_reports`]. Another libcuda need not print them.
    pub fn reports(self, reports: &'static [&'static str]) -> Self {
        Self { reports, ..self }
    }

    /// Expects exactly this on stdout.
    pub fn prints(self, stdout: impl Into<String>) -> Self {
        Self { stdout: Some(stdout.into()), ..self }
    }

    /// Replaces the expectations with a function that runs the body, as often as it likes, and judges it.
    pub fn judged_by(self, judge: impl Fn(&Runner) -> Result<(), Skip> + Send + Sync + 'static) -> Self {
        Self { judge: Some(Arc::new(judge)), ..self }
    }

    /// The same case in another setup, whose name it takes as a prefix.
    pub fn under(&self, setup: Setup) -> Self {
        let prefix = match setup {
            Setup::Plain => String::new(),
            Setup::EmulatedGpu => "emulated_gpu::".into(),
            Setup::Validated => "validated::".into(),
            Setup::DryRun(family) => format!("dry_run_{family}::"),
        };
        Self { name: prefix + &self.name, setup, ..self.clone() }
    }

    fn judge(&self, cache: &Path) -> Result<(), Skip> {
        let runner = Runner { case: self, cache };
        if let Some(judge) = &self.judge {
            return judge(&runner);
        }
        let outcome = runner.run(|command| command)?;
        outcome.assert_success();
        if environment::other_libcuda().is_none() {
            outcome.assert_reports(self.reports);
        }
        if let Some(expected) = &self.stdout {
            assert_eq!(&outcome.stdout, expected);
        }
        Ok(())
    }
}

/// Starts a case's body.
pub struct Runner<'a> {
    case: &'a Case,
    cache: &'a Path,
}

impl Runner<'_> {
    /// Runs the body once, after `adjust` has had its say on the command.
    pub fn run(&self, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Result<Outcome, Skip> {
        let mut command = self.command()?;
        command.env(CASE_VARIABLE, &self.case.name).env("XDG_CACHE_HOME", self.cache);
        let outcome = crate::process::run(adjust(command.envs(self.case.variables.clone())), self.case.limit);
        if outcome.status.code() == Some(SKIP_STATUS) {
            return Err(Skip(outcome.stdout.lines().last().unwrap_or_default().into()));
        }
        Ok(outcome)
    }

    fn command(&self) -> Result<Command, Skip> {
        if self.case.setup != Setup::Plain && environment::other_libcuda().is_some() {
            return Err(Skip("this setup is for our own libcuda".into()));
        }
        let program = env::current_exe().expect("the suite's own path");
        let mut command = Command::new(&program);
        match self.case.setup {
            Setup::Plain => command.env("ZLUDA_DEVICE", env::var_os("ZLUDA_DEVICE").unwrap_or("cpu".into())),
            Setup::EmulatedGpu => command.env("ZLUDA_DEVICE", "cpu").env("ZE_CPU_EMULATE", "gpu"),
            Setup::Validated => {
                let loader = environment::loader()?;
                command
                    .env("ZE_ENABLE_ALT_DRIVERS", environment::libraries()?.join("libze_cpu.so"))
                    // The loader opens the layer by name.
                    .env("LD_LIBRARY_PATH", loader.parent().expect("the loader's folder"))
                    .env("ZLUDA_LEVEL_ZERO", loader)
                    .envs(
                        [
                            "ZE_ENABLE_VALIDATION_LAYER",
                            "ZE_ENABLE_PARAMETER_VALIDATION",
                            "ZE_ENABLE_HANDLE_LIFETIME",
                        ]
                        .map(|check| (check, "1")),
                    )
            }
            Setup::DryRun(family) => {
                command = crate::dry_run::command(&environment::intel_gpu()?, family, &program, &[]);
                command.env("ZLUDA_DEVICE", "gpu")
            }
        };
        Ok(command)
    }
}

/// In a case's body: the value, or the end of the case as skipped.
pub fn or_skip<T>(needed: Result<T, Skip>) -> T {
    needed.unwrap_or_else(|Skip(reason)| {
        println!("\n{reason}");
        process::exit(SKIP_STATUS)
    })
}

/// The `main` of a suite, whose target has `harness = false`.
pub fn main(cases: impl IntoIterator<Item = Case>) -> ExitCode {
    let mut cases = cases.into_iter();
    if let Some(name) = env::var_os(CASE_VARIABLE) {
        (cases.find(|case| *case.name == name).expect("a case of this name").body)();
        return ExitCode::SUCCESS;
    }

    // The cases of one run share compiled kernels, and leave the user's cache alone.
    let cache = tempfile::tempdir().expect("a temporary folder");
    let trial = |case: Case| {
        let cache = fs::canonicalize(&cache).expect("the folder just made");
        Trial::ignorable_test(case.name.clone(), move || match case.judge(&cache) {
            Ok(()) => Ok(Completion::Completed),
            Err(Skip(reason)) if env::var_os("CI").is_some() => {
                Err(format!("skipped in CI: {reason}").into())
            }
            Err(Skip(reason)) => Ok(Completion::ignored_with(reason)),
        })
    };
    libtest_mimic::run(&Arguments::from_args(), cases.map(trial).collect()).exit_code()
}
