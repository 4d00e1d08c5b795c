//! Our compiler's time, beside the time that Intel's then takes.

use std::time::Instant;

use anyhow::{Context, Result};
use ptx::Program;
use ptx::abi::{Compiled, Options, Processor};

use crate::Setup;
use crate::opencl::OpenCl;
use crate::report::{Report, fixed, seconds};
use crate::timing::{geometric_mean, median, time};

const ROUNDS: usize = 3;

pub fn measure(setup: &Setup, report: &mut Report) -> Result<()> {
    let (opencl, mut rows, mut ratios) = (OpenCl::open()?, Vec::new(), Vec::new());
    for (name, case) in setup.benchmarks() {
        let (fatbin, block) = (setup.fatbin(name)?, case().block);
        let (mut ours, mut intel) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let start = Instant::now();
            let compiled = translate(&fatbin, name, block, cpu_options())?;
            ours.push(start.elapsed().as_secs_f64());
            intel.push(time(|| opencl.build_spirv(&compiled.spirv).map(drop))?.as_secs_f64());
        }
        let (ours, intel) = (median(ours), median(intel));
        rows.push(vec![name.into(), seconds(ours), seconds(intel), fixed(ours / intel)]);
        ratios.push((name, ours / intel));
    }
    let (name, worst) = ratios.iter().max_by(|a, b| a.1.total_cmp(&b.1)).context("no kernel was compiled")?;
    let detail =
        format!("{name}; geometric mean {:.3}", geometric_mean(ratios.iter().map(|(_, ratio)| *ratio)));
    report.figure("PTX to SPIR-V over Intel's compile time, the worst kernel", *worst, 0.1, detail);
    report.details("Compile time", &["Kernel", "PTX to SPIR-V", "Intel's compiler", "Ratio"], &rows);
    Ok(())
}

/// Translates a kernel of an image as libcuda does at its first launch.
pub fn translate(image: &[u8], name: &str, block: [usize; 3], options: Options) -> Result<Compiled> {
    const CAPABILITY: u32 = 86;
    let program = Program::link(ptx::image::sources(name, image, CAPABILITY)?)?;
    let kernel = program.kernel(name).with_context(|| format!("there is no kernel called {name}"))?;
    let block = Some(block.map(|size| size as u32));
    Ok(ptx::compile(&program, kernel, &Options { block, ..options })?)
}

pub fn cpu_options() -> Options {
    Options { processor: Processor::Cpu, bounded_indices: true, ..Options::default() }
}
