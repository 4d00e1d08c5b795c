//! Starting and ending, versions, and errors.

use std::ffi::{CStr, OsStr, c_char, c_uint, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::inventory::Inventory;
use crate::sys::{ERROR_NAMES, nvmlReturn_t as Status};

pub type Result<T = ()> = std::result::Result<T, Status>;

pub const INVALID_ARGUMENT: Status = Status::NVML_ERROR_INVALID_ARGUMENT;

static INVENTORY: OnceLock<Inventory> = OnceLock::new();
/// The calls of `nvmlInit` that no `nvmlShutdown` has matched.
static USERS: AtomicUsize = AtomicUsize::new(0);

pub struct Management;

impl c_api::Library for Management {
    type Status = Status;
    type Error = Status;

    const SUCCESS: Status = Status::NVML_SUCCESS;
    const NOT_SUPPORTED: Status = Status::NVML_ERROR_NOT_SUPPORTED;
    const PANICKED: Status = Status::NVML_ERROR_UNKNOWN;

    fn failed(_function: &'static str, error: Status) -> Status {
        error
    }
}

c_api::implement! {
    nvmlInit | nvmlInit_v2 => start,
    // The flags only let NVIDIA's library start with less.
    nvmlInitWithFlags => |_flags| start(),
    nvmlShutdown => end,
    nvmlErrorString => |status| Ok(description(status).as_ptr()),
    nvmlSystemGetDriverVersion => |out, room| answer_text(out, room, &inventory()?.driver_version()),
    nvmlSystemGetNVMLVersion => |out, room| answer_text(out, room, &load()?.library_version()),
    nvmlSystemGetCudaDriverVersion | nvmlSystemGetCudaDriverVersion_v2 => |out| answer(out, load()?.cuda_version),
}

fn start() -> Result {
    load()?;
    USERS.fetch_add(1, Ordering::Relaxed);
    Ok(())
}

fn end() -> Result {
    let users = USERS.try_update(Ordering::Relaxed, Ordering::Relaxed, |users| users.checked_sub(1));
    users.map(drop).map_err(|_| Status::NVML_ERROR_UNINITIALIZED)
}

/// For the functions that need `nvmlInit`.
pub fn inventory() -> Result<&'static Inventory> {
    INVENTORY.get().filter(|_| USERS.load(Ordering::Relaxed) > 0).ok_or(Status::NVML_ERROR_UNINITIALIZED)
}

fn load() -> Result<&'static Inventory> {
    if let Some(inventory) = INVENTORY.get() {
        return Ok(inventory);
    }
    let inventory = Inventory::from_child(own_folder()).map_err(|error| {
        c_api::report_once("nvmlInit", &format!("{error:#}"));
        Status::NVML_ERROR_DRIVER_NOT_LOADED
    })?;
    Ok(INVENTORY.get_or_init(|| inventory))
}

pub fn own_folder() -> &'static Path {
    let mut this = MaybeUninit::uninit();
    // SAFETY: `dladdr` fills `this` when it succeeds, and the name lasts, since this library is never unloaded.
    let this = unsafe {
        let found = libc::dladdr(own_folder as *const c_void, this.as_mut_ptr()) != 0;
        if found { CStr::from_ptr(this.assume_init().dli_fname) } else { c"" }
    };
    Path::new(OsStr::from_bytes(this.to_bytes())).parent().unwrap_or(Path::new(""))
}

/// Writes to the program's place for a result.
pub fn answer<T>(out: *mut T, value: T) -> Result {
    if out.is_null() {
        return Err(INVALID_ARGUMENT);
    }
    // SAFETY: only entry points call this, with the pointer that they were given for the purpose.
    unsafe { out.write_unaligned(value) };
    Ok(())
}

pub fn answer_text(out: *mut c_char, room: c_uint, text: &str) -> Result {
    if !out.is_null() && text.len() >= room as usize {
        return Err(Status::NVML_ERROR_INSUFFICIENT_SIZE);
    }
    text.bytes()
        .chain([0])
        .enumerate()
        .try_for_each(|(index, byte)| answer(out.wrapping_add(index), byte as c_char))
}

fn description(status: Status) -> &'static CStr {
    match status {
        Status::NVML_SUCCESS => c"Success",
        Status::NVML_ERROR_UNINITIALIZED => c"Uninitialized",
        Status::NVML_ERROR_INVALID_ARGUMENT => c"Invalid Argument",
        Status::NVML_ERROR_NOT_SUPPORTED => c"Not Supported",
        Status::NVML_ERROR_NOT_FOUND => c"Not Found",
        Status::NVML_ERROR_INSUFFICIENT_SIZE => c"Insufficient Size",
        Status::NVML_ERROR_DRIVER_NOT_LOADED => c"Driver Not Loaded",
        _ => ERROR_NAMES.iter().find(|(code, _)| *code == status).map_or(c"Unknown Error", |(_, name)| name),
    }
}
