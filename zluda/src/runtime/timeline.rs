//! The device's side of a trace: when each kernel, copy and fill ran.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use c_api::trace::{self, Span, Track};
use parking_lot::Mutex;

use super::command::Command;
use super::marker::{Marker, MarkerPool};
use super::platform;
use crate::error::Result;
use crate::ze;

/// Work that has not been seen to end, in the order of submission.
static PENDING: Mutex<VecDeque<Timed>> = Mutex::new(VecDeque::new());

/// A queue's row in the trace.
#[derive(Clone)]
pub struct Timeline {
    track: Track,
    /// One moment, on the device's clock and on the trace's.
    origin: (Arc<Marker>, f64),
}

/// What the trace says of a command.
pub struct Label {
    pub category: &'static str,
    pub name: String,
    pub details: Vec<(&'static str, String)>,
}

struct Timed {
    timeline: Timeline,
    label: Label,
    start: Arc<Marker>,
    end: Arc<Marker>,
}

impl Timeline {
    /// For a list that is still empty. There is none unless a trace is being written.
    pub fn start(list: &mut ze::CommandList, markers: &MarkerPool) -> Result<Option<Self>> {
        static QUEUES: AtomicU32 = AtomicU32::new(0);
        if !trace::is_on() {
            return Ok(None);
        }
        let origin = markers.take(true)?;
        origin.append_signal(list)?;
        while !origin.is_reached()? {
            std::thread::yield_now();
        }
        let origin = (origin, trace::now());
        Ok(Some(Self { track: Track::Queue(QUEUES.fetch_add(1, Ordering::Relaxed)), origin }))
    }

    pub fn add(&self, label: Label, start: Arc<Marker>, end: Arc<Marker>) {
        PENDING.lock().push_back(Timed { timeline: self.clone(), label, start, end });
    }
}

impl Label {
    pub fn of(command: &Command) -> Option<Self> {
        let memory = |name: &str| Self { category: "memory", name: name.into(), details: Vec::new() };
        match command {
            Command::Launch(launch) => Some(launch.label()),
            Command::Copy(..) => Some(memory("copy")),
            Command::Fill(_) => Some(memory("fill")),
            _ => None,
        }
    }
}

impl Timed {
    /// Returns whether the work has ended. A lost device ends it without a time.
    fn write_if_ended(&self) -> bool {
        let write = || -> Result<bool> {
            if !self.end.is_reached()? {
                return Ok(false);
            }
            let (Timeline { track, origin: (origin, epoch) }, Label { category, name, details }) =
                (&self.timeline, &self.label);
            let (start, seconds) =
                (epoch + self.start.seconds_since(origin)?, self.end.seconds_since(&self.start)?);
            trace::write(&Span { track: *track, category, name, start, seconds, details });
            Ok(true)
        };
        write().unwrap_or(true)
    }
}

/// Writes the work that has ended, up to the first that has not.
pub fn write_oldest() {
    if let Ok(_alive) = platform::delay_exit() {
        let mut pending = PENDING.lock();
        while pending.pop_front_if(|timed| timed.write_if_ended()).is_some() {}
    }
}

/// Writes all the work that has ended.
pub fn write_all() {
    if let Ok(_alive) = platform::delay_exit() {
        PENDING.lock().retain(|timed| !timed.write_if_ended());
    }
}
