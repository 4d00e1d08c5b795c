//! The CPU device behind `tests/programs/driver/spy.c`.

use std::process::Command;
use std::sync::atomic::{AtomicI32, Ordering};

use zluda_tests::api::support::c_path;
use zluda_tests::product::output;
use zluda_tests::{environment, or_skip};

#[repr(transparent)]
pub struct Count(AtomicI32);

impl Count {
    pub fn get(&self) -> i32 {
        self.0.load(Ordering::SeqCst)
    }

    pub fn set(&self, value: i32) {
        self.0.store(value, Ordering::SeqCst);
    }
}

#[repr(C)]
pub struct Spy {
    /// Builds from SPIR-V that have ended.
    pub builds: Count,
    pub emulated_builds: Count,
    /// Modules made from the cache.
    pub loads: Count,
    pub building: Count,
    /// How many the last launch had.
    pub arguments: Count,
    /// A build waits while it counts this down.
    pub stall_milliseconds: Count,
    pub fail_builds: Count,
    pub hide_kernels: Count,
    /// The next build registers so many exit handlers that abort if a build is under way.
    pub destructors: Count,
}

/// To be called before libcuda starts.
pub fn install() -> &'static Spy {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("libspy.so");
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-o"]).args([&library, &environment::program("driver/spy.c")]);
    output(
        cc.args(["-ldl", "-Wl,--no-as-needed"]).arg(or_skip(environment::libraries()).join("libze_cpu.so")),
    );
    // SAFETY: the process has one thread, and the symbol is such a structure. The loader knows a library by its
    // path even once the file is gone.
    unsafe {
        std::env::set_var("ZLUDA_LEVEL_ZERO", &library);
        let library = libc::dlopen(c_path(&library).as_ptr(), libc::RTLD_NOW);
        libc::dlsym(library, c"spy".as_ptr()).cast::<Spy>().as_ref().unwrap()
    }
}
