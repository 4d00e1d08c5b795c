//! The latest error messages, for programs that ask for them.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::CString;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::error::{Error, Result};

/// The size that CUDA's manual gives the log, so a program's buffer of this size holds all of it.
const CAPACITY: usize = 25_600;
const TRUNCATED: &str = "(earlier messages are left out)\n";
const LONGEST_LINE: usize = 2048;

type Listener = Arc<dyn Fn(CString) + Send + Sync>;

static LOG: Mutex<Log> = Mutex::new(Log { lines: VecDeque::new(), bytes: 0, end: 0 });
static LISTENERS: Mutex<BTreeMap<u64, Listener>> = Mutex::new(BTreeMap::new());

struct Log {
    lines: VecDeque<String>,
    bytes: usize,
    /// The number that the next line will get.
    end: u32,
}

pub fn add(function: &str, message: &str) {
    let line = format!("{function}: {}\n", &message[..message.floor_char_boundary(LONGEST_LINE)]);
    LOG.lock().push(line.clone());
    // A listener may call the driver, so no lock is held.
    let listeners: Vec<_> = LISTENERS.lock().values().cloned().collect();
    if let Ok(line) = CString::new(line) {
        listeners.iter().for_each(|listener| listener(line.clone()));
    }
}

pub fn end() -> u32 {
    LOG.lock().end
}

/// The newest lines from number `start` on that fit in `room` bytes, and the number of the next line.
pub fn read(start: u32, room: usize) -> Result<(String, u32)> {
    LOG.lock().read(start, room)
}

pub fn listen(listener: impl Fn(CString) + Send + Sync + 'static) -> u64 {
    let id = super::unique_id();
    LISTENERS.lock().insert(id, Arc::new(listener));
    id
}

pub fn stop_listening(id: u64) -> Result {
    LISTENERS.lock().remove(&id).map(drop).ok_or(Error::INVALID_VALUE)
}

impl Log {
    fn push(&mut self, line: String) {
        self.bytes += line.len();
        self.lines.push_back(line);
        self.end = self.end.wrapping_add(1);
        while TRUNCATED.len() + self.bytes >= CAPACITY {
            self.bytes -= self.lines.pop_front().map_or(0, |line| line.len());
        }
    }

    fn read(&self, start: u32, room: usize) -> Result<(String, u32)> {
        let wanted = self.end.wrapping_sub(start) as usize;
        let mut lines: VecDeque<_> = self.lines.iter().rev().take(wanted).map(String::as_str).collect();
        let mut bytes: usize = lines.iter().map(|line| line.len()).sum();
        if lines.len() < wanted || bytes > room {
            while TRUNCATED.len() + bytes > room && !lines.is_empty() {
                bytes -= lines.pop_back().map_or(0, str::len);
            }
            if lines.is_empty() {
                return Err(Error::INVALID_VALUE);
            }
            lines.push_back(TRUNCATED);
        }
        Ok((lines.into_iter().rev().collect(), self.end))
    }
}
