//! Contexts, their stack, and their failure.

use std::ptr::{null_mut, without_provenance_mut};

use cuda_sys::driver::*;

use super::support::*;
use crate::cuda::{Buffer, context};
use crate::{Case, case, cu, fails, get, ok};

pub fn cases() -> Vec<Case> {
    vec![
        case!(each_thread_has_a_stack),
        case!(the_primary_context_is_counted),
        case!(a_reset_frees_everything).reports(&["no live stream", "no live event", "no live function"]),
        case!(settings_read_back).reports(&["at most one scheduling flag"]),
        case!(invented_handles_are_refused).reports(&[
            "no live context",
            "no live stream",
            "no live event",
            "no live module",
            "no live stream",
        ]),
        case!(a_trap_sticks_until_a_reset).reports(&["a kernel executed a trap…CUDA_LAUNCH_BLOCKING"]),
        case!(blocking_launches_fail_themselves)
            .env("CUDA_LAUNCH_BLOCKING", "1")
            .reports(&["cuLaunchKernel…trap"]),
        case!(objects_stay_in_their_context)
            .reports(&["kernel and the stream…different", "event and the stream"]),
    ]
}

fn current() -> CUcontext {
    get!(|context| cuCtxGetCurrent(context))
}

fn create() -> CUcontext {
    ok!(cuInit(0));
    get!(|context| cuCtxCreate_v2(context, 0, 0))
}

fn each_thread_has_a_stack() {
    let (first, second) = (create(), create());
    assert_eq!(current(), second);
    assert!(std::thread::spawn(|| current().is_null()).join().unwrap());
    assert_eq!(get!(|popped| cuCtxPopCurrent_v2(popped)), second);
    assert_eq!(current(), first);

    (0..20).for_each(|_| ok!(cuCtxPushCurrent_v2(second)));
    (0..20).for_each(|_| ok!(cuCtxPopCurrent_v2(null_mut())));
    ok!(cuCtxSetCurrent(second));
    ok!(cuCtxDestroy_v2(second));
    assert!(current().is_null());
    fails!(INVALID_CONTEXT, cuCtxPopCurrent_v2(null_mut()));

    ok!(cuCtxSetCurrent(first));
    let first = first as usize;
    std::thread::spawn(move || ok!(cuCtxDestroy_v2(first as CUcontext))).join().unwrap();
    fails!(CONTEXT_IS_DESTROYED, cuCtxSynchronize());
}

fn the_primary_context_is_counted() {
    ok!(cuInit(0));
    let state = || {
        let mut flags = 0;
        (get!(|active| cuDevicePrimaryCtxGetState(0, &mut flags, active)), flags)
    };
    let blocking = CUctx_flags::CU_CTX_SCHED_BLOCKING_SYNC.0;
    ok!(cuDevicePrimaryCtxSetFlags_v2(0, blocking));
    assert_eq!(state(), (0, blocking));
    let primary = get!(|context| cuDevicePrimaryCtxRetain(context, 0));
    assert_eq!(get!(|context| cuDevicePrimaryCtxRetain(context, 0)), primary);
    assert!(current().is_null());
    ok!(cuDevicePrimaryCtxRelease_v2(0));
    assert_eq!(state(), (1, blocking));
    ok!(cuDevicePrimaryCtxRelease_v2(0));
    assert_eq!(state().0, 0);
    fails!(INVALID_CONTEXT, cuDevicePrimaryCtxRelease_v2(0));
}

fn reset() {
    ok!(cuDevicePrimaryCtxReset_v2(0));
    fails!(CONTEXT_IS_DESTROYED, cuMemAlloc_v2(&mut 0, 4));
    assert_eq!(get!(|context| cuDevicePrimaryCtxRetain(context, 0)), current());
}

