//! Events.

use std::ptr::null_mut;

use cuda_sys::driver::*;

use super::support::*;
use crate::cuda::Buffer;
use crate::{Case, case, fails, get, ok};

pub fn cases() -> Vec<Case> {
    vec![
        case!(a_wait_keeps_the_record_that_it_saw),
        // This check of the validation layer crashes if two threads call at once, and here only one does.
        case!(many_events_order_two_streams).env("ZEL_ENABLE_EVENTS_CHECKER", "1"),
        case!(times_add_up).reports(&["both events must have been recorded"]),
    ]
}

fn a_wait_keeps_the_record_that_it_saw() {
    let (producer, consumer, idle) = (non_blocking_stream(), non_blocking_stream(), non_blocking_stream());
    let (event, affine, value) = (event(), kernel("affine"), Buffer::<u32>::zeroed(1));
    ok!(cuEventQuery(event));
    ok!(cuStreamWaitEvent(consumer, event, 0));

    let closed = gate(producer);
    ok!(cuMemsetD32Async(value.address, 4, 1, producer));
    ok!(cuEventRecord(event, producer));
    fails!(NOT_READY, cuEventQuery(event));
    ok!(cuStreamWaitEvent(consumer, event, 0));
    affine.on(consumer).launch(1, 1, &[&value, &10u32, &2u32]);

    ok!(cuEventRecord(event, idle));
    ok!(cuEventSynchronize(event));
    ok!(cuStreamQuery(idle));
    ok!(cuEventDestroy_v2(event));
    fails!(NOT_READY, cuStreamQuery(consumer));
    drop(closed);
    ok!(cuStreamSynchronize(consumer));
    assert_eq!(value.to_vec(), [42]);
}

fn many_events_order_two_streams() {
    let streams = [non_blocking_stream(), non_blocking_stream()];
    let (event, affine, value) = (event(), kernel("affine"), Buffer::<u32>::zeroed(1));
    let mut expected = 0u32;
    for step in 0..500u32 {
        let stream = streams[step as usize % 2];
        ok!(cuStreamWaitEvent(stream, event, 0));
        affine.on(stream).launch(1, 1, &[&value, &31u32, &step]);
        ok!(cuEventRecord(event, stream));
        expected = expected.wrapping_mul(31).wrapping_add(step);
    }
    ok!(cuEventSynchronize(event));
    assert_eq!(value.to_vec(), [expected]);
}

fn times_add_up() {
    let ([start, middle, end], memory) = ([event(), event(), event()], Buffer::<u8>::zeroed(16 << 20));
    let untimed = get!(|event| cuEventCreate(event, CUevent_flags::CU_EVENT_DISABLE_TIMING.0));
    fails!(INVALID_HANDLE, cuEventElapsedTime(&mut 0.0, start, end));

    let closed = gate(null_mut());
    for event in [untimed, start, middle, end] {
        ok!(cuMemsetD8Async(memory.address, 1, 16 << 20, null_mut()));
        ok!(cuEventRecord(event, null_mut()));
    }
    fails!(NOT_READY, cuEventElapsedTime(&mut 0.0, start, end));
    drop(closed);
    ok!(cuEventSynchronize(end));
    fails!(INVALID_HANDLE, cuEventElapsedTime(&mut 0.0, untimed, end));

    let between = |from, to| get!(|milliseconds| cuEventElapsedTime(milliseconds, from, to));
    let (first, second, whole) = (between(start, middle), between(middle, end), between(start, end));
    assert!(first > 0.0 && second > 0.0 && (first + second - whole).abs() <= whole * 1e-3);
    assert_eq!(between(end, start), -whole);
}
