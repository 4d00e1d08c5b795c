//! Stream memory operations.

use std::ptr::{null, null_mut};

use cuda_sys::driver::{CUstreamBatchMemOpType as Type, CUstreamWaitValue_flags as Test, *};

use super::graph::{instantiate, new_graph, run};
use super::support::*;
use crate::cuda::Buffer;
use crate::{Case, case, fails, get, ok};

pub fn cases() -> Vec<Case> {
    vec![
        case!(a_stream_waits_until_a_word_passes_its_test),
        case!(batches_run_in_streams_and_graphs).reports(&["keeps its context"]),
        case!(bad_operations_are_refused).reports(&[
            "multiple of 8",
            "no device allocation",
            "flush",
            "no flag",
            "256",
        ]),
    ]
}

fn operation(kind: Type, address: CUdeviceptr, value: u64) -> CUstreamBatchMemOpParams {
    let mut all = CUstreamBatchMemOpParams::default();
    all.writeValue.operation = kind;
    all.writeValue.address = address;
    all.writeValue.__bindgen_anon_1.value64 = value;
    all
}

fn a_stream_waits_until_a_word_passes_its_test() {
    let (waiter, writer, words) = (non_blocking_stream(), non_blocking_stream(), Buffer::<u64>::zeroed(2));
    let (word, seen) = (words.address, words.address + 8);
    ok!(cuCtxSynchronize());
    // The test, its value, a word that fails it and one that passes it.
    for (Test(test), value, before, after) in [
        (Test::CU_STREAM_WAIT_VALUE_GEQ, 5, 4, 6),
        (Test::CU_STREAM_WAIT_VALUE_GEQ, 1, u64::MAX, 1),
        (Test::CU_STREAM_WAIT_VALUE_EQ, 5, 6, 5),
        (Test::CU_STREAM_WAIT_VALUE_AND, 6, 9, 2),
        (Test::CU_STREAM_WAIT_VALUE_NOR, !3, 3, 1),
    ] {
        for is_wide in [false, true] {
            ok!(cuStreamWriteValue64_v2(waiter, word, before, 0));
            ok!(cuStreamSynchronize(waiter));
            match is_wide {
                true => ok!(cuStreamWaitValue64_v2(waiter, word, value, test)),
                false => ok!(cuStreamWaitValue32_v2(waiter, word, value as u32, test)),
            }
            ok!(cuMemcpyDtoDAsync_v2(seen, word, 4, waiter));
            // A wait that wrongly passes gets the time to show it.
            std::thread::sleep(std::time::Duration::from_millis(2));
            fails!(NOT_READY, cuStreamQuery(waiter));
            match is_wide {
                true => ok!(cuStreamWriteValue64_v2(writer, word, after, 0)),
                false => ok!(cuStreamWriteValue32_v2(writer, word, after as u32, 1)),
            }
            ok!(cuStreamSynchronize(waiter));
            assert_eq!(words.to_vec()[1], after);
        }
    }
}

fn batches_run_in_streams_and_graphs() {
    let (stream, words) = (blocking_stream(), pinned(4));
    let at = |index: u64| address(words) + 4 * index;
    let mut batch = [
        operation(Type::CU_STREAM_MEM_OP_WRITE_VALUE_32, at(0), 7),
        operation(Type::CU_STREAM_MEM_OP_BARRIER, 0, 0),
        operation(Type::CU_STREAM_MEM_OP_WAIT_VALUE_32, at(0), 7),
        operation(Type::CU_STREAM_MEM_OP_WRITE_VALUE_64, at(2), 2 << 32 | 1),
    ];
    ok!(cuStreamBatchMemOp(stream, 4, batch.as_mut_ptr(), 0));
    ok!(cuStreamWriteValue32(stream, at(1), 3, 0));
    ok!(cuStreamWaitValue32(stream, at(1), 3, 0));
    ok!(cuStreamWaitValue64(stream, at(2), 1 << 32, 0));
    ok!(cuStreamSynchronize(stream));
    assert_eq!(words, [7, 3, 1, 2]);

    ok!(cuStreamBeginCapture_v2(stream, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL));
    ok!(cuStreamWriteValue64(stream, at(2), 5, 0));
    let captured = get!(|graph| cuStreamEndCapture(stream, graph));
    let mut found = get!(|found| cuGraphBatchMemOpNodeGetParams(
        get!(|node| cuGraphGetNodes(captured, node, &mut 1)),
        found
    ));
    let graph = new_graph();
    let node = get!(|node| cuGraphAddBatchMemOpNode(node, graph, null(), 0, &found));
    let exec = instantiate(graph);
    assert_eq!(words, [7, 3, 1, 2]);
    run(exec);
    found.paramArray = &mut batch[3];
    batch[3].writeValue.address = at(0);
    ok!(cuGraphExecBatchMemOpNodeSetParams(exec, node, &found));
    run(exec);
    assert_eq!(words, [1, 2, 5, 0]);

    found.paramArray = batch.as_mut_ptr();
    fails!(INVALID_VALUE, cuGraphExecBatchMemOpNodeSetParams(exec, node, &found));
    ok!(cuGraphBatchMemOpNodeSetParams(node, &found));
    run(instantiate(graph));
    assert_eq!(words, [7, 2, 5, 0]);
}

fn bad_operations_are_refused() {
    let words = Buffer::<u32>::zeroed(4);
    fails!(INVALID_VALUE, cuStreamWriteValue64_v2(null_mut(), words.address + 4, 1, 0));
    fails!(INVALID_VALUE, cuStreamWaitValue32_v2(null_mut(), 64, 1, 0));
    fails!(
        NOT_SUPPORTED,
        cuStreamWaitValue32_v2(null_mut(), words.address, 0, Test::CU_STREAM_WAIT_VALUE_FLUSH.0)
    );
    fails!(INVALID_VALUE, cuStreamWriteValue32_v2(null_mut(), words.address, 1, 2));
    let mut batch = [operation(Type::CU_STREAM_MEM_OP_WRITE_VALUE_32, words.address, 1); 256];
    fails!(INVALID_VALUE, cuStreamBatchMemOp_v2(null_mut(), 256, batch.as_mut_ptr(), 0));
    fails!(INVALID_VALUE, cuStreamBatchMemOp_v2(null_mut(), 1, null_mut(), 0));
    assert_eq!(words.to_vec(), [0; 4]);
}