fn a_reset_frees_everything() {
    let id = get!(|id| cuCtxGetId(context(), id));
    let (stream, event, affine) = (blocking_stream(), event(), kernel("affine"));
    let memory = get!(|address| cuMemAlloc_v2(address, 1 << 20));
    affine.on(stream).launch(1024, 256, &[&memory, &1u32, &1u32]);
    reset();
    assert_ne!(get!(|id| cuCtxGetId(null_mut(), id)), id);
    fails!(NOT_FOUND, cuMemGetAddressRange_v2(null_mut(), null_mut(), memory));
    fails!(INVALID_HANDLE, cuStreamQuery(stream));
    fails!(INVALID_HANDLE, cuEventQuery(event));
    fails!(INVALID_HANDLE, cuFuncLoad(affine.function));
    assert_runs(kernel("affine"));
}

fn settings_read_back() {
    context();
    for (limit, value) in [
        (CUlimit::CU_LIMIT_STACK_SIZE, 4096),
        (CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE, 2 << 20),
        (CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE, 16 << 20),
    ] {
        ok!(cuCtxSetLimit(limit, value));
        assert_eq!(get!(|value| cuCtxGetLimit(value, limit)), value);
    }
    fails!(UNSUPPORTED_LIMIT, cuCtxGetLimit(&mut 0, CUlimit(1000)));

    let mut cache = CUfunc_cache::CU_FUNC_CACHE_PREFER_NONE;
    ok!(cuCtxSetCacheConfig(CUfunc_cache::CU_FUNC_CACHE_PREFER_SHARED));
    ok!(cuCtxGetCacheConfig(&mut cache));
    assert_eq!(cache, CUfunc_cache::CU_FUNC_CACHE_PREFER_SHARED);

    ok!(cuCtxSetFlags(CUctx_flags::CU_CTX_SCHED_YIELD.0));
    assert_eq!(get!(|flags| cuCtxGetFlags(flags)) & 7, CUctx_flags::CU_CTX_SCHED_YIELD.0);
    fails!(INVALID_VALUE, cuCtxSetFlags(3));
    assert_eq!(get!(|device| cuCtxGetDevice(device)), 0);
    assert_eq!(get!(|version| cuCtxGetApiVersion(null_mut(), version)), 3020);
    ok!(cuCtxGetStreamPriorityRange(null_mut(), null_mut()));
    ok!(cuProfilerStart());
    ok!(cuProfilerStop());
}

fn invented_handles_are_refused() {
    let event = event();
    fails!(INVALID_CONTEXT, cuCtxSetCurrent(without_provenance_mut(0x1234)));
    fails!(INVALID_HANDLE, cuStreamSynchronize(without_provenance_mut(usize::MAX)));
    fails!(INVALID_HANDLE, cuEventSynchronize(null_mut()));
    fails!(INVALID_HANDLE, cuModuleUnload(event.cast()));
    fails!(INVALID_HANDLE, cuStreamDestroy_v2(null_mut()));
}

fn a_trap_sticks_until_a_reset() {
    let buffer = Buffer::<u32>::zeroed(1);
    kernel("crash").launch(1, 1, &[]);
    fails!(LAUNCH_FAILED, cuCtxSynchronize());
    fails!(LAUNCH_FAILED, cuMemAlloc_v2(&mut 0, 4));
    fails!(LAUNCH_FAILED, cuStreamQuery(null_mut()));
    drop(buffer);

    create();
    assert_runs(kernel("affine"));
    ok!(cuCtxDestroy_v2(current()));
    reset();
    assert_runs(kernel("affine"));
}

fn blocking_launches_fail_themselves() {
    assert_eq!(kernel("crash").try_launch(1, 1, &[]), CUresult::CUDA_ERROR_LAUNCH_FAILED);
}

fn objects_stay_in_their_context() {
    let (primary, bump, event) = (context(), kernel("bump"), event());
    create();
    assert_eq!(bump.try_launch(1, 1, &[]), CUresult::CUDA_ERROR_INVALID_HANDLE);
    fails!(INVALID_HANDLE, cuEventRecord(event, null_mut()));
    assert_ne!(cu!(cuCtxEnablePeerAccess(primary, 0)), CUresult::CUDA_SUCCESS);
    fails!(PEER_ACCESS_NOT_ENABLED, cuCtxDisablePeerAccess(primary));
}
