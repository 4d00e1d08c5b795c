//! Undoes a side effect of auditing.
//!
//! glibc normally sizes each thread's static TLS block after loading the program's libraries. With an audit
//! library it does so before, and libraries with large thread-locals (ThreadSanitizer, jemalloc, rustc's)
//! fail with "cannot allocate memory in static TLS block". A tunable enlarges the block, but setting it
//! high for every program would take that space from every thread's stack. So a program that needs more
//! is started again, before any of its code has run, with what it needs.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, fs, ptr, slice};

const TUNABLES: &str = "GLIBC_TUNABLES";
const TUNABLE: &str = "glibc.rtld.optional_static_tls=";

/// The tunable's default.
const DEFAULT_BYTES: u64 = 512;
/// What we let libraries take beyond it, out of the 1.4 KiB or more that glibc keeps spare.
const SPARE_BYTES: u64 = 512;

/// The thread-local bytes of a loaded library.
///
/// # Safety
///
/// `header` must be followed in memory by the library's program headers, as linkers lay them out.
pub unsafe fn size(header: *const libc::Elf64_Ehdr) -> u64 {
    // SAFETY: the caller vouches for both.
    let segments: &[libc::Elf64_Phdr] = unsafe {
        slice::from_raw_parts(header.byte_add((*header).e_phoff as usize).cast(), (*header).e_phnum.into())
    };
    let tls = segments.iter().filter(|segment| segment.p_type == libc::PT_TLS);
    tls.map(|segment| segment.p_memsz + segment.p_align).sum()
}

/// Counts a library's thread-local `bytes`, and does not return if the program must start again.
pub fn make_room(bytes: u64) {
    static NEEDED: AtomicU64 = AtomicU64::new(0);
    let needed = NEEDED.fetch_add(bytes, Ordering::Relaxed) + bytes;

    let mut tunables = env::var(TUNABLES).unwrap_or_default();
    let granted = tunables.rsplit(':').find_map(|tunable| tunable.strip_prefix(TUNABLE)?.parse().ok());
    if needed.saturating_sub(SPARE_BYTES) <= granted.unwrap_or(DEFAULT_BYTES) {
        return;
    }
    if !tunables.is_empty() {
        tunables.push(':');
    }
    // If that fails, the loader goes on and reports any lack of space itself.
    start_again(&format!("{TUNABLES}={tunables}{TUNABLE}{}", needed + DEFAULT_BYTES));
}

fn start_again(setting: &str) -> Option<()> {
    // These are as the kernel passed them, even when the loader was run as a command.
    let (arguments, variables) = (fs::read("/proc/self/cmdline").ok()?, fs::read("/proc/self/environ").ok()?);
    let setting = CString::new(setting).ok()?;
    let is_replaced = |variable: &[u8]| variable.starts_with(format!("{TUNABLES}=").as_bytes());

    let arguments = c_array(strings(&arguments));
    let variables = c_array(
        strings(&variables).filter(|variable| !is_replaced(variable)).chain([setting.as_bytes_with_nul()]),
    );
    // SAFETY: both arrays hold C strings and end with null.
    unsafe { libc::execve(executable().as_ptr(), arguments.as_ptr(), variables.as_ptr()) };
    None
}

/// The path by which the program was started, which gives the process its name, unless that is a script's.
fn executable() -> &'static CStr {
    // SAFETY: Linux gives every process this C string.
    let started_as = unsafe { CStr::from_ptr(libc::getauxval(libc::AT_EXECFN) as *const _) };
    match (fs::canonicalize(OsStr::from_bytes(started_as.to_bytes())), env::current_exe()) {
        (Ok(started), Ok(running)) if started == running => started_as,
        _ => c"/proc/self/exe",
    }
}

fn strings(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == 0).filter(|string| string.ends_with(&[0]))
}

fn c_array<'a>(strings: impl Iterator<Item = &'a [u8]>) -> Vec<*const libc::c_char> {
    strings.map(|string| string.as_ptr().cast()).chain([ptr::null()]).collect()
}
