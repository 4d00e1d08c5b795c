//! The functions that name a context, and so need no current one.

use std::ptr::null_mut;

use cuda_sys::driver::*;

use super::support::*;
use crate::cuda::context;
use crate::{Case, case, fails, get, ok};

pub fn cases() -> Vec<Case> {
    vec![
        case!(a_context_is_asked_by_its_handle).reports(&["no live context"]),
        case!(creation_refuses_what_the_device_lacks).reports(&["graphics"]),
        case!(attachments_keep_a_context).reports(&["0x1 is no flag", "no live context"]),
        case!(an_event_stands_for_every_stream).reports(&["different contexts"]),
        case!(every_stream_waits_for_an_event),
    ]
}

fn create() -> CUcontext {
    ok!(cuInit(0));
    get!(|context| cuCtxCreate_v4(context, null_mut(), 0, 0))
}

fn a_context_is_asked_by_its_handle() {
    let own = create();
    let (stream, value) = (non_blocking_stream(), pinned(1));
    ok!(cuMemsetD32Async(address(value), 5, 1, stream));
    ok!(cuCtxPopCurrent_v2(null_mut()));
    ok!(cuCtxSynchronize_v2(own));
    assert_eq!(value, [5]);
    let (mut device, mut green) = (-1, own.cast());
    ok!(cuCtxGetDevice_v2(&mut device, own));
    assert_eq!(get!(|context| cuStreamGetCtx_v2(stream, context, &mut green)), own);
    assert_eq!((device, green), (0, null_mut()));
    device = -1;
    ok!(cuStreamGetDevice(stream, &mut device));
    assert_eq!(device, 0);

    fails!(INVALID_CONTEXT, cuCtxGetDevice_v2(&mut device, null_mut()));
    ok!(cuCtxDestroy_v2(own));
    fails!(INVALID_CONTEXT, cuCtxSynchronize_v2(own));
}

fn creation_refuses_what_the_device_lacks() {
    ok!(cuInit(0));
    let (mut affinity, mut shared) = (CUexecAffinityParam::default(), CUctxCigParam::default());
    let mut parameters = CUctxCreateParams::default();
    let own = get!(|context| cuCtxCreate_v4(context, &mut parameters, 0, 0));
    assert_eq!(context(), own);
    fails!(UNSUPPORTED_EXEC_AFFINITY, cuCtxGetExecAffinity(&mut affinity, CUexecAffinityType(0)));
    let mut limited =
        CUctxCreateParams { execAffinityParams: &mut affinity, numExecAffinityParams: 1, ..parameters };
    fails!(UNSUPPORTED_EXEC_AFFINITY, cuCtxCreate_v4(&mut null_mut(), &mut limited, 0, 0));
    parameters.cigParams = &mut shared;
    fails!(NOT_SUPPORTED, cuCtxCreate_v4(&mut null_mut(), &mut parameters, 0, 0));
}

fn attachments_keep_a_context() {
    let own = create();
    fails!(INVALID_VALUE, cuCtxAttach(&mut null_mut(), 1));
    assert_eq!(get!(|context| cuCtxAttach(context, 0)), own);
    ok!(cuCtxDetach(own));
    assert_runs(kernel("affine"));
    ok!(cuCtxDetach(own));
    fails!(INVALID_CONTEXT, cuCtxDetach(own));
    fails!(INVALID_CONTEXT, cuCtxAttach(&mut null_mut(), 0));
}

fn an_event_stands_for_every_stream() {
    let (own, all, held, value) = (context(), event(), non_blocking_stream(), pinned(1));
    let closed = gate(held);
    ok!(cuMemsetD32Async(address(value), 5, 1, held));
    ok!(cuCtxRecordEvent(own, all));
    fails!(NOT_READY, cuEventQuery(all));
    // Recording held up nothing else, and does not cover later work.
    assert_runs_without_waiting();
    let _later = gate(non_blocking_stream());
    drop(closed);
    ok!(cuEventSynchronize(all));
    assert_eq!(value, [5]);
    fails!(INVALID_HANDLE, cuCtxRecordEvent(create(), all));
}

fn assert_runs_without_waiting() {
    let value = pinned(1);
    ok!(cuMemsetD32Async(address(value), 6, 1, null_mut()));
    ok!(cuStreamSynchronize(null_mut()));
    assert_eq!(value, [6]);
}

fn every_stream_waits_for_an_event() {
    let (held, opened) = (non_blocking_stream(), event());
    let closed = gate(held);
    ok!(cuEventRecord(opened, held));

    let waiting = create();
    let (old, values) = (non_blocking_stream(), pinned(3));
    ok!(cuCtxWaitEvent(waiting, opened));
    for (index, stream) in [null_mut(), old, non_blocking_stream()].into_iter().enumerate() {
        ok!(cuMemsetD32Async(address(&values[index..]), 5, 1, stream));
        fails!(NOT_READY, cuStreamQuery(stream));
    }
    assert_eq!(values, [0; 3]);
    drop(closed);
    ok!(cuCtxSynchronize());
    assert_eq!(values, [5; 3]);
}
