//! Gives the program its signal handlers back after the runtime's LLVM has installed its own.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::path::Path;
use std::{mem, ptr};

use super::library_at;

const STANDARD_SIGNALS: Range<c_int> = 1..32;

/// Runs `work`, and then undoes what libraries in `folder` did to the signal handlers and to this
/// thread's alternate stack. A handler that another thread installs meanwhile stays.
pub fn preserving<T>(folder: &Path, work: impl FnOnce() -> T) -> T {
    let actions: Vec<_> = STANDARD_SIGNALS.map(|signal| (signal, action(signal))).collect();
    let stack = alternate_stack();
    let result = work();
    for (signal, before) in actions {
        let handler = action(signal).sa_sigaction;
        if handler != before.sa_sigaction
            && library_at(handler as *const c_void).is_some_and(|library| library.parent() == Some(folder))
        {
            // SAFETY: the program itself had installed this action.
            unsafe { libc::sigaction(signal, &before, ptr::null_mut()) };
        }
    }
    if alternate_stack().ss_sp != stack.ss_sp {
        // SAFETY: this was the thread's alternate stack, or the lack of one, when the call began.
        unsafe { libc::sigaltstack(&stack, ptr::null_mut()) };
    }
    result
}

/// Runs `work` with all signals but faults blocked. The threads that it starts inherit that, and so
/// take no signal that the program means for its own threads.
pub fn blocking<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: zero is a valid signal set, and the calls touch only the two sets and this thread's mask.
    unsafe {
        let (mut blocked, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut blocked);
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP] {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        result
    }
}

fn action(signal: c_int) -> libc::sigaction {
    // SAFETY: zero is a valid `sigaction`, and the call only fills it in.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action
    }
}

fn alternate_stack() -> libc::stack_t {
    let mut stack = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: 0, ss_size: 0 };
    // SAFETY: the call only fills in `stack`.
    unsafe { libc::sigaltstack(ptr::null(), &mut stack) };
    stack
}
