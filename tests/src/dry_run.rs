//! Intel's real GPU driver without a GPU. It checks calls and compiles kernels, but nothing executes:
//! copies move no data, and polled events never complete.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Each GPU family, with its slices, sub-slices and execution units.
pub const FAMILIES: [(&str, &str); 7] = [
    ("tgllp", "1x6x16"),
    ("dg2", "8x4x16"),
    ("mtl", "2x4x16"),
    ("pvc", "8x8x8"),
    ("bmg", "5x4x8"),
    ("lnl-m", "2x4x8"),
    ("ptl", "2x6x8"),
];

/// A command that runs the ELF file `program` with one simulated GPU behind `libze_loader.so.1`.
///
/// `driver` is the root of the unpacked driver. The program finds libraries in `libraries` too.
///
/// # Panics
/// If `family` is not in [`FAMILIES`].
pub fn command(driver: &Path, family: &str, program: &Path, libraries: &[PathBuf]) -> Command {
    let Some((_, shape)) = FAMILIES.iter().find(|(name, _)| *name == family) else {
        panic!("the GPU family is one of {:?}, not `{family}`", FAMILIES.map(|(name, _)| name));
    };
    let own = driver.join("usr/lib/x86_64-linux-gnu");
    let search = env::join_paths([&own].into_iter().chain(libraries)).expect("folders without colons");

    // Debian unstable's builds need its own C library, so they run under its own dynamic loader.
    let mut command = Command::new(own.join("ld-linux-x86-64.so.2"));
    command.arg("--library-path").arg(search).arg(program);
    command.env("ZE_ENABLE_ALT_DRIVERS", own.join("libze_intel_gpu.so.1"));
    command.envs([
        ("NEO_CACHE_PERSISTENT", "0"),
        ("NEOReadDebugKeys", "1"),
        // This receiver writes to no device. Receivers 2 and 4 would connect to a simulator.
        ("SetCommandStreamReceiver", "1"),
        // Debian's build has only stubs for the stream library, and crashes in them.
        ("UseAubStream", "0"),
        // The global bindless heap cannot be allocated without hardware.
        ("UseExternalAllocatorForSshAndDsh", "0"),
        ("ProductFamilyOverride", family),
        ("HardwareInfoOverride", shape),
    ]);
    command
}
