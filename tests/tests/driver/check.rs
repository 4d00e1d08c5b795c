//! `ZLUDA_CHECK=1`. Each case goes to the very edge of some memory, and then one step further.

use cuda_sys::driver::*;
use zluda_tests::api::managed::managed;
use zluda_tests::api::memory::on_device;
use zluda_tests::api::pool::properties;
use zluda_tests::api::support::*;
use zluda_tests::cuda::{Buffer, Kernel, Module, Parameter, context};
use zluda_tests::{Case, Setup, api, case, conformance, fails, get, ok};

const STRAY: &str = include_str!("../../programs/driver/stray.ptx");
/// Cases that use memory which is no allocation.
const RIGHT_PROGRAMS: [&str; 4] = [
    "address::parameters",
    "address::pointers_of_every_space_survive_memory",
    "special::time_passes",
    "read_only_loads_do_not_see_the_kernels_own_stores",
];
const PAST_THE_END: &[&str] =
    &["`load_byte`…reads 1 bytes…0 bytes past the end of the allocation of 4096 bytes"];
const NO_BLOCK: &[&str] = &["`store_heap`…is in no live block of the heap"];

pub fn cases() -> Vec<Case> {
    let cases = [
        case!(one_element_too_many).reports(&[
            "kernel `store`, thread [31, 0, 0] of block [3, 0, 0], writes 4 bytes at address 0x…, which is 0 bytes \
             past the end of the allocation of 508 bytes at 0x…; at stray.cu:12",
        ]),
        case!(before_the_start).reports(&["updates 4 bytes…4 bytes before…at atomics.h:7, called from stray.cu:30"]),
        case!(a_vector_over_the_end)
            .reports(&["reads 16 bytes…runs over the end…:27: `ld.global.v4.u32`"]),
        case!(a_misaligned_vector).reports(&["reads 16 bytes…is misaligned"]),
        case!(a_null_pointer).reports(&["address 0x0, which is in no allocation"]),
        case!(freed_memory).reports(&["`add`…updates"]),
        case!(pinned_memory).reports(PAST_THE_END),
        case!(managed_memory).reports(PAST_THE_END),
        case!(neighbours_in_a_pool).reports(PAST_THE_END),
        case!(neighbours_in_a_full_pool).reports(&["0 bytes past the end of the allocation of 1048576 bytes"]),
        case!(a_graphs_allocation).reports(&["0 bytes past the end of the allocation of 100 bytes"]),
        case!(neighbouring_variables).reports(&["0 bytes past the end of the variable `first` of 40 bytes"]),
        case!(a_block_of_the_heap).reports(NO_BLOCK),
        case!(a_freed_block_of_the_heap).reports(NO_BLOCK),
        case!(a_launch_that_waits_may_use_what_its_stream_frees_later),
        case!(a_partial_copy).reports(&["reads 7 bytes…runs over the end"]),
        case!(static_shared_memory).reports(&["offset 40 of shared memory"]),
        case!(dynamic_shared_memory).reports(&["`store_dynamic`…of shared memory"]),
        case!(local_memory).reports(&["offset 40 of local memory"]),
    ];
    let others = conformance::cases().into_iter().map(|case| case.test).chain(api::cases());
    let right = others.filter(|case| RIGHT_PROGRAMS.iter().any(|name| case.name().ends_with(name)));
    cases.into_iter().chain(right).map(|case| case.env("ZLUDA_CHECK", "1")).collect()
}

pub fn dry_runs() -> Vec<Case> {
    let case = case!(checked_kernels_compile).env("ZLUDA_CHECK", "1");
    ["dg2", "bmg"].map(|family| case.under(Setup::DryRun(family))).into()
}

fn stray(name: &str) -> Kernel {
    Module::load(STRAY).kernel(name)
}

#[track_caller]
fn assert_edge(kernel: Kernel, inside: &[&dyn Parameter], outside: &[&dyn Parameter]) {
    kernel.run(1, 1, inside);
    kernel.launch(1, 1, outside);
    fails!(ILLEGAL_ADDRESS, cuCtxSynchronize());
}

fn one_element_too_many() {
    let (store, enough, too_few) = (stray("store"), Buffer::<u32>::zeroed(128), Buffer::<u32>::zeroed(127));
    store.run(4, 32, &[&enough]);
    assert_eq!(enough.to_vec(), Vec::from_iter(0..128));
    store.launch(4, 32, &[&too_few]);
    fails!(ILLEGAL_ADDRESS, cuCtxSynchronize());
    fails!(ILLEGAL_ADDRESS, cuMemAlloc_v2(&mut 0, 4));

    drop((enough, too_few));
    ok!(cuDevicePrimaryCtxReset_v2(0));
    get!(|context| cuDevicePrimaryCtxRetain(context, 0));
    assert_runs(kernel("affine"));
}

