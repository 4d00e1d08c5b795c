//! Virtual memory management.

use std::ffi::c_void;

use cuda_sys::driver::CUmemAccess_flags as Access;
use cuda_sys::driver::CUpointer_attribute as P;
use cuda_sys::driver::*;

use super::memory::{free_bytes, on_device, pointer_attribute};
use super::support::*;
use crate::cuda::{attribute, context, read};
use crate::{Case, case, fails, get, ok};

pub fn cases() -> Vec<Case> {
    vec![
        case!(a_buffer_grows_in_place).reports(&["past the end"]),
        case!(memory_lives_while_it_has_a_handle_or_a_mapping).reports(&["no live handle"]),
        case!(copies_need_access).reports(&["does not allow Read access", "does not allow ReadWrite access"]),
        case!(reservations_are_aligned_and_described),
        case!(there_can_be_more_handles_than_open_files),
        case!(bad_mappings_are_refused).reports(&[
            "positive multiple",
            "no power of two",
            "granularity",
            "cannot share memory",
            "granularity",
            "has only",
            "not within one reservation",
            "offset",
            "mapped already",
            "whole mappings",
            "whole mappings",
            "unmap them first",
            "that were reserved",
        ]),
    ]
}

pub fn properties(device: CUdevice) -> CUmemAllocationProp {
    context();
    let type_ = CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
    CUmemAllocationProp { type_, location: on_device(device), ..Default::default() }
}

pub fn granule() -> usize {
    let least = CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM;
    get!(|bytes| cuMemGetAllocationGranularity(bytes, &properties(0), least))
}

pub fn reserve(size: usize) -> CUdeviceptr {
    get!(|address| cuMemAddressReserve(address, size, 0, 0, 0))
}

pub fn create(size: usize) -> CUmemGenericAllocationHandle {
    get!(|handle| cuMemCreate(handle, size, &properties(0), 0))
}

fn allow(address: CUdeviceptr, size: usize, flags: Access) {
    ok!(cuMemSetAccess(address, size, &CUmemAccessDesc { location: on_device(0), flags }, 1));
}

pub fn map(address: CUdeviceptr, size: usize, handle: CUmemGenericAllocationHandle) {
    ok!(cuMemMap(address, size, 0, handle, 0));
    allow(address, size, Access::CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
}

fn a_buffer_grows_in_place() {
    assert_eq!(attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED), 1);
    let (granule, before) = (granule(), free_bytes());
    let start = reserve(32 << 30);
    for part in 0..3 {
        let handle = create(granule);
        map(start + (part * granule) as u64, granule, handle);
        ok!(cuMemRelease(handle));
    }
    assert_eq!(free_bytes(), before - 3 * granule);

    // The fill, the kernel and the copy all cross from one mapping into the next.
    let (words, seam) = (3 * granule / 4, granule / 4);
    ok!(cuMemsetD32_v2(start, 5, words));
    kernel("affine").run(1, 8, &[&(start + granule as u64 - 16), &2u32, &1u32]);
    let mut expected = vec![5u32; words];
    expected[seam - 4..seam + 4].fill(11);
    assert!(read::<u32>(start, words) == expected);
    fails!(INVALID_VALUE, cuMemsetD32_v2(start, 0, words + 1));

    ok!(cuMemUnmap(start, 3 * granule));
    ok!(cuMemAddressFree(start, 32 << 30));
    assert_eq!(free_bytes(), before);
}

fn memory_lives_while_it_has_a_handle_or_a_mapping() {
    let (granule, before) = (granule(), free_bytes());
    let (first, second, handle) = (reserve(granule), reserve(granule), create(granule));
    map(first, granule, handle);
    ok!(cuMemRelease(handle));
    ok!(cuMemsetD32_v2(first, 8, 1));
    ok!(cuDevicePrimaryCtxReset_v2(0));
    get!(|primary| cuDevicePrimaryCtxRetain(primary, 0));

    assert_eq!(get!(|same| cuMemRetainAllocationHandle(same, (first + 99) as *mut c_void)), handle);
    let described = get!(|properties| cuMemGetAllocationPropertiesFromHandle(properties, handle));
    assert_eq!((described.type_, described.location.type_), (properties(0).type_, on_device(0).type_));
    map(second, granule, handle);
    ok!(cuMemsetD32_v2(first + 4, 9, 1));
    ok!(cuMemUnmap(first, granule));
    assert_eq!(read::<u32>(second, 2), [8, 9]);
    ok!(cuMemUnmap(second, granule));
    assert_eq!(free_bytes(), before - granule);
    ok!(cuMemRelease(handle));
    assert_eq!(free_bytes(), before);
    fails!(INVALID_VALUE, cuMemRelease(handle));
    fails!(INVALID_VALUE, cuMemRetainAllocationHandle(&mut 0, first as *mut c_void));
}

