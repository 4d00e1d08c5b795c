//! Stream-ordered allocation.

use std::ptr::{null, null_mut};

use cuda_sys::driver::CUmemPool_attribute as A;
use cuda_sys::driver::*;

use super::memory::{HOST, free_bytes, on_device, pointer_attribute};
use super::support::*;
use crate::cuda::{attribute, context, read};
use crate::{Case, case, fails, get, ok};

pub fn cases() -> Vec<Case> {
    vec![
        case!(a_stream_reuses_its_free_at_once),
        case!(other_streams_reuse_only_what_has_ended),
        case!(an_event_passes_on_the_frees_before_it),
        case!(a_full_pool_waits_for_a_free),
        case!(synchronising_releases_down_to_the_threshold),
        case!(random_allocations_in_three_streams_stay_apart),
        case!(allocations_outlive_their_pool_and_context).reports(&["no live pool"]),
        case!(both_kinds_of_free_take_both_kinds_of_memory).reports(&["not the start"]),
        case!(pools_can_be_on_the_host_or_managed),
        case!(bad_pool_arguments_are_refused).reports(&[
            "default pool cannot be destroyed",
            "no type of allocation",
            "cannot share memory",
            "can only be reset",
            "cannot be set",
            "no attribute",
            "cannot lose access",
            "another location",
        ]),
    ]
}

const MIB: usize = 1 << 20;
const PINNED: CUmemAllocationType = CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;

pub fn properties(location: CUmemLocation) -> CUmemPoolProps {
    context();
    CUmemPoolProps { allocType: PINNED, location, ..Default::default() }
}

fn limited_pool(max_size: usize) -> CUmemoryPool {
    get!(|pool| cuMemPoolCreate(pool, &CUmemPoolProps { maxSize: max_size, ..properties(on_device(0)) }))
}

fn default_pool() -> CUmemoryPool {
    context();
    get!(|pool| cuDeviceGetDefaultMemPool(pool, 0))
}

fn value(pool: CUmemoryPool, which: A) -> usize {
    get!(|value| cuMemPoolGetAttribute(pool, which, <*mut usize>::cast(value)))
}

fn set(pool: CUmemoryPool, which: A, mut value: usize) {
    ok!(cuMemPoolSetAttribute(pool, which, (&raw mut value).cast()));
}

fn reserved(pool: CUmemoryPool) -> usize {
    value(pool, A::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
}

fn allocate(pool: CUmemoryPool, size: usize, stream: CUstream) -> CUdeviceptr {
    get!(|address| cuMemAllocFromPoolAsync(address, size, pool, stream))
}

fn a_stream_reuses_its_free_at_once() {
    assert_eq!(attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED), 1);
    let (stream, affine, results) = (non_blocking_stream(), kernel("affine"), pinned(50));
    let gate = gate(stream);
    for (round, result) in (0..).zip(results.iter_mut()) {
        let address = get!(|address| cuMemAllocAsync(address, MIB + round as usize, stream));
        ok!(cuMemsetD32Async(address, round, 1, stream));
        affine.on(stream).launch(1, 1, &[&address, &3u32, &1u32]);
        ok!(cuMemcpyDtoHAsync_v2(std::ptr::from_mut(result).cast(), address, 4, stream));
        ok!(cuMemFreeAsync(address, stream));
    }
    assert_eq!(reserved(default_pool()), 2 * MIB);
    assert_eq!(value(default_pool(), A::CU_MEMPOOL_ATTR_USED_MEM_HIGH), MIB + 49);
    drop(gate);
    ok!(cuStreamSynchronize(stream));
    assert_eq!(results, (0..50).map(|round| round * 3 + 1).collect::<Vec<_>>());
}

fn other_streams_reuse_only_what_has_ended() {
    let (pool, [first, second]) = (limited_pool(0), [(); 2].map(|()| non_blocking_stream()));
    set(pool, A::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, usize::MAX);
    let (address, gate) = (allocate(pool, 2 * MIB, first), gate(first));
    ok!(cuMemFreeAsync(address, first));
    assert_ne!(allocate(pool, 2 * MIB, second), address);
    drop(gate);
    ok!(cuMemcpyDtoHAsync_v2([0u8].as_mut_ptr().cast(), allocate(default_pool(), 1, first), 1, first));

    // The free has ended, and the host has not synchronised with it.
    set(pool, A::CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC, 0);
    assert_ne!(allocate(pool, 2 * MIB, second), address);
    set(pool, A::CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC, 1);
    assert_eq!(allocate(pool, 2 * MIB, second), address);
}

fn an_event_passes_on_the_frees_before_it() {
    let (pool, [first, second], between) =
        (limited_pool(0), [(); 2].map(|()| non_blocking_stream()), event());
    let ([early, late], _gate) = ([(); 2].map(|()| allocate(pool, 2 * MIB, first)), gate(first));
    ok!(cuMemFreeAsync(early, first));
    ok!(cuEventRecord(between, first));
    ok!(cuMemFreeAsync(late, first));
    ok!(cuStreamWaitEvent(second, between, 0));
    let [ignoring, following, further] = [0, 1, 1].map(|follows| {
        set(pool, A::CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES, follows);
        allocate(pool, 2 * MIB, second)
    });
    assert!(following == early && ![early, late].contains(&ignoring) && further != late);
}

