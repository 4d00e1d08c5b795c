//! Our own time and memory on large generated inputs, and how they grow.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use xshell::{Shell, cmd};

use super::compile;
use crate::Setup;
use crate::case::{Argument, Case, Expected, Side};
use crate::cuda::Cuda;
use crate::memory::peak_growth;
use crate::report::{Report, megabytes, seconds};
use crate::timing::{median, time};
use crate::worker::{self, Job};

const ROUNDS: usize = 11;
/// With [`STEPS`] steps each, these kernels make a little over 50 MB.
const KERNELS: usize = 10_000;
const STEPS: u32 = 30;
const LONG_STEPS: u32 = 5_000;
const LAUNCHES: u32 = 200_000;
/// Linear growth is 10, and a larger input fits the processor's caches less well.
const GROWTH_LIMIT: f64 = 12.0;
/// Less memory than this cannot be told from none.
const LEAST_BYTES: f64 = 1e6;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cost {
    seconds: f64,
    bytes: f64,
}

pub fn measure(setup: &Setup, report: &mut Report) -> Result<()> {
    let folder = Shell::new()?.create_dir(setup.folder.join("scale"))?;
    let (few, many) = (fatbin(&folder, KERNELS / 10)?, fatbin(&folder, KERNELS)?);

    let size = fs::metadata(many.with_extension("ptx"))?.len() as f64;
    let [Cost { seconds, bytes }] = median_costs([Job::Load { fatbin: many.clone(), look_up: 1 }], &folder)?;
    let detail = format!("{} of PTX in {KERNELS} kernels", megabytes(size));
    report.figure("Seconds to load a large fatbin and launch one kernel", seconds, 1.0, detail);
    report.figure("Its peak memory, over the size of the PTX", bytes / size, 3.0, megabytes(bytes));

    let long = |steps| write_ptx(&folder, 1, steps).map(Job::Translate);
    let load = |fatbin, look_up| Job::Load { fatbin, look_up };
    for (what, small, large) in [
        ("kernel size", long(LONG_STEPS / 10)?, long(LONG_STEPS)?),
        ("kernel count", load(few, KERNELS / 10), load(many, KERNELS)),
        ("launch count", Job::Launch(LAUNCHES / 10), Job::Launch(LAUNCHES)),
    ] {
        growth(report, what, median_costs([small, large], &folder)?);
    }
    Ok(fs::remove_dir_all(&folder)?)
}

fn growth(report: &mut Report, what: &str, [small, large]: [Cost; 2]) {
    let detail = format!("{} to {}", seconds(small.seconds), seconds(large.seconds));
    report.figure(
        &format!("Time at ten times the {what}"),
        large.seconds / small.seconds,
        GROWTH_LIMIT,
        detail,
    );
    let detail = format!("{} to {}", megabytes(small.bytes), megabytes(large.bytes));
    let ratio = large.bytes.max(LEAST_BYTES) / small.bytes.max(LEAST_BYTES);
    report.figure(&format!("Memory at ten times the {what}"), ratio, GROWTH_LIMIT, detail);
}

/// The jobs take turns, since a shared machine's speed drifts.
fn median_costs<const N: usize>(jobs: [Job; N], folder: &Path) -> Result<[Cost; N]> {
    let mut costs = [const { Vec::new() }; N];
    for _ in 0..ROUNDS {
        for (job, costs) in jobs.iter().zip(&mut costs) {
            costs.push(own_cost(job, folder)?);
        }
    }
    Ok(costs.map(|costs| {
        let middle = |of: fn(&Cost) -> f64| median(costs.iter().map(of).collect());
        Cost { seconds: middle(|cost| cost.seconds), bytes: middle(|cost| cost.bytes) }
    }))
}

/// The cost of a job with an empty cache, less the time in Intel's compiler.
fn own_cost(job: &Job, folder: &Path) -> Result<Cost> {
    let (cache, log) = (folder.join("cache"), folder.join("log"));
    Shell::new()?.remove_path(&cache)?;
    let mut command = job.command()?;
    command.env("XDG_CACHE_HOME", &cache).env("ZLUDA_LOG", "compile").stderr(File::create(&log)?);
    let answer = worker::ask::<Cost>(&mut command);
    let log = fs::read_to_string(&log)?;
    let (mut cost, _) = answer.with_context(|| format!("{job:?} failed: {log}"))?;
    if let Job::Load { .. } = job {
        cost.seconds -= last_driver_seconds(&log).with_context(|| format!("no compile was logged: {log}"))?;
    }
    Ok(cost)
}

fn last_driver_seconds(log: &str) -> Option<f64> {
    Some(log.rsplit_once(" ms in the driver")?.0.rsplit_once(' ')?.1.parse::<f64>().ok()? / 1e3)
}

