//! The rate of `%clock64`, which programs take the device's clock rate for. No driver reports it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::cache::Key;
use super::command::Command;
use super::device::Device;
use super::function::Function;
use super::launch::{Launch, Shape};
use crate::error::Result;
use crate::ze;

/// Spins for the ticks that it is given, and stores how many passed.
const SPIN: &str = "
.version 7.0
.target sm_50
.address_size 64
.entry probe(.param .u64 wanted, .param .u64 passed) {
    .reg .pred %more;
    .reg .u64 %wanted, %passed, %start, %ticks;
    ld.param.u64 %wanted, [wanted];
    ld.param.u64 %passed, [passed];
    mov.u64 %start, %clock64;
again:
    mov.u64 %ticks, %clock64;
    sub.u64 %ticks, %ticks, %start;
    setp.lt.u64 %more, %ticks, %wanted;
    @%more bra again;
    st.global.u64 [%passed], %ticks;
    ret;
}";

impl Device {
    pub(super) fn clock_khz(&'static self) -> Result<u32> {
        if let Some(&khz) = self.clock_khz.get() {
            return Ok(khz);
        }
        let key = Key::new(self, &"clock rate");
        let khz = match key.load() {
            Some((khz, _)) => khz,
            // A simulated device runs nothing, and its nominal rate is the next best thing.
            None => self.probe(SPIN, time_spins)?.map_or(self.ze.clock_mhz * 1000, |khz| key.settle(khz)),
        };
        Ok(*self.clock_khz.get_or_init(|| khz))
    }
}

fn time_spins(function: Arc<Function>) -> Result<Option<u32>> {
    const LONG_ENOUGH: Duration = Duration::from_millis(8);
    const REPEATS: usize = 5;

    let passed = ze::HostMemory::new(&function.device().ze, size_of::<u64>())?;
    // Other processes can only slow a launch, so the fastest of a few is the truest.
    let fastest = |ticks: u64| {
        let parameters = [ticks.to_le_bytes(), passed.address().to_le_bytes()].concat();
        let shape = Shape { grid: [1; 3], block: [1; 3], ..Shape::default() };
        let launch = Launch::new(function.clone(), shape, &parameters)?;
        (0..REPEATS).try_fold(Duration::MAX, |fastest, _| -> Result<_> {
            let start = Instant::now();
            function.module.context.run(Command::Launch(launch.clone()))?;
            Ok(fastest.min(start.elapsed()))
        })
    };
    // The cost of a launch cancels out of the difference between two spins.
    let mut shorter = Duration::MAX;
    for ticks in (16..32).step_by(2).map(|log| 1 << log) {
        let time = fastest(ticks)?;
        if passed.load(0) < ticks {
            break;
        }
        let extra = time.saturating_sub(shorter);
        if extra >= LONG_ENOUGH.max(shorter) {
            return Ok(Some(((ticks - ticks / 4) as f64 / extra.as_secs_f64() / 1e3) as u32));
        }
        shorter = time;
    }
    Ok(None)
}
