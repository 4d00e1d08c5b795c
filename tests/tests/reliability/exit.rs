//! `exit` from a thread other than the main one, while a driver's compiler is at work.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{process, thread};

use level_zero_sys::ze_result_t;
use zluda_tests::cuda::context;
use zluda_tests::{Case, case};

use crate::interposer::{self, Call};
use crate::support::{affine, assert_runs};

pub fn cases() -> Vec<Case> {
    [
        case!(it_waits_for_a_first_build),
        case!(the_end_of_a_thread_does_not_wait),
        case!(a_compiler_can_call_it),
    ]
    .map(|case| case.env("XDG_CACHE_HOME", "/dev/null"))
    .into()
}

static BUILDING: AtomicBool = AtomicBool::new(false);
static STALLED: AtomicBool = AtomicBool::new(true);

fn wait_until(flag: &AtomicBool, value: bool) {
    while flag.load(Ordering::SeqCst) != value {
        thread::sleep(Duration::from_millis(1));
    }
}

/// Like a compiler that makes a static object on first use.
fn stall_builds(call: &Call) -> ze_result_t {
    extern "C" fn destroy_compiler() {
        assert!(!BUILDING.load(Ordering::SeqCst), "the compiler was destroyed during a build");
    }
    if call.name != "zeModuleCreate" {
        return call.forward();
    }
    // SAFETY: the handler is a function of this program.
    unsafe { libc::atexit(destroy_compiler) };
    BUILDING.store(true, Ordering::SeqCst);
    wait_until(&STALLED, false);
    let result = call.forward();
    BUILDING.store(false, Ordering::SeqCst);
    result
}

fn it_waits_for_a_first_build() {
    interposer::install(stall_builds);
    let kernel = affine();
    thread::spawn(|| {
        context();
        wait_until(&BUILDING, true);
        STALLED.store(false, Ordering::SeqCst);
        process::exit(0)
    });
    kernel.try_launch(1, 1, &[&zluda_tests::cuda::Buffer::<u32>::zeroed(1), &0u32, &0u32]);
    loop {
        thread::park();
    }
}

fn a_compiler_can_call_it() {
    interposer::install(|call| if call.name == "zeModuleCreate" { process::exit(0) } else { call.forward() });
    assert_runs(affine());
    unreachable!();
}

fn the_end_of_a_thread_does_not_wait() {
    interposer::install(stall_builds);
    let launcher = thread::spawn(|| assert_runs(affine()));
    wait_until(&BUILDING, true);
    thread::spawn(|| _ = context()).join().unwrap();
    STALLED.store(false, Ordering::SeqCst);
    launcher.join().unwrap();
}
