//! Allocations, copies, fills and virtual memory.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::ptr::{null, null_mut};

use zluda_tests::{Case, Setup, case};

use crate::client::*;
use crate::{also_validated, ending_with, spirv};

type Kind = ze_memory_type_t;
type Access = ze_memory_access_attribute_t;

pub fn cases() -> Vec<Case> {
    let valid = [
        case!(allocations_are_found_by_address),
        case!(copies_and_fills_move_the_right_bytes),
        case!(regions_are_copied_row_by_row),
        case!(physical_memory_maps_at_two_addresses),
    ];
    let others = [
        case!(the_programs_pages_can_be_imported),
        case!(bad_allocations_and_transfers_are_refused),
        case!(relaxed_limits_allow_more_than_4_gib).under(Setup::EmulatedGpu),
        ending_with(
            libc::SIGSEGV,
            "the device read it\n",
            case!(the_host_cannot_touch_gpu_memory).under(Setup::EmulatedGpu),
        ),
    ];
    also_validated(valid).chain(others).collect()
}

fn kind_at(client: &Client, address: *const c_void) -> Kind {
    let mut found =
        tagged!(ze_memory_allocation_properties_t: ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES);
    ze!(zeMemGetAllocProperties(client.context, address, &mut found, null_mut()));
    found.type_
}

fn for_device(extension: *const c_void) -> ze_device_mem_alloc_desc_t {
    tagged!(ze_device_mem_alloc_desc_t: ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, pNext: extension)
}

fn for_host(extension: *const c_void) -> ze_host_mem_alloc_desc_t {
    tagged!(ze_host_mem_alloc_desc_t: ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, pNext: extension)
}

fn allocations_are_found_by_address() {
    let client = Client::new();
    let shared: *mut c_void = made!(zeMemAllocShared(
        client.context,
        &for_device(null()),
        &for_host(null()),
        100,
        1 << 16,
        client.device
    ));
    assert!(shared.addr().is_multiple_of(1 << 16));
    for (start, kind) in [
        (shared, Kind::ZE_MEMORY_TYPE_SHARED),
        (client.device_memory(100), Kind::ZE_MEMORY_TYPE_DEVICE),
        (client.host_memory(&[0u8; 100]).as_mut_ptr().cast(), Kind::ZE_MEMORY_TYPE_HOST),
    ] {
        let (last, mut base) = (start.wrapping_byte_add(99), null_mut());
        let size: usize = made!(zeMemGetAddressRange(client.context, last, &mut base));
        assert_eq!((kind_at(&client, last), base, size), (kind, start, 100));
        assert_eq!(kind_at(&client, last.wrapping_byte_add(1)), Kind::ZE_MEMORY_TYPE_UNKNOWN);
        ze!(zeMemFree(client.context, start));
        assert_eq!(kind_at(&client, start), Kind::ZE_MEMORY_TYPE_UNKNOWN);
    }
}

fn copies_and_fills_move_the_right_bytes() {
    let client = Client::new();
    for size in [1, 4097, (9 << 20) + 3] {
        let bytes = Vec::from_iter(0..251u8).repeat(size / 251 + 1);
        let memory = client.device_memory(size + 1).wrapping_byte_add(1);
        append!(zeCommandListAppendMemoryCopy(client.list, memory, bytes.as_ptr().cast(), size));
        assert!(client.read::<u8>(memory, size) == bytes[..size]);
    }
    for unit in [1, 2, 16, 128] {
        let (pattern, memory) = (Vec::from_iter(1..=unit as u8), client.host_memory(&[0u8; 50_000]));
        append!(zeCommandListAppendMemoryFill(
            client.list,
            memory.as_mut_ptr().cast(),
            pattern.as_ptr().cast(),
            unit,
            128 * 333
        ));
        client.synchronize();
        let mut expected = pattern.repeat(128 * 333 / unit);
        expected.resize(50_000, 0);
        assert!(memory == expected);
    }
}

fn region([x, y, z]: [u32; 3], [width, height, depth]: [u32; 3]) -> ze_copy_region_t {
    ze_copy_region_t { originX: x, originY: y, originZ: z, width, height, depth }
}

