//! What happens around every call from C.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::fmt::{self, Debug};
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, Once, PoisonError};

use crate::argument::{self, Argument};
use crate::history::{History, Outcome};
use crate::trace::{self, Span, Track};

/// What differs between the libraries that we stand in for.
pub trait Library {
    /// The code that the C functions return.
    type Status: Copy + Debug + PartialEq;
    /// The error that the Rust functions return.
    type Error;

    const SUCCESS: Self::Status;
    const NOT_SUPPORTED: Self::Status;
    const PANICKED: Self::Status;

    /// Turns an error of `function` into its code. This is the place to [`report`] its message.
    fn failed(function: &'static str, error: Self::Error) -> Self::Status;

    /// What a trace calls the status.
    fn name(_status: Self::Status) -> Option<&'static CStr> {
        None
    }

    /// Runs after each call that is traced.
    fn traced() {}

    /// Runs around every call, implemented or not: the hook for the last error.
    #[inline]
    fn around(_call: &Call, body: impl FnOnce() -> Self::Status) -> Self::Status {
        body()
    }
}

/// A call from C.
#[derive(Debug)]
pub struct Call<'a> {
    pub symbol: &'static str,
    pub arguments: &'a [(&'static str, &'a dyn Argument)],
}

/// Writes `zluda: MESSAGE` to stderr in one piece, so that lines of several threads do not mix.
/// Unlike `eprintln!`, it survives a closed stderr.
pub fn report(message: impl fmt::Display) {
    let _ = std::io::stderr().write_all(format!("zluda: {message}\n").as_bytes());
}

/// Reports why `function` failed, unless that has been said before: a loop must not flood the terminal.
pub fn report_once(function: &str, message: &str) {
    const REMEMBERED: usize = 1024;
    static PRINTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

    let mut printed = PRINTED.lock().unwrap_or_else(PoisonError::into_inner);
    if printed.len() == REMEMBERED {
        printed.clear();
    }
    if printed.insert(message.into()) {
        report(format_args!("{function}: {message}"));
    }
}

/// Runs an implemented function. `body` is a trait object so that hundreds of callers share this code.
pub fn run<L: Library>(
    call: &Call,
    history: &History,
    body: &mut dyn FnMut() -> Result<(), L::Error>,
) -> L::Status {
    guard::<L>(call, || {
        let result = body();
        history.note(call.symbol, if result.is_ok() { Outcome::Succeeded } else { Outcome::Failed });
        result.map_or_else(|error| L::failed(call.symbol, error), |()| L::SUCCESS)
    })
}

pub fn unimplemented<L: Library>(call: &Call, history: &History) -> L::Status {
    guard::<L>(call, || {
        if history.note(call.symbol, Outcome::Unimplemented) {
            report(format_args!("{} is not implemented; docs/api-support.md lists what is", call.symbol));
        }
        L::NOT_SUPPORTED
    })
}

fn guard<L: Library>(call: &Call, body: impl FnOnce() -> L::Status) -> L::Status {
    // The inner catch lets the hook see a panic as a status; the outer one covers the hook itself.
    catch::<L>(|| {
        shorten_panic_messages();
        let start = trace::is_on().then(trace::now);
        let status = L::around(call, || catch::<L>(body));
        if let Some(start) = start {
            record::<L>(call, start, status);
        }
        status
    })
}

#[cold]
fn record<L: Library>(call: &Call, start: f64, status: L::Status) {
    let seconds = trace::now() - start;
    let show = |&(name, value): &(_, &dyn Argument)| {
        let stored = (status == L::SUCCESS).then(|| argument::stored(value)).flatten();
        (name, argument::shown(value) + &stored.map(|stored| format!(" -> {stored}")).unwrap_or_default())
    };
    let result = L::name(status).map_or_else(|| format!("{status:?}"), |name| name.to_string_lossy().into());
    let details: Vec<_> = call.arguments.iter().map(show).chain([("return", result)]).collect();
    trace::write(&Span {
        track: Track::ThisThread,
        category: "call",
        name: call.symbol,
        start,
        seconds,
        details: &details,
    });
    L::traced();
}

fn catch<L: Library>(body: impl FnOnce() -> L::Status) -> L::Status {
    panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or(L::PANICKED)
}

/// Each of our libraries has a private copy of `std`, so the hook of a Rust program stays its own.
fn shorten_panic_messages() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        panic::set_hook(Box::new(|panic| {
            let message = panic.payload_as_str().unwrap_or("panic").replace('\n', " ");
            let place = panic.location().map(|place| format!(" at {place}")).unwrap_or_default();
            report(format_args!("internal error{place}: {message}; please report this as a bug"));
        }));
    });
}
