//! Allocations, registered memory and pointer attributes.

use std::ffi::c_void;
use std::ptr::null_mut;

use cuda_sys::driver::CUpointer_attribute as P;
use cuda_sys::driver::*;

use super::support::*;
use super::virtual_memory;
use crate::cuda::{Buffer, context, read};
use crate::{Case, Skip, case, fails, get, ok, or_skip};

pub fn cases() -> Vec<Case> {
    vec![
        case!(allocations_are_aligned_and_counted),
        case!(only_live_allocations_are_freed).reports(&[
            "not the start of live device",
            "not the start",
            "pinned",
        ]),
        case!(an_allocation_can_pass_4_gib),
        case!(every_kind_of_memory_can_pass_4_gib),
        case!(kernels_use_pinned_memory),
        case!(registrations_can_share_a_page),
        case!(small_allocations_and_registrations_do_not_meet),
        case!(pointers_have_attributes),
    ]
}

pub const HOST: CUmemLocation = CUmemLocation { type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_HOST, id: 0 };

pub fn on_device(id: CUdevice) -> CUmemLocation {
    CUmemLocation { type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id }
}

#[track_caller]
pub fn pointer_attribute(which: P, address: CUdeviceptr) -> u64 {
    get!(|value| cuPointerGetAttribute(<*mut u64>::cast(value), which, address))
}

pub fn free_bytes() -> usize {
    context();
    get!(|free| cuMemGetInfo_v2(free, &mut 0))
}

fn allocations_are_aligned_and_counted() {
    let before = free_bytes();
    let address = get!(|address| cuMemAlloc_v2(address, 64 << 20));
    assert!(free_bytes() <= before - (64 << 20));
    let mut size = 0;
    assert_eq!(get!(|start| cuMemGetAddressRange_v2(start, &mut size, address + 99)), address);
    assert_eq!(size, 64 << 20);
    ok!(cuMemFree_v2(address));
    assert_eq!(free_bytes(), before);

    assert!((1..20).all(|size| get!(|address| cuMemAlloc_v2(address, size)).is_multiple_of(256)));
    let pitch = get!(|pitch| cuMemAllocPitch_v2(&mut 0, pitch, 1000, 3, 4));
    assert!(pitch >= 1000 && pitch.is_multiple_of(256));
    fails!(INVALID_VALUE, cuMemAlloc_v2(&mut 0, 0));
    fails!(INVALID_VALUE, cuMemAlloc_v2(null_mut(), 4));
    fails!(OUT_OF_MEMORY, cuMemAlloc_v2(&mut 0, usize::MAX));
    fails!(OUT_OF_MEMORY, cuMemAllocHost_v2(&mut null_mut(), usize::MAX / 2));
    fails!(OUT_OF_MEMORY, cuMemAllocPitch_v2(&mut 0, &mut 0, 1 << 30, 1 << 40, 4));
}

fn only_live_allocations_are_freed() {
    context();
    let address = get!(|address| cuMemAlloc_v2(address, 64));
    let other = get!(|address| cuMemAlloc_v2(address, 64));
    fails!(INVALID_VALUE, cuMemFree_v2(address + 4));
    ok!(cuMemFree_v2(address));
    fails!(INVALID_VALUE, cuMemFree_v2(address));
    fails!(INVALID_VALUE, cuMemFreeHost(other as *mut c_void));
    ok!(cuMemFree_v2(0));
}

const LARGE: usize = (4 << 30) + (2 << 20);

/// Allocates [`LARGE`] bytes, and checks that no offset into them wraps around.
fn large(allocate: impl FnOnce() -> CUdeviceptr) -> CUdeviceptr {
    if free_bytes() < LARGE {
        or_skip::<()>(Err(Skip("the device has too little memory".into())));
    }
    let first = allocate();
    let last = first + LARGE as u64 - 4;
    let wrapped = last - (4 << 30);
    for (address, value) in [(first, 1), (wrapped, 2), (last, 3)] {
        ok!(cuMemsetD32_v2(address, value, 1));
    }
    kernel("affine").run(1, 1, &[&last, &10u32, &0u32]);
    assert_eq!([first, wrapped, last].map(|address| read::<u32>(address, 1)[0]), [1, 2, 30]);
    first
}

fn every_kind_of_memory_can_pass_4_gib() {
    ok!(cuMemFree_v2(large(|| super::managed::managed(LARGE))));
    ok!(cuMemFree_v2(large(|| get!(|address| cuMemAllocAsync(address, LARGE, null_mut())))));
    ok!(cuCtxSynchronize());
    large(|| {
        let start = virtual_memory::reserve(LARGE);
        virtual_memory::map(start, LARGE, virtual_memory::create(LARGE));
        start
    });
}

