//! Lets the child of a `fork` get past the runtime's static destructors.
//!
//! They take locks that a thread of the parent may have held at the `fork`, and no exit handler can be removed. So a
//! timer runs while they do, and calls `exit` anew if one is stuck. glibc then goes on with the next handler.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicPtr};
use std::{mem, process, ptr};

use super::exit::register;

/// They need about a hundredth of this.
const PATIENCE: libc::timespec = libc::timespec { tv_sec: 1, tv_nsec: 0 };

/// glibc gives the first timer the number zero.
const NO_TIMER: *mut c_void = ptr::without_provenance_mut(usize::MAX);
static TIMER: AtomicPtr<c_void> = AtomicPtr::new(NO_TIMER);
static STATUS: AtomicI32 = AtomicI32::new(0);

/// Runs `start`, and times the exit handlers that it registers. Handlers run last to first.
pub fn timing_destructors<T>(start: impl FnOnce() -> T) -> T {
    register(stop_timer, 0);
    let started = start();
    register(start_timer, process::id() as usize);
    started
}

extern "C" fn start_timer(status: c_int, owner: usize) {
    if owner == process::id() as usize {
        return;
    }
    STATUS.store(status, SeqCst);
    let signal = libc::SIGRTMAX();
    // SAFETY: zero is valid for each structure, and the process is ending, so it can lend us a signal.
    unsafe {
        let (mut action, mut event): (libc::sigaction, libc::sigevent) = mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (skip_destructor as *const () as usize, libc::SA_NODEFER);
        libc::sigaction(signal, &action, ptr::null_mut());
        let mut only_ours = mem::zeroed();
        libc::sigaddset(&mut only_ours, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &only_ours, ptr::null_mut());

        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, signal);
        event.sigev_notify_thread_id = libc::gettid();
        if libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, TIMER.as_ptr()) == 0 {
            let repeating = libc::itimerspec { it_interval: PATIENCE, it_value: PATIENCE };
            libc::timer_settime(TIMER.load(SeqCst), 0, &repeating, ptr::null_mut());
        }
    }
}

extern "C" fn skip_destructor(_: c_int) {
    // SAFETY: the thread is stuck in the runtime's own code, which it never returns to.
    unsafe { libc::exit(STATUS.load(SeqCst)) }
}

extern "C" fn stop_timer(_: c_int, _: usize) {
    let timer = TIMER.load(SeqCst);
    if timer != NO_TIMER {
        // SAFETY: `start_timer` made it.
        unsafe { libc::timer_delete(timer) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    extern "C" fn stuck(_: c_int, _: usize) {
        loop {
            std::thread::sleep(std::time::Duration::MAX);
        }
    }

    /// The program's own, which takes longer than the timer would allow.
    extern "C" fn slow(status: c_int, _: usize) {
        std::thread::sleep(std::time::Duration::from_millis(1500));
        // SAFETY: it ends a child.
        unsafe { libc::_exit(status + 1) }
    }

    fn status_of(child: impl FnOnce() -> c_int) -> c_int {
        let mut status = 0;
        // SAFETY: the child only registers handlers, forks and exits.
        unsafe {
            match libc::fork() {
                0 => {
                    libc::alarm(60);
                    libc::_exit(child())
                }
                id => libc::waitpid(id, &mut status, 0),
            }
        };
        libc::WEXITSTATUS(status)
    }

    #[test]
    fn a_child_skips_stuck_destructors_and_runs_the_programs() {
        let status = status_of(|| {
            register(slow, 0);
            timing_destructors(|| (0..2).for_each(|_| register(stuck, 0)));
            // SAFETY: it ends a child.
            status_of(|| unsafe { libc::exit(7) })
        });
        assert_eq!(status, 8);
    }
}