fn regions_are_copied_row_by_row() {
    let client = Client::new();
    let cube = client.host_memory(&Vec::from_iter(0..64u8)).as_mut_ptr().cast();
    let packed = client.device_memory(8);
    let (to, from) = (region([0; 3], [2; 3]), region([1, 2, 1], [2; 3]));
    append!(zeCommandListAppendMemoryCopyRegion(client.list, packed, &to, 2, 4, cube, &from, 4, 16));
    assert_eq!(client.read::<u8>(packed, 8), [25, 26, 29, 30, 41, 42, 45, 46]);

    let [left, middle, right] = [0, 1, 2].map(|x| region([x, 0, 0], [2, 2, 0]));
    append!(zeCommandListAppendMemoryCopyRegion(client.list, cube, &left, 4, 0, cube, &right, 4, 0));
    assert_eq!(client.read::<u8>(cube, 9), [2, 3, 2, 3, 6, 7, 6, 7, 8]);
    append!(zeCommandListAppendMemoryCopyRegion(client.list, cube, &left, 4, 0, cube, &middle, 4, 0) => ZE_RESULT_ERROR_OVERLAPPING_REGIONS);
}

fn the_programs_pages_can_be_imported() {
    let client = Client::new();
    let pages: *mut c_void =
        unsafe { alloc::alloc_zeroed(Layout::from_size_align(8192, 4096).unwrap()) }.cast();
    let import = |start: *mut c_void, size: u64| {
        let system = tagged!(ze_external_memmap_sysmem_ext_desc_t: ZE_STRUCTURE_TYPE_EXTERNAL_MEMMAP_SYSMEM_EXT_DESC, pSystemMemory: start, size: size);
        let (description, mut address) = (for_host((&raw const system).cast()), null_mut());
        (unsafe { API.zeMemAllocHost(client.context, &description, size as usize, 0, &mut address) }, address)
    };
    let refused = (ze_result_t::ZE_RESULT_ERROR_INVALID_ARGUMENT, null_mut());
    assert_eq!(import(pages, 100), refused);
    assert_eq!(import(4096 as *mut c_void, 4096), refused);
    assert_eq!(import(pages, 8192), (ze_result_t::ZE_RESULT_SUCCESS, pages));
    assert_eq!(import(pages.wrapping_byte_add(4096), 4096), refused);
    assert_eq!(kind_at(&client, pages), Kind::ZE_MEMORY_TYPE_HOST_IMPORTED);

    let kernel = client.kernel(spirv::ADD, 1, pages);
    set_argument(kernel, 1, 5u32);
    client.launch(kernel, 1);
    client.synchronize();
    ze!(zeMemFree(client.context, pages));
    assert_eq!(unsafe { *pages.cast::<u32>() }, 5);
}

fn physical_memory_maps_at_two_addresses() {
    let client @ Client { context, device, list, .. } = Client::new();
    let (read_only, read_write) =
        (Access::ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY, Access::ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE);
    let page: usize = made!(zeVirtualMemQueryPageSize(context, device, 1));
    let mut description =
        tagged!(ze_physical_mem_desc_t: ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, size: 2 * page);
    let physical = made!(zePhysicalMemCreate(context, device, &mut description));
    let start: *mut c_void = made!(zeVirtualMemReserve(context, null(), 4 * page));
    let [second, third] = [1, 2].map(|index| start.wrapping_byte_add(index * page));
    ze!(zeVirtualMemMap(context, start, 2 * page, physical, 0, read_write));
    ze!(zeVirtualMemMap(context, third, page, physical, page, read_only));
    ze!(zeVirtualMemMap(context, second, page, physical, 0, read_write) => ZE_RESULT_ERROR_INVALID_ARGUMENT);
    ze!(zeVirtualMemMap(context, third, 2 * page, physical, page, read_write) => ZE_RESULT_ERROR_INVALID_SIZE);

    let kernel = client.kernel(spirv::ADD, 2, second);
    set_argument(kernel, 1, 9u32);
    client.launch(kernel, 1);
    assert_eq!(client.read::<u32>(third, 3), [9, 9, 0]);

    let mut access = Access::ZE_MEMORY_ACCESS_ATTRIBUTE_NONE;
    let extent: usize = made!(zeVirtualMemGetAccessAttribute(context, start, 4 * page, &mut access));
    assert_eq!((access, extent), (read_write, 2 * page));
    append!(zeCommandListAppendMemoryCopy(list, third, start, 4) => ZE_RESULT_ERROR_INVALID_ARGUMENT);
    ze!(zeVirtualMemSetAccessAttribute(context, third, page, read_write));
    append!(zeCommandListAppendMemoryCopy(list, third, start, 4));
    assert_eq!(client.read::<u32>(second, 2), [0, 9]);

    ze!(zeVirtualMemUnmap(context, third, page));
    append!(zeCommandListAppendMemoryCopy(list, start, third, 4) => ZE_RESULT_ERROR_INVALID_ARGUMENT);
    ze!(zeMemFree(context, start) => ZE_RESULT_ERROR_INVALID_ARGUMENT);
    ze!(zeVirtualMemFree(context, start, 4 * page));
    // The validation layer refuses this valid call before the driver sees it.
    if std::env::var_os("ZE_ENABLE_VALIDATION_LAYER").is_none() {
        ze!(zePhysicalMemDestroy(context, physical));
    }
}

