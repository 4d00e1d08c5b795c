//! Explains who has brought NVIDIA's runtime into the process, and what can be done about it.

use std::ffi::{CStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use cuda_sys::foreign::{self, Kind};

/// For a call that NVIDIA's runtime is making on this thread.
pub fn explain_runtime() -> String {
    const PROBLEM: &str = "NVIDIA's CUDA runtime, which runs only on NVIDIA's driver";
    let library = calling_library();
    let file = library.as_deref().unwrap_or("this program");
    match foreign::kind(file) {
        Some(Kind::Replaced) => format!(
            "{file} is NVIDIA's own, and runs only on NVIDIA's driver; `zluda run` puts ours in its place for CUDA 12 and 13"
        ),
        Some(Kind::NotReplaced) => format!(
            "zluda does not replace {file}, and it contains {PROBLEM}; turn off the part of the program that uses it"
        ),
        None => format!(
            "{file} contains {PROBLEM}; relink it with `nvcc -cudart shared`, or build it under `zluda run`"
        ),
    }
}

/// The file name of the code that called us, unless it is the program's own.
fn calling_library() -> Option<String> {
    let mut frames = [null_mut(); 64];
    // SAFETY: `backtrace` writes at most as many frames as it is told, and `getauxval` takes any number.
    let (count, headers) = unsafe {
        (libc::backtrace(frames.as_mut_ptr(), frames.len() as c_int), libc::getauxval(libc::AT_PHDR))
    };
    let (ours, program) =
        (object_at(calling_library as *const c_void)?, object_at(headers as *const c_void)?);
    // A sanitizer's `backtrace` may come before our frames.
    let objects = frames[..count as usize].iter().filter_map(|&frame| object_at(frame));
    let is_ours = |object: &libc::Dl_info| object.dli_fbase == ours.dli_fbase;
    let caller = objects.skip_while(|object| !is_ours(object)).find(|object| !is_ours(object))?;
    // SAFETY: an object's name is a C string, and this one is loaded while it calls us.
    let path = unsafe { CStr::from_ptr(caller.dli_fname) }.to_string_lossy();
    path.rsplit('/').next().filter(|_| caller.dli_fbase != program.dli_fbase).map(String::from)
}

fn object_at(address: *const c_void) -> Option<libc::Dl_info> {
    let mut object = MaybeUninit::uninit();
    // SAFETY: `dladdr` takes any address, and fills `object` when it succeeds.
    unsafe { (libc::dladdr(address, object.as_mut_ptr()) != 0).then(|| object.assume_init()) }
}
