//! What a device says about itself.

use std::ffi::CStr;

use cuda_sys::driver::CUdevice_attribute as A;

use super::support::kernel;
use crate::cuda::{Buffer, attribute};
use crate::{Case, case, fails, get, ok};

pub fn cases() -> Vec<Case> {
    vec![case!(has_an_identity), case!(has_every_attribute), case!(its_largest_block_runs)]
}

fn has_an_identity() {
    ok!(cuInit(0));
    let count = get!(|count| cuDeviceGetCount(count));
    assert_eq!(get!(|device| cuDeviceGet(device, count - 1)), count - 1);
    fails!(INVALID_DEVICE, cuDeviceGet(&mut 0, count));
    fails!(INVALID_DEVICE, cuDeviceGet(&mut 0, -1));

    let (mut whole, mut short) = ([0u8; 256], [0xffu8; 5]);
    ok!(cuDeviceGetName(whole.as_mut_ptr().cast(), 256, 0));
    ok!(cuDeviceGetName(short.as_mut_ptr().cast(), 4, 0));
    assert_eq!(short, [whole[0], whole[1], whole[2], 0, 0xff]);
    assert_ne!(get!(|uuid| cuDeviceGetUuid_v2(uuid, 0)).bytes, [0; 16]);
    assert!(get!(|bytes| cuDeviceTotalMem_v2(bytes, 0)) >= 1 << 28);

    ok!(cuDeviceGetPCIBusId(whole.as_mut_ptr().cast(), 256, 0));
    assert_eq!(CStr::from_bytes_until_nul(&whole).unwrap().count_bytes(), "0000:00:00.0".len());
    assert_eq!(get!(|device| cuDeviceGetByPCIBusId(device, whole.as_ptr().cast())), 0);
    fails!(INVALID_DEVICE, cuDeviceGetByPCIBusId(&mut 0, c"ffff:ff:1f".as_ptr()));
    assert_eq!(get!(|can| cuDeviceCanAccessPeer(can, 0, 0)), 0);
}

fn has_every_attribute() {
    for which in 1..A::CU_DEVICE_ATTRIBUTE_MAX.0 {
        assert!(attribute(A(which)) >= -1);
    }
    fails!(INVALID_VALUE, cuDeviceGetAttribute(&mut 0, A(0), 0));
    fails!(INVALID_VALUE, cuDeviceGetAttribute(&mut 0, A(100_000), 0));
    assert_eq!(attribute(A::CU_DEVICE_ATTRIBUTE_WARP_SIZE), 32);
    assert_eq!(attribute(A::CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING), 1);
    assert!(attribute(A::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) > 0);
    assert!(attribute(A::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK) <= 48 << 10);

    let clock = attribute(A::CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
    assert!(clock > 0);
    assert_eq!(get!(|all| cuDeviceGetProperties(all, 0)).clockRate, clock);
    assert!(get!(|current| cuCtxGetCurrent(current)).is_null());
}

fn its_largest_block_runs() {
    let threads = attribute(A::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK) as u32;
    let out = Buffer::<u32>::zeroed(7);
    kernel("shape").run(1, threads, &[&out]);
    assert_eq!(out.to_vec(), [threads, threads, 1, 1, 1, 1, 1]);
}