fn bad_allocations_and_transfers_are_refused() {
    let client @ Client { context, device, list, .. } = Client::new();
    ze!(zeMemAllocDevice(context, &for_device(null()), 0, 0, device, &mut null_mut()) => ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
    ze!(zeMemAllocDevice(context, &for_device(null()), 8, 3, device, &mut null_mut()) => ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT);

    let (memory, mut own) = (client.device_memory(24), [0u64; 4]);
    let (inside, own) = (memory.wrapping_byte_add(2), own.as_mut_ptr().cast());
    append!(zeCommandListAppendMemoryCopy(list, inside, own, 23) => ZE_RESULT_ERROR_INVALID_SIZE);
    append!(zeCommandListAppendMemoryCopy(list, own, memory, 25) => ZE_RESULT_ERROR_INVALID_SIZE);
    append!(zeCommandListAppendMemoryCopy(list, null_mut(), memory, 1) => ZE_RESULT_ERROR_INVALID_NULL_POINTER);
    append!(zeCommandListAppendMemoryFill(list, memory, own, 3, 24) => ZE_RESULT_ERROR_INVALID_SIZE);
    append!(zeCommandListAppendMemoryFill(list, memory, own, 4, 6) => ZE_RESULT_ERROR_INVALID_SIZE);
    append!(zeCommandListAppendMemoryFill(list, inside, own, 4, 4) => ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT);
    append!(zeCommandListAppendMemoryFill(list, own, own, 4, 4) => ZE_RESULT_ERROR_INVALID_ARGUMENT);
    ze!(zeMemFree(context, inside) => ZE_RESULT_ERROR_INVALID_ARGUMENT);
    ze!(zeMemFree(context, memory));
    ze!(zeMemFree(context, memory) => ZE_RESULT_ERROR_INVALID_ARGUMENT);
}

fn relaxed_limits_allow_more_than_4_gib() {
    let client @ Client { context, device, list, .. } = Client::new();
    let size = (4 << 30) + 4;
    ze!(zeMemAllocDevice(context, &for_device(null()), size, 0, device, &mut null_mut()) => ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
    let limits = tagged!(ze_relaxed_allocation_limits_exp_desc_t: ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC, flags: 1);
    let relaxed = for_device((&raw const limits).cast());
    ze!(zeMemAllocDevice(context, &relaxed, usize::MAX, 0, device, &mut null_mut()) => ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
    let first: *mut c_void = made!(zeMemAllocDevice(context, &relaxed, size, 0, device));
    let ends = [(first, 1u32), (first.wrapping_byte_add(size - 4), 2)];
    for (end, value) in ends {
        append!(zeCommandListAppendMemoryFill(list, end, [value].as_ptr().cast(), 4, 4));
    }
    assert_eq!(ends.map(|(end, _)| client.read::<u32>(end, 1)[0]), [1, 2]);
}

fn the_host_cannot_touch_gpu_memory() {
    let client = Client::new();
    let memory = client.device_memory(4);
    client.read::<u32>(memory, 1);
    println!("the device read it");
    unsafe { memory.cast::<u32>().read_volatile() };
}
