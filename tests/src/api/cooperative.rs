//! Cooperative launches, and the other ways to launch: with attributes, and in the manner of CUDA 3.

use std::ptr::null_mut;

use cuda_sys::driver::{CUdevice_attribute as A, CUlaunchAttributeID as Id, *};

use super::launch::occupancy_follows_the_limits;
use super::support::*;
use crate::cuda::{Buffer, Kernel, Module, attribute};
use crate::{Case, Setup, case, cu, fails, get, ok};

const PTX: &str = include_str!("../../programs/driver/cooperative.ptx");

pub fn cases() -> Vec<Case> {
    vec![
        case!(as_many_blocks_meet_as_occupancy_promises)
            .reports(&["blocks in a cooperative launch; use at most"]),
        case!(a_launch_signals_its_events).reports(&["CU_EVENT_DISABLE_TIMING", "77 is no attribute"]),
        case!(clusters_have_one_block).reports(&["needs a cluster size", "no clusters", "from 0 to 1"]),
        case!(a_mode_picks_the_limit_on_shared_memory)
            .reports(&["use at most 48128", "9 is no shared memory mode"]),
        case!(staged_launches_keep_their_state).reports(&[
            "needs 16 bytes of parameters",
            "blocks of [4096, 1, 1]",
            "between offsets",
            "a grid of",
            "dynamic shared memory",
        ]),
    ]
}

pub fn dry_runs() -> Vec<Case> {
    let grids = ["dg2", "mtl", "bmg"]
        .map(|family| case!(a_gpu_takes_the_grid_that_it_promises).under(Setup::DryRun(family)));
    // A core of the CPU device holds one block, whatever its size.
    [&grids[..], &[case!(occupancy_follows_the_limits).under(Setup::DryRun("bmg"))]].concat()
}

fn resident_blocks(kernel: Kernel) -> u32 {
    let each = get!(|blocks| cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel.function, 1, 0));
    (each * attribute(A::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)) as u32
}

fn launch_together(kernel: Kernel, blocks: u32, out: &Buffer<u32>, stream: CUstream) -> CUresult {
    let mut parameters = [(&raw const out.address).cast_mut().cast()];
    cu!(cuLaunchCooperativeKernel(kernel.function, blocks, 1, 1, 1, 1, 1, 0, stream, parameters.as_mut_ptr()))
}

fn config(attribute: &mut CUlaunchAttribute) -> CUlaunchConfig {
    CUlaunchConfig {
        gridDimX: 1,
        gridDimY: 1,
        gridDimZ: 1,
        blockDimX: 1,
        blockDimY: 1,
        blockDimZ: 1,
        attrs: attribute,
        numAttrs: 1,
        ..Default::default()
    }
}

