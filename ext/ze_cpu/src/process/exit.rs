//! Keeps threads out of the OpenCL runtime while `exit` takes it apart.
//!
//! The runtime registers destructors when it starts, and more during builds. Exit handlers run in
//! reverse order, so one that we register after either runs before those destructors, and closes a
//! [`Gate`]. Whatever does not need the runtime keeps working to the end.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicUsize};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::error::{Result, ensure};

/// Guards every call into the runtime.
pub static RUNTIME: Gate = Gate::new();
/// Also guards builds from SPIR-V.
static COMPILER: Gate = Gate::new();

static FINISHED_BUILDS: AtomicUsize = AtomicUsize::new(0);
thread_local!(static IS_BUILDING: Cell<bool> = const { Cell::new(false) });
/// The process that started the runtime. The child of a `fork` has none of its threads.
static OWNER: AtomicU32 = AtomicU32::new(0);
static EXIT_STATUS: AtomicI32 = AtomicI32::new(0);

/// Time for a call to leave the runtime, or to get as far as the kernel's own code, which needs
/// nothing that the destructors remove.
const GRACE: Duration = Duration::from_millis(100);

pub struct Gate {
    closed: AtomicBool,
    inside: AtomicUsize,
}

/// Proof that a thread is inside a gate.
pub struct Pass(&'static Gate);

impl Gate {
    const fn new() -> Self {
        Self { closed: AtomicBool::new(false), inside: AtomicUsize::new(0) }
    }

    pub fn enter(&'static self) -> Result<Pass> {
        self.check()?;
        self.inside.fetch_add(1, SeqCst);
        let pass = Pass(self);
        self.check().map(|()| pass)
    }

    pub fn check(&self) -> Result {
        ensure!(
            !self.closed.load(SeqCst),
            ZE_RESULT_ERROR_UNINITIALIZED,
            "the process is exiting, and the OpenCL runtime has shut down"
        );
        Ok(())
    }

    fn is_busy(&self) -> bool {
        self.inside.load(SeqCst) > 0
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.0.inside.fetch_sub(1, SeqCst);
    }
}

/// To be called once the runtime has started.
pub fn watch() {
    OWNER.store(std::process::id(), SeqCst);
    register(close_runtime, 0);
    BUILD_WAITER.try_with(|_| ()).ok();
}

/// Runs a build from SPIR-V, which exit waits for.
pub fn compile<T>(build: impl FnOnce() -> T) -> Result<T> {
    let _pass = COMPILER.enter()?;
    IS_BUILDING.set(true);
    let result = build();
    IS_BUILDING.set(false);
    register(close_compiler, 0);
    FINISHED_BUILDS.fetch_add(1, SeqCst);
    Ok(result)
}

type Handler = extern "C" fn(c_int, usize);

/// The handler gets the exit status and `argument`.
pub(super) fn register(handler: Handler, argument: usize) {
    unsafe extern "C" {
        fn on_exit(handler: Handler, argument: usize) -> c_int;
    }
    // SAFETY: this library is never unloaded, so the handler stays valid.
    unsafe { on_exit(handler, argument) };
}

extern "C" fn close_compiler(_: c_int, _: usize) {
    COMPILER.closed.store(true, SeqCst);
    wait_while(must_wait_for_build);
}

extern "C" fn close_runtime(status: c_int, argument: usize) {
    close_compiler(status, argument);
    EXIT_STATUS.store(status, SeqCst);
    RUNTIME.closed.store(true, SeqCst);
    let start = Instant::now();
    wait_while(|| RUNTIME.is_busy() && start.elapsed() < GRACE);
}

/// The compiler can itself call `exit`, and its own build then never ends.
fn must_wait_for_build() -> bool {
    COMPILER.is_busy() && !IS_BUILDING.get()
}

fn is_forked() -> bool {
    OWNER.load(SeqCst) != std::process::id()
}

fn wait_while(condition: impl Fn() -> bool) {
    while !is_forked() && condition() {
        sleep(Duration::from_micros(500));
    }
}

/// No handler precedes the destructors that an unfinished build has registered, but the exiting
/// thread's thread-locals do. This one waits until that build has registered its handler.
struct BuildWaiter;

thread_local!(static BUILD_WAITER: BuildWaiter = const { BuildWaiter });

impl Drop for BuildWaiter {
    fn drop(&mut self) {
        let finished = FINISHED_BUILDS.load(SeqCst);
        wait_while(|| must_wait_for_build() && FINISHED_BUILDS.load(SeqCst) == finished);
    }
}

/// The runtime's finaliser waits for its kernels, for ever if one spins, and in the child of a `fork` for locks
/// that no thread will release. Ours runs before it, since we were loaded first, and after the program's exit
/// handlers and static destructors.
#[used]
#[unsafe(link_section = ".fini_array")]
static FINALISER: extern "C" fn() = abandon_running_kernels;

extern "C" fn abandon_running_kernels() {
    if RUNTIME.closed.load(SeqCst) && (RUNTIME.is_busy() || is_forked()) {
        // SAFETY: these are the last two steps of `exit` itself.
        unsafe {
            libc::fflush(ptr::null_mut());
            libc::_exit(EXIT_STATUS.load(SeqCst));
        }
    }
}
