//! Managed memory and variables, hints, and batches.

use std::ptr::null_mut;

use cuda_sys::driver::CUmem_advise as Advice;
use cuda_sys::driver::CUmem_range_attribute as R;
use cuda_sys::driver::CUmemcpySrcAccessOrder as Order;
use cuda_sys::driver::CUpointer_attribute as P;
use cuda_sys::driver::*;

use super::memory::{HOST, on_device, pointer_attribute};
use super::support::*;
use crate::cuda::{Buffer, Module, attribute, c_string, context, read};
use crate::{Case, case, fails, get, ok};

pub const MANAGED: &str = include_str!("../../programs/driver/managed.ptx");

pub fn cases() -> Vec<Case> {
    vec![
        case!(host_and_kernels_share_managed_memory).reports(&["flags must be"]),
        case!(new_managed_memory_is_zero),
        case!(contexts_share_only_the_managed_variables_of_a_library),
        case!(advice_holds_for_whole_pages).reports(&[
            "does not fill",
            "no kind of advice",
            "not managed",
            "within",
        ]),
        case!(prefetches_are_remembered).reports(&["null stream", "indices"]),
        case!(only_whole_allocations_attach).reports(&[
            "null stream",
            "whole allocation",
            "no way to attach",
        ]),
        case!(batches_of_copies_keep_their_order_of_access).reports(&["null pointer", "no order of access"]),
    ]
}

const PAGE: usize = 4096;

/// Words that the host can use directly.
pub fn on_host(address: CUdeviceptr, len: usize) -> &'static mut [u32] {
    // SAFETY: callers pass host or managed memory, and use it only between the device's commands.
    unsafe { std::slice::from_raw_parts_mut(address as *mut u32, len) }
}

pub fn managed(size: usize) -> CUdeviceptr {
    context();
    get!(|address| cuMemAllocManaged(address, size, CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL.0))
}

/// The start of four whole pages of managed memory.
fn pages() -> CUdeviceptr {
    managed(5 * PAGE).next_multiple_of(PAGE as u64)
}

fn range(which: R, address: CUdeviceptr, size: usize) -> i32 {
    get!(|value| cuMemRangeGetAttribute(<*mut i32>::cast(value), 4, which, address, size))
}

fn new_managed_memory_is_zero() {
    for len in [1, 1, 1000, 1000, 100_000, 100_000] {
        let address = managed(len * 4);
        assert!(on_host(address, len).iter().all(|&word| word == 0));
        on_host(address, len).fill(!0);
        ok!(cuMemFree_v2(address));
    }
}

fn host_and_kernels_share_managed_memory() {
    assert_eq!(attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY), 1);
    let address = managed(16);
    let words = on_host(address, 4);
    words.copy_from_slice(&[1, 2, 3, 4]);
    kernel("affine").run(2, 2, &[&address, &10u32, &5u32]);
    assert_eq!(words, [15, 25, 35, 45]);
    ok!(cuMemsetD32_v2(address, 7, 1));
    ok!(cuMemcpyDtoD_v2(address + 4, Buffer::from_slice(&[8u32]).address, 4));
    assert_eq!(words, [7, 8, 35, 45]);

    let which = [
        P::CU_POINTER_ATTRIBUTE_IS_MANAGED,
        P::CU_POINTER_ATTRIBUTE_HOST_POINTER,
        P::CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
    ];
    assert_eq!(which.map(|which| pointer_attribute(which, address + 4)), [1, address + 4, 2]);
    ok!(cuMemFree_v2(address));
    fails!(INVALID_VALUE, cuMemAllocManaged(&mut 0, 0, 1));
    fails!(INVALID_VALUE, cuMemAllocManaged(&mut 0, 4, 4));
    fails!(OUT_OF_MEMORY, cuMemAllocManaged(&mut 0, 1 << 60, 1));
}