fn a_full_pool_waits_for_a_free() {
    let (pool, [first, second]) = (limited_pool(4 * MIB), [(); 2].map(|()| non_blocking_stream()));
    let (address, gate) = (allocate(pool, 4 * MIB, first), gate(first));
    fails!(OUT_OF_MEMORY, cuMemAllocFromPoolAsync(&mut 0, 1, pool, second));
    ok!(cuMemsetD32Async(address, 1, 1, first));
    ok!(cuMemFreeAsync(address, first));
    set(pool, A::CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, 0);
    fails!(OUT_OF_MEMORY, cuMemAllocFromPoolAsync(&mut 0, 4, pool, second));
    set(pool, A::CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, 1);
    assert_eq!(allocate(pool, 4, second), address);
    ok!(cuMemsetD32Async(address, 2, 1, second));
    fails!(NOT_READY, cuStreamQuery(second));
    drop(gate);
    ok!(cuCtxSynchronize());
    assert_eq!(read::<u32>(address, 1), [2]);

    // Two small chunks make way for a large one.
    let pool = limited_pool(4 * MIB);
    for address in [(); 2].map(|()| allocate(pool, 2 * MIB, first)) {
        ok!(cuMemFreeAsync(address, first));
    }
    allocate(pool, 4 * MIB, first);
    assert_eq!(value(pool, A::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH), 4 * MIB);
}

fn synchronising_releases_down_to_the_threshold() {
    let (pool, stream, before) = (default_pool(), blocking_stream(), free_bytes());
    let churn = || {
        [(); 4].map(|()| allocate(pool, 2 * MIB, stream)).map(|address| ok!(cuMemFreeAsync(address, stream)))
    };
    churn();
    assert_eq!((reserved(pool), free_bytes()), (8 * MIB, before - 8 * MIB));
    ok!(cuStreamSynchronize(stream));
    assert_eq!((reserved(pool), free_bytes()), (0, before));

    set(pool, A::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 6 * MIB);
    churn();
    let done = event();
    ok!(cuEventRecord(done, stream));
    ok!(cuEventSynchronize(done));
    assert_eq!(reserved(pool), 6 * MIB);
    ok!(cuMemPoolTrimTo(pool, 3 * MIB));
    assert_eq!(reserved(pool), 4 * MIB);
    assert_eq!(value(pool, A::CU_MEMPOOL_ATTR_USED_MEM_CURRENT), 0);
    assert_eq!(value(pool, A::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH), 8 * MIB);
    set(pool, A::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, 0);
    assert_eq!(value(pool, A::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH), 4 * MIB);

    // An ordinary allocation takes what the pool does not use.
    get!(|address| cuMemAlloc_v2(address, before - MIB));
    assert_eq!(reserved(pool), 0);
}

/// Each allocation is filled with its number, and its ends are read back just before its free.
fn random_allocations_in_three_streams_stay_apart() {
    const COUNT: usize = 600;
    let (pool, streams, ends) = (default_pool(), [(); 3].map(|()| non_blocking_stream()), pinned(2 * COUNT));
    let mut seed = 1u64;
    let mut random = |below: usize| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) as usize % below
    };
    let (mut live, mut gates) = (Vec::new(), [None, None, None]);
    for number in 0..COUNT + 20 {
        if number < COUNT {
            let (magnitude, lane) = (random(17), random(3));
            let words = 1 + random(1 << magnitude);
            let address = allocate(pool, 4 * words, streams[lane]);
            ok!(cuMemsetD32Async(address, number as u32, words, streams[lane]));
            live.push((number, address, words, streams[lane]));
        }
        if number >= 20 {
            let (number, address, words, stream) = live.swap_remove(random(live.len()));
            for (end, word) in [0, words as u64 - 1].into_iter().enumerate() {
                ok!(cuMemcpyDtoHAsync_v2(
                    (&raw mut ends[2 * number + end]).cast(),
                    address + 4 * word,
                    4,
                    stream
                ));
            }
            ok!(cuMemFreeAsync(address, stream));
        }
        if number % 30 == 0 {
            let lane = random(3);
            gates[lane] = gates[lane].is_none().then(|| gate(streams[lane]));
        }
    }
    drop(gates);
    ok!(cuCtxSynchronize());
    assert_eq!(ends, (0..COUNT as u32).flat_map(|number| [number; 2]).collect::<Vec<_>>());
    assert_eq!((reserved(pool), value(pool, A::CU_MEMPOOL_ATTR_USED_MEM_CURRENT)), (0, 0));
}

