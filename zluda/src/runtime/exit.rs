//! Keeps `exit` from destroying a driver's compiler in the middle of a build.
//!
//! A build registers destructors as it goes, and no exit handler precedes those. The exiting thread's
//! thread-locals do, so every thread that calls us gets one that waits.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::RwLock;

use super::platform;
use super::specialise::background;
use crate::os;
use crate::ze::Format;

/// Read-locked by each build.
static BUILDS: RwLock<()> = RwLock::new(());
static HAS_LOADED: AtomicBool = AtomicBool::new(false);

struct Watch;

thread_local! {
    static WATCH: Watch = const { Watch };
    static IS_BUILDING: Cell<bool> = const { Cell::new(false) };
}

impl Drop for Watch {
    fn drop(&mut self) {
        // A child has no thread that could unlock.
        if !platform::is_forked() && (os::is_main_thread() || os::is_in_exit()) {
            background::pause();
            drop(BUILDS.write());
        }
    }
}

#[inline]
pub extern "C" fn watch_this_thread() {
    let _ = WATCH.try_with(|_| ());
}

/// The main thread may never call us, so it gets its watch when it loads the library.
#[used]
// SAFETY: the section holds pointers to functions that need no arguments.
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = watch_this_thread;

/// Runs a call of the driver's compiler.
pub fn guard_build<T>(format: Format, build: impl FnOnce() -> T) -> T {
    let _building = BUILDS.read();
    IS_BUILDING.set(true);
    let built = build();
    IS_BUILDING.set(false);
    // Exit handlers run last to first, so this one precedes the build's destructors.
    // A handler cannot be removed, and loading machine code brings no more destructors after the first time.
    if matches!(format, Format::SpirV) || !HAS_LOADED.swap(true, Ordering::Relaxed) {
        os::at_exit(background::pause);
    }
    built
}

/// Whether the compiler itself has called `exit`, which then must not wait for the build.
pub fn is_from_compiler() -> bool {
    IS_BUILDING.get()
}
