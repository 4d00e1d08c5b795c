//! Who may be among the runtime's threads at the same time.
//!
//! A thread in `clFinish` runs groups of any kernel, not only its own. So a cooperative launch must be
//! alone to have all the cores, and a kernel that needs much stack must not meet a program's thread.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::Duration;

use parking_lot::RwLock;

use crate::process::threads;

/// The most stack that a kernel may take from a program's thread.
pub const SHALLOW_BYTES: usize = 1 << 20;
/// What the runtime and its built-in functions take besides.
const RUNTIME_BYTES: usize = 512 << 10;

static CORES: RwLock<()> = RwLock::new(());
static GUESTS: AtomicUsize = AtomicUsize::new(0);
static DEEP_KERNELS: AtomicUsize = AtomicUsize::new(0);

/// A place in one of the two counts.
pub struct Seat(&'static AtomicUsize);

impl Seat {
    fn take(count: &'static AtomicUsize) -> Self {
        count.fetch_add(1, SeqCst);
        Self(count)
    }

    /// Admits the calling thread, which is the program's, if it can run whatever it may meet.
    pub fn for_guest() -> Option<Self> {
        let seat = (threads::spare_stack() >= SHALLOW_BYTES + RUNTIME_BYTES).then(|| Self::take(&GUESTS))?;
        (DEEP_KERNELS.load(SeqCst) == 0).then_some(seat)
    }

    fn for_deep_kernel() -> Self {
        let seat = Self::take(&DEEP_KERNELS);
        while GUESTS.load(SeqCst) > 0 {
            sleep(Duration::from_micros(100));
        }
        seat
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

/// Runs `kernel` once it has the company that it can bear.
pub fn admit<T>(cooperative: bool, stack_bytes: usize, kernel: impl FnOnce() -> T) -> T {
    let _seat = (stack_bytes > SHALLOW_BYTES).then(Seat::for_deep_kernel);
    let _alone = cooperative.then(|| CORES.write());
    // A running kernel may be waiting for this one, so it does not queue behind a cooperative launch.
    let _shared = (!cooperative).then(|| CORES.read_recursive());
    kernel()
}
