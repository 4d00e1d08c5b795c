//! Which threads may run the OpenCL runtime's code. It compiles on its caller's stack, and puts
//! work-groups of up to 8 MiB there without asking how large that stack is.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::mpsc;
use std::{io, panic, ptr, thread};

use parking_lot::Mutex;

use super::signals;
use crate::error::{Error, Result, error};

const OWN_STACK_BYTES: usize = 16 << 20;
const COMPILER_STACK_BYTES: usize = 6 << 20;

/// A thread's stack. It has a destructor so that it becomes unreachable along with the runtime's
/// own thread-locals.
struct Stack(Box<Range<usize>>);

thread_local!(static STACK: Stack = Stack(Box::new(stack_bounds().unwrap_or(0..0))));

fn stack_bounds() -> Option<Range<usize>> {
    let mut attributes = MaybeUninit::uninit();
    let (mut bottom, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only once they are initialised.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut bottom, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    Some(bottom.addr()..bottom.addr() + size)
}

/// The stack that this thread can lend to the runtime: none on a coroutine's stack, or in the
/// thread's last destructors.
pub fn spare_stack() -> usize {
    let marker = 0u8;
    let here = (&raw const marker).addr();
    STACK.try_with(|Stack(bounds)| if bounds.contains(&here) { here - bounds.start } else { 0 }).unwrap_or(0)
}

type Job = Box<dyn FnOnce() + Send>;

/// The runtime keeps some memory for each thread that it has ever seen, so ours wait here for more work.
static IDLE: Mutex<Vec<mpsc::Sender<Job>>> = Mutex::new(Vec::new());
const MOST_IDLE: usize = 64;

/// Runs `work` on a thread with enough stack for any kernel.
pub fn spawn(work: impl FnOnce() + Send + 'static) -> Result {
    let idle = IDLE.lock().pop();
    match idle {
        Some(thread) => {
            thread.send(Box::new(work)).map_err(|cause| no_thread(io::Error::other(cause.to_string())))
        }
        None => signals::blocking(|| builder().spawn(|| serve(Box::new(work)))).map(drop).map_err(no_thread),
    }
}

fn serve(first: Job) {
    let (own, jobs) = mpsc::channel();
    for job in [first].into_iter().chain(jobs) {
        job();
        let mut idle = IDLE.lock();
        if idle.len() == MOST_IDLE {
            return;
        }
        idle.push(own.clone());
    }
}

/// Runs `work` on this thread if its stack suits a compiler, and on another if not.
pub fn with_large_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    if spare_stack() >= COMPILER_STACK_BYTES {
        return work();
    }
    thread::scope(|scope| {
        let thread = signals::blocking(|| builder().spawn_scoped(scope, work)).map_err(no_thread)?;
        thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}

fn builder() -> thread::Builder {
    thread::Builder::new().name("ze_cpu".into()).stack_size(OWN_STACK_BYTES)
}

fn no_thread(cause: io::Error) -> Error {
    error!(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, "cannot start a thread: {cause}")
}
