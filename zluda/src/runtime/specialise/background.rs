//! One thread for work that the program has not asked for, and so must never notice.
//!
//! `exit` destroys a driver's compiler, and `fork` copies its locks. So both wait while the thread is in the driver,
//! and keep it from going in again. Neither waits for our own compiler, or for jobs that are queued.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use parking_lot::{Mutex, ReentrantMutex};

use crate::error::Result;
use crate::os;
use crate::runtime::{compile, platform};

type Job = Box<dyn FnOnce() + Send>;

/// `Some` for as long as there is a thread.
static JOBS: Mutex<Option<VecDeque<Job>>> = Mutex::new(None);
/// It is reentrant because a driver may itself fork.
static IN_DRIVER: ReentrantMutex<()> = ReentrantMutex::new(());
/// How many exits and forks are under way.
static PAUSES: AtomicUsize = AtomicUsize::new(0);

/// Runs a job after the earlier ones, or never if no thread can be started.
pub fn spawn(job: impl FnOnce() + Send + 'static) {
    static HANDLERS: Once = Once::new();
    HANDLERS.call_once(|| os::around_fork(pause, resume));

    let mut jobs = JOBS.lock();
    if jobs.is_some() || os::without_signals(|| compile::large_thread().spawn(work)).is_ok() {
        jobs.get_or_insert_default().push_back(Box::new(job));
    }
}

fn work() {
    let next = || {
        let mut jobs = JOBS.lock();
        jobs.take_if(|queued| queued.is_empty());
        jobs.as_mut()?.pop_front()
    };
    while let Some(job) = next() {
        let _ = catch_unwind(AssertUnwindSafe(job));
    }
}

/// Drops what may own objects of the driver, or leaks it during exit.
pub fn release<T>(objects: T) {
    let objects = ManuallyDrop::new(objects);
    let _ = in_driver(|| {
        drop(ManuallyDrop::into_inner(objects));
        Ok(())
    });
}

/// Runs a step of a job that calls the driver.
pub fn in_driver(step: impl FnOnce() -> Result) -> Result {
    loop {
        let inside = IN_DRIVER.lock();
        if PAUSES.load(Ordering::SeqCst) == 0 {
            return platform::delay_exit().and_then(|_alive| step());
        }
        drop(inside);
        platform::check_alive()?;
        thread::sleep(Duration::from_millis(5));
    }
}

pub extern "C" fn pause() {
    PAUSES.fetch_add(1, Ordering::SeqCst);
    // A child has no thread that could unlock.
    if !platform::is_forked() {
        drop(IN_DRIVER.lock());
    }
}

extern "C" fn resume() {
    PAUSES.fetch_sub(1, Ordering::SeqCst);
}
