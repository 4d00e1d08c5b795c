//! The file that `ZLUDA_TRACE` names: a JSON array in the Trace Event Format, which Perfetto opens.
//!
//! Every library and process adds to the one file, and leaves it valid after each event, so a crash loses nothing.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{self, Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex};
use std::{env, process};

use serde_json::{Map, Value, json};

const CLOSING: &str = "\n]";

/// Queues are shown as threads, with numbers above any that Linux gives out.
const FIRST_QUEUE: u32 = 1 << 23;

static PATH: LazyLock<Option<PathBuf>> = LazyLock::new(|| path::absolute(env::var_os("ZLUDA_TRACE")?).ok());

/// A row of the trace.
#[derive(Clone, Copy)]
pub enum Track {
    ThisThread,
    Queue(u32),
}

/// Something that took time.
pub struct Span<'a> {
    pub track: Track,
    pub category: &'a str,
    pub name: &'a str,
    /// On the clock of [`now`].
    pub start: f64,
    pub seconds: f64,
    pub details: &'a [(&'a str, String)],
}

#[inline]
pub fn is_on() -> bool {
    PATH.is_some()
}

/// Seconds on a clock that all processes share.
pub fn now() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the clock exists, and `time` is room for the answer.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

pub fn write(&Span { track, category, name, start, seconds, details }: &Span) {
    static NAMED_QUEUES: Mutex<Vec<u32>> = Mutex::new(Vec::new());
    let process = process::id();
    let thread = match track {
        // SAFETY: the call has no preconditions.
        Track::ThisThread => unsafe { libc::syscall(libc::SYS_gettid) as u32 },
        Track::Queue(number) => FIRST_QUEUE + number,
    };
    if let Track::Queue(number) = track
        && let Ok(mut named) = NAMED_QUEUES.lock()
        && let Err(place) = named.binary_search(&number)
    {
        named.insert(place, number);
        let name = json!({ "name": format!("device queue {number}") });
        add(&json!({ "ph": "M", "name": "thread_name", "pid": process, "tid": thread, "args": name }));
    }
    let details: Map<_, _> = details.iter().map(|(name, value)| ((*name).into(), json!(value))).collect();
    let microseconds = |seconds: f64| (seconds * 1e9).round() / 1e3;
    add(&json!({
        "ph": "X", "cat": category, "name": name, "pid": process, "tid": thread,
        "ts": microseconds(start), "dur": microseconds(seconds), "args": details,
    }));
}

fn add(event: &Value) {
    static REPORTED: AtomicBool = AtomicBool::new(false);
    if let Some(path) = &*PATH
        && let Err(error) = append(path, &event.to_string())
        && !REPORTED.swap(true, Ordering::Relaxed)
    {
        crate::report(format_args!("cannot add to the trace {path:?}: {error}"));
    }
}

/// The file is opened each time: only separate descriptions lock each other out, and programs close descriptors.
fn append(path: &Path, event: &str) -> io::Result<()> {
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    file.lock()?;
    let written = append_locked(&file, event);
    // Closing would not do, if another thread has forked meanwhile.
    file.unlock().and(written)
}

fn append_locked(file: &File, event: &str) -> io::Result<()> {
    let length = file.metadata()?.len();
    let (place, mut end) = (length.saturating_sub(CLOSING.len() as u64), [0; CLOSING.len()]);
    let end = file.read_at(&mut end, place).map(|count| &end[..count])?;
    let separator = match (place, end) {
        (0, b"" | b"[]") => '[',
        (_, end) if end == CLOSING.as_bytes() => ',',
        _ => return Err(io::Error::new(ErrorKind::InvalidData, "the file holds something else")),
    };
    file.write_all_at(format!("{separator}\n{event}{CLOSING}").as_bytes(), place).inspect_err(|_| {
        // On a full disk, the events so far stay readable.
        let _ = file.set_len(length).and_then(|()| file.write_all_at(end, place));
    })
}
