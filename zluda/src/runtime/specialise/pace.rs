//! How long a launch of a kernel takes on the device, from timing a few of them.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::runtime::marker::Marker;

#[derive(Default)]
pub struct Pace {
    /// The markers around timed launches that have not been seen to end.
    pending: SmallVec<[[Arc<Marker>; 2]; Pace::SAMPLES]>,
    latest: [f64; Pace::SAMPLES],
    /// The number of the next launch to time.
    next: u64,
}

impl Pace {
    /// The least of these counts, so that one launch which was held up makes no kernel hot.
    const SAMPLES: usize = 2;
    const MAX_INTERVAL: u64 = 1024;

    /// Zero until enough timed launches have ended.
    pub fn seconds(&mut self) -> f64 {
        while let Some([start, end]) = self.pending.first()
            && !matches!(end.is_reached(), Ok(false))
        {
            self.latest.rotate_left(1);
            self.latest[0] = end.seconds_since(start).unwrap_or(0.0);
            self.pending.remove(0);
        }
        self.latest.into_iter().fold(f64::INFINITY, f64::min)
    }

    /// Whether to time the launch with this number. The intervals grow, so that timing costs next to nothing.
    pub fn is_due(&mut self, launch: u64) -> bool {
        let is_due = launch >= self.next && self.pending.len() < Self::SAMPLES;
        if is_due {
            self.next = launch + (launch / 2).min(Self::MAX_INTERVAL);
        }
        is_due
    }

    pub fn record(&mut self, start: Arc<Marker>, end: Arc<Marker>) {
        if self.pending.len() < Self::SAMPLES {
            self.pending.push([start, end]);
        }
    }
}
