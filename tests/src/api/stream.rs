//! The order of work within and between streams.
//!
//! A [`gate`] holds one stream up. Work that must follow it then stays pending, and work that must not can
//! be waited for.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::mpsc;

use cuda_sys::driver::*;

use super::support::*;
use crate::cuda::{Buffer, context};
use crate::{Case, case, cu, fails, get, ok};

pub fn cases() -> Vec<Case> {
    vec![
        case!(the_legacy_stream_orders_blocking_streams),
        case!(other_streams_are_independent),
        case!(each_thread_has_a_default_stream),
        case!(launches_are_asynchronous),
        case!(a_stream_takes_work_while_another_thread_waits_for_it),
        case!(host_functions_run_in_order),
        case!(callbacks_get_the_status).reports(&["trap"]),
        case!(host_functions_cannot_wait).reports(&["cannot wait for the device"]),
        case!(a_destroyed_stream_finishes_its_work),
        case!(streams_have_properties).reports(&["hit ratio"]),
    ]
}

fn the_legacy_stream_orders_blocking_streams() {
    let (first, second, affine, value) =
        (blocking_stream(), blocking_stream(), kernel("affine"), Buffer::<u32>::zeroed(1));
    let append = |stream, digit: u32| affine.on(stream).launch(1, 1, &[&value, &10u32, &digit]);
    let closed = gate(first);
    for (stream, digit) in
        [(first, 1), (null_mut(), 2), (second, 3), (CU_STREAM_LEGACY, 4), (CU_STREAM_PER_THREAD, 5)]
    {
        append(stream, digit);
        fails!(NOT_READY, cuStreamQuery(stream));
    }
    drop(closed);
    assert_eq!(value.to_vec(), [12345]);
    ok!(cuStreamQuery(second));

    // Waiting for the legacy stream waits for them too.
    let _closed = gate(second);
    fails!(NOT_READY, cuStreamQuery(null_mut()));
}

fn other_streams_are_independent() {
    let (held, blocking, free) = (blocking_stream(), blocking_stream(), non_blocking_stream());
    let (affine, value) = (kernel("affine"), pinned(1));
    let add = |stream| affine.on(stream).run(1, 1, &[&address(value), &1u32, &1u32]);
    let closed = gate(held);
    add(blocking);
    let legacy_closed = gate(null_mut());
    add(free);
    drop((closed, legacy_closed));

    let _closed = gate(free);
    add(null_mut());
    assert_eq!(value, [3]);
}

fn each_thread_has_a_default_stream() {
    let value = Buffer::<u32>::zeroed(1);
    let id = || get!(|id| cuStreamGetId_ptsz(null_mut(), id));
    let (own, closed) = (id(), gate(CU_STREAM_PER_THREAD));
    assert_ne!(own, get!(|id| cuStreamGetId(null_mut(), id)));
    let other_thread = || {
        context();
        assert_ne!(id(), own);
        ok!(cuMemsetD32_v2_ptds(value.address, 1, 1));
        ok!(cuStreamSynchronize_ptsz(null_mut()));
        ok!(cuMemsetD32Async_ptsz(value.address, 2, 1, null_mut()));
    };
    std::thread::scope(|scope| scope.spawn(other_thread).join().unwrap());
    fails!(NOT_READY, cuStreamQuery_ptsz(null_mut()));
    drop(closed);
    assert_eq!(value.to_vec(), [2]);
}

fn launches_are_asynchronous() {
    let (flag, stream) = (pinned(1), blocking_stream());
    kernel("await").on(stream).launch(1, 1, &[&address(flag)]);
    fails!(NOT_READY, cuStreamQuery(stream));
    // SAFETY: the flag is valid memory.
    unsafe { flag.as_mut_ptr().write_volatile(1) };
    while cu!(cuStreamQuery(stream)) == CUresult::CUDA_ERROR_NOT_READY {
        std::thread::yield_now();
    }
    ok!(cuStreamQuery(stream));
}

fn a_stream_takes_work_while_another_thread_waits_for_it() {
    let (words, stream, affine, after) = (pinned(2), blocking_stream(), kernel("affine"), event());
    let (flag, value, shared) = (address(words), address(&words[1..]), stream as usize);
    affine.on(stream).run(1, 1, &[&value, &10u32, &1u32]);
    kernel("await").on(stream).launch(1, 1, &[&flag]);
    let waiter = std::thread::spawn(move || {
        context();
        ok!(cuStreamSynchronize(shared as CUstream));
    });
    // The result is the same if the other thread has not begun to wait by then.
    std::thread::sleep(std::time::Duration::from_millis(100));
    [2u32, 3].iter().for_each(|digit| affine.on(stream).launch(1, 1, &[&value, &10u32, digit]));
    ok!(cuEventRecord(after, stream));
    fails!(NOT_READY, cuEventQuery(after));
    fails!(NOT_READY, cuStreamQuery(stream));
    // SAFETY: the flag is valid memory.
    unsafe { words.as_mut_ptr().write_volatile(1) };
    ok!(cuEventSynchronize(after));
    assert_eq!(words[1], 123);
    waiter.join().unwrap();
}

