//! From the start of a process to its first result, with the kernel already compiled.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::Setup;
use crate::benchmarks::saxpy_of;
use crate::cuda::Cuda;
use crate::opencl::OpenCl;
use crate::report::Report;
use crate::timing::{OURS, Times};
use crate::worker::{self, Job};

const KERNEL: &str = "saxpy";
const FLOATS: usize = 4096;
const ROUNDS: usize = 11;

pub fn measure(setup: &Setup, report: &mut Report) -> Result<()> {
    fs::write(binary(setup), OpenCl::open()?.build_twin(KERNEL)?.get_binaries()?.concat())?;
    // The warm-up fills our cache.
    let times = Times::take(ROUNDS, |side| {
        let job = if side == OURS { Job::StartCuda } else { Job::StartOpenCl };
        Ok(worker::ask::<()>(&mut job.command()?)?.1)
    })?;
    report.comparison("Process start to first result, with a warm cache", times, 1.2);
    Ok(())
}

fn binary(setup: &Setup) -> PathBuf {
    setup.folder.join("twin.bin")
}

/// Like [`opencl`], it answers before it tears anything down.
pub fn cuda(setup: &Setup) -> Result<()> {
    let (cuda, case) = (Cuda::open(setup)?, saxpy_of(FLOATS));
    let mut launch = cuda.prepare(cuda.load(&setup.fatbin(KERNEL)?)?.kernel(KERNEL)?, &case)?;
    case.check(&mut launch)?;
    worker::answer(())
}

pub fn opencl(setup: &Setup) -> Result<()> {
    let (opencl, case) = (OpenCl::open()?, saxpy_of(FLOATS));
    let program = opencl.load_binary(&fs::read(binary(setup))?)?;
    let mut launch = opencl.prepare(&program, KERNEL, &case)?;
    case.check(&mut launch)?;
    worker::answer(())
}
