//! Loading modules from each kind of image, and their variables.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use cuda_sys::driver::*;

use super::support::*;
use crate::cuda::{Module, context, read};
use crate::{Case, case, fails, get, ok};

pub fn cases() -> Vec<Case> {
    vec![
        case!(each_module_has_its_own_variables).reports(&["no live function"]),
        case!(files_load),
        case!(fatbins_load_bare_and_wrapped),
        case!(machine_code_needs_its_ptx).reports(&["no PTX…sm_80…rebuild", "no PTX…-lineinfo"]),
        case!(damaged_images_are_refused).reports(&["fatbin…version 9", "wrapper has version 7"]),
        case!(invalid_ptx_is_located)
            .reports(&["cuModuleLoadDataEx: <module>:6:5: …frobnicate…correct the PTX"]),
        case!(an_undeclared_register_fails_the_load).reports(&["%nowhere"]),
        case!(text_may_have_a_byte_order_mark_and_crlf),
        case!(narrow_addresses_are_refused).reports(&["cuModuleLoadData: …`.address_size 32`…64-bit target"]),
        case!(an_untranslatable_kernel_fails_alone).reports(&["cannot translate kernel `bad`…elsewhere"]),
    ]
}

fn each_module_has_its_own_variables() {
    let [first, second] = [(); 2].map(|()| Module::load(KERNELS));
    let ((counter, size), (factor, _), bump) =
        (first.variable("counter"), first.variable("factor"), first.kernel("bump"));
    assert_eq!(size, 4);
    assert_eq!(read::<u64>(first.variable("counter_address").0, 1), [counter]);
    assert_eq!(read::<u32>(first.variable("blank").0, 64), [0; 64]);
    bump.launch(1, 1, &[]);
    ok!(cuMemsetD32_v2(factor, 100, 1));
    bump.launch(1, 1, &[]);
    second.kernel("bump").launch(1, 1, &[]);
    assert_eq!([counter, second.variable("counter").0].map(|at| read::<u32>(at, 1)[0]), [143, 43]);

    assert_eq!(first.kernel("bump").function, bump.function);
    assert_eq!(get!(|module| cuFuncGetModule(module, bump.function)), first.0);
    ok!(cuModuleGetGlobal_v2(null_mut(), null_mut(), first.0, c"counter".as_ptr()));
    fails!(NOT_FOUND, cuModuleGetGlobal_v2(&mut 0, &mut 0, first.0, c"bump".as_ptr()));
    fails!(NOT_FOUND, cuModuleGetFunction(&mut null_mut(), first.0, c"counter".as_ptr()));

    bump.launch(1, 1, &[]);
    ok!(cuModuleUnload(first.0));
    assert_eq!(bump.try_launch(1, 1, &[]), CUresult::CUDA_ERROR_INVALID_HANDLE);
    fails!(NOT_FOUND, cuMemGetAddressRange_v2(null_mut(), null_mut(), counter));
}

fn files_load() {
    context();
    let file = kernels_file();
    let path = c_path(file.path());
    let module = Module(get!(|module| cuModuleLoad(module, path.as_ptr())));
    assert_runs(module.kernel("affine"));
    fails!(FILE_NOT_FOUND, cuModuleLoad(&mut null_mut(), c"/nonexistent.ptx".as_ptr()));

    let mut functions = vec![null_mut(); get!(|count| cuModuleGetFunctionCount(count, module.0)) as usize];
    assert_eq!(functions.len(), KERNELS.matches(".entry").count());
    ok!(cuModuleEnumerateFunctions(functions.as_mut_ptr(), functions.len() as u32, module.0));
    assert!(functions.contains(&module.kernel("crash").function));
}

/// What nvcc registers.
#[repr(C)]
struct Wrapper(u32, u32, *const u8, *const *const u8);

impl Wrapper {
    fn new(version: u32, fatbin: &[u8], units: *const *const u8) -> Self {
        Self(0x4662_43b1, version, fatbin.as_ptr(), units)
    }

