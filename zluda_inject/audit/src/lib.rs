//! Makes the dynamic loader choose our libraries, however a program asks for NVIDIA's.
//!
//! `zluda run` names this library in `LD_AUDIT`; rtld-audit(7) describes the interface. Unlike
//! `LD_LIBRARY_PATH`, it wins over `DT_RPATH` and over full paths. Unlike `LD_PRELOAD`, it adds no symbols
//! to the program.

mod names;
mod shims;
mod static_tls;

use std::ffi::{CStr, CString, OsStr, c_char, c_long, c_uint, c_void};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

const LA_SER_ORIG: c_uint = 1;
const LA_ACT_CONSISTENT: c_uint = 0;

/// Whether the loader is still loading the libraries that the program starts with.
static STARTING: AtomicBool = AtomicBool::new(true);

/// Which of our libraries are in the process. They are never unloaded.
static LOADED: [AtomicBool; names::LIBRARIES.len()] = [const { AtomicBool::new(false) }; _];

/// The first fields of glibc's `link_map`.
#[repr(C)]
struct LinkMap {
    base: *const c_void,
    name: *const c_char,
    dynamic_section: *const c_void,
}

#[unsafe(no_mangle)]
extern "C" fn la_version(_newest: c_uint) -> c_uint {
    1
}

/// The loader calls this with the name that was asked for, and again with each path that it tries for it.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(name: *const c_char, _cookie: *mut usize, stage: c_uint) -> *const c_char {
    // SAFETY: the loader passes a C string.
    let asked = unsafe { CStr::from_ptr(name) }.to_bytes();
    let Some(index) = names::replacement(asked, is_loaded) else {
        return shims::redirect(asked).map_or(name, CStr::as_ptr);
    };
    // Versioned symbols name their library as it was asked for. The loader gives a loaded library that
    // second name only if a search leads to it.
    let needs_search = stage == LA_SER_ORIG && !asked.contains(&b'/') && is_loaded(index);
    if needs_search { name } else { our_path(index).map_or(name, CStr::as_ptr) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn la_objopen(object: &LinkMap, _namespace: c_long, _cookie: *mut usize) -> c_uint {
    // SAFETY: an object's name is a C string. The program's own is empty.
    let name = unsafe { CStr::from_ptr(object.name) };
    if let Some(index) = names::replacement(name.to_bytes(), is_loaded) {
        LOADED[index].store(true, Ordering::Relaxed);
    }
    if !name.is_empty()
        && STARTING.load(Ordering::Relaxed)
        && let Some(library) = object_at(object.dynamic_section)
    {
        // SAFETY: a loaded object starts with its ELF header.
        static_tls::make_room(unsafe { static_tls::size(library.dli_fbase.cast()) });
    }
    // No symbol is audited, so calls stay as fast as ever.
    0
}

#[unsafe(no_mangle)]
extern "C" fn la_activity(_cookie: *mut usize, activity: c_uint) {
    if activity == LA_ACT_CONSISTENT {
        STARTING.store(false, Ordering::Relaxed);
    }
}

/// The path of `names::LIBRARIES[index]`, which lies beside this library.
fn our_path(index: usize) -> Option<&'static CStr> {
    static PATHS: OnceLock<Option<Vec<CString>>> = OnceLock::new();
    let paths =
        PATHS.get_or_init(|| names::LIBRARIES.iter().map(|library| beside_us(library.soname)).collect());
    Some(&paths.as_ref()?[index])
}

fn is_loaded(index: usize) -> bool {
    LOADED[index].load(Ordering::Relaxed)
}

fn beside_us(file: &str) -> Option<CString> {
    let this = object_at(la_version as *const c_void)?;
    // SAFETY: `dladdr` succeeded, so the name is a C string.
    let this = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(this.dli_fname) }.to_bytes()));
    CString::new(this.parent()?.join(file).into_os_string().into_vec()).ok()
}

fn object_at(address: *const c_void) -> Option<libc::Dl_info> {
    let mut object = std::mem::MaybeUninit::uninit();
    // SAFETY: `dladdr` takes any address, and fills `object` when it succeeds.
    unsafe { (libc::dladdr(address, object.as_mut_ptr()) != 0).then(|| object.assume_init()) }
}
