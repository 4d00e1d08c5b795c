//! What a process has done with each function, and the log that `ZLUDA_CALL_LOG` asks for.

use std::env;
use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicU8, Ordering};

/// One symbol's outcomes so far, a bit for each.
#[derive(Default)]
pub struct History(AtomicU8);

#[derive(Clone, Copy)]
pub enum Outcome {
    Succeeded = 1,
    Failed = 2,
    Unimplemented = 4,
}

impl History {
    pub const fn new() -> Self {
        Self(AtomicU8::new(0))
    }

    /// Returns whether this is the symbol's first call with that outcome.
    #[inline]
    pub(crate) fn note(&self, symbol: &str, outcome: Outcome) -> bool {
        self.0.load(Ordering::Relaxed) & outcome as u8 == 0 && self.note_first(symbol, outcome)
    }

    #[cold]
    fn note_first(&self, symbol: &str, outcome: Outcome) -> bool {
        let is_first = self.0.fetch_or(outcome as u8, Ordering::Relaxed) & outcome as u8 == 0;
        if is_first && let Some(path) = env::var_os("ZLUDA_CALL_LOG").filter(|path| !path.is_empty()) {
            let word = match outcome {
                Outcome::Succeeded => "succeeded",
                Outcome::Failed => "failed",
                Outcome::Unimplemented => "unimplemented",
            };
            // One appending write keeps the lines of concurrent processes whole.
            let log = File::options().append(true).create(true).open(&path);
            if let Err(error) = log.and_then(|mut log| log.write_all(format!("{symbol} {word}\n").as_bytes()))
            {
                crate::report(format_args!("cannot write ZLUDA_CALL_LOG, {}: {error}", path.display()));
            }
        }
        is_first
    }
}
