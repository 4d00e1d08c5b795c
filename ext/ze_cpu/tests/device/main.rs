//! The CPU device through Level Zero's C interface.

#![allow(clippy::undocumented_unsafe_blocks, reason = "the cases are C clients, and break rules on purpose")]

mod client;
mod events;
mod host;
mod kernels;
mod memory;
mod spirv;

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use zluda_tests::{Case, Setup};

fn main() -> ExitCode {
    zluda_tests::main([events::cases(), host::cases(), kernels::cases(), memory::cases()].concat())
}

/// Each case as it is, and again behind the loader and its validation layer.
fn also_validated(cases: impl IntoIterator<Item = Case>) -> impl Iterator<Item = Case> {
    cases.into_iter().flat_map(|case| [case.under(Setup::Validated), case])
}

/// Expects a case to print `stdout` and to end with a status as `waitpid` gives it.
fn ending_with(status: i32, stdout: &'static str, case: Case) -> Case {
    case.judged_by(move |runner| {
        let outcome = runner.run(|command| command)?;
        let end = |status: ExitStatus| (status.code(), status.signal());
        assert_eq!(
            (end(outcome.status), &*outcome.stdout),
            (end(ExitStatus::from_raw(status)), stdout),
            "{}",
            outcome.stderr
        );
        Ok(())
    })
}
