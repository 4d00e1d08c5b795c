//! Events.

use std::ffi::c_uint;
use std::sync::Arc;

use cuda_sys::driver::{CUevent, CUevent_flags, CUevent_record_flags};

use super::convert::{Out, check_flags};
use crate::error::{Error, Result, require};
use crate::runtime::current;
use crate::runtime::event::{EVENTS, Event};
use crate::runtime::graph::work::Operation;
use crate::runtime::handle::Handle;
use crate::runtime::pool::registry::release_excess;
use crate::runtime::stream::Stream;

super::entry_points! {
    cuEventCreate => create(out, flags),
    cuEventDestroy_v2 | cuEventDestroy => destroy(event),
    cuEventRecord => record(event, stream; 0),
    cuEventRecordWithFlags => record(event, stream, flags),
    cuEventQuery => query(event),
    cuEventSynchronize => synchronize(event),
    cuEventElapsedTime_v2 | cuEventElapsedTime => elapsed(milliseconds, start, end),
}

fn create(out: Out<CUevent>, flags: c_uint) -> Result {
    let untimed = CUevent_flags::CU_EVENT_DISABLE_TIMING.0;
    if flags & CUevent_flags::CU_EVENT_INTERPROCESS.0 != 0 {
        return Err(
            Error::NOT_SUPPORTED.because("processes cannot share events; leave out CU_EVENT_INTERPROCESS")
        );
    }
    check_flags(flags, untimed | CUevent_flags::CU_EVENT_BLOCKING_SYNC.0)?;
    out.set_handle(Event::create(current::context()?, flags & untimed == 0)?)
}

fn destroy(event: Handle) -> Result {
    EVENTS.remove(event).map(drop)
}

fn record(event: Arc<Event>, stream: Stream, flags: c_uint) -> Result {
    if is_external(flags, &stream)? {
        event.check_context(&stream)?;
        return stream.capture(Operation::Record(event));
    }
    event.record(&stream)
}

/// Whether a record or a wait is to be a node of the stream's capture. Both have one flag, with the same value.
pub fn is_external(flags: c_uint, stream: &Stream) -> Result<bool> {
    check_flags(flags, CUevent_record_flags::CU_EVENT_RECORD_EXTERNAL.0)?;
    require!(flags == 0 || stream.is_capturing(), "an event can be external only to a capture");
    Ok(flags != 0)
}

fn query(event: Arc<Event>) -> Result {
    if event.is_complete()? { Ok(()) } else { Err(Error::NOT_READY) }
}

fn synchronize(event: Arc<Event>) -> Result {
    event.synchronize().map(|()| release_excess())
}

fn elapsed(milliseconds: Out<f32>, start: Arc<Event>, end: Arc<Event>) -> Result {
    milliseconds.set((end.seconds_since(&start)? * 1e3) as f32)
}
