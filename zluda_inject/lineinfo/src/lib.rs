//! Adds `-lineinfo` to a program's options for NVRTC and nvJitLink, so that their cubins keep the PTX.
//!
//! This archive is linked into one shim for each of those libraries. A shim has that library's soname, exports
//! only the function that takes the options, and needs `SONAME.nvidia`. The audit library gives the loader the
//! shim in place of NVIDIA's library, and then NVIDIA's library for that second name. So every other symbol is
//! NVIDIA's own, however the program binds it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::{self, Write};
use std::{mem, slice};

/// `nvrtcCompileProgram` and `nvJitLinkCreate` have this shape, and in both the count is 32 bits wide.
type TakesOptions = unsafe extern "C" fn(*mut c_void, c_int, *const *const c_char) -> c_int;

const NVRTC_ERROR_INTERNAL_ERROR: c_int = 11;
const NVJITLINK_ERROR_INTERNAL: c_int = 6;

/// With any of these the PTX is kept already, and a second one would bring a warning.
const KEEP_PTX: [&CStr; 5] = [c"-lineinfo", c"--generate-line-info", c"-G", c"--device-debug", c"-g"];

/// Exports a function that calls `$symbol` of NVIDIA's library, or returns `$error` if that has none.
/// The shim's linker script turns a `zluda_` export into the symbol.
macro_rules! forward {
    ($export:expr => $symbol:expr, $soname:expr, $error:expr) => {
        const _: () = {
            #[unsafe(export_name = $export)]
            unsafe extern "C" fn shim(
                object: *mut c_void,
                count: c_int,
                options: *const *const c_char,
            ) -> c_int {
                let library = concat!($soname, ".nvidia\0");
                let Some(function) = original(library, concat!($symbol, "\0")) else { return $error };
                // SAFETY: the program keeps that function's contract.
                let status = unsafe { call_with_lineinfo(function, object, count, options) };
                if status == $error {
                    explain_internal_error(library);
                }
                status
            }
        };
    };
}

/// nvJitLink's header calls a symbol that is named after its own release.
macro_rules! release {
    ($major:literal: $($minor:literal)*) => {
        forward!(concat!("zluda_nvrtc_", $major) =>
            "nvrtcCompileProgram", concat!("libnvrtc.so.", $major), NVRTC_ERROR_INTERNAL_ERROR);
        forward!(concat!("zluda_nvJitLink_", $major) =>
            "nvJitLinkCreate", concat!("libnvJitLink.so.", $major), NVJITLINK_ERROR_INTERNAL);
        $(forward!(concat!("__nvJitLinkCreate_", $major, "_", $minor) =>
            concat!("__nvJitLinkCreate_", $major, "_", $minor),
            concat!("libnvJitLink.so.", $major), NVJITLINK_ERROR_INTERNAL);)*
    };
}

release!(12: 0 1 2 3 4 5 6 7 8 9);
release!(13: 0 1 2 3 4 5 6 7 8 9);

/// Early releases of nvJitLink insist on a private table of NVIDIA's driver, and do not say so.
fn explain_internal_error(library: &str) {
    if library.starts_with("libnvJitLink.so.12") && original(library, "__nvJitLinkCreate_12_5\0").is_none() {
        let line = "zluda: this nvJitLink starts only on NVIDIA's driver; install nvJitLink 12.5 or later\n";
        let _ = io::stderr().write_all(line.as_bytes());
    }
}

/// NVIDIA's function. Both names end with a NUL.
fn original(library: &str, symbol: &str) -> Option<TakesOptions> {
    // SAFETY: the names are C strings, and the symbol is a function of that shape.
    unsafe {
        let library = libc::dlopen(library.as_ptr().cast(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        // To `dlsym`, null means the whole process, where it would find the shim.
        let address = (!library.is_null()).then(|| libc::dlsym(library, symbol.as_ptr().cast()))?;
        mem::transmute::<*mut c_void, Option<TakesOptions>>(address)
    }
}

/// # Safety
/// Unless it is null, `options` must hold `count` pointers, each null or a C string.
unsafe fn call_with_lineinfo(
    function: TakesOptions,
    object: *mut c_void,
    count: c_int,
    options: *const *const c_char,
) -> c_int {
    // SAFETY: the caller vouches for the options, and the longer list adds a C string.
    unsafe {
        let given = match count {
            0 => &[],
            1.. if !options.is_null() => slice::from_raw_parts(options, count as usize),
            // A bad list is for NVIDIA's library to refuse.
            _ => return function(object, count, options),
        };
        if given.iter().any(|&option| option.is_null() || KEEP_PTX.contains(&CStr::from_ptr(option))) {
            return function(object, count, options);
        }
        // It goes first, since the last option may be one that takes the next as its value.
        function(object, count.saturating_add(1), [&[c"-lineinfo".as_ptr()], given].concat().as_ptr())
    }
}
