//! Fresh processes. libcuda reads its variables once, and start-up and peak memory belong to a process.

use std::env;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Setup;
use crate::sections::{kernels, scale, start};

#[derive(Debug, Serialize, Deserialize)]
pub enum Job {
    TimeKernels,
    StartCuda,
    StartOpenCl,
    Translate(PathBuf),
    Load { fatbin: PathBuf, look_up: usize },
    Launch(u32),
}

/// Does a job, and prints its answer as one line of JSON.
pub fn serve(setup: &Setup, job: &str) -> Result<()> {
    match serde_json::from_str(job)? {
        Job::TimeKernels => answer(kernels::time_all(setup)?),
        Job::StartCuda => start::cuda(setup),
        Job::StartOpenCl => start::opencl(setup),
        Job::Translate(file) => answer(scale::translate(&file)?),
        Job::Load { fatbin, look_up } => answer(scale::load(setup, &fatbin, look_up)?),
        Job::Launch(count) => answer(scale::launch(setup, count)?),
    }
}

pub fn answer(value: impl Serialize) -> Result<()> {
    println!("{}", serde_json::to_string(&value)?);
    Ok(())
}

impl Job {
    /// A process that will do the job, on the kernels that were named.
    pub fn command(&self) -> Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        command.args(env::args_os().skip(1)).arg("--job").arg(serde_json::to_string(self)?);
        Ok(command)
    }
}

/// A worker's answer, and the time from its start until it gave it.
pub fn ask<T: DeserializeOwned>(command: &mut Command) -> Result<(T, Duration)> {
    let (start, mut line) = (Instant::now(), String::new());
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let read = BufReader::new(child.stdout.take().context("the worker has no output")?).read_line(&mut line);
    let time = start.elapsed();
    let status = child.wait()?;
    ensure!(status.success(), "a worker ended with {status}");
    read?;
    Ok((serde_json::from_str(&line)?, time))
}
