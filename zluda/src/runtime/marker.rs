//! Points in a queue that the host and other queues can wait for.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use cuda_sys::driver::CUresult;
use parking_lot::Mutex;

use super::device::Device;
use crate::error::{Error, Result};
use crate::ze;

/// An event, and a word for the time of its signal.
struct Slot {
    event: ze::Event,
    timestamps: Arc<ze::HostMemory>,
    index: usize,
}

/// It holds every marker, and reuses those that nobody else does, so that a warm one allocates nothing.
pub struct MarkerPool {
    device: &'static Device,
    /// The one that was lent longest ago is first.
    markers: Mutex<VecDeque<Arc<Marker>>>,
}

impl MarkerPool {
    /// Also the most busy markers that are passed over before the pool grows.
    const GROWTH: usize = 64;

    pub fn new(device: &'static Device) -> Arc<Self> {
        Arc::new(Self { device, markers: Mutex::default() })
    }

    pub fn take(&self, timed: bool) -> Result<Arc<Marker>> {
        let mut markers = self.markers.lock();
        loop {
            for _ in 0..markers.len().min(Self::GROWTH) {
                markers.rotate_left(1);
                if let Some(marker) = markers.back_mut()
                    && Arc::get_mut(marker).is_some_and(|marker| marker.renew(timed))
                {
                    return Ok(marker.clone());
                }
            }
            let device = self.device;
            let timestamps = Arc::new(ze::HostMemory::new(&device.ze, Self::GROWTH * size_of::<u64>())?);
            let events = ze::EventPool::events(device.ze.driver, Self::GROWTH as u32)?;
            for (index, event) in events.into_iter().enumerate() {
                let slot = Some(Slot { event, timestamps: timestamps.clone(), index });
                markers.push_front(Arc::new(Marker {
                    device,
                    slot,
                    timed,
                    appended: OnceLock::new(),
                    origin: OnceLock::new(),
                }));
            }
        }
    }
}

/// It is signalled once for each time that it is taken. Queues hold it for as long as their commands refer to it.
pub struct Marker {
    device: &'static Device,
    /// Present until the marker is dropped.
    slot: Option<Slot>,
    timed: bool,
    /// When the signal was handed to the device, or why it never will be.
    appended: OnceLock<Result<Instant>>,
    /// What it is known to come after.
    pub(super) origin: OnceLock<Progress>,
}

/// The first commands of a stream.
#[derive(Clone, Copy)]
pub struct Progress {
    pub lane: u64,
    pub commands: u64,
}

thread_local! {
    static IN_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) };
}

/// Runs a program's host function, in which waiting for a stream would wait for the function itself.
pub fn without_waiting(function: impl FnOnce()) {
    IN_HOST_FUNCTION.set(true);
    function();
    IN_HOST_FUNCTION.set(false);
}

/// Fails inside a program's host function.
pub fn check_may_wait() -> Result {
    if IN_HOST_FUNCTION.get() {
        let message =
            "a host function or stream callback cannot wait for the device; do that on another thread";
        return Err(Error::new(CUresult::CUDA_ERROR_NOT_PERMITTED).because(message));
    }
    Ok(())
}

impl Marker {
    fn slot(&self) -> &Slot {
        self.slot.as_ref().expect("only `drop` takes the slot")
    }

    /// Whether it could be made as good as new.
    fn renew(&mut self, timed: bool) -> bool {
        if self.is_appended() && self.slot.as_mut().is_none_or(|slot| slot.event.reset().is_err()) {
            return false;
        }
        (self.timed, self.appended, self.origin) = (timed, OnceLock::new(), OnceLock::new());
        true
    }

    pub(super) fn append_signal(&self, list: &mut ze::CommandList) -> Result {
        let slot = self.slot();
        let timestamp =
            self.timed.then(|| slot.timestamps.address() + (slot.index * size_of::<u64>()) as u64);
        let outcome = list.signal(&slot.event, timestamp).map_err(Error::from);
        self.appended.get_or_init(|| outcome.clone().map(|()| Instant::now()));
        outcome
    }

    /// The signal must have been appended, so that the device never waits for the host.
    pub(super) fn append_wait(&self, list: &mut ze::CommandList) -> Result {
        self.wait_until_appended()?;
        Ok(list.wait_for(&self.slot().event)?)
    }

    /// Releases the waiters of a marker that will never be signalled.
    pub(super) fn abandon(&self, error: Error) {
        self.appended.get_or_init(|| Err(error));
    }

    pub(super) fn is_appended(&self) -> bool {
        self.appended.get().is_some()
    }

    pub(super) fn wait_until_appended(&self) -> Result<Instant> {
        self.appended.wait().clone()
    }

    pub fn is_reached(&self) -> Result<bool> {
        if !self.is_appended() {
            return Ok(false);
        }
        self.wait_until_appended()?;
        Ok(self.slot().event.is_signalled()?)
    }

    pub fn wait(&self) -> Result {
        check_may_wait()?;
        self.wait_until_appended()?;
        Ok(self.slot().event.wait()?)
    }

    /// The wait of our own threads. Exit unloads the driver, and must neither do so under them nor wait for a kernel.
    pub fn wait_until_exit(&self) -> Result {
        const LONGEST_DELAY: Duration = Duration::from_millis(20);
        check_may_wait()?;
        self.wait_until_appended()?;
        while !super::platform::delay_exit()
            .and_then(|_alive| Ok(self.slot().event.wait_for(LONGEST_DELAY)?))?
        {}
        Ok(())
    }

    /// The time between two timed markers of one device that have both been reached.
    pub fn seconds_since(&self, start: &Self) -> Result<f64> {
        let ticks = |marker: &Self| marker.slot().timestamps.load(marker.slot().index);
        let (from, to) = (start.wait_until_appended()?, self.wait_until_appended()?);
        let on_host = to.duration_since(from).as_secs_f64() - from.duration_since(to).as_secs_f64();
        let device = &self.device.ze;
        Ok(unwrap_time(
            ticks(self).wrapping_sub(ticks(start)),
            device.timestamp_bits,
            device.timestamp_hz,
            on_host,
        ))
    }
}

/// A difference of timestamps in seconds. Some timers wrap within the hour, so `roughly` counts the laps.
fn unwrap_time(difference: u64, bits: u32, hz: u64, roughly: f64) -> f64 {
    let unused = u64::BITS - bits.clamp(1, u64::BITS);
    let seconds = ((difference << unused) as i64 >> unused) as f64 / hz as f64;
    let lap = f64::from(bits).exp2() / hz as f64;
    seconds + ((roughly - seconds) / lap).round() * lap
}

impl Drop for Marker {
    fn drop(&mut self) {
        if super::platform::check_alive().is_err() {
            std::mem::forget(self.slot.take());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::unwrap_time;

    #[test]
    fn times_survive_a_timer_that_wraps() {
        assert_eq!(unwrap_time(4u64.wrapping_sub(252), 8, 4, 0.0), 2.0);
        assert_eq!(unwrap_time(252 - 4, 8, 4, 0.0), -2.0);
        assert_eq!(unwrap_time(8, 8, 4, 125.0), 130.0);
        assert_eq!(unwrap_time(8, 64, 4, 1e6), 2.0);
    }
}
