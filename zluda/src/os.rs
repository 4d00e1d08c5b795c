//! What we need of the C library.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The folder that this library was loaded from.
pub fn library_folder() -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: on success, `dladdr` fills `info` with a name that lives as long as the library.
    let name = unsafe {
        let found = libc::dladdr(library_folder as *const _, info.as_mut_ptr()) != 0;
        found.then(|| CStr::from_ptr(info.assume_init().dli_fname))?
    };
    Path::new(OsStr::from_bytes(name.to_bytes())).parent().map(Path::to_owned)
}

pub fn page_size() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the library is never unloaded, so the handler stays valid.
    unsafe { libc::atexit(handler) };
}

pub fn in_forked_child(handler: extern "C" fn()) {
    // SAFETY: as in `at_exit`.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

/// Has the parent call these before and after each `fork`.
pub fn around_fork(before: extern "C" fn(), after: extern "C" fn()) {
    // SAFETY: as in `at_exit`.
    unsafe { libc::pthread_atfork(Some(before), Some(after), None) };
}

pub fn is_main_thread() -> bool {
    // SAFETY: the call has no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) == i64::from(std::process::id()) }
}

/// Whether `exit` is among this thread's callers. Nothing else tells a thread-local's destructor whether the
/// process ends, or only the thread.
pub fn is_in_exit() -> bool {
    type Visitor = unsafe extern "C" fn(frame: *mut c_void, found: &mut bool) -> c_int;
    unsafe extern "C" {
        fn _Unwind_Backtrace(visit: Visitor, found: &mut bool) -> c_int;
        fn _Unwind_GetRegionStart(frame: *mut c_void) -> usize;
    }
    unsafe extern "C" fn visit(frame: *mut c_void, found: &mut bool) -> c_int {
        // SAFETY: the unwinder passes a frame of its own.
        *found |= unsafe { _Unwind_GetRegionStart(frame) } == libc::exit as *const () as usize;
        0
    }
    let mut found = false;
    // SAFETY: the unwinder only reads the stack.
    unsafe { _Unwind_Backtrace(visit, &mut found) };
    found
}

/// A thread that `start` spawns takes none of the program's signals, except for its own faults.
pub fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled in before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL] {
            libc::sigdelset(all.as_mut_ptr(), fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), before.as_mut_ptr());
        let started = start();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
        started
    }
}

/// A standard stream of the C library, whose buffer the program's own `printf` shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stdio {
    Out,
    Error,
}

impl Stdio {
    pub fn write(self, bytes: &[u8]) {
        unsafe extern "C" {
            static mut stdout: *mut libc::FILE;
            static mut stderr: *mut libc::FILE;
        }
        // SAFETY: the C library keeps these streams valid and locks them itself.
        unsafe {
            libc::fwrite(
                bytes.as_ptr().cast(),
                1,
                bytes.len(),
                if self == Self::Out { stdout } else { stderr },
            )
        };
    }
}

/// The value of one `printf` conversion.
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    Character(u8),
    Pointer(u64),
    Text(&'a CStr),
}

/// A `printf` conversion without its length modifier, which follows from the value.
#[derive(Clone, Copy, Debug)]
pub struct Conversion<'a> {
    pub flags: &'a [u8],
    pub width: c_int,
    /// Negative if there is none.
    pub precision: c_int,
    pub letter: u8,
}

impl Conversion<'_> {
    /// What the C library prints, or `None` if the flags or the letter do not suit the value.
    pub fn format(&self, value: Value) -> Option<Vec<u8>> {
        let (length, letters): (&[u8], &[u8]) = match value {
            Value::Signed(_) => (b"ll", b"di"),
            Value::Unsigned(_) => (b"ll", b"ouxX"),
            Value::Float(_) => (b"", b"aAeEfFgG"),
            Value::Character(_) => (b"", b"c"),
            Value::Pointer(_) => (b"", b"p"),
            Value::Text(_) => (b"", b"s"),
        };
        if !letters.contains(&self.letter) || !self.flags.iter().all(|flag| b"-+ #0'".contains(flag)) {
            return None;
        }
        let format = [b"%", self.flags, b"*.*", length, &[self.letter, 0]].concat();
        let print = |buffer: &mut [u8]| {
            let (to, room, format) =
                (buffer.as_mut_ptr().cast(), buffer.len(), format.as_ptr().cast::<c_char>());
            let Self { width, precision, .. } = *self;
            // SAFETY: the format was built above to take two `int`s and exactly this value.
            let size = unsafe {
                match value {
                    Value::Signed(value) => libc::snprintf(to, room, format, width, precision, value),
                    Value::Unsigned(value) | Value::Pointer(value) => {
                        libc::snprintf(to, room, format, width, precision, value)
                    }
                    Value::Float(value) => libc::snprintf(to, room, format, width, precision, value),
                    Value::Character(value) => {
                        libc::snprintf(to, room, format, width, precision, c_int::from(value))
                    }
                    Value::Text(value) => libc::snprintf(to, room, format, width, precision, value.as_ptr()),
                }
            };
            usize::try_from(size).ok()
        };
        let mut text = vec![0; print(&mut [])? + 1];
        let size = print(&mut text)?;
        text.truncate(size);
        Some(text)
    }
}
