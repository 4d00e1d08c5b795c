//! Linking at run time.

use std::ffi::CStr;
use std::process::Command;
use std::ptr::{null_mut, without_provenance_mut};

use cuda_sys::driver::CUjitInputType as Input;
use cuda_sys::driver::*;

use super::support::*;
use crate::cuda::{Buffer, Module, context};
use crate::product::{nvcc, output};
use crate::{Case, case, cu, environment, fails, get, ok, or_skip};

pub fn cases() -> Vec<Case> {
    vec![
        case!(modules_call_each_other),
        case!(objects_and_static_libraries).reports(&["not a sound static library", "LTO-IR"]),
        case!(errors_reach_the_log).reports(&["cuLinkAddData_v2: input.ptx:4:1", "cuLinkComplete…answer"]),
    ]
}

const CALLER: &str = "
.extern .func (.param .u32 result) answer();
.visible .entry ask(.param .u64 out) {
    .reg .u32 %value;
    .reg .u64 %out;
    .param .u32 result;
    call (result), answer, ();
    ld.param.u32 %value, [result];
    ld.param.u64 %out, [out];
    st.global.u32 [%out], %value;
    ret;
}";

const CALLEE: &str = ".visible .func (.param .u32 result) answer() { st.param.u32 [result], 42; ret; }";

fn add(state: CUlinkState, kind: Input, data: &[u8]) -> CUresult {
    let (start, name) = (data.as_ptr().cast_mut().cast(), c"input.ptx".as_ptr());
    cu!(cuLinkAddData_v2(state, kind, start, data.len(), name, 0, null_mut(), null_mut()))
}

fn add_ptx(state: CUlinkState, ptx: &str) -> CUresult {
    add(state, Input::CU_JIT_INPUT_PTX, format!("{HEADER}{ptx}\0").as_bytes())
}

fn modules_call_each_other() {
    context();
    let state = get!(|state| cuLinkCreate_v2(0, null_mut(), null_mut(), state));
    let callee = fatbin("compute_80", &format!("{HEADER}{CALLEE}"));
    assert_eq!(add_ptx(state, CALLER), CUresult::CUDA_SUCCESS);
    assert_eq!(add(state, Input::CU_JIT_INPUT_FATBINARY, &callee), CUresult::CUDA_SUCCESS);
    let kernels = kernels_file();
    let file = c_path(kernels.path());
    ok!(cuLinkAddFile_v2(state, Input::CU_JIT_INPUT_PTX, file.as_ptr(), 0, null_mut(), null_mut()));
    let mut size = 0;
    let image = get!(|image| cuLinkComplete(state, image, &mut size));
    // SAFETY: the image is valid until the state is destroyed.
    let saved = unsafe { std::slice::from_raw_parts(image.cast::<u8>(), size) }.to_vec();
    ok!(cuLinkDestroy(state));

    let out = Buffer::<u32>::zeroed(1);
    let module = Module::try_load(&saved).unwrap();
    assert_runs(module.kernel("affine"));
    module.kernel("ask").run(1, 1, &[&out]);
    assert_eq!(out.to_vec(), [42]);
}

/// The library has its member twice, which would clash if both were taken. NVIDIA's device runtime is left out.
fn objects_and_static_libraries() {
    let object = |name| nvcc("objects", &format!("-arch=sm_80 -dc {name}.cu"));
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("libanswer.a");
    output(Command::new("ar").arg("qc").arg(&library).args(["base", "answer", "answer"].map(object)));
    let device_runtime = or_skip(environment::toolkit()).join("lib/libcudadevrt.a");

    context();
    let state = get!(|state| cuLinkCreate_v2(0, null_mut(), null_mut(), state));
    for path in [library, device_runtime] {
        ok!(cuLinkAddFile_v2(
            state,
            Input::CU_JIT_INPUT_LIBRARY,
            c_path(&path).as_ptr(),
            0,
            null_mut(),
            null_mut()
        ));
    }
    assert_eq!(
        add(state, Input::CU_JIT_INPUT_OBJECT, &std::fs::read(object("ask")).unwrap()),
        CUresult::CUDA_SUCCESS
    );
    assert_eq!(add(state, Input::CU_JIT_INPUT_LIBRARY, b"text"), CUresult::CUDA_ERROR_INVALID_IMAGE);
    assert_eq!(add(state, Input::CU_JIT_INPUT_NVVM, b"text"), CUresult::CUDA_ERROR_NOT_SUPPORTED);
    let image = get!(|image| cuLinkComplete(state, image, null_mut()));
    let (module, out) = (get!(|module| cuModuleLoadData(module, image)), Buffer::<u32>::zeroed(1));
    assert_eq!(get!(|count| cuModuleGetFunctionCount(count, module)), 1);
    Module(module).kernel("ask").run(1, 1, &[&out]);
    assert_eq!(out.to_vec(), [42]);
}

fn errors_reach_the_log() {
    use CUjit_option as O;
    context();
    let mut log = [0xffu8; 16];
    let mut options = [O::CU_JIT_ERROR_LOG_BUFFER, O::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values = [log.as_mut_ptr().cast(), without_provenance_mut(14)];
    let state = get!(|state| cuLinkCreate_v2(2, options.as_mut_ptr(), values.as_mut_ptr(), state));
    assert_eq!(add_ptx(state, "nonsense"), CUresult::CUDA_ERROR_INVALID_PTX);
    assert_eq!(CStr::from_bytes_until_nul(&log), Ok(c"input.ptx:4:1"));
    assert_eq!((values[1].addr(), log[14]), (14, 0xff));

    assert_eq!([CALLEE; 2].map(|ptx| add_ptx(state, ptx)), [CUresult::CUDA_SUCCESS; 2]);
    fails!(INVALID_PTX, cuLinkComplete(state, &mut null_mut(), null_mut()));
}