fn contexts_share_only_the_managed_variables_of_a_library() {
    context();
    let (text, none) = (c_string(MANAGED), null_mut());
    let library = get!(|library| cuLibraryLoadData(
        library,
        text.as_ptr().cast(),
        none,
        none.cast(),
        0,
        none.cast(),
        none.cast(),
        0
    ));
    let [total, table, zero] = [c"shared_total", c"table", c"zero"]
        .map(|name| get!(|address| cuLibraryGetManaged(address, null_mut(), library, name.as_ptr())));
    assert_eq!((&*on_host(table, 3), table % 1024, on_host(zero, 1)[0]), (&[10, 20, 30][..], 0, 0));
    fails!(NOT_FOUND, cuLibraryGetManaged(&mut 0, &mut 0, library, c"own".as_ptr()));

    for (step, sum) in [(30, 35), (7, 42)] {
        get!(|new| cuCtxCreate_v2(new, 0, 0));
        let module = Module(get!(|module| cuLibraryGetModule(module, library)));
        assert_eq!(module.variable("shared_total"), (total, 4));
        module.kernel("accumulate").run(1, 1, &[]);
        assert_eq!((on_host(total, 1)[0], read::<u32>(module.variable("own").0, 1)[0]), (sum, 100 + step));
        on_host(table, 3)[2] = 7;
    }
    assert_eq!(pointer_attribute(P::CU_POINTER_ATTRIBUTE_IS_MANAGED, total), 1);
    ok!(cuLibraryUnload(library));
    fails!(
        INVALID_VALUE,
        cuPointerGetAttribute([0u64].as_mut_ptr().cast(), P::CU_POINTER_ATTRIBUTE_IS_MANAGED, total)
    );
}

fn advice_holds_for_whole_pages() {
    let start = pages();
    let second = start + PAGE as u64;
    ok!(cuMemAdvise(second - 1, 2, Advice::CU_MEM_ADVISE_SET_READ_MOSTLY, 99));
    let read_mostly = |size| range(R::CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, start, size);
    assert_eq!([2 * PAGE, 2 * PAGE + 1].map(read_mostly), [1, 0]);
    ok!(cuMemAdvise(second, 1, Advice::CU_MEM_ADVISE_UNSET_READ_MOSTLY, 0));
    assert_eq!([PAGE, PAGE + 1].map(read_mostly), [1, 0]);

    let preferred = |address, size| range(R::CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION, address, size);
    ok!(cuMemAdvise(start, 4 * PAGE, Advice::CU_MEM_ADVISE_SET_PREFERRED_LOCATION, 0));
    ok!(cuMemAdvise_v2(second, 1, Advice::CU_MEM_ADVISE_SET_PREFERRED_LOCATION, HOST));
    assert_eq!([preferred(start, PAGE), preferred(second, PAGE), preferred(start, 2 * PAGE)], [0, -1, -2]);
    ok!(cuMemAdvise_v2(start, 1, Advice::CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION, CUmemLocation::default()));
    assert_eq!(preferred(start, PAGE), CU_DEVICE_INVALID);

    ok!(cuMemAdvise(start, 4 * PAGE, Advice::CU_MEM_ADVISE_SET_ACCESSED_BY, 0));
    ok!(cuMemAdvise(start, 4 * PAGE, Advice::CU_MEM_ADVISE_SET_ACCESSED_BY, CU_DEVICE_CPU));
    ok!(cuMemAdvise(second + 9, 1, Advice::CU_MEM_ADVISE_UNSET_ACCESSED_BY, CU_DEVICE_CPU));
    let (mut users, mut kind) = ([9; 3], 9);
    let mut which =
        [R::CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY, R::CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE];
    let mut outs = [users.as_mut_ptr().cast(), (&raw mut kind).cast()];
    ok!(cuMemRangeGetAttributes(
        outs.as_mut_ptr(),
        [12, 4].as_mut_ptr(),
        which.as_mut_ptr(),
        2,
        second,
        PAGE
    ));
    assert_eq!((users, kind), ([0, -2, -2], 2));

    fails!(
        INVALID_VALUE,
        cuMemRangeGetAttribute(outs[0], 8, R::CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, start, 1)
    );
    fails!(INVALID_DEVICE, cuMemAdvise(start, 1, Advice::CU_MEM_ADVISE_SET_ACCESSED_BY, 99));
    fails!(INVALID_VALUE, cuMemAdvise(start, 1, Advice(99), 0));
    fails!(INVALID_VALUE, cuMemAdvise(address(pinned(1)), 1, Advice::CU_MEM_ADVISE_SET_READ_MOSTLY, 0));
    fails!(INVALID_VALUE, cuMemAdvise(start, usize::MAX, Advice::CU_MEM_ADVISE_SET_READ_MOSTLY, 0));
}

