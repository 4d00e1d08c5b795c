//! `cargo xtask test`: everything that CI checks.

use anyhow::Result;
use xshell::cmd;

use crate::stage::{self, Profile};
use crate::{apps, calls, environment, samples};

/// Everything uses the dev profile, so that a fresh clone compiles each crate once.
pub fn run(filter: Option<&str>) -> Result<()> {
    let sh = crate::shell()?;
    let everything = filter.is_none();
    if everything {
        cmd!(sh, "cargo fmt --all --check").run()?;
        cmd!(sh, "cargo clippy --locked --workspace --all-targets -- --deny warnings").run()?;
    }
    let variables = environment::for_tests(&stage::build(Profile::Debug)?)?;
    let log = crate::target_folder().join("calls.log");
    sh.write_file(&log, "")?;
    let tests = cmd!(sh, "cargo test --locked --workspace --no-fail-fast -- {filter...}");
    tests.envs(variables).env("ZLUDA_CALL_LOG", &log).run()?;
    if everything {
        calls::check(&log)?;
        samples::run(&samples::Options::ci())?;
        apps::run(&apps::Options::ci())?;
    }
    Ok(())
}
