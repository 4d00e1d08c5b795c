//! The calls that conflict with a capture.

use std::cell::Cell;
use std::sync::atomic::Ordering;
use std::thread;

use cuda_sys::driver::CUresult;

use super::{ANY, Capture, Mode, Snapshot, any, with_captures};
use crate::error::{Error, Result};
use crate::runtime::context::Context;
use crate::runtime::graph::Graph;
use crate::runtime::stream::Stream;

thread_local! {
    static THREAD_MODE: Cell<Mode> = const { Cell::new(Mode::Global) };
}

const IMPLICIT: &str = "the legacy stream cannot be used while a blocking stream is being captured; capture one \
                        that was created with CU_STREAM_NON_BLOCKING";

/// Invalidates each capture that a call conflicts with, and fails if there is one.
#[inline]
fn forbid(conflicts: impl Fn(&Capture) -> bool, code: CUresult, cause: &str) -> Result {
    let spoil =
        |found, capture: &mut Capture| conflicts(capture).then(|| capture.invalidate(code, cause)).or(found);
    let error = ANY.load(Ordering::Acquire).then(|| with_captures(|all| all.iter_mut().fold(None, spoil)));
    error.flatten().map_or(Ok(()), Err)
}

impl Stream {
    /// Fails, and spoils the capture, if the device must not get work or be waited for through this stream.
    #[inline]
    pub fn check_not_capturing(&self) -> Result {
        forbid(|capture| capture.holds_up(self), CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, IMPLICIT)?;
        forbid(
            |capture| capture.position(self).is_some(),
            CUresult::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            "the stream is being captured, and a graph cannot hold this call; make it outside the capture",
        )
    }

    /// Fails in a capture, which cannot depend on work that has been submitted.
    pub fn check_may_wait_for_device(&self) -> Result {
        forbid(
            |capture| capture.position(self).is_some(),
            CUresult::CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
            "a captured stream cannot wait for an event from outside its capture; pass CU_EVENT_WAIT_EXTERNAL",
        )
    }
}

impl Snapshot {
    /// The error of asking whether captured work has ended.
    pub fn refuse_query(&self) -> Error {
        let code = CUresult::CUDA_ERROR_CAPTURED_EVENT;
        let cause = "the event was last recorded in a capture, where it only orders nodes; pass CU_EVENT_RECORD_EXTERNAL";
        let _ = forbid(|capture| capture.id == self.capture, code, cause);
        Error::new(code).because(cause)
    }
}

/// Returns the thread's former mode.
pub fn exchange_mode(mode: Mode) -> Mode {
    THREAD_MODE.replace(mode)
}

/// Guards a call, such as an allocation, that a graph might depend on and would not repeat.
pub fn check_unrepeatable() -> Result {
    let conflicts = |capture: &Capture| {
        let is_own = capture.mode != Mode::Relaxed && capture.thread == thread::current().id();
        match THREAD_MODE.get() {
            Mode::Global => is_own || capture.mode == Mode::Global,
            Mode::ThreadLocal => is_own,
            Mode::Relaxed => false,
        }
    };
    let cause =
        "a graph would not repeat this call; make it outside the capture, or capture in the relaxed mode";
    forbid(conflicts, CUresult::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cause)
}

/// Guards a wait for all of a context's streams.
pub fn check_none_in(context: &Context) -> Result {
    forbid(
        |capture| capture.members.iter().any(|member| member.context == context.id),
        CUresult::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
        "a context cannot be waited for while one of its streams is being captured",
    )
}

pub fn check_not_target(graph: &Graph) -> Result {
    check_ended(|capture| capture.graph.handle == graph.handle)
}

pub fn check_instantiable(graph: &Graph) -> Result {
    check_ended(|capture| capture.borrowed && capture.graph.handle == graph.handle)
}

fn check_ended(test: impl Fn(&Capture) -> bool) -> Result {
    if any(test) {
        return Err(Error::new(CUresult::CUDA_ERROR_ILLEGAL_STATE)
            .because("the graph is being captured; end the capture first"));
    }
    Ok(())
}
