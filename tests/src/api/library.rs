//! Libraries, and their kernels in several contexts.

use std::ptr::null_mut;

use cuda_sys::driver::*;

use super::support::*;
use crate::cuda::{Kernel, Module, c_string, context, read};
use crate::{Case, case, fails, get, ok};

pub fn cases() -> Vec<Case> {
    vec![
        case!(each_context_gets_a_module).reports(&["no live kernel"]),
        case!(a_function_overrides_its_kernel),
        case!(files_load_and_list_their_kernels),
    ]
}

fn load() -> CUlibrary {
    ok!(cuInit(0));
    let (ptx, none) = (c_string(KERNELS), null_mut());
    get!(|library| cuLibraryLoadData(library, ptx.as_ptr().cast(), null_mut(), none, 0, null_mut(), none, 0))
}

fn each_context_gets_a_module() {
    let library = load();
    let bump = get!(|kernel| cuLibraryGetKernel(kernel, library, c"bump".as_ptr()));
    fails!(NOT_FOUND, cuLibraryGetKernel(&mut null_mut(), library, c"absent".as_ptr()));
    let bump_and_read = || {
        Kernel::new(bump.cast()).launch(1, 1, &[]);
        read::<u32>(get!(|address| cuLibraryGetGlobal(address, null_mut(), library, c"counter".as_ptr())), 1)
            [0]
    };
    context();
    assert_eq!(bump_and_read(), 43);
    let second = get!(|context| cuCtxCreate_v2(context, 0, 0));
    assert_eq!(bump_and_read(), 43);
    ok!(cuCtxDestroy_v2(second));
    assert_eq!(bump_and_read(), 46);

    let module = Module(get!(|module| cuLibraryGetModule(module, library)));
    assert_eq!(get!(|function| cuKernelGetFunction(function, bump)), module.kernel("bump").function);
    fails!(NOT_PERMITTED, cuModuleUnload(module.0));
    ok!(cuLibraryUnload(library));
    fails!(INVALID_HANDLE, cuKernelGetFunction(&mut null_mut(), bump));
}

fn a_function_overrides_its_kernel() {
    let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    let library = load();
    let swap = get!(|kernel| cuLibraryGetKernel(kernel, library, c"swap".as_ptr()));
    ok!(cuKernelSetAttribute(limit, 1000, swap, 0));
    context();
    let function = get!(|function| cuKernelGetFunction(function, swap));
    assert_eq!(get!(|value| cuFuncGetAttribute(value, limit, function)), 1000);
    ok!(cuFuncSetAttribute(function, limit, 2000));
    ok!(cuKernelSetAttribute(limit, 3000, swap, 0));
    assert_eq!(get!(|value| cuFuncGetAttribute(value, limit, function)), 2000);
    assert_eq!(get!(|value| cuKernelGetAttribute(value, limit, swap, 0)), 3000);
}

fn files_load_and_list_their_kernels() {
    context();
    let file = kernels_file();
    let (path, none) = (c_path(file.path()), null_mut());
    let library =
        get!(|out| cuLibraryLoadFromFile(out, path.as_ptr(), null_mut(), none, 0, null_mut(), none, 0));
    let mut kernels = vec![null_mut(); get!(|count| cuLibraryGetKernelCount(count, library)) as usize];
    assert_eq!(kernels.len(), KERNELS.matches(".entry").count());
    ok!(cuLibraryEnumerateKernels(kernels.as_mut_ptr(), kernels.len() as u32, library));
    // SAFETY: the name lives as long as the library.
    let name = |kernel| unsafe { std::ffi::CStr::from_ptr(get!(|name| cuKernelGetName(name, kernel))) };
    let affine = kernels.into_iter().find(|&kernel| name(kernel) == c"affine").unwrap();
    assert_eq!(get!(|offset| cuKernelGetParamInfo(affine, 2, offset, null_mut())), 12);
    let function = get!(|function| cuKernelGetFunction(function, affine));
    assert_eq!(get!(|count| cuKernelGetParamCount(affine, count)), 3);
    assert_eq!(get!(|count| cuFuncGetParamCount(function, count)), 3);
    assert_eq!(get!(|owner| cuKernelGetLibrary(owner, affine)), library);
    fails!(INVALID_HANDLE, cuKernelGetLibrary(&mut null_mut(), function.cast()));
    fails!(NOT_FOUND, cuLibraryGetUnifiedFunction(&mut null_mut(), library, c"affine".as_ptr()));
    ok!(cuKernelSetCacheConfig(affine, CUfunc_cache::CU_FUNC_CACHE_PREFER_L1, 0));
    assert_runs(Kernel::new(affine.cast()));
}
