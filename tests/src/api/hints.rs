//! Settings that change no result, and questions whose answers are fixed.

use std::ptr::null_mut;

use cuda_sys::driver::*;

use super::support::*;
use crate::cuda::{attribute, context};
use crate::{Case, case, fails, get, ok};

pub fn cases() -> Vec<Case> {
    vec![
        case!(cache_settings_are_checked).reports(&[
            "9 is no bank size",
            "9 is no cache preference",
            "8 is no bank size",
        ]),
        case!(fixed_answers),
        case!(occupancy_flags_change_nothing).reports(&["0x2 is no flag", "0x4 is no flag"]),
    ]
}

fn cache_settings_are_checked() {
    use CUsharedconfig as Banks;
    ok!(cuInit(0));
    fails!(INVALID_CONTEXT, cuCtxResetPersistingL2Cache());
    let affine = kernel("affine");
    ok!(cuCtxResetPersistingL2Cache());
    ok!(cuCtxSetSharedMemConfig(Banks::CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE));
    ok!(cuFuncSetSharedMemConfig(affine.function, Banks::CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE));
    ok!(cuFuncSetCacheConfig(affine.function, CUfunc_cache::CU_FUNC_CACHE_PREFER_SHARED));
    assert_eq!(get!(|banks| cuCtxGetSharedMemConfig(banks)), Banks::CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE);
    assert_runs(affine);
    fails!(INVALID_VALUE, cuCtxSetSharedMemConfig(Banks(9)));
    fails!(INVALID_VALUE, cuFuncSetCacheConfig(affine.function, CUfunc_cache(9)));
    fails!(INVALID_VALUE, cuFuncSetSharedMemConfig(affine.function, Banks(8)));
}

fn fixed_answers() {
    use CUdevice_attribute as A;
    context();
    let (mut minor, mut supported) = (0, -1);
    let major = get!(|major| cuDeviceComputeCapability(major, &mut minor, 0));
    let expected =
        [A::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, A::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR];
    assert_eq!([major, minor], expected.map(attribute));
    ok!(cuDeviceGetExecAffinitySupport(
        &mut supported,
        CUexecAffinityType::CU_EXEC_AFFINITY_TYPE_SM_COUNT,
        0
    ));
    assert_eq!(supported, 0);
    assert_eq!(get!(|mode| cuModuleGetLoadingMode(mode)), CUmoduleLoadingMode::CU_MODULE_LAZY_LOADING);
}

fn occupancy_flags_change_nothing() {
    let (function, flag) =
        (kernel("affine").function, CUoccupancy_flags::CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE.0);
    assert_eq!(
        get!(|blocks| cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, 128, 0, flag)),
        get!(|blocks| cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, 128, 0))
    );
    assert_eq!(
        get!(|threads| cuOccupancyMaxPotentialBlockSizeWithFlags(
            &mut 0, threads, function, None, 0, 0, flag
        )),
        get!(|threads| cuOccupancyMaxPotentialBlockSize(&mut 0, threads, function, None, 0, 0))
    );
    fails!(INVALID_VALUE, cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&mut 0, function, 128, 0, 2));
    fails!(INVALID_VALUE, cuOccupancyMaxPotentialBlockSizeWithFlags(&mut 0, &mut 0, function, None, 0, 0, 4));
    fails!(
        INVALID_VALUE,
        cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(null_mut(), function, 128, 0, 0)
    );
}
