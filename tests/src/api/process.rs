//! Living in somebody else's process: threads, signals, fork and exit.

use std::ptr::{null, null_mut};
use std::{fs, thread};

use cuda_sys::driver::*;

use super::support::*;
use crate::cuda::{Buffer, context};
use crate::{Case, case, cu, fails, get, ok};

pub fn cases() -> Vec<Case> {
    vec![
        // This check of the validation layer keeps its tables without a lock. Its other checks stay on.
        case!(threads_share_a_context).env("ZE_ENABLE_HANDLE_LIFETIME", "0"),
        case!(threads_make_and_destroy_contexts).env("ZE_ENABLE_HANDLE_LIFETIME", "0"),
        case!(a_small_stack_is_enough),
        case!(loading_starts_no_thread).prints(""),
        case!(signal_handlers_stay_the_programs),
        case!(a_forked_child_gets_errors),
        case!(calls_work_in_thread_destructors).prints("ran\nran\n"),
        case!(calls_during_exit_are_safe).prints("ran\nrefused\n"),
        case!(exit_does_not_wait),
    ]
}

fn in_threads(count: u32, work: impl Fn(u32) + Sync) {
    let work = &work;
    thread::scope(|scope| (0..count).for_each(|index| drop(scope.spawn(move || work(index)))));
}

fn threads_share_a_context() {
    let affine = kernel("affine");
    in_threads(8, |index| {
        let stream =
            [null_mut(), CU_STREAM_PER_THREAD, blocking_stream(), non_blocking_stream()][index as usize % 4];
        for round in 0..20 {
            let (values, event) = (Buffer::from_slice(&[round; 64]), event());
            affine.on(stream).launch(2, 32, &[&values, &100u32, &index]);
            host_function(stream, || {});
            affine.on(stream).launch(32, 2, &[&values, &1u32, &1u32]);
            ok!(cuEventRecord(event, stream));
            ok!(cuEventSynchronize(event));
            ok!(cuEventDestroy_v2(event));
            assert_eq!(values.to_vec(), [round * 100 + index + 1; 64]);
        }
    });
}

fn threads_make_and_destroy_contexts() {
    in_threads(4, |_| {
        ok!(cuInit(0));
        for _ in 0..3 {
            let context = get!(|context| cuCtxCreate_v2(context, 0, 0));
            assert_runs(kernel("affine").on(blocking_stream()));
            ok!(cuCtxDestroy_v2(context));
        }
    });
}

fn a_small_stack_is_enough() {
    context();
    let small = thread::Builder::new().stack_size(128 << 10);
    small.spawn(|| assert_runs(kernel("affine"))).unwrap().join().unwrap();
}

fn loading_starts_no_thread() {
    get!(|version| cuDriverGetVersion(version));
    assert_eq!(fs::read_dir("/proc/self/task").unwrap().count(), 1);
}

fn signal_handlers_stay_the_programs() {
    extern "C" fn own(_signal: i32) {}
    let handlers = || {
        (1..libc::SIGRTMIN().min(32)).map(|signal| {
            // SAFETY: a zeroed `sigaction` is valid, and the call only fills it in.
            unsafe {
                let mut action = std::mem::zeroed::<libc::sigaction>();
                libc::sigaction(signal, null(), &mut action);
                action.sa_sigaction
            }
        })
    };
    for signal in [libc::SIGINT, libc::SIGSEGV, libc::SIGFPE, libc::SIGUSR1] {
        // SAFETY: the handler does nothing.
        unsafe { libc::signal(signal, own as *const () as usize) };
    }
    let before: Vec<_> = handlers().collect();
    assert_runs(kernel("affine"));
    assert_eq!(handlers().collect::<Vec<_>>(), before);
}

fn a_forked_child_gets_errors() {
    let affine = kernel("affine");
    assert_runs(affine);
    let mut status = -1;
    // SAFETY: the child makes only calls that must fail at once, and leaves without running destructors.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(
                [cu!(cuInit(0)), cu!(cuCtxSynchronize())].map(|status| status.0 as i32).iter().sum(),
            ),
            child => libc::waitpid(child, &mut status, 0),
        }
    };
    assert_eq!(libc::WEXITSTATUS(status), 2 * CUresult::CUDA_ERROR_NOT_INITIALIZED.0 as i32);
    assert_runs(affine);
}

extern "C" fn use_the_device() {
    let value = Buffer::<u32>::zeroed(1);
    ok!(cuMemsetD32Async(value.address, 7, 1, CU_STREAM_PER_THREAD));
    assert_eq!(value.to_vec(), [7]);
    println!("ran");
}

fn calls_work_in_thread_destructors() {
    struct Late;
    impl Drop for Late {
        fn drop(&mut self) {
            use_the_device();
        }
    }
    thread_local!(static LATE: Late = const { Late });
    // It is made first, so it is dropped after any thread-local of the driver.
    let work = || {
        LATE.with(|_| context());
        ok!(cuStreamSynchronize(CU_STREAM_PER_THREAD));
    };
    thread::spawn(work).join().unwrap();
    work();
}

fn calls_during_exit_are_safe() {
    extern "C" fn after_the_driver() {
        fails!(DEINITIALIZED, cuMemAlloc_v2(&mut 0, 4));
        fails!(DEINITIALIZED, cuStreamSynchronize(null_mut()));
        fails!(DEINITIALIZED, cuDevicePrimaryCtxRelease_v2(0));
        println!("refused");
    }
    // SAFETY: the handlers are functions of this program.
    unsafe {
        libc::atexit(after_the_driver);
        context();
        libc::atexit(use_the_device);
    }
    assert_runs(kernel("affine"));
}

fn exit_does_not_wait() {
    let (flag, stream) = (pinned(1), non_blocking_stream());
    kernel("await").launch(1, 1, &[&address(flag)]);
    host_function(null_mut(), || panic!("the kernel never ends"));
    std::mem::forget(gate(stream));
    fails!(NOT_READY, cuStreamQuery(null_mut()));
}