fn prefetches_are_remembered() {
    let (start, stream) = (pages(), blocking_stream());
    let mut all = [0, 1, 2].map(|page| start + page * PAGE as u64);
    let last = move || all.map(|page| range(R::CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, page, PAGE));
    on_host(start, 1)[0] = 6;
    ok!(cuMemPrefetchAsync(start, 2 * PAGE, 0, stream));
    kernel("affine").on(stream).launch(1, 1, &[&start, &2u32, &0u32]);
    ok!(cuMemPrefetchAsync_v2(start, 4, HOST, 0, stream));
    ok!(cuStreamSynchronize(stream));
    assert_eq!((on_host(start, 1)[0], last()), (12, [-1, 0, -2]));
    fails!(INVALID_DEVICE, cuMemPrefetchAsync(start, 4, 99, stream));

    let (mut sizes, mut places, mut firsts) = ([PAGE; 3], [on_device(0), HOST], [0, 2]);
    let (all, sizes, places, firsts) =
        (all.as_mut_ptr(), sizes.as_mut_ptr(), places.as_mut_ptr(), firsts.as_mut_ptr());
    ok!(cuMemPrefetchBatchAsync(all, sizes, 3, places, firsts, 2, 0, stream));
    assert_eq!(last(), [0, 0, -1]);
    ok!(cuMemDiscardBatchAsync(all, sizes, 3, 0, stream));
    ok!(cuMemDiscardAndPrefetchBatchAsync(all, sizes, 3, places, firsts, 1, 0, stream));
    assert_eq!(last(), [0; 3]);
    fails!(INVALID_VALUE, cuMemDiscardBatchAsync(all, sizes, 3, 0, null_mut()));
    fails!(INVALID_VALUE, cuMemPrefetchBatchAsync(all, sizes, 2, places, firsts, 2, 0, stream));
}

fn only_whole_allocations_attach() {
    let (address, stream, single) =
        (managed(64), blocking_stream(), CUmemAttach_flags::CU_MEM_ATTACH_SINGLE.0);
    ok!(cuStreamAttachMemAsync(stream, address, 0, single));
    ok!(cuStreamAttachMemAsync(null_mut(), address, 64, CUmemAttach_flags::CU_MEM_ATTACH_HOST.0));
    fails!(INVALID_VALUE, cuStreamAttachMemAsync(null_mut(), address, 0, single));
    fails!(INVALID_VALUE, cuStreamAttachMemAsync(stream, address, 32, single));
    fails!(INVALID_VALUE, cuStreamAttachMemAsync(stream, address, 0, 3));
}

fn batches_of_copies_keep_their_order_of_access() {
    let (stream, target, fleeting, pageable) =
        (blocking_stream(), Buffer::<u32>::zeroed(3), pinned(1), vec![0u32].leak());
    let with = |order| CUmemcpyAttributes { srcAccessOrder: order, ..Default::default() };
    let mut attributes =
        [Order::CU_MEMCPY_SRC_ACCESS_ORDER_STREAM, Order::CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL]
            .map(with);
    let (mut to, mut from) = ([target.address, target.address + 4], [address(pageable), address(fleeting)]);
    let (mut sizes, mut firsts, mut failed) = ([4; 2], [0, 1], 0);
    let (to, sizes, firsts, attributes) =
        (to.as_mut_ptr(), sizes.as_mut_ptr(), firsts.as_mut_ptr(), attributes.as_mut_ptr());
    fleeting[0] = 2;
    host_function(stream, || pageable[0] = 1);
    ok!(cuMemcpyBatchAsync_v2(to, from.as_mut_ptr(), sizes, 2, attributes, firsts, 2, stream));
    fleeting[0] = 3;
    ok!(cuMemcpyWithAttributesAsync(target.address + 8, address(fleeting), 4, attributes, stream));
    assert_eq!(target.to_vec(), [1, 2, 3]);

    from[1] = 0;
    fails!(
        INVALID_VALUE,
        cuMemcpyBatchAsync(to, from.as_mut_ptr(), sizes, 2, attributes, firsts, 2, &mut failed, stream)
    );
    assert_eq!(failed, 1);
    fails!(
        INVALID_VALUE,
        cuMemcpyWithAttributesAsync(target.address, from[0], 4, &mut with(Order(0)), stream)
    );
}