fn allocations_outlive_their_pool_and_context() {
    let (pool, before) = (limited_pool(0), free_bytes());
    ok!(cuDeviceSetMemPool(0, pool));
    assert_eq!(get!(|current| cuDeviceGetMemPool(current, 0)), pool);
    let address = get!(|address| cuMemAllocAsync(address, 4, null_mut()));
    assert_eq!(
        pointer_attribute(CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, address),
        pool as u64
    );
    ok!(cuMemsetD32_v2(address, 7, 1));
    ok!(cuMemPoolDestroy(pool));
    fails!(INVALID_VALUE, cuMemPoolTrimTo(pool, 0));
    assert_eq!(get!(|current| cuDeviceGetMemPool(current, 0)), default_pool());

    ok!(cuDevicePrimaryCtxReset_v2(0));
    get!(|primary| cuDevicePrimaryCtxRetain(primary, 0));
    assert_eq!(read::<u32>(address, 1), [7]);
    ok!(cuMemFreeAsync(address, null_mut()));
    ok!(cuCtxSynchronize());
    assert_eq!(free_bytes(), before);
}

fn both_kinds_of_free_take_both_kinds_of_memory() {
    let (stream, before, result) = (non_blocking_stream(), free_bytes(), pinned(1));
    let (plain, pooled) = (get!(|address| cuMemAlloc_v2(address, MIB)), allocate(default_pool(), 4, stream));
    let gate = gate(stream);
    ok!(cuMemsetD32Async(plain, 5, MIB / 4, stream));
    ok!(cuMemcpyDtoHAsync_v2(result.as_mut_ptr().cast(), plain, 4, stream));
    ok!(cuMemFreeAsync(plain, stream));
    fails!(INVALID_VALUE, cuMemFreeAsync(plain, stream));
    ok!(cuMemFree_v2(pooled));
    assert_eq!(free_bytes(), before - 3 * MIB);
    drop(gate);
    ok!(cuStreamSynchronize(stream));
    assert_eq!((result[0], free_bytes()), (5, before));
}

fn pools_can_be_on_the_host_or_managed() {
    let managed = CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_MANAGED;
    for (kind, mut location) in [(PINNED, HOST), (managed, on_device(0))] {
        let pool =
            get!(|pool| cuMemPoolCreate(pool, &CUmemPoolProps { allocType: kind, ..properties(location) }));
        assert_eq!(value(pool, A::CU_MEMPOOL_ATTR_ALLOCATION_TYPE), kind.0 as usize);
        assert_eq!(value(pool, A::CU_MEMPOOL_ATTR_LOCATION_TYPE), location.type_.0 as usize);
        ok!(cuMemSetMemPool(&mut location, kind, pool));
        assert_eq!(get!(|current| cuMemGetMemPool(current, &mut location, kind)), pool);
        assert_ne!(get!(|default| cuMemGetDefaultMemPool(default, &mut location, kind)), pool);

        let flags = CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        ok!(cuMemPoolSetAccess(pool, &CUmemAccessDesc { location: on_device(0), flags }, 1));
        assert_eq!(get!(|access| cuMemPoolGetAccess(access, pool, &mut on_device(0))), flags);
        let words = super::managed::on_host(allocate(pool, 4, null_mut()), 1);
        words[0] = 4;
        kernel("affine").run(1, 1, &[&address(words), &2u32, &1u32]);
        assert_eq!(words, [9]);
    }
}

fn bad_pool_arguments_are_refused() {
    let (pool, good, mut one) = (default_pool(), properties(on_device(0)), 1u64);
    let (one, mut out) = ((&raw mut one).cast(), null_mut());
    assert_eq!(allocate(pool, 0, null_mut()), 0);
    ok!(cuMemFreeAsync(0, null_mut()));
    fails!(INVALID_VALUE, cuMemAllocAsync(null_mut(), 4, null_mut()));
    fails!(OUT_OF_MEMORY, cuMemAllocAsync(&mut 0, usize::MAX, null_mut()));
    fails!(OUT_OF_MEMORY, cuMemAllocAsync(&mut 0, 1 << 50, null_mut()));
    fails!(INVALID_VALUE, cuMemPoolDestroy(pool));
    fails!(INVALID_VALUE, cuMemPoolCreate(&mut out, null()));
    fails!(INVALID_VALUE, cuMemPoolCreate(&mut out, &CUmemPoolProps::default()));
    fails!(INVALID_DEVICE, cuMemPoolCreate(&mut out, &properties(on_device(99))));
    let file = CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    fails!(NOT_SUPPORTED, cuMemPoolCreate(&mut out, &CUmemPoolProps { handleTypes: file, ..good }));
    fails!(INVALID_VALUE, cuMemPoolSetAttribute(pool, A::CU_MEMPOOL_ATTR_USED_MEM_HIGH, one));
    fails!(INVALID_VALUE, cuMemPoolSetAttribute(pool, A::CU_MEMPOOL_ATTR_USED_MEM_CURRENT, one));
    fails!(INVALID_VALUE, cuMemPoolGetAttribute(pool, A(99), one));
    fails!(INVALID_VALUE, cuMemPoolGetAttribute(pool, A::CU_MEMPOOL_ATTR_USED_MEM_HIGH, null_mut()));
    let none =
        CUmemAccessDesc { location: on_device(0), flags: CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_NONE };
    fails!(INVALID_DEVICE, cuMemPoolSetAccess(pool, &none, 1));
    fails!(INVALID_VALUE, cuDeviceSetMemPool(0, get!(|pool| cuMemPoolCreate(pool, &properties(HOST)))));
}