fn before_the_start() {
    let word = Buffer::<u32>::zeroed(1);
    assert_edge(stray("add"), &[&word], &[&(word.address - 4)]);
}

fn a_vector_over_the_end() {
    let words = Buffer::<u32>::zeroed(7);
    assert_edge(stray("load_vector"), &[&words], &[&(words.address + 16)]);
}

fn a_misaligned_vector() {
    let words = Buffer::<u32>::zeroed(8);
    stray("load_vector").launch(1, 1, &[&(words.address + 8)]);
    fails!(MISALIGNED_ADDRESS, cuCtxSynchronize());
}

fn a_null_pointer() {
    stray("add").launch(1, 64, &[&0u64]);
    fails!(ILLEGAL_ADDRESS, cuCtxSynchronize());
}

fn freed_memory() {
    let (add, word) = (stray("add"), Buffer::<u32>::zeroed(1));
    add.run(1, 1, &[&word]);
    let address = word.address;
    drop(word);
    add.launch(1, 1, &[&address]);
    fails!(ILLEGAL_ADDRESS, cuCtxSynchronize());
}

/// Whichever of two allocations of 4096 bytes comes first must not lead into the other.
fn assert_apart(mut allocate: impl FnMut() -> CUdeviceptr) {
    context();
    let start = allocate().min(allocate());
    assert_edge(stray("load_byte"), &[&(start + 4095)], &[&(start + 4096)]);
}

fn pinned_memory() {
    assert_apart(|| address(pinned(1024)));
}

fn managed_memory() {
    assert_apart(|| managed(4096));
}

fn neighbours_in_a_pool() {
    assert_apart(|| get!(|address| cuMemAllocAsync(address, 4096, std::ptr::null_mut())));
}

fn neighbours_in_a_full_pool() {
    const HALF: u64 = 1 << 20;
    let pool = get!(|pool| cuMemPoolCreate(
        pool,
        &CUmemPoolProps { maxSize: 2 * HALF as usize, ..properties(on_device(0)) }
    ));
    let allocate =
        || get!(|address| cuMemAllocFromPoolAsync(address, HALF as usize, pool, std::ptr::null_mut()));
    let end = allocate().min(allocate()) + HALF;
    fails!(OUT_OF_MEMORY, cuMemAllocFromPoolAsync(&mut 0, 1, pool, std::ptr::null_mut()));
    assert_edge(stray("load_byte"), &[&(end - 1)], &[&end]);
}

fn a_graphs_allocation() {
    let stream = blocking_stream();
    ok!(cuStreamBeginCapture_v2(stream, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL));
    let start = get!(|address| cuMemAllocAsync(address, 100, stream));
    let graph = get!(|graph| cuStreamEndCapture(stream, graph));
    ok!(cuGraphLaunch(get!(|exec| cuGraphInstantiateWithFlags(exec, graph, 0)), stream));
    assert_edge(stray("load_byte"), &[&(start + 99)], &[&(start + 100)]);
}

fn neighbouring_variables() {
    assert_edge(stray("store_variable"), &[&36u64], &[&40u64]);
}

fn a_block_of_the_heap() {
    assert_edge(stray("store_heap"), &[&16u64, &0u32], &[&20u64, &0u32]);
}

fn a_freed_block_of_the_heap() {
    assert_edge(stray("store_heap"), &[&0u64, &0u32], &[&0u64, &1u32]);
}

fn a_launch_that_waits_may_use_what_its_stream_frees_later() {
    let stream = blocking_stream();
    let (word, held) = (get!(|address| cuMemAllocAsync(address, 4, stream)), gate(stream));
    stray("add").on(stream).launch(1, 1, &[&word]);
    ok!(cuMemFreeAsync(word, stream));
    drop(held);
    ok!(cuStreamSynchronize(stream));
}

fn a_partial_copy() {
    let (copy, bytes) = (stray("copy_prefix"), Buffer::<u8>::zeroed(6));
    copy.run(1, 1, &[&0u64, &0u32]);
    assert_edge(copy, &[&bytes, &6u32], &[&bytes, &7u32]);
}

fn static_shared_memory() {
    assert_edge(stray("store_shared"), &[&36u32], &[&40u32]);
}

fn dynamic_shared_memory() {
    assert_edge(stray("store_dynamic").shared(100), &[&96u64], &[&100u64]);
}

fn local_memory() {
    assert_edge(stray("store_local"), &[&36u64], &[&40u64]);
}

fn checked_kernels_compile() {
    stray("store").run(4, 32, &[&Buffer::<u32>::zeroed(128)]);
    stray("store_local").run(1, 1, &[&0u64]);
}
