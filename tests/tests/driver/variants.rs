//! What the device and the program's allocations change in how a kernel is built.

use std::fs;

use cuda_sys::driver::CUresult;
use zluda_tests::api::support::*;
use zluda_tests::conformance::HEADER;
use zluda_tests::cuda::{Buffer, Module, read};
use zluda_tests::{Case, Setup, case, get, ok};

use crate::spy;

pub fn cases() -> Vec<Case> {
    // A dump makes each kernel compile, whatever other cases have cached.
    let compiling = |case: Case, reports: &'static [&'static str]| {
        case.judged_by(move |runner| {
            let dump = tempfile::tempdir().unwrap();
            runner
                .run(|command| command.env("ZLUDA_DUMP", dump.path()))?
                .assert_success()
                .assert_reports(reports);
            assert_ne!(fs::read_dir(&dump).unwrap().count(), 0);
            Ok(())
        })
    };
    vec![
        compiling(case!(only_kernels_with_fp64_are_emulated).under(Setup::EmulatedGpu), &[]),
        case!(thirds).under(Setup::DryRun("dg2")),
        case!(thirds).under(Setup::DryRun("tgllp")),
        compiling(
            case!(a_kernel_that_spills_gets_more_registers)
                .under(Setup::DryRun("bmg"))
                .env("ZLUDA_LOG", "compile"),
            &["`hoard`…with large registers"],
        ),
        compiling(
            case!(a_module_without_its_kernel_is_noticed),
            &["did not build kernel `third_f32`…search"],
        ),
        compiling(case!(an_index_can_wrap_around).env("ZLUDA_LOG", "compile"), &["`number`", "`number`"]),
    ]
}

fn third<T: bytemuck::Pod>(module: Module, name: &str, value: T) -> T {
    let out = Buffer::<T>::zeroed(1);
    module.kernel(name).run(1, 1, &[&out, &value]);
    out.to_vec()[0]
}

/// Both kernels build and launch on a GPU that has no fp64, even if the first build needs none.
fn thirds() {
    let module = Module::load(VARIANTS);
    third(module, "third_f32", 1f32);
    third(module, "third_f64", 1f64);
}

/// It holds 96 words in each of 32 lanes across a barrier.
fn a_kernel_that_spills_gets_more_registers() {
    let each = |line: &dyn Fn(u32) -> String| (0..96).map(line).collect::<String>();
    let loads = each(&|index| format!("ld.global.u32 word{index}, [address+{}];", 1024 * index));
    let stores = each(&|index| format!("st.global.u32 [address+{}], word{index};", 1024 * (95 - index)));
    let module = Module::load(&format!(
        "{HEADER}.entry hoard(.param .u64 words) {{
            .reg .b32 thread, word<96>; .reg .b64 address;
            ld.param.u64 address, [words]; mov.u32 thread, %tid.x; mad.wide.u32 address, thread, 4, address;
            {loads} bar.warp.sync -1; bar.sync 0; {stores}
        }}"
    ));
    module.kernel("hoard").run(1, 256, &[&Buffer::<u32>::zeroed(96 * 256)]);
}

fn only_kernels_with_fp64_are_emulated() {
    let (spy, module) = (spy::install(), Module::load(VARIANTS));
    assert_eq!(third(module, "third_f64", 1f64), 1.0 / 3.0);
    assert_eq!((spy.builds.get(), spy.emulated_builds.get()), (1, 1));
    assert_eq!(third(module, "third_f32", 1f32), 1.0 / 3.0);
    assert_eq!((spy.builds.get(), spy.emulated_builds.get()), (2, 1));
}

fn a_module_without_its_kernel_is_noticed() {
    let (spy, module) = (spy::install(), Module::load(VARIANTS));
    spy.hide_kernels.set(1);
    let status = module.kernel("third_f32").try_launch(1, 1, &[&0u64, &1f32]);
    assert_eq!(status, CUresult::CUDA_ERROR_INVALID_PTX);
    spy.hide_kernels.set(0);
    assert_eq!(third(module, "third_f64", 3f64), 1.0);
}

/// The second launch is past the bound of the code that the first one got.
fn an_index_can_wrap_around() {
    const END: u64 = 1 << 32;
    let (number, small) = (Module::load(VARIANTS).kernel("number"), Buffer::<u8>::zeroed(64));
    number.run(1, 64, &[&small, &0u32]);
    assert_eq!(small.to_vec(), Vec::from_iter(1..=64));

    let large = get!(|address| cuMemAlloc_v2(address, END as usize + 64));
    ok!(cuMemsetD8_v2(large + END - 64, 0, 128));
    ok!(cuMemsetD8_v2(large, 0, 64));
    number.run(1, 64, &[&large, &(END as u32).wrapping_sub(20)]);
    assert_eq!(read::<u8>(large + END - 20, 24), Vec::from_iter((1..=20).chain([0; 4])));
    assert_eq!(read::<u8>(large, 48), Vec::from_iter((21..=64).chain([0; 4])));
}