fn an_allocation_can_pass_4_gib() {
    let first = large(|| get!(|address| cuMemAlloc_v2(address, LARGE)));
    // These rows span more than one of Level Zero's regions can.
    let (pitch, start) = ((1 << 31) - 4, first + 8);
    ok!(cuMemsetD2D32_v2(start, pitch, 9, 1, 3));
    let mut column = [0u32; 3];
    ok!(cuMemcpy2D_v2(&CUDA_MEMCPY2D {
        srcMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
        srcDevice: start,
        srcPitch: pitch,
        dstMemoryType: CUmemorytype::CU_MEMORYTYPE_HOST,
        dstHost: column.as_mut_ptr().cast(),
        dstPitch: 4,
        WidthInBytes: 4,
        Height: 3,
        ..Default::default()
    }));
    assert_eq!((column, read::<u32>(first, 1)), ([9; 3], vec![1]));
}

fn kernels_use_pinned_memory() {
    let values = pinned(4);
    let host = values.as_mut_ptr();
    values.copy_from_slice(&[1, 2, 3, 4]);
    let device = get!(|device| cuMemHostGetDevicePointer_v2(device, host.wrapping_add(1).cast(), 0));
    kernel("affine").run(1, 2, &[&device, &2u32, &0u32]);
    assert_eq!(values, [1, 4, 6, 4]);
    assert_eq!(get!(|flags| cuMemHostGetFlags(flags, host.cast())), CU_MEMHOSTALLOC_DEVICEMAP);
    ok!(cuMemFreeHost(host.cast()));
    fails!(INVALID_VALUE, cuMemHostGetDevicePointer_v2(&mut 0, host.cast(), 0));
}

fn small_allocations_and_registrations_do_not_meet() {
    for _ in 0..50 {
        let (pinned, own, values) = (pinned(1), vec![7u32; 25].leak(), Buffer::from_slice(&[9u32]));
        ok!(cuMemHostRegister_v2(own.as_mut_ptr().cast(), 100, 0));
        ok!(cuMemcpy(address(pinned), address(own), 4));
        assert_eq!((pinned[0], values.to_vec()), (7, vec![9]));
    }
}

fn registrations_can_share_a_page() {
    let affine = kernel("affine");
    let mut values = vec![1u32; 8192];
    let start = values.as_ptr().align_offset(4096) + 3;
    let [a, b, neighbour] = [0, 8, 16].map(|offset| values[start + offset..].as_mut_ptr().cast::<c_void>());
    let scale = |host| {
        affine.run(1, 8, &[&get!(|device| cuMemHostGetDevicePointer_v2(device, host, 0)), &3u32, &0u32])
    };

    ok!(cuMemHostRegister_v2(a, 32, CU_MEMHOSTREGISTER_DEVICEMAP));
    fails!(HOST_MEMORY_ALREADY_REGISTERED, cuMemHostRegister_v2(a.wrapping_add(28), 8, 0));
    ok!(cuMemHostRegister_v2(b, 32, CU_MEMHOSTREGISTER_DEVICEMAP));
    scale(a);
    // This memory is not registered, and starts in a page that is.
    ok!(cuMemcpyDtoH_v2(neighbour, Buffer::from_slice(&[7u32; 4000]).address, 16000));
    ok!(cuMemHostUnregister(a));
    scale(b);
    ok!(cuMemHostUnregister(b));
    fails!(HOST_MEMORY_NOT_REGISTERED, cuMemHostUnregister(b));
    assert_eq!(values[start - 1..][..4018], [&[1][..], &[3; 16], &[7; 4000], &[1]].concat());
}

fn pointers_have_attributes() {
    let (device, host, unknown) = (Buffer::<u32>::zeroed(16), address(pinned(4)), vec![0u32]);
    let query = |address| {
        let mut which = [
            P::CU_POINTER_ATTRIBUTE_CONTEXT,
            P::CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            P::CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
            P::CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        ];
        let mut values = [0u64; 4];
        let mut outs = values.each_mut().map(|value| std::ptr::from_mut(value).cast());
        ok!(cuPointerGetAttributes(4, which.as_mut_ptr(), outs.as_mut_ptr(), address));
        values
    };
    assert_eq!(query(device.address + 4), [context() as u64, 2, device.address + 4, 64]);
    assert_eq!(query(host), [context() as u64, 1, host, 16]);
    assert_eq!(query(address(&unknown))[..2], [0, 0]);

    let mut value = 0u64;
    let out = (&raw mut value).cast();
    fails!(INVALID_VALUE, cuPointerGetAttribute(out, P::CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address(&unknown)));
    fails!(INVALID_VALUE, cuPointerGetAttribute(out, P::CU_POINTER_ATTRIBUTE_HOST_POINTER, device.address));
    ok!(cuPointerSetAttribute([1u32].as_ptr().cast(), P::CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, device.address));
    ok!(cuPointerGetAttribute(out, P::CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, device.address));
    assert_eq!(value, 1);
}
