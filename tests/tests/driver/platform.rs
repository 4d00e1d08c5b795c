//! Start-up, the environment, and finding functions.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};

use cuda_sys::driver::CUdriverProcAddressQueryResult as Found;
use cuda_sys::driver::*;
use zluda_tests::api::support::{assert_runs, kernel};
use zluda_tests::cuda::{Buffer, Module, attribute, context};
use zluda_tests::{Case, case, environment, fails, get, ok};

pub fn cases() -> Vec<Case> {
    let no_device = |name: &str| Case::new(format!("platform::{name}"), has_no_device);
    vec![
        case!(calls_before_init_fail).reports(&["cuInit: 0x1 is no flag"]),
        no_device("hidden_devices")
            .env("CUDA_VISIBLE_DEVICES", "")
            .reports(&["CUDA_VISIBLE_DEVICES…unset it"]),
        no_device("bad_first_device").env("CUDA_VISIBLE_DEVICES", "99,0").reports(&["hides every device"]),
        no_device("missing_library")
            .env("ZLUDA_LEVEL_ZERO", "/nonexistent/libze.so")
            .reports(&["no device…/nonexistent/libze.so…ZLUDA_LEVEL_ZERO"]),
        // With this variable, a loader that is installed finds no driver.
        no_device("no_gpu")
            .env("ZLUDA_DEVICE", "gpu")
            .env("ZE_ENABLE_ALT_DRIVERS", "/nonexistent/libze.so")
            .reports(&["no Intel GPU…install…ZLUDA_DEVICE=cpu"]),
        case!(the_cpu_device_says_why_it_does_not_start)
            .reports(&["no device…cannot load…opencl/…No such file"]),
        case!(falls_back_to_the_cpu)
            .env("ZLUDA_DEVICE", "")
            .env("ZE_ENABLE_ALT_DRIVERS", "/nonexistent/libze.so")
            .env("CUDA_VISIBLE_DEVICES", "0,99")
            .reports(&["kernels run on the CPU"]),
        case!(one_thread_runs_one_block_at_a_time).env("ZLUDA_CPU_THREADS", "1"),
        no_device("bad_thread_count")
            .env("ZLUDA_CPU_THREADS", "0")
            .reports(&["ZLUDA_CPU_THREADS…a number from 1"]),
        case!(versions_can_be_overridden)
            .env("ZLUDA_COMPUTE_CAPABILITY", "7.5")
            .env("ZLUDA_DRIVER_VERSION", "12040"),
        case!(bad_overrides_are_ignored)
            .env("ZLUDA_COMPUTE_CAPABILITY", "86")
            .reports(&["ignoring ZLUDA_COMPUTE_CAPABILITY…8.6"]),
        case!(functions_are_found_by_version_and_stream).reports(&["version 99000…ZLUDA_DRIVER_VERSION"]),
        case!(errors_have_names_and_descriptions),
        case!(a_missing_function_names_itself_once).reports(&["cuIpcCloseMemHandle is not implemented"]),
        case!(export_tables_are_refused).reports(&["cuGetExportTable…-cudart shared"]),
    ]
}

fn one_thread_runs_one_block_at_a_time() {
    let module = Module::load(
        ".version 8.0 .target sm_80 .address_size 64
        .entry crowd(.param .u64 counts) {
            .reg .u64 counts_at; .reg .u32 present, step; .reg .pred again;
            ld.param.u64 counts_at, [counts];
            atom.global.add.u32 present, [counts_at], 1;
            red.global.max.u32 [counts_at+4], present;
            mov.u32 step, 0;
        linger:
            red.global.add.u32 [counts_at+8], 1;
            add.u32 step, step, 1;
            setp.lt.u32 again, step, 10000;
            @again bra linger;
            red.global.add.u32 [counts_at], -1;
        }",
    );
    let counts = Buffer::<u32>::zeroed(3);
    module.kernel("crowd").run(500, 1, &[&counts]);
    assert_eq!(counts.to_vec(), [0, 0, 5_000_000]);
    assert_eq!(attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), 1);
}

fn calls_before_init_fail() {
    assert_eq!(get!(|version| cuDriverGetVersion(version)), 13050);
    fails!(NOT_INITIALIZED, cuDeviceGetCount(&mut 0));
    fails!(NOT_INITIALIZED, cuMemAlloc_v2(&mut 0, 4));
    fails!(NOT_INITIALIZED, cuStreamSynchronize(null_mut()));
    fails!(INVALID_VALUE, cuInit(1));
    ok!(cuInit(0));
    fails!(INVALID_CONTEXT, cuMemAlloc_v2(&mut 0, 4));
}

fn has_no_device() {
    fails!(NO_DEVICE, cuInit(0));
    fails!(NO_DEVICE, cuInit(0));
    fails!(NOT_INITIALIZED, cuDeviceGetCount(&mut 0));
}