fn cost_of(work: impl FnOnce() -> Result<()>) -> Result<Cost> {
    let (time, bytes) = peak_growth(|| time(work))?;
    Ok(Cost { seconds: time.as_secs_f64(), bytes })
}

pub fn translate(file: &Path) -> Result<Cost> {
    cost_of(|| compile::translate(&fs::read(file)?, "k0", [1, 1, 1], compile::cpu_options()).map(drop))
}

/// Loads a fatbin, looks up its first kernels, and launches one.
pub fn load(setup: &Setup, fatbin: &Path, look_up: usize) -> Result<Cost> {
    let cuda = Cuda::open(setup)?;
    // Intel's compiler starts in its first build.
    let first = stirring(1, 1);
    first.check(&mut cuda.prepare(cuda.load_text(&module(1, 1))?.kernel("k0")?, &first)?)?;
    cost_of(|| {
        let (image, case) = (fs::read(fatbin)?, stirring(STEPS, 1));
        let module = cuda.load(&image)?;
        (1..look_up).try_for_each(|index| module.kernel(&format!("k{index}")).map(drop))?;
        case.check(&mut cuda.prepare(module.kernel("k0")?, &case)?)
    })
}

/// Queues launches without waiting between them.
pub fn launch(setup: &Setup, count: u32) -> Result<Cost> {
    let (cuda, case) = (Cuda::open(setup)?, stirring(1, 1));
    let mut side = cuda.prepare(cuda.load_text(&module(1, 1))?.kernel("k0")?, &case)?;
    case.check(&mut side)?;
    let cost = cost_of(|| (0..count).try_for_each(|_| side.launch()).and_then(|()| side.wait()))?;
    let mut word = [0];
    side.read_output(&mut word)?;
    stirring(1, 1 + count).expected.compare(&word)?;
    Ok(cost)
}

fn fatbin(folder: &Path, kernels: usize) -> Result<PathBuf> {
    let (sh, ptx) = (Shell::new()?, write_ptx(folder, kernels, STEPS)?);
    let (fatbin, name) = (ptx.with_extension("fatbin"), ptx.file_name().unwrap_or_default());
    // A comma in the folder's name would end the image's description.
    sh.change_dir(folder);
    cmd!(sh, "fatbinary -64 --compress=false --create {fatbin} --image3=kind=ptx,sm=80,file={name}")
        .quiet()
        .run()?;
    Ok(fatbin)
}

fn write_ptx(folder: &Path, kernels: usize, steps: u32) -> Result<PathBuf> {
    let file = folder.join(format!("{kernels}x{steps}.ptx"));
    fs::write(&file, module(kernels, steps))?;
    Ok(file)
}

/// Kernels `k0`, `k1`… that each stir one word. A step has arithmetic, a branch and a store.
fn module(kernels: usize, steps: u32) -> String {
    // fatbinary drops a first line, which in nvcc's PTX is a comment.
    let mut text = String::from("//\n\n.version 8.0\n.target sm_80\n.address_size 64\n");
    for kernel in 0..kernels {
        text += &format!(
            ".visible .entry k{kernel}(.param .u64 word)\n{{\n.reg .pred %p<{steps}>;\n.reg .b32 %r<{}>;\n\
             .reg .b64 %rd<2>;\nld.param.u64 %rd0, [word];\ncvta.to.global.u64 %rd1, %rd0;\n\
             ld.global.u32 %r0, [%rd1];\n",
            steps + 1
        );
        for (step, next) in (0..steps).zip(1..) {
            text += &format!(
                "mad.lo.s32 %r{next}, %r{step}, 1664525, {};\nsetp.lt.s32 %p{step}, %r{next}, 0;\n\
                 @%p{step} bra $L__BB{kernel}_{step};\nxor.b32 %r{next}, %r{next}, 1013904223;\n\
                 $L__BB{kernel}_{step}:\nst.global.u32 [%rd1], %r{next};\n",
                kernel + step as usize
            );
        }
        text += "ret;\n}\n";
    }
    text
}

/// A launch of `k0`, with the word that it leaves after so many launches.
fn stirring(steps: u32, launches: u32) -> Case {
    let word = (0..launches).flat_map(|_| 0..steps).fold(1, |word: u32, step| {
        let word = word.wrapping_mul(1_664_525).wrapping_add(step);
        if word.cast_signed() < 0 { word } else { word ^ 1_013_904_223 }
    });
    Case {
        work: "one word",
        grid: [1; 3],
        block: [1; 3],
        arguments: vec![Argument::Output(vec![1])],
        expected: Expected::Exactly(vec![word]),
    }
}
