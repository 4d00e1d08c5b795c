//! Our libcuda, for the processes that this command starts to use a device in. A broken driver may crash those.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use cuda_sys::driver::Library;

/// Calls a function, and returns from the caller if it fails.
macro_rules! call {
    ($cuda:ident . $function:ident $arguments:tt) => {
        let status = $cuda.$function $arguments;
        let name = status.name().unwrap_or_default().to_string_lossy();
        anyhow::ensure!(status == cuda_sys::driver::CUresult::CUDA_SUCCESS, "{} returned {name}", stringify!($function));
    };
}
pub(crate) use call;

pub fn open() -> Result<Library> {
    let library = crate::run::library_folder()?.join("libcuda.so.1");
    // SAFETY: the library is ours.
    unsafe { Library::open(&library) }.with_context(|| format!("cannot load {}", library.display()))
}

/// This command again, under a name that gives it its job.
pub fn process(name: &str) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.arg0(name);
    Ok(command)
}

pub fn is_process(name: &str) -> bool {
    env::args_os().next().is_some_and(|own| own == name)
}
