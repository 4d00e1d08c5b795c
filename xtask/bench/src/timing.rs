//! Times our side, its twin, and a second copy of the twin, in turns.

use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub const OURS: usize = 0;

/// The two orders in which three sides can follow each other. Rounds alternate between them.
const ORDERS: [[usize; 3]; 2] = [[OURS, 1, 2], [OURS, 2, 1]];
const WARM_UP_ROUNDS: usize = 2;

/// Median times in seconds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Times {
    pub ours: f64,
    pub twin: f64,
    twin_again: f64,
}

impl Times {
    /// `measure` is given the number of a side.
    pub fn take(rounds: usize, mut measure: impl FnMut(usize) -> Result<Duration>) -> Result<Self> {
        let mut times = [const { Vec::new() }; 3];
        for round in 0..WARM_UP_ROUNDS + rounds {
            for side in ORDERS[round % ORDERS.len()] {
                times[side].push(measure(side)?.as_secs_f64());
            }
        }
        let [ours, twin, twin_again] = times.map(|mut times| median(times.split_off(WARM_UP_ROUNDS)));
        Ok(Self { ours, twin, twin_again })
    }

    pub fn ratio(&self) -> f64 {
        self.ours / self.twin
    }

    /// What the ratio is when both sides are the same.
    pub fn noise(&self) -> f64 {
        self.twin_again / self.twin
    }
}

pub fn time(work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed())
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn geometric_mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    (values.map(f64::ln).sum::<f64>() / count).exp()
}

/// Returns once the process's other threads have stayed asleep for a while, so that no compiler is at work.
pub fn wait_until_idle() -> Result<()> {
    const QUIET_LOOKS: u32 = 5;
    let mut quiet = 0;
    while quiet < QUIET_LOOKS {
        thread::sleep(Duration::from_millis(2));
        // A thread may end between the listing and the reading.
        let states = fs::read_dir("/proc/self/task")?
            .filter_map(|task| fs::read_to_string(task.ok()?.path().join("status")).ok());
        let awake =
            states.filter(|status| status.contains("State:\tR") || status.contains("State:\tD")).count();
        quiet = if awake > 1 { 0 } else { quiet + 1 };
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_side_gets_its_own_median_after_the_warm_up() {
        let mut seconds =
            [[99, 99, 1, 6, 50], [99, 99, 2, 2, 2], [99, 99, 3, 4, 1]].map(IntoIterator::into_iter);
        let times = Times::take(3, |side| Ok(Duration::from_secs(seconds[side].next().unwrap()))).unwrap();
        assert_eq!((times.ratio(), times.noise()), (3.0, 1.5));
    }
}
