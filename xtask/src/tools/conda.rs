//! Packages from conda-forge, installed by rattler so that no conda program is needed.

use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use super::{Commands, Source, Tool, cache, run_on_stderr};

const RATTLER: Tool =
    Tool { name: "rattler", source: Source::PyPi(&["py-rattler==0.30.0"]), commands: Commands::NONE };

pub fn install(prefix: &Path, packages: &[&str], with_dependencies: bool) -> Result<()> {
    let sh = Shell::new()?;
    let script = crate::checkout().join("xtask/src/tools/conda_install.py");
    let downloads = cache::root()?.join("conda-downloads");
    let extent = if with_dependencies { "all" } else { "alone" };
    run_on_stderr(
        cmd!(sh, "python3 {script} {prefix} {downloads} {extent} {packages...}")
            .env("PYTHONPATH", RATTLER.fetch()?),
    )
}
