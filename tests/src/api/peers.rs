//! Two devices. Those of the emulated GPU cannot reach each other's memory.

use std::ffi::CStr;
use std::ptr::null_mut;

use cuda_sys::driver::CUdevice_attribute as A;
use cuda_sys::driver::*;

use super::managed::{managed, on_host};
use super::memory::{free_bytes, on_device};
use super::support::*;
use super::{pool, virtual_memory};
use crate::cuda::{Buffer, attribute, context, read};
use crate::{Case, Skip, case, cu, fails, get, ok, or_skip};

pub fn cases() -> Vec<Case> {
    let either_way = |case: Case| {
        case.judged_by(|runner| runner.run(|command| command).map(|outcome| _ = outcome.assert_success()))
    };
    let with_two = [
        case!(devices_have_their_own_identity_and_memory),
        case!(copies_and_fills_reach_the_other_device),
        case!(kernels_use_the_memory_of_a_peer),
        case!(devices_take_turns_with_managed_memory),
        either_way(case!(pools_and_mappings_are_opened_to_a_peer)),
    ];
    let alone = case!(processes_share_nothing).reports(&[
        "cuIpcGetMemHandle",
        "cuImportExternalMemory",
        "cuGraphicsGLRegisterBuffer",
    ]);
    with_two.into_iter().map(|case| case.env("ZE_CPU_DEVICES", "2")).chain([alone]).collect()
}

/// The primary contexts of two devices. The first is current.
fn two_contexts() -> [CUcontext; 2] {
    let first = context();
    if get!(|count| cuDeviceGetCount(count)) < 2 {
        or_skip::<()>(Err(Skip("there is only one device".into())));
    }
    [first, get!(|second| cuDevicePrimaryCtxRetain(second, 1))]
}

fn within<T>(context: CUcontext, work: impl FnOnce() -> T) -> T {
    ok!(cuCtxPushCurrent_v2(context));
    let result = work();
    ok!(cuCtxPopCurrent_v2(null_mut()));
    result
}

fn are_linked() -> bool {
    get!(|can| cuDeviceCanAccessPeer(can, 0, 1)) == 1
}

fn devices_have_their_own_identity_and_memory() {
    let [_, second] = two_contexts();
    let [a, b] = [0, 1].map(|device| get!(|uuid| cuDeviceGetUuid_v2(uuid, device)).bytes);
    assert_ne!(a, b);
    let mut text = [0u8; 16];
    ok!(cuDeviceGetPCIBusId(text.as_mut_ptr().cast(), 16, 1));
    assert_eq!(
        get!(|device| cuDeviceGetByPCIBusId(device, CStr::from_bytes_until_nul(&text).unwrap().as_ptr())),
        1
    );

    let before = [free_bytes(), within(second, free_bytes)];
    let far = within(second, || Buffer::<u8>::zeroed(4096));
    assert_eq!([free_bytes(), within(second, free_bytes)], [before[0], before[1] - 4096]);
    assert_eq!(
        super::memory::pointer_attribute(
            CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            far.address
        ),
        1
    );
    within(second, || assert_runs(kernel("affine")));
}

fn copies_and_fills_reach_the_other_device() {
    let [first, second] = two_contexts();
    let (near, far) = (Buffer::from_slice(&[1u32, 2, 3, 4]), within(second, || Buffer::<u32>::zeroed(6)));
    let stream = non_blocking_stream();
    kernel("affine").on(stream).launch(1, 4, &[&near, &10u32, &0u32]);
    ok!(cuMemcpyPeerAsync(far.address, second, near.address, first, 16, stream));
    ok!(cuMemsetD32Async(far.address + 12, 7, 2, stream));
    ok!(cuStreamSynchronize(stream));
    assert_eq!(far.to_vec(), [10, 20, 30, 7, 7, 0]);

    within(second, || kernel("affine").launch(1, 6, &[&far, &1u32, &1u32]));
    ok!(cuMemcpyPeer(near.address, first, far.address, second, 4));
    ok!(cuMemcpy2D_v2(&CUDA_MEMCPY2D {
        srcMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
        srcDevice: far.address + 8,
        srcPitch: 12,
        dstMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
        dstDevice: near.address + 4,
        dstPitch: 8,
        WidthInBytes: 4,
        Height: 2,
        ..Default::default()
    }));
    assert_eq!(near.to_vec(), [11, 31, 30, 1]);
}

