//! Events, time-outs and timestamps.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use zluda_tests::{Case, case};

use crate::client::*;
use crate::{also_validated, spirv};

pub fn cases() -> Vec<Case> {
    let valid = [
        case!(a_wait_may_precede_its_signal),
        case!(commands_run_while_the_host_goes_on),
        case!(timestamps_follow_the_device_clock),
    ];
    let others = [
        case!(threads_share_the_device),
        case!(a_backlog_does_not_hold_the_host_for_good),
        case!(objects_in_use_stay),
        case!(bad_events_are_refused),
    ];
    also_validated(valid).chain(others).collect()
}

fn a_wait_may_precede_its_signal() {
    let consumer = Client::new();
    let producer = consumer.with_new_list();
    let (pool, [mut produced, consumed]) = consumer.events();
    let words = consumer.host_memory(&[0u32; 2]).as_mut_ptr();
    for round in 1..=3u32 {
        ze!(zeCommandListAppendMemoryCopy(
            consumer.list,
            words.add(1).cast(),
            words.cast(),
            4,
            consumed,
            1,
            &mut produced
        ));
        ze!(zeEventHostSynchronize(consumed, MILLISECOND) => ZE_RESULT_NOT_READY);
        ze!(zeCommandListAppendMemoryFill(
            producer.list,
            words.cast(),
            [round].as_ptr().cast(),
            4,
            4,
            produced,
            0,
            null_mut()
        ));
        ze!(zeEventHostSynchronize(consumed, FOREVER));
        assert_eq!(unsafe { *words.add(1) }, round);
        ze!(zeEventHostReset(consumed));
        ze!(zeCommandListAppendEventReset(producer.list, produced));
        producer.synchronize();
        ze!(zeEventQueryStatus(produced) => ZE_RESULT_NOT_READY);
    }
    ze!(zeEventDestroy(produced));
    ze!(zeEventDestroy(consumed));
    ze!(zeEventPoolDestroy(pool));
}

fn commands_run_while_the_host_goes_on() {
    let client = Client::new();
    let ((kernel, count), (_, [done])) = (client.meeting(2), client.events());
    client.launch(kernel, 1);
    ze!(zeCommandListAppendSignalEvent(client.list, done));
    while count.load(SeqCst) == 0 {
        thread::yield_now();
    }
    ze!(zeEventQueryStatus(done) => ZE_RESULT_NOT_READY);
    ze!(zeCommandListHostSynchronize(client.list, 0) => ZE_RESULT_NOT_READY);
    ze!(zeCommandListHostSynchronize(client.list, MILLISECOND) => ZE_RESULT_NOT_READY);
    count.store(2, SeqCst);
    ze!(zeCommandListHostSynchronize(client.list, FOREVER - 1));
    ze!(zeEventQueryStatus(done));
}

/// Appends pause behind a kernel that ends only after the last of them.
fn a_backlog_does_not_hold_the_host_for_good() {
    const LAUNCHES: u32 = 10_000;
    let client = Client::new();
    let ((waiting, count), words) = (client.meeting(2), client.host_memory(&[0u32; 16]));
    let adding = client.kernel(spirv::ADD, 16, words.as_ptr());
    set_argument(adding, 1, 1u32);
    client.launch(waiting, 1);
    (0..LAUNCHES).for_each(|_| client.launch(adding, 1));
    assert_eq!(words, [0; 16]);
    count.store(2, SeqCst);
    client.synchronize();
    assert_eq!(words, [LAUNCHES; 16]);
}

fn timestamps_follow_the_device_clock() {
    let client = Client::new();
    let now = || -> u64 { made!(zeDeviceGetGlobalTimestamps(client.device, &mut 0)) };
    let (stamps, (_, [mut gate])) = (client.host_memory(&[0u64; 2]), client.events());
    ze!(zeCommandListAppendWriteGlobalTimestamp(client.list, &raw mut stamps[0], null_mut(), 1, &mut gate));
    append!(zeCommandListAppendBarrier(client.list));
    append!(zeCommandListAppendWriteGlobalTimestamp(client.list, &raw mut stamps[1]));
    let before = now();
    ze!(zeEventHostSignal(gate));
    client.synchronize();
    assert!(before > 0 && [before, stamps[0], stamps[1], now()].is_sorted(), "{before} {stamps:?}");
}

fn threads_share_the_device() {
    let first = Client::new();
    let work = || {
        let client = first.with_new_list();
        let (words, (_, [done])) = (client.host_memory(&[0u32; 64]), client.events());
        let kernel = client.kernel(spirv::ADD, 16, words.as_ptr());
        set_argument(kernel, 1, 1u32);
        for round in 1..=500 {
            ze!(zeCommandListAppendLaunchKernel(client.list, kernel, &grid(4), done, 0, null_mut()));
            match round % 3 {
                0 => client.synchronize(),
                1 => ze!(zeEventHostSynchronize(done, FOREVER)),
                _ => ze!(zeEventHostSynchronize(done, FOREVER - 1)),
            }
            assert_eq!(words, [round; 64]);
            ze!(zeEventHostReset(done));
        }
        ze!(zeKernelDestroy(kernel));
        ze!(zeCommandListDestroy(client.list));
    };
    thread::scope(|scope| (0..6).for_each(|_| drop(scope.spawn(work))));
}

fn objects_in_use_stay() {
    let client = Client::new();
    let ((kernel, _), (pool, [mut gate, done])) = (client.meeting(1), client.events());
    let memory = client.device_memory(1);
    ze!(zeCommandListAppendWaitOnEvents(client.list, 1, &mut gate));
    append!(zeCommandListAppendMemoryFill(client.list, memory, [1u8].as_ptr().cast(), 1, 1));
    ze!(zeCommandListAppendLaunchKernel(client.list, kernel, &grid(1), done, 0, null_mut()));
    let destroy_all = || unsafe {
        [
            API.zeMemFree(client.context, memory),
            API.zeKernelDestroy(kernel),
            API.zeCommandListReset(client.list),
            API.zeCommandListDestroy(client.list),
            API.zeEventHostReset(done),
            API.zeEventDestroy(done),
            API.zeEventDestroy(gate),
            API.zeEventPoolDestroy(pool),
        ]
    };
    assert_eq!(destroy_all(), [ze_result_t::ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE; 8]);
    ze!(zeEventHostSignal(gate));
    ze!(zeEventHostSynchronize(done, FOREVER));
    assert_eq!(destroy_all(), [ze_result_t::ZE_RESULT_SUCCESS; 8]);
}

fn bad_events_are_refused() {
    let client = Client::new();
    let (pool, [event]) = client.events();
    for taken_or_outside in [0, 1] {
        ze!(zeEventCreate(pool, &event_at(taken_or_outside), &mut null_mut()) => ZE_RESULT_ERROR_INVALID_ARGUMENT);
    }
    ze!(zeCommandListAppendSignalEvent(Client::new().list, event) => ZE_RESULT_ERROR_INVALID_ARGUMENT);
    ze!(zeCommandListAppendWaitOnEvents(client.list, 1, &mut null_mut()) => ZE_RESULT_ERROR_INVALID_NULL_HANDLE);

    let for_device = tagged!(ze_event_pool_desc_t: ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, count: 1);
    let pool = made!(zeEventPoolCreate(client.context, &for_device, 0, null_mut()));
    let hidden = made!(zeEventCreate(pool, &event_at(0)));
    ze!(zeEventQueryStatus(hidden) => ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT);

    let unordered = tagged!(ze_command_queue_desc_t: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
    ze!(zeCommandListCreateImmediate(client.context, client.device, &unordered, &mut null_mut()) => ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
}
