//! Launches, their limits, and the attributes of functions.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;

use cuda_sys::driver::CUfunction_attribute as F;
use cuda_sys::driver::*;

use super::support::*;
use crate::cuda::{Buffer, Kernel, Module, attribute};
use crate::{Case, case, cu, fails, get, ok};

pub fn cases() -> Vec<Case> {
    vec![
        case!(any_number_of_shapes_run),
        case!(parameters_come_as_pointers_or_packed).reports(&[
            "needs 48 bytes",
            "not both",
            "needs 4 parameters",
        ]),
        case!(large_parameters_are_copied_at_the_launch),
        case!(read_only_loads_do_not_see_the_kernels_own_stores),
        case!(launches_take_attributes).reports(&["no clusters"]),
        case!(shared_memory_grows_on_request).reports(&[
            "`swap` cannot have 49152 bytes of dynamic shared memory; use at most 48128",
            "`swap` can have at most",
        ]),
        case!(launches_past_a_limit_are_refused).reports(&[
            "`shape` cannot have blocks of [2048, 1, 1]; use at most",
            "blocks of [64, 64, 1]",
            "blocks of [0, 1, 1]",
            "blocks of [1, 1, 65]",
            "a grid of [0, 1, 1]; keep each size between",
            "a grid of [1, 65536, 1]",
            "`swap` cannot have blocks of [65, 1, 1]; use at most 64 threads",
            "use the [8, 2, 1] that it declares",
        ]),
        case!(functions_describe_themselves),
        case!(occupancy_follows_the_limits),
    ]
}

const INVALID: CUresult = CUresult::CUDA_ERROR_INVALID_VALUE;

fn function_attribute(kernel: Kernel, which: F) -> c_int {
    get!(|value| cuFuncGetAttribute(value, which, kernel.function))
}

fn any_number_of_shapes_run() {
    let shape = kernel("shape");
    for block @ [x, y, z] in [[1, 1, 1], [33, 1, 1], [4, 3, 2], [1, 1, 64], [7, 5, 1], [2, 9, 3], [33, 1, 1]]
    {
        let out = Buffer::<u32>::zeroed(7);
        shape.run([3, 2, 4], block, &[&out]);
        assert_eq!(out.to_vec(), [24 * x * y * z, x, y, z, 3, 2, 4]);
    }
}

/// Each block adds its number to the first word, which the first block overwrites.
fn read_only_loads_do_not_see_the_kernels_own_stores() {
    const BLOCKS: u32 = 1000;
    let module = Module::load(&format!(
        "{HEADER} .entry spread(.param .u64 in_, .param .u64 out_) {{
            .reg .b32 block, word; .reg .b64 in, out;
            ld.param.u64 in, [in_]; ld.param.u64 out, [out_]; mov.u32 block, %ctaid.x;
            cvta.to.global.u64 in, in; cvta.to.global.u64 out, out;
            ld.global.nc.u32 word, [in];
            add.u32 word, word, block; add.u32 word, word, 1;
            mad.wide.u32 out, block, 4, out;
            st.global.u32 [out], word;
        }}"
    ));
    let buffer = Buffer::<u32>::zeroed(1 + BLOCKS as usize);
    let words = buffer.address + 4;
    for _ in 0..3 {
        module.kernel("spread").launch(BLOCKS, 1, &[&words, &words]);
    }
    assert_eq!(buffer.to_vec(), [0].into_iter().chain(3..3 + BLOCKS).collect::<Vec<_>>());
}

fn parameters_come_as_pointers_or_packed() {
    let (mixed, out) = (kernel("mixed"), Buffer::<u64>::zeroed(4));
    mixed.run(1, 1, &[&0xf1u8, &out, &0xf2f3u16, &[4u64, u64::MAX]]);
    assert_eq!(out.to_vec(), [0xf1, 0xf2f3, 4, u64::MAX]);

    let mut packed = [5, out.address, 6, 0, 7, 8];
    let mut launch = |mut size: usize, parameters| {
        let (buffer, size) = (packed.as_mut_ptr().cast(), (&raw mut size).cast());
        let mut extra =
            [CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, size, CU_LAUNCH_PARAM_END];
        cu!(cuLaunchKernel(mixed.function, 1, 1, 1, 1, 1, 1, 0, null_mut(), parameters, extra.as_mut_ptr()))
    };
    assert_eq!(launch(48, null_mut()), CUresult::CUDA_SUCCESS);
    assert_eq!(out.to_vec(), [5, 6, 7, 8]);
    assert_eq!(launch(40, null_mut()), INVALID);
    assert_eq!(launch(48, &mut null_mut()), INVALID);
    fails!(
        INVALID_VALUE,
        cuLaunchKernel(mixed.function, 1, 1, 1, 1, 1, 1, 0, null_mut(), null_mut(), null_mut())
    );
}

fn large_parameters_are_copied_at_the_launch() {
    const WORDS: usize = 8189;
    let (large, out) = (kernel("large"), Buffer::<u32>::zeroed(WORDS));
    let mut closed = Some(gate(null_mut()));
    for round in 0..40 {
        closed.take_if(|_| round == 5);
        large.launch(
            WORDS as u32,
            1,
            &[&out, &std::array::from_fn::<_, WORDS, _>(|index| index as u32 + round)],
        );
    }
    assert_eq!(
        out.to_vec(),
        (0..WORDS as u32).map(|index| 40 * index + (0..40).sum::<u32>()).collect::<Vec<_>>()
    );
}

