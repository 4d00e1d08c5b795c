//! `cargo xtask demo`: from a fresh clone to a CUDA program's right answer.

use anyhow::Result;
use xshell::cmd;

use crate::stage::{self, Profile};
use crate::tools;

pub fn run() -> Result<()> {
    let path = tools::path_with(&[tools::CUDA, tools::GCC])?;
    let zluda = stage::build(Profile::Debug)?.join("bin/zluda");
    let sh = crate::shell()?;
    let program = sh.create_dir(crate::target_folder().join("demo"))?.join("mandelbrot");
    cmd!(sh, "{zluda} run nvcc -O2 xtask/demo/mandelbrot.cu -o {program}").env("PATH", path).run()?;
    Ok(cmd!(sh, "{zluda} run {program}").run()?)
}