fn copies_need_access() {
    let granule = granule();
    let (start, mut word) = (reserve(granule), 0u32);
    let access = || get!(|flags| cuMemGetAccess(flags, &on_device(0), start + 8));
    ok!(cuMemMap(start, granule, 0, create(granule), 0));
    assert_eq!(access(), 0);
    fails!(INVALID_VALUE, cuMemcpyDtoH_v2((&raw mut word).cast(), start, 4));
    allow(start, granule, Access::CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    ok!(cuMemsetD32_v2(start, 3, 1));
    allow(start, granule, Access::CU_MEM_ACCESS_FLAGS_PROT_READ);
    fails!(INVALID_VALUE, cuMemsetD32_v2(start, 4, 1));
    fails!(INVALID_VALUE, cuMemcpyHtoD_v2(start, (&raw const word).cast(), 4));
    assert_eq!((access(), read::<u32>(start, 1)), (1, vec![3]));
    assert_eq!(pointer_attribute(P::CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, start), 1);
}

fn reservations_are_aligned_and_described() {
    let granule = granule();
    let start = get!(|address| cuMemAddressReserve(address, 4 * granule, 1 << 30, 0, 0));
    assert!(start.is_multiple_of(1 << 30) && reserve(4096).is_multiple_of(granule as u64));
    let (mapped, size) = (start + granule as u64, granule as u64);
    map(mapped, granule, create(granule));
    let ask = |address, which: [P; 3]| which.map(|which| pointer_attribute(which, address));
    let range = [
        P::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        P::CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        P::CU_POINTER_ATTRIBUTE_MAPPED,
    ];
    assert_eq!(
        [start + 1, mapped + 1].map(|address| ask(address, range)),
        [[start, 4 * size, 0], [start, 4 * size, 1]]
    );
    let mapping = [
        P::CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR,
        P::CU_POINTER_ATTRIBUTE_MAPPING_SIZE,
        P::CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
    ];
    assert_eq!(ask(mapped + 1, mapping), [mapped, size, 2]);
}

fn there_can_be_more_handles_than_open_files() {
    let (granule, files) = (granule(), || std::fs::read_dir("/proc/self/fd").unwrap().count());
    let before = files();
    let handles = [(); 64].map(|()| create(granule));
    assert!(files() < before + handles.len());
}

fn bad_mappings_are_refused() {
    let granule = granule();
    let (start, handle) = (reserve(4 * granule), create(2 * granule));
    fails!(INVALID_VALUE, cuMemAddressReserve(&mut 0, 100, 0, 0, 0));
    fails!(INVALID_VALUE, cuMemAddressReserve(&mut 0, granule, 3, 0, 0));
    fails!(OUT_OF_MEMORY, cuMemAddressReserve(&mut 0, 1 << 62, 0, 0, 0));
    fails!(INVALID_VALUE, cuMemCreate(&mut 0, granule + 4096, &properties(0), 0));
    fails!(INVALID_VALUE, cuMemCreate(&mut 0, granule, std::ptr::null(), 0));
    fails!(INVALID_DEVICE, cuMemCreate(&mut 0, granule, &properties(99), 0));
    fails!(OUT_OF_MEMORY, cuMemCreate(&mut 0, 1 << 60, &properties(0), 0));
    let file = CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    fails!(
        NOT_SUPPORTED,
        cuMemCreate(&mut 0, granule, &CUmemAllocationProp { requestedHandleTypes: file, ..properties(0) }, 0)
    );

    fails!(INVALID_VALUE, cuMemMap(start + 4096, granule, 0, handle, 0));
    fails!(INVALID_VALUE, cuMemMap(start, 3 * granule, 0, handle, 0));
    fails!(INVALID_VALUE, cuMemMap(start + 3 * granule as u64, 2 * granule, 0, handle, 0));
    fails!(INVALID_VALUE, cuMemMap(start, granule, granule, handle, 0));
    map(start, 2 * granule, handle);
    fails!(INVALID_VALUE, cuMemMap(start + granule as u64, granule, 0, handle, 0));
    fails!(INVALID_VALUE, cuMemUnmap(start, granule));
    let everything =
        CUmemAccessDesc { location: on_device(0), flags: Access::CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
    fails!(INVALID_VALUE, cuMemSetAccess(start, 3 * granule, &everything, 1));
    fails!(INVALID_VALUE, cuMemAddressFree(start, 4 * granule));
    ok!(cuMemUnmap(start, 2 * granule));
    fails!(INVALID_VALUE, cuMemAddressFree(start, granule));
}