fn launches_take_attributes() {
    let (shape, mut out) = (kernel("shape"), Buffer::<u32>::zeroed(7));
    let mut parameters = [(&raw mut out.address).cast()];
    let mut launch = |id, value| {
        let mut attribute = CUlaunchAttribute { id, value, ..Default::default() };
        let config = CUlaunchConfig {
            gridDimX: 2,
            gridDimY: 3,
            gridDimZ: 4,
            blockDimX: 4,
            blockDimY: 3,
            blockDimZ: 2,
            attrs: &mut attribute,
            numAttrs: 1,
            ..Default::default()
        };
        cu!(cuLaunchKernelEx(&config, shape.function, parameters.as_mut_ptr(), null_mut()))
    };
    let mut value = CUlaunchAttributeValue::default();
    assert_eq!(launch(CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PRIORITY, value), CUresult::CUDA_SUCCESS);
    value.clusterDim.x = 2;
    let clustered = launch(CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, value);
    assert_eq!(clustered, CUresult::CUDA_ERROR_INVALID_CLUSTER_SIZE);
    assert_eq!(out.to_vec(), [576, 4, 3, 2, 2, 3, 4]);
}

fn shared_memory_grows_on_request() {
    const LIMIT: F = F::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    let (swap, out) = (kernel("swap"), Buffer::<u32>::zeroed(4));
    let most = attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) - 1024;
    let run = |bytes: u32| {
        swap.shared(bytes).run(1, 2, &[&out]);
        assert_eq!(out.to_vec(), [1, bytes + 1, 0, bytes]);
    };
    run(8);
    assert_eq!(function_attribute(swap, LIMIT), 47 << 10);
    assert_eq!(swap.shared(48 << 10).try_launch(1, 2, &[&out]), INVALID);
    fails!(INVALID_VALUE, cuFuncSetAttribute(swap.function, LIMIT, most + 1));
    ok!(cuFuncSetAttribute(swap.function, LIMIT, most));
    run(most as u32);
}

fn launches_past_a_limit_are_refused() {
    let (shape, out) = (kernel("shape"), Buffer::<u32>::zeroed(7));
    for block in [[2048, 1, 1], [64, 64, 1], [0, 1, 1], [1, 1, 65]] {
        assert_eq!(shape.try_launch(1, block, &[&out]), INVALID);
    }
    for grid in [[0, 1, 1], [1, 65536, 1]] {
        assert_eq!(shape.try_launch(grid, 1, &[&out]), INVALID);
    }
    assert_eq!(kernel("swap").try_launch(1, 65, &[&out]), INVALID);
    assert_eq!(kernel("exactly_8_by_2").try_launch(1, 16, &[]), INVALID);
    kernel("exactly_8_by_2").run(1, [8, 2], &[]);
    assert_eq!(out.to_vec(), [0; 7]);
}

fn functions_describe_themselves() {
    let (swap, mixed) = (kernel("swap"), kernel("mixed").function);
    assert_eq!(function_attribute(swap, F::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK), 64);
    assert_eq!(function_attribute(swap, F::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES), 1024);
    assert_eq!(function_attribute(swap, F::CU_FUNC_ATTRIBUTE_PTX_VERSION), 80);
    assert_eq!(function_attribute(kernel("bump"), F::CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES), 4);
    // SAFETY: the name lives as long as the module.
    assert_eq!(unsafe { CStr::from_ptr(get!(|name| cuFuncGetName(name, mixed))) }, c"mixed");

    let mut size = 0;
    let places =
        [0, 1, 2, 3].map(|index| (get!(|offset| cuFuncGetParamInfo(mixed, index, offset, &mut size)), size));
    assert_eq!(places, [(0, 1), (8, 8), (16, 2), (32, 16)]);
    ok!(cuFuncGetParamInfo(mixed, 0, &mut 0, null_mut()));
    fails!(INVALID_VALUE, cuFuncGetParamInfo(mixed, 4, &mut 0, &mut 0));

    let mut state = CUfunctionLoadingState::CU_FUNCTION_LOADING_STATE_UNLOADED;
    ok!(cuFuncLoad(mixed));
    ok!(cuFuncIsLoaded(&mut state, mixed));
    assert_eq!(state, CUfunctionLoadingState::CU_FUNCTION_LOADING_STATE_LOADED);
}

pub fn occupancy_follows_the_limits() {
    use CUdevice_attribute as A;
    let (affine, swap) = (kernel("affine").function, kernel("swap").function);
    let blocks = |function, threads, shared| {
        get!(|blocks| cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared))
    };
    let resident = attribute(A::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
    let most = attribute(A::CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR);
    assert_eq!(blocks(affine, 256, 0), most.min(resident / 256));
    assert_eq!(blocks(affine, 1, 0), most);
    assert_eq!(blocks(swap, 128, 0), 0);

    let spare = get!(|bytes| cuOccupancyAvailableDynamicSMemPerBlock(bytes, swap, 8, 64));
    assert_eq!([blocks(swap, 64, spare), blocks(swap, 64, spare + 128)], [most.min(8), most.min(7)]);

    let mut grid = 0;
    let best = get!(|block| cuOccupancyMaxPotentialBlockSize(&mut grid, block, affine, None, 0, 0));
    let threads = resident.min(most * attribute(A::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK));
    assert_eq!(grid * best, threads * attribute(A::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
    extern "C" fn a_kibibyte_each(threads: c_int) -> usize {
        threads as usize * 1024
    }
    assert_eq!(
        get!(|block| cuOccupancyMaxPotentialBlockSize(&mut 0, block, affine, Some(a_kibibyte_each), 0, 0)),
        32
    );
}