fn host_functions_run_in_order() {
    let (value, stream, affine) = (pinned(1), blocking_stream(), kernel("affine"));
    let at = address(value);
    for digit in [1u32, 3, 5, 7] {
        affine.on(stream).launch(1, 1, &[&at, &10u32, &digit]);
        // SAFETY: the stream gives this function the value to itself.
        host_function(stream, move || unsafe { *(at as *mut u32) = *(at as *mut u32) * 10 + digit + 1 });
    }
    ok!(cuCtxSynchronize());
    assert_eq!(value, [12_345_678]);
}

fn callbacks_get_the_status() {
    type Seen = mpsc::Sender<(usize, CUresult)>;
    unsafe extern "C" fn note(stream: CUstream, status: CUresult, seen: *mut c_void) {
        // SAFETY: the sender outlives the stream's work.
        unsafe { &*seen.cast::<Seen>() }.send((stream as usize, status)).unwrap();
    }
    let (stream, crash, (mut sender, seen)) = (blocking_stream(), kernel("crash"), mpsc::channel());
    let data = std::ptr::from_mut::<Seen>(&mut sender).cast();
    let closed = gate(stream);
    ok!(cuStreamAddCallback(stream, Some(note), data, 0));
    crash.on(stream).launch(1, 1, &[]);
    host_function(stream, || panic!("a host function ran after a failure"));
    ok!(cuStreamAddCallback(stream, Some(note), data, 0));
    drop(closed);
    assert_eq!(seen.recv(), Ok((stream as usize, CUresult::CUDA_SUCCESS)));
    assert_eq!(seen.recv(), Ok((stream as usize, CUresult::CUDA_ERROR_LAUNCH_FAILED)));
    fails!(LAUNCH_FAILED, cuCtxSynchronize());
}

fn host_functions_cannot_wait() {
    let (stream, (sender, status)) = (blocking_stream(), mpsc::channel());
    let handle = stream as usize;
    host_function(stream, move || sender.send(cu!(cuStreamSynchronize(handle as CUstream))).unwrap());
    assert_eq!(status.recv(), Ok(CUresult::CUDA_ERROR_NOT_PERMITTED));
    ok!(cuStreamSynchronize(stream));
}

fn a_destroyed_stream_finishes_its_work() {
    let (value, stream) = (Buffer::<u32>::zeroed(1), non_blocking_stream());
    let closed = gate(stream);
    ok!(cuMemsetD32Async(value.address, 7, 1, stream));
    ok!(cuStreamDestroy_v2(stream));
    drop(closed);
    ok!(cuCtxSynchronize());
    assert_eq!(value.to_vec(), [7]);
}

fn streams_have_properties() {
    let (plain, mut least) = (blocking_stream(), 1);
    let greatest = get!(|greatest| cuCtxGetStreamPriorityRange(&mut least, greatest));
    let urgent = get!(|stream| cuStreamCreateWithPriority(stream, 1, -1000));
    assert!(greatest < least);
    assert_eq!(
        [plain, urgent].map(|stream| get!(|priority| cuStreamGetPriority(stream, priority))),
        [least, greatest]
    );
    assert_eq!([plain, urgent].map(|stream| get!(|flags| cuStreamGetFlags(stream, flags))), [0, 1]);
    assert_eq!(get!(|owner| cuStreamGetCtx(urgent, owner)), context());
    assert_runs(kernel("affine").on(get!(|stream| cuStreamCreateWithPriority(stream, 0, greatest))));

    let which = CUstreamAttrID::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW;
    let window = |ratio| CUstreamAttrValue {
        accessPolicyWindow: CUaccessPolicyWindow { num_bytes: 64, hitRatio: ratio, ..Default::default() },
    };
    ok!(cuStreamSetAttribute(plain, which, &window(0.5)));
    fails!(INVALID_VALUE, cuStreamSetAttribute(plain, which, &window(2.0)));
    ok!(cuStreamCopyAttributes(urgent, plain));
    // SAFETY: the attribute says which member is set.
    let copied = unsafe { get!(|value| cuStreamGetAttribute(urgent, which, value)).accessPolicyWindow };
    assert_eq!((copied.num_bytes, copied.hitRatio), (64, 0.5));
}