    fn image(&self) -> *const c_void {
        std::ptr::from_ref(self).cast()
    }
}

fn fatbins_load_bare_and_wrapped() {
    // This stands for NVIDIA's device runtime. Its kernels would clash with the others if it were linked.
    let runtime =
        fatbin("compute_80", &format!("{KERNELS}.visible .func __cudaCDP2GetLastError() {{ ret; }}"));
    let fatbin = fatbin("compute_80", KERNELS);
    let empty = [&fatbin[..8], &[0; 8]].concat();
    assert_runs(Module::try_load(&fatbin).unwrap().kernel("affine"));
    let units = [empty.as_ptr(), runtime.as_ptr(), fatbin.as_ptr(), null()];
    for wrapper in [Wrapper::new(1, &fatbin, null()), Wrapper::new(2, &empty, units.as_ptr())] {
        assert_runs(Module(get!(|module| cuModuleLoadFatBinary(module, wrapper.image()))).kernel("affine"));
    }
}

fn machine_code_needs_its_ptx() {
    let cubin = |flag| toolkit_output("ptxas", &["-arch=sm_80", flag, "in.ptx", "-o", "out"], KERNELS);
    for image in [fatbin("sm_80", KERNELS), cubin("-O3")] {
        assert_eq!(Module::try_load(&image).err().unwrap().0, CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU);
    }
    assert_runs(Module::try_load(&cubin("-lineinfo")).unwrap().kernel("affine"));
}

fn damaged_images_are_refused() {
    let image = [0x50, 0xed, 0x55, 0xba, 9, 0, 16, 0, 0, 0, 0, 0, 0, 0, 0, 0];
    assert_eq!(Module::try_load(&image).err().unwrap().0, CUresult::CUDA_ERROR_INVALID_IMAGE);
    fails!(INVALID_IMAGE, cuModuleLoadData(&mut null_mut(), Wrapper::new(7, &image, null()).image()));
    fails!(INVALID_VALUE, cuModuleLoadData(&mut null_mut(), null()));
}

fn invalid_ptx_is_located() {
    let ptx = format!("{HEADER}.entry k()\n{{\n    frobnicate.b32 {{%a, %b}}, 1;\n    ret;\n}}\n");
    let (status, log) = Module::try_load(ptx.as_bytes()).err().unwrap();
    assert_eq!(status, CUresult::CUDA_ERROR_INVALID_PTX);
    assert!(log.contains(":6:5:") && log.contains("frobnicate"), "{log}");
}

fn an_undeclared_register_fails_the_load() {
    let ptx = format!("{HEADER}.entry k()\n{{\n    mov.b32 %nowhere, 1;\n    ret;\n}}\n");
    let (status, log) = Module::try_load(ptx.as_bytes()).err().unwrap();
    assert_eq!(status, CUresult::CUDA_ERROR_INVALID_PTX);
    assert!(log.contains(":6:13:") && log.contains("%nowhere"), "{log}");
}

fn text_may_have_a_byte_order_mark_and_crlf() {
    assert_runs(Module::load(&format!("\u{feff}{}", KERNELS.replace('\n', "\r\n"))).kernel("affine"));
}

fn narrow_addresses_are_refused() {
    context();
    let ptx = c".version 6.0\n.target sm_50\n.address_size 32\n.entry k() { ret; }";
    fails!(INVALID_PTX, cuModuleLoadData(&mut null_mut(), ptx.as_ptr().cast()));
}

fn an_untranslatable_kernel_fails_alone() {
    let module = Module::load(&format!(
        "{KERNELS}.extern .func elsewhere();\n.entry bad() {{ call elsewhere; ret; }}"
    ));
    for _ in 0..2 {
        assert_eq!(module.kernel("bad").try_launch(1, 1, &[]), CUresult::CUDA_ERROR_NOT_SUPPORTED);
    }
    assert_runs(module.kernel("affine"));
}
