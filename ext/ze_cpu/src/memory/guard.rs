//! Device memory that the host cannot touch, for `ZE_CPU_EMULATE=gpu`.
//!
//! Kernels share the host's page tables, so the pages are accessible while any command runs and not
//! otherwise. A correct program never faults, and a stray access is missed only during a command.

use std::collections::BTreeMap;
use std::ffi::c_int;

use parking_lot::Mutex;

const OPEN: c_int = libc::PROT_READ | libc::PROT_WRITE;

static GUARD: Mutex<Guard> = Mutex::new(Guard { running_commands: 0, sizes: BTreeMap::new() });

struct Guard {
    running_commands: usize,
    /// By address.
    sizes: BTreeMap<usize, usize>,
}

impl Guard {
    fn protect_all(&self, protection: c_int) {
        self.sizes.iter().for_each(|(&address, &size)| protect(address, size, protection));
    }
}

/// # Safety
/// The range must be whole pages that hold nothing but device memory until it is [removed](remove).
pub(super) unsafe fn add(address: usize, size: usize) {
    let mut guard = GUARD.lock();
    guard.sizes.insert(address, size);
    if guard.running_commands == 0 {
        protect(address, size, libc::PROT_NONE);
    }
}

pub(super) fn remove(address: usize) {
    if let Some(size) = GUARD.lock().sizes.remove(&address) {
        protect(address, size, OPEN);
    }
}

fn protect(address: usize, size: usize, protection: c_int) {
    // SAFETY: the range came through `add`.
    unsafe { libc::mprotect(address as *mut _, size, protection) };
}

/// Keeps device memory accessible while it lives.
pub struct Access(());

impl Access {
    pub fn open() -> Self {
        let mut guard = GUARD.lock();
        guard.running_commands += 1;
        if guard.running_commands == 1 {
            guard.protect_all(OPEN);
        }
        Self(())
    }
}

impl Drop for Access {
    fn drop(&mut self) {
        let mut guard = GUARD.lock();
        guard.running_commands -= 1;
        if guard.running_commands == 0 {
            guard.protect_all(libc::PROT_NONE);
        }
    }
}