fn kernels_use_the_memory_of_a_peer() {
    let [first, second] = two_contexts();
    let atomics = CUdevice_P2PAttribute::CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED;
    let add = CUatomicOperation::CU_ATOMIC_OPERATION_INTEGER_ADD;
    let forms = get!(|forms| cuDeviceGetP2PAtomicCapabilities(forms, &add, 1, 0, 1));
    assert_eq!(forms != 0, get!(|native| cuDeviceGetP2PAttribute(native, atomics, 0, 1)) == 1);
    let forms = get!(|forms| cuDeviceGetHostAtomicCapabilities(forms, &add, 1, 0));
    assert_eq!(forms != 0, attribute(A::CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED) == 1);
    fails!(INVALID_DEVICE, cuDeviceGetP2PAtomicCapabilities(&mut 0, &add, 1, 1, 1));
    fails!(INVALID_CONTEXT, cuCtxEnablePeerAccess(first, 0));
    if !are_linked() {
        return fails!(PEER_ACCESS_UNSUPPORTED, cuCtxEnablePeerAccess(second, 0));
    }
    ok!(cuCtxEnablePeerAccess(second, 0));
    fails!(PEER_ACCESS_ALREADY_ENABLED, cuCtxEnablePeerAccess(second, 0));
    within(second, || fails!(PEER_ACCESS_NOT_ENABLED, cuCtxDisablePeerAccess(first)));
    let far = within(second, || Buffer::from_slice(&[1u32, 2]));
    kernel("affine").run(1, 2, &[&far, &3u32, &0u32]);
    assert_eq!(far.to_vec(), [3, 6]);
    ok!(cuCtxDisablePeerAccess(second));
}

fn devices_take_turns_with_managed_memory() {
    let ([_, second], address, done) = (two_contexts(), managed(4), event());
    on_host(address, 1)[0] = 1;
    let gate = gate(null_mut());
    kernel("affine").launch(1, 1, &[&address, &2u32, &1u32]);
    ok!(cuEventRecord(done, null_mut()));
    within(second, || {
        ok!(cuStreamWaitEvent(null_mut(), done, 0));
        ok!(cuMemPrefetchAsync(address, 4, 1, null_mut()));
        kernel("affine").launch(1, 1, &[&address, &10u32, &0u32]);
        drop(gate);
        ok!(cuCtxSynchronize());
    });
    assert_eq!(on_host(address, 1), [30]);
}

fn pools_and_mappings_are_opened_to_a_peer() {
    two_contexts();
    let grant = CUmemAccessDesc {
        location: on_device(0),
        flags: CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
    };
    let pool = get!(|pool| cuMemPoolCreate(pool, &pool::properties(on_device(1))));
    let access = || get!(|flags| cuMemPoolGetAccess(flags, pool, &mut on_device(0))).0;
    let size = virtual_memory::granule();
    let mapped = virtual_memory::reserve(size);
    ok!(cuMemMap(
        mapped,
        size,
        0,
        get!(|handle| cuMemCreate(handle, size, &virtual_memory::properties(1), 0)),
        0
    ));
    assert_eq!(access(), 0);
    let statuses = [cu!(cuMemPoolSetAccess(pool, &grant, 1)), cu!(cuMemSetAccess(mapped, size, &grant, 1))];
    if !are_linked() {
        return assert_eq!((statuses, access()), ([CUresult::CUDA_ERROR_INVALID_DEVICE; 2], 0));
    }
    assert_eq!((statuses, access()), ([CUresult::CUDA_SUCCESS; 2], 3));
    for address in [get!(|address| cuMemAllocFromPoolAsync(address, 4, pool, null_mut())), mapped] {
        ok!(cuMemsetD32_v2(address, 4, 1));
        kernel("affine").run(1, 1, &[&address, &2u32, &0u32]);
        assert_eq!(read::<u32>(address, 1), [8]);
    }
}

fn processes_share_nothing() {
    let lacking = [
        A::CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED,
        A::CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED,
        A::CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES,
        A::CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED,
        A::CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED,
        A::CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED,
        A::CU_DEVICE_ATTRIBUTE_GENERIC_COMPRESSION_SUPPORTED,
    ];
    assert_eq!(lacking.map(attribute), [0; 7]);
    fails!(NOT_SUPPORTED, cuIpcGetMemHandle(&mut Default::default(), Buffer::<u8>::zeroed(1).address));
    fails!(NOT_SUPPORTED, cuImportExternalMemory(&mut null_mut(), &Default::default()));
    fails!(NOT_SUPPORTED, cuGraphicsGLRegisterBuffer(&mut null_mut(), 1, 0));
}
