//! `zluda run`: sets the variables that put our libraries under a program and its children.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::ValueHint;

pub const EXAMPLES: &str = "\
Examples:
  zluda run ./vectorAdd                  Run a program built with `nvcc -cudart shared`
  zluda run --device cpu python app.py   Choose the device
  zluda run --trace trace.json ./app     Record calls and kernel times for ui.perfetto.dev
  zluda run --check ./app                Find a kernel's access outside its memory
  zluda run make                         Build a program so that it can run; also cmake and nvcc";

const EMPTY_TRACE: &str = "[]";

const AUDIT_LIBRARY: &str = "libzluda_audit.so";

/// The loader passes over longer entries of `LD_AUDIT` in silence.
const LONGEST_AUDIT_PATH: usize = 254;

/// Where the C library looks for commands if `PATH` is unset.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

/// A runtime that we can replace, and PTX inside machine code when the build asks for nothing else.
const NVCC_FLAGS: &str = "-cudart shared -lineinfo";

#[derive(clap::Args)]
pub struct Options {
    /// Where kernels run [default: $ZLUDA_DEVICE, else Intel GPUs if there are any, else the CPU]
    #[arg(long, value_parser = ["gpu", "cpu"])]
    device: Option<String>,
    /// Record calls, arguments, results and kernel times, in a format that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Keep the PTX, IR and SPIR-V of each kernel that runs
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    dump: Option<PathBuf>,
    /// Stop at a kernel's first stray or misaligned access, and say where it is. Kernels run far slower
    #[arg(long)]
    check: bool,
    /// Do not set LD_AUDIT. A program that finds NVIDIA's libraries by DT_RPATH or by path then keeps them
    #[arg(long)]
    no_audit: bool,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let mut command = on_our_libraries(&options.command[0], !options.no_audit)?;
    command.args(&options.command[1..]);
    let device = options.device.as_ref().map(OsString::from).or_else(|| env::var_os("ZLUDA_DEVICE"));
    if device.as_ref().is_none_or(|device| device != "gpu") {
        check_cpu_device(&library_folder()?)?;
    }
    command.envs(device.map(|device| ("ZLUDA_DEVICE", device)));
    command.envs(options.check.then_some(("ZLUDA_CHECK", "1")));
    if let Some(file) = &options.trace {
        fs::write(file, EMPTY_TRACE)
            .with_context(|| format!("cannot write the trace to {}", file.display()))?;
        command.env("ZLUDA_TRACE", path::absolute(file)?);
    }
    if let Some(folder) = &options.dump {
        fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        command.env("ZLUDA_DUMP", path::absolute(folder)?);
    }
    Ok(crate::exec::replace_process(&mut command))
}

/// A command that gets our libraries, and passes them on to its children.
pub fn on_our_libraries(program: &OsStr, audit: bool) -> Result<Command> {
    let (libraries, mut command) = (library_folder()?, Command::new(program));

    // An outer launcher's audit library may belong to another installation, and would overrule ours.
    let other_auditors = path_list("LD_AUDIT").into_iter().filter(|path| !path.ends_with(AUDIT_LIBRARY));
    let ours = audit.then(|| libraries.join(AUDIT_LIBRARY));
    command.env("LD_AUDIT", env::join_paths(ours.into_iter().chain(other_auditors))?);

    let commands = env::split_paths(&env::var_os("PATH").unwrap_or(DEFAULT_PATH.into())).collect();
    for (name, folder, others) in [
        ("LD_LIBRARY_PATH", libraries.clone(), path_list("LD_LIBRARY_PATH")),
        ("COMPILER_PATH", libraries.join("linker"), path_list("COMPILER_PATH")),
        ("PATH", libraries.join("bin"), commands),
    ] {
        let others = others.into_iter().filter(|other| *other != folder);
        command.env(name, env::join_paths([folder.clone()].into_iter().chain(others))?);
    }
    command.env("NVCC_APPEND_FLAGS", nvcc_flags(env::var_os("NVCC_APPEND_FLAGS").unwrap_or_default()));
    Ok(command)
}

/// `lib/zluda` of the installation that this command belongs to.
pub fn library_folder() -> Result<PathBuf> {
    let this = env::current_exe().context("cannot tell where zluda is installed")?;
    let folder = this.ancestors().nth(2).unwrap_or(Path::new("/")).join("lib/zluda");
    let shown = folder.display();
    for file in ["libcuda.so.1", "libcudart.so.12", AUDIT_LIBRARY] {
        ensure!(
            folder.join(file).exists(),
            "{shown}/{file} is missing; use the bin/zluda that `cargo xtask install DIR` makes"
        );
    }
    ensure!(
        !folder.as_os_str().as_bytes().iter().any(|byte| b":;$".contains(byte)),
        "the dynamic loader cannot take {shown}; move zluda to a folder without `:`, `;` or `$` in its path"
    );
    ensure!(
        folder.join(AUDIT_LIBRARY).as_os_str().len() <= LONGEST_AUDIT_PATH,
        "the dynamic loader cannot take {shown}; move zluda to a folder with a shorter path"
    );
    Ok(folder)
}

/// Intel's runtime takes its own path to end at the first space, and then misses its other files.
pub fn check_cpu_device(libraries: &Path) -> Result<()> {
    let places = ["opencl/libintelocl.so", "../libintelocl.so"].map(|place| libraries.join(place));
    let Some(runtime) = places.iter().find_map(|place| place.canonicalize().ok()) else { return Ok(()) };
    ensure!(
        !runtime.as_os_str().as_bytes().iter().any(u8::is_ascii_whitespace),
        "Intel's CPU runtime cannot start from {}; move it to a path without spaces, or use --device gpu",
        runtime.display()
    );
    Ok(())
}

/// The entries of a variable such as `PATH`. An empty variable has none, rather than the current folder.
pub fn path_list(name: &str) -> Vec<PathBuf> {
    env::var_os(name).filter(|list| !list.is_empty()).iter().flat_map(env::split_paths).collect()
}

fn nvcc_flags(inherited: OsString) -> OsString {
    match inherited.as_bytes() {
        [] => NVCC_FLAGS.into(),
        flags if flags.ends_with(NVCC_FLAGS.as_bytes()) => inherited,
        _ => [&inherited, OsStr::new(NVCC_FLAGS)].join(OsStr::new(" ")),
    }
}
