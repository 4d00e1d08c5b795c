//! Intel's real GPU driver accepts our calls. Nothing executes, so there are no results to compare.

use std::ptr::null_mut;
use std::sync::mpsc;

use cuda_sys::driver::*;
use zluda_tests::api::managed::{MANAGED, managed};
use zluda_tests::api::support::*;
use zluda_tests::api::virtual_memory;
use zluda_tests::cuda::{Buffer, Module, attribute};
use zluda_tests::{Case, Setup, case, cu, get, ok};

pub fn cases() -> Vec<Case> {
    ["dg2", "mtl", "bmg"]
        .map(|family| case!(launches_copies_and_events_complete).under(Setup::DryRun(family)))
        .into()
}

fn launches_copies_and_events_complete() {
    assert!(attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE) >= 0);
    let (module, values, host) = (Module::load(KERNELS), Buffer::<u32>::zeroed(8192), pinned(8192));
    let (first, second) = (blocking_stream(), get!(|stream| cuStreamCreateWithPriority(stream, 1, -1)));
    let (start, end, (sender, called)) = (event(), event(), mpsc::channel());

    ok!(cuEventRecord(start, first));
    ok!(cuMemcpyHtoDAsync_v2(values.address, [1u32; 64].as_ptr().cast(), 256, first));
    ok!(cuMemsetD2D32Async(values.address, 64, 7, 3, 5, first));
    module.kernel("affine").on(first).launch(4, 256, &[&values, &2u32, &1u32]);
    module.kernel("swap").shared(4096).launch(1, 2, &[&values]);
    module.kernel("large").launch(1, 1, &[&values, &[0u32; 8189]]);
    module.kernel("bump").on(first).launch(1, 1, &[]);
    host_function(first, move || sender.send(()).unwrap());
    ok!(cuEventRecord(end, first));
    ok!(cuStreamWaitEvent(second, end, 0));
    ok!(cuMemcpyDtoHAsync_v2(host.as_mut_ptr().cast(), values.address, 8192 * 4, second));

    while cu!(cuStreamQuery(second)) == CUresult::CUDA_ERROR_NOT_READY {
        std::thread::yield_now();
    }
    ok!(cuEventQuery(end));
    ok!(cuEventElapsedTime(&mut 0.0, start, end));
    assert_eq!(called.try_recv(), Ok(()));

    let mut own = vec![0u32; 5000];
    ok!(cuMemHostRegister_v2(own.as_mut_ptr().cast(), 20000, CU_MEMHOSTREGISTER_DEVICEMAP));
    ok!(cuMemcpyDtoHAsync_v2(own.as_mut_ptr().cast(), values.address, 20000, null_mut()));
    ok!(cuMemHostUnregister(own.as_mut_ptr().cast()));
    ok!(cuMemFree_v2(get!(|address| cuMemAlloc_v2(address, 4 << 30))));
    ok!(cuMemFree_v2(managed(4 << 30)));
    let shared = managed(1 << 20);
    ok!(cuMemPrefetchAsync(shared, 1 << 20, 0, first));
    module.kernel("affine").on(first).launch(4, 256, &[&shared, &2u32, &1u32]);
    Module::load(MANAGED).kernel("accumulate").launch(1, 1, &[]);
    ok!(cuMemFreeAsync(get!(|address| cuMemAllocAsync(address, 100, first)), first));
    ok!(cuCtxSynchronize());
    // The simulated device cannot map, and reserves no more than the host has.
    ok!(cuMemRelease(virtual_memory::create(virtual_memory::granule())));
    ok!(cuMemAddressFree(virtual_memory::reserve(1 << 30), 1 << 30));
    drop(values);
    ok!(cuDevicePrimaryCtxReset_v2(0));
}
