//! `zluda precompile`: shares a program's kernels out among [`worker`]s.

pub mod worker;

use std::io::{BufRead, BufReader};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::thread;

use anyhow::{Context, Result, ensure};
use cuda_sys::foreign;
use indicatif::{ProgressBar, ProgressStyle};
use ptx::image;
use rayon::prelude::*;

use crate::device_code::{self, CAPABILITY};
use crate::{driver, linked, run, say};

pub const EXAMPLES: &str = "\
Examples:
  zluda precompile ./program             Its kernels, and those of the libraries that it is linked to
  zluda precompile --jobs 4 plugin.so    A library that a program opens while it runs";

#[derive(clap::Args)]
pub struct Options {
    /// A program, a library, PTX, a fatbin or a cubin
    program: PathBuf,
    /// The device to compile for [default: that of `zluda run`]
    #[arg(long, value_parser = ["gpu", "cpu"])]
    device: Option<String>,
    /// How many kernels to compile at a time [default: one for each core]
    #[arg(long, short)]
    jobs: Option<NonZeroUsize>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let (mut files, mut total) = (Vec::new(), 0);
    for file in with_libraries(&linked::locate(&options.program))? {
        let kernels = count_kernels(&file)?;
        files.extend((kernels > 0).then_some(file));
        total += kernels;
    }
    ensure!(total > 0, "{} has no kernels with PTX; `zluda doctor` says more", options.program.display());

    let jobs = options.jobs.map_or_else(thread::available_parallelism, Ok)?.get().min(total);
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} kernels, {eta} left")?;
    let progress = ProgressBar::new(total as u64).with_style(style);
    let team = Team { options, files, total, jobs, progress };
    let threads = rayon::ThreadPoolBuilder::new().num_threads(jobs).build()?;
    let compiled =
        threads.install(|| (0..jobs).into_par_iter().map(|first| team.share(first)).sum::<Result<usize>>());
    team.progress.finish_and_clear();
    let compiled = compiled?;
    say(format_args!("{compiled} of {total} kernels are compiled"));
    Ok(if compiled == total { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn with_libraries(program: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, ours) = (vec![program.to_owned()], run::library_folder()?);
    if image::is_host_program(&linked::read(program)?) {
        let can_run =
            linked::dependencies(program)?.into_iter().filter(|(name, _)| foreign::kind(name).is_none());
        files.extend(can_run.filter_map(|(_, path)| path).filter(|path| path.parent() != Some(&ours)));
    }
    Ok(files)
}

fn count_kernels(file: &Path) -> Result<usize> {
    let (name, bytes) = (file.display().to_string(), linked::read(file)?);
    let mut kernels = 0;
    for module in device_code::modules(&name, &bytes, CAPABILITY).context(name.clone())? {
        match module {
            Ok(program) => kernels += program.kernels().count(),
            Err(_) => eprintln!("zluda: {name} has a module that cannot be loaded; `zluda doctor` says why"),
        }
    }
    Ok(kernels)
}

struct Team<'a> {
    options: &'a Options,
    files: Vec<PathBuf>,
    total: usize,
    jobs: usize,
    progress: ProgressBar,
}

impl Team<'_> {
    /// Compiles one job's kernels, starting with this one. Returns how many succeeded.
    fn share(&self, mut next: usize) -> Result<usize> {
        let mut compiled = 0;
        while next < self.total {
            let mut command = driver::process(worker::NAME)?;
            command.envs(self.options.device.as_ref().map(|device| ("ZLUDA_DEVICE", device)));
            command.args([next, self.jobs].map(|number| number.to_string())).args(&self.files);
            let mut child =
                command.stdout(Stdio::piped()).spawn().context("cannot start a process to compile in")?;
            for line in BufReader::new(child.stdout.take().context("it has a pipe")?).lines() {
                match line?.as_str() {
                    worker::COMPILED => compiled += 1,
                    worker::FAILED => {}
                    // A driver's compiler may print too.
                    _ => continue,
                }
                next += self.jobs;
                self.progress.inc(1);
            }
            let status = child.wait()?;
            if status.code().is_some() {
                ensure!(status.success(), "the device cannot be used");
                break;
            }
            self.progress
                .suspend(|| eprintln!("zluda: the driver ended with {status} at kernel {}", next + 1));
            next += self.jobs;
        }
        Ok(compiled)
    }
}