fn as_many_blocks_meet_as_occupancy_promises() {
    assert_eq!(attribute(A::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH), 1);
    let meet = Module::load(PTX).kernel("meet");
    let blocks = resident_blocks(meet);
    let runs = [(); 2].map(|()| (non_blocking_stream(), Buffer::<u32>::zeroed(blocks as usize)));
    ok!(cuCtxSynchronize());
    for (stream, out) in runs.iter().cycle().take(6) {
        assert_eq!(launch_together(meet, blocks, out, *stream), CUresult::CUDA_SUCCESS);
    }
    ok!(cuCtxSynchronize());
    runs.iter().for_each(|(_, out)| assert_eq!(out.to_vec(), vec![blocks; blocks as usize]));

    let out = &runs[0].1;
    let too_large = launch_together(meet, blocks + 1, out, null_mut());
    assert_eq!(too_large, CUresult::CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    meet.run(1, 1, &[out]);
    assert_eq!(out.to_vec()[0], 99);
}

fn a_gpu_takes_the_grid_that_it_promises() {
    let meet = Module::load(PTX).kernel("meet");
    let blocks =
        if attribute(A::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH) == 1 { resident_blocks(meet) } else { 1 };
    assert_eq!(
        launch_together(meet, blocks, &Buffer::zeroed(blocks as usize), null_mut()),
        CUresult::CUDA_SUCCESS
    );
    ok!(cuCtxSynchronize());
}

fn a_launch_signals_its_events() {
    let (meet, out) = (Module::load(PTX).kernel("meet"), Buffer::<u32>::zeroed(1));
    let mut parameters = [(&raw const out.address).cast_mut().cast()];
    let mut launch = |id, event| {
        let mut attribute = CUlaunchAttribute { id, ..Default::default() };
        // Both kinds of event start with the handle.
        attribute.value.launchCompletionEvent.event = event;
        cu!(cuLaunchKernelEx(&config(&mut attribute), meet.function, parameters.as_mut_ptr(), null_mut()))
    };
    for id in [Id::CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT, Id::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT] {
        let untimed = get!(|event| cuEventCreate(event, CUevent_flags::CU_EVENT_DISABLE_TIMING.0));
        let closed = gate(null_mut());
        assert_eq!(launch(id, untimed), CUresult::CUDA_SUCCESS);
        fails!(NOT_READY, cuEventQuery(untimed));
        drop(closed);
        ok!(cuEventSynchronize(untimed));
        assert_eq!(launch(id, event()), CUresult::CUDA_ERROR_INVALID_VALUE);
    }
    assert_eq!(launch(Id(77), null_mut()), CUresult::CUDA_ERROR_INVALID_VALUE);
    assert_eq!(out.to_vec(), [99]);
}

fn clusters_have_one_block() {
    let affine = kernel("affine");
    let (function, mut attribute) = (affine.function, CUlaunchAttribute::default());
    assert_eq!(get!(|size| cuOccupancyMaxPotentialClusterSize(size, function, &config(&mut attribute))), 1);
    fails!(INVALID_CLUSTER_SIZE, cuOccupancyMaxActiveClusters(&mut 0, function, &config(&mut attribute)));
    attribute.id = Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    (attribute.value.clusterDim.x, attribute.value.clusterDim.y, attribute.value.clusterDim.z) = (1, 1, 1);
    let clusters = get!(|count| cuOccupancyMaxActiveClusters(count, function, &config(&mut attribute)));
    assert_eq!(clusters as u32, resident_blocks(affine));
    attribute.value.clusterDim.y = 2;
    fails!(INVALID_CLUSTER_SIZE, cuOccupancyMaxActiveClusters(&mut 0, function, &config(&mut attribute)));

    let width = CUfunction_attribute::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH;
    ok!(cuFuncSetAttribute(function, width, 1));
    fails!(INVALID_VALUE, cuFuncSetAttribute(function, width, 2));
    assert_eq!(get!(|value| cuFuncGetAttribute(value, width, function)), 1);
}

fn a_mode_picks_the_limit_on_shared_memory() {
    use CUsharedMemoryMode as Mode;
    const BYTES: u32 = 56 << 10;
    let (swap, out) = (kernel("swap").function, Buffer::<u32>::zeroed(4));
    let launch = |mode| {
        let mut attribute =
            CUlaunchAttribute { id: Id::CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE, ..Default::default() };
        attribute.value.sharedMemoryMode = mode;
        let config = CUlaunchConfig { blockDimX: 2, sharedMemBytes: BYTES, ..config(&mut attribute) };
        let mut parameters = [(&raw const out.address).cast_mut().cast()];
        cu!(cuLaunchKernelEx(&config, swap, parameters.as_mut_ptr(), null_mut())) == CUresult::CUDA_SUCCESS
    };
    assert!(
        !launch(Mode::CU_SHARED_MEMORY_MODE_DEFAULT)
            && launch(Mode::CU_SHARED_MEMORY_MODE_ALLOW_NON_PORTABLE)
    );
    assert_eq!(out.to_vec(), [1, BYTES + 1, 0, BYTES]);
    ok!(cuFuncSetAttribute(swap, CUfunction_attribute::CU_FUNC_ATTRIBUTE_SHARED_MEMORY_MODE, 2));
    assert!(
        launch(Mode::CU_SHARED_MEMORY_MODE_DEFAULT) && !launch(Mode::CU_SHARED_MEMORY_MODE_REQUIRE_PORTABLE)
    );
    assert!(!launch(Mode(9)));
}

fn staged_launches_keep_their_state() {
    let (affine, mut values) = (kernel("affine").function, Buffer::from_slice(&[1u32, 2, 3, 4]));
    ok!(cuFuncSetBlockShape(affine, 2, 1, 1));
    ok!(cuFuncSetSharedSize(affine, 64));
    ok!(cuParamSetv(affine, 0, (&raw mut values.address).cast(), 8));
    ok!(cuParamSeti(affine, 8, 10));
    ok!(cuParamSetf(affine, 12, f32::from_bits(5)));
    fails!(INVALID_VALUE, cuLaunch(affine));
    ok!(cuParamSetSize(affine, 16));
    ok!(cuLaunch(affine));
    assert_eq!(values.to_vec(), [15, 25, 3, 4]);
    ok!(cuLaunchGrid(affine, 2, 1));
    ok!(cuParamSeti(affine, 8, 1));
    ok!(cuLaunchGridAsync(affine, 2, 1, blocking_stream()));
    assert_eq!(values.to_vec(), [160, 260, 40, 50]);

    fails!(INVALID_VALUE, cuFuncSetBlockShape(affine, 4096, 1, 1));
    fails!(INVALID_VALUE, cuParamSeti(affine, -4, 0));
    fails!(INVALID_VALUE, cuParamSetv(affine, 0, null_mut(), 8));
    fails!(INVALID_VALUE, cuLaunchGrid(affine, -1, 1));
    fails!(INVALID_VALUE, cuFuncSetSharedSize(affine, 1 << 20));
}