fn the_cpu_device_says_why_it_does_not_start() {
    let folder = tempfile::tempdir().unwrap();
    let alone = folder.path().join("libze_cpu.so");
    std::fs::copy(zluda_tests::or_skip(environment::libraries()).join("libze_cpu.so"), &alone).unwrap();
    // SAFETY: the process has one thread.
    unsafe { std::env::set_var("ZLUDA_LEVEL_ZERO", alone) };
    has_no_device();
}

fn falls_back_to_the_cpu() {
    assert_runs(kernel("affine"));
    assert_eq!(get!(|count| cuDeviceGetCount(count)), 1);
}

fn capability() -> [i32; 2] {
    use CUdevice_attribute as A;
    [A::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, A::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR]
        .map(attribute)
}

fn versions_can_be_overridden() {
    assert_eq!(capability(), [7, 5]);
    assert_eq!(get!(|version| cuDriverGetVersion(version)), 12040);
}

fn bad_overrides_are_ignored() {
    assert_eq!(capability(), [8, 6]);
}

fn exported(symbol: &CStr) -> *mut c_void {
    let path = zluda_tests::api::support::c_path(&environment::libcuda().unwrap());
    // SAFETY: both are C strings, and the library is loaded already.
    unsafe { libc::dlsym(libc::dlopen(path.as_ptr(), libc::RTLD_NOW), symbol.as_ptr()) }
}

fn functions_are_found_by_version_and_stream() {
    let find = |name: &CStr, version, flags| {
        let mut status = Found::CU_GET_PROC_ADDRESS_SUCCESS;
        (get!(|function| cuGetProcAddress_v2(name.as_ptr(), function, version, flags, &mut status)), status)
    };
    assert_eq!(find(c"cuMemAlloc", 12000, 0).0, exported(c"cuMemAlloc_v2"));
    assert_eq!(find(c"cuMemAlloc", 3000, 0).0, exported(c"cuMemAlloc"));
    assert_eq!(find(c"cuMemcpyHtoD", 12000, 1).0, exported(c"cuMemcpyHtoD_v2"));
    assert_eq!(find(c"cuMemcpyHtoD", 12000, 2).0, exported(c"cuMemcpyHtoD_v2_ptds"));
    for (name, version, flags, symbol) in [
        (c"cuCtxCreate", 12040, 0, c"cuCtxCreate_v3"),
        (c"cuCtxCreate", 12050, 0, c"cuCtxCreate_v4"),
        (c"cuCtxGetDevice", 12090, 0, c"cuCtxGetDevice"),
        (c"cuCtxGetDevice", 13050, 0, c"cuCtxGetDevice_v2"),
        (c"cuMemcpyBatchAsync", 12080, 2, c"cuMemcpyBatchAsync_ptsz"),
        (c"cuMemcpyBatchAsync", 13000, 2, c"cuMemcpyBatchAsync_v2_ptsz"),
    ] {
        assert_eq!(find(name, version, flags).0, exported(symbol), "{symbol:?}");
    }
    assert_eq!(find(c"cuNothing", 12000, 0), (null_mut(), Found::CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND));
    assert_eq!(
        find(c"cuLibraryUnload", 11000, 0),
        (null_mut(), Found::CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT)
    );
    ok!(cuGetProcAddress_v2(c"cuInit".as_ptr(), &mut null_mut(), 12000, 0, null_mut()));
    fails!(NOT_FOUND, cuGetProcAddress(c"cuNothing".as_ptr(), &mut null_mut(), 12000, 0));
    fails!(INVALID_VALUE, cuGetProcAddress(c"cuInit".as_ptr(), &mut null_mut(), 99000, 0));
}

fn errors_have_names_and_descriptions() {
    // SAFETY: the driver returns static C strings.
    let text = |pointer| unsafe { CStr::from_ptr(pointer) };
    for &(code, name) in ERROR_NAMES {
        assert_eq!(text(get!(|out| cuGetErrorName(code, out))), name);
        assert!(!text(get!(|out| cuGetErrorString(code, out))).is_empty());
    }
    let mut out = c"stale".as_ptr();
    fails!(INVALID_VALUE, cuGetErrorName(CUresult(12345), &mut out));
    assert!(out.is_null());
}

fn a_missing_function_names_itself_once() {
    context();
    fails!(NOT_SUPPORTED, cuIpcCloseMemHandle(0));
    fails!(NOT_SUPPORTED, cuIpcCloseMemHandle(0));
}

fn export_tables_are_refused() {
    for start in [0xda91_51d3_u128, 0x6bd5_fb6c, 0x6bd5_fb6c] {
        let id = CUuuid { bytes: (start << 96).to_be_bytes().map(|byte| byte as _) };
        let mut table = c"stale".as_ptr().cast();
        fails!(NOT_SUPPORTED, cuGetExportTable(&mut table, &id));
        assert_eq!(table, null());
    }
}
