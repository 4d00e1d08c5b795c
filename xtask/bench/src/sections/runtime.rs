//! What a launch and a copy cost.

use anyhow::{Result, ensure};

use super::kernels::with_sides;
use crate::Setup;
use crate::case::{Argument, Case, Expected, Side, random_words};
use crate::cuda::Cuda;
use crate::memory::HugePages;
use crate::opencl::OpenCl;
use crate::report::Report;
use crate::timing::{Times, time};

const ROUNDS: usize = 21;
const BATCH: u32 = 200;
const COPY_WORDS: usize = (64 << 20) / size_of::<u32>();

/// A launch of `empty`, which leaves its buffer as it is.
fn empty(blocks: usize, buffer: Vec<u32>) -> Case {
    Case {
        work: "nothing",
        grid: [blocks, 1, 1],
        block: [32, 1, 1],
        expected: Expected::Exactly(buffer.clone()),
        arguments: vec![Argument::Output(buffer)],
    }
}

pub fn launches(setup: &Setup, report: &mut Report) -> Result<()> {
    type Launch = fn(&mut dyn Side) -> Result<()>;
    let ways: [(_, Launch); 2] =
        [("queued", |side| side.launch()), ("synchronised", |side| side.launch_and_wait())];
    let (cuda, opencl) = (Cuda::open(setup)?, OpenCl::open()?);
    // The CPU device has a short cut for a single block.
    for (blocks, grid) in [(1, "one block"), (16, "16 blocks")] {
        with_sides(setup, &cuda, &opencl, "empty", &empty(blocks, vec![1]), |sides, _| {
            for (way, launch) in ways {
                let batch = |side: &mut dyn Side| {
                    (0..BATCH).try_for_each(|_| launch(side)).and_then(|()| side.wait())
                };
                let times = Times::take(ROUNDS, |side| Ok(time(|| batch(sides[side]))? / BATCH))?;
                report.comparison(&format!("An empty launch of {grid}, {way}"), times, 1.3);
            }
            Ok(())
        })?;
    }
    Ok(())
}

pub fn copies(setup: &Setup, report: &mut Report) -> Result<()> {
    let (cuda, opencl) = (Cuda::open(setup)?, OpenCl::open()?);
    let (mut ours, mut twin, mut again) =
        (cuda.pinned(COPY_WORDS)?, HugePages::new(COPY_WORDS)?, HugePages::new(COPY_WORDS)?);
    let mut pageable = [(); 3].map(|()| vec![0; COPY_WORDS]);
    let kinds: [(_, [&mut [u32]; 3]); 2] = [
        ("pinned", [ours.words(), &mut twin, &mut again]),
        ("pageable", pageable.each_mut().map(Vec::as_mut_slice)),
    ];
    with_sides(setup, &cuda, &opencl, "empty", &empty(1, vec![0; COPY_WORDS]), |sides, _| {
        for (seed, (kind, mut host)) in (1..).zip(kinds) {
            let words = random_words(seed, COPY_WORDS);
            host.iter_mut().for_each(|host| host.copy_from_slice(&words));
            let to = Times::take(ROUNDS, |side| time(|| sides[side].write_output(host[side])))?;
            host.iter_mut().for_each(|host| host.fill(0));
            let from = Times::take(ROUNDS, |side| time(|| sides[side].read_output(host[side])))?;
            ensure!(host.iter().all(|host| **host == words), "a {kind} copy came back changed");
            report.comparison(&format!("A copy of 64 MiB to the device, {kind}"), to, 1.1);
            report.comparison(&format!("A copy of 64 MiB from the device, {kind}"), from, 1.1);
        }
        Ok(())
    })
}
