//! Between C's arguments and our types.

use std::alloc::Layout;
use std::ffi::{CStr, c_char};
use std::ptr::{self, NonNull};
use std::sync::Arc;

use cuda_sys::driver::*;

use crate::error::{Error, Result};
use crate::runtime::context::{CONTEXTS, Context};
use crate::runtime::device::Device;
use crate::runtime::event::{EVENTS, Event};
use crate::runtime::function::{FUNCTIONS, Function};
use crate::runtime::handle::{Handle, Kind, Table};
use crate::runtime::library::{KERNELS, Kernel, LIBRARIES, Library};
use crate::runtime::module::{MODULES, Module};
use crate::runtime::stream::{STREAMS, Stream};
use crate::runtime::{current, platform};

pub trait FromC<C>: Sized {
    /// # Safety
    /// A pointer to data must be null, or valid until the C function returns. A handle may be anything.
    unsafe fn from_c(value: C) -> Result<Self>;
}

impl<T> FromC<T> for T {
    unsafe fn from_c(value: T) -> Result<Self> {
        Ok(value)
    }
}

/// Where a result goes. An optional one is an `Option<Out>`.
pub struct Out<T>(NonNull<T>);

impl<T> Out<T> {
    /// Returns `Ok`, to end a function with.
    pub fn set(self, value: T) -> Result {
        // SAFETY: the caller of `from_c` vouched for the pointer.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }
}

impl<T> Out<*mut T> {
    pub fn set_handle(self, handle: Handle) -> Result {
        self.set(handle.to_c())
    }
}

pub fn set_optional<T>(out: Option<Out<T>>, value: T) -> Result {
    out.map_or(Ok(()), |out| out.set(value))
}

impl<T> FromC<*mut T> for Option<Out<T>> {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        Ok(NonNull::new(pointer).map(Out))
    }
}

impl<T> FromC<*mut T> for Out<T> {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        NonNull::new(pointer).map(Out).ok_or(Error::INVALID_VALUE)
    }
}

impl<T> FromC<*const T> for &T {
    unsafe fn from_c(pointer: *const T) -> Result<Self> {
        // SAFETY: the caller vouches for the pointer.
        unsafe { pointer.as_ref() }.ok_or(Error::INVALID_VALUE)
    }
}

impl<T> FromC<*mut T> for &mut T {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        // SAFETY: the caller vouches for the pointer.
        unsafe { pointer.as_mut() }.ok_or(Error::INVALID_VALUE)
    }
}

impl FromC<*const c_char> for Option<&CStr> {
    unsafe fn from_c(pointer: *const c_char) -> Result<Self> {
        // SAFETY: the caller vouches for the pointer.
        Ok((!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }))
    }
}

impl FromC<*const c_char> for &CStr {
    unsafe fn from_c(pointer: *const c_char) -> Result<Self> {
        // SAFETY: the caller vouches for the pointer.
        unsafe { Option::<&CStr>::from_c(pointer) }?.ok_or(Error::INVALID_VALUE)
    }
}

/// A pointer that we only look up or hand to the device.
pub struct Address(pub u64);

impl FromC<CUdeviceptr> for Address {
    unsafe fn from_c(address: CUdeviceptr) -> Result<Self> {
        Ok(Self(address))
    }
}

impl<T> FromC<*mut T> for Address {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        Ok(Self(pointer as u64))
    }
}

impl<T> FromC<*const T> for Address {
    unsafe fn from_c(pointer: *const T) -> Result<Self> {
        Ok(Self(pointer as u64))
    }
}

/// # Safety
/// Unless it is null, `first` must point to `count` items.
pub unsafe fn slice<'a, T>(first: *const T, count: usize) -> Result<&'a [T]> {
    match (count, first.is_null()) {
        (0, _) => Ok(&[]),
        (_, true) => Err(Error::INVALID_VALUE),
        _ if Layout::array::<T>(count).is_err() => Err(Error::INVALID_VALUE),
        // SAFETY: the caller vouches for the items.
        _ => Ok(unsafe { std::slice::from_raw_parts(first, count) }),
    }
}

/// Stores as many of `items` as fit, and returns how many did.
///
/// # Safety
/// Unless it is null, `first` must have room for `room` items.
pub unsafe fn store<T: Copy>(first: *mut T, room: usize, items: &[T]) -> Result<usize> {
    let (first, count) = (NonNull::new(first).ok_or(Error::INVALID_VALUE)?, room.min(items.len()));
    // SAFETY: the caller vouches for the room.
    unsafe { first.as_ptr().copy_from_nonoverlapping(items.as_ptr(), count) };
    Ok(count)
}

/// Stores as much of `text` as fits before a final NUL, and returns the count of bytes stored.
///
/// # Safety
/// As for [`store`].
pub unsafe fn store_text(first: *mut c_char, room: usize, text: &str) -> Result<usize> {
    let kept = text.floor_char_boundary(room.checked_sub(1).ok_or(Error::INVALID_VALUE)?);
    // SAFETY: the caller vouches for the room.
    unsafe { store(first.cast(), room, &[&text.as_bytes()[..kept], &[0]].concat()) }
}

impl Handle {
    pub fn of<T>(pointer: *mut T) -> Self {
        Self(pointer.addr())
    }

    pub fn to_c<T>(self) -> *mut T {
        ptr::without_provenance_mut(self.0)
    }
}

impl<T> FromC<*mut T> for Handle {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        platform::devices().map(|_| Self::of(pointer))
    }
}

pub fn look_up<T, C>(table: &Table<T>, handle: *mut C) -> Result<Arc<T>> {
    platform::devices()?;
    table.get(Handle::of(handle))
}

macro_rules! objects {
    ($($handle:ty => $object:ty: $look_up:expr,)*) => {$(
        impl FromC<$handle> for $object {
            unsafe fn from_c(handle: $handle) -> Result<Self> {
                $look_up(handle)
            }
        }
    )*};
}
pub(super) use objects;

objects! {
    CUdevice => &'static Device: platform::device,
    CUcontext => Arc<Context>: |handle| look_up(&CONTEXTS, handle),
    CUevent => Arc<Event>: |handle| look_up(&EVENTS, handle),
    CUmodule => Arc<Module>: |handle| look_up(&MODULES, handle),
    CUlibrary => Arc<Library>: |handle| look_up(&LIBRARIES, handle),
    CUkernel => Arc<Kernel>: |handle| look_up(&KERNELS, handle),
    CUfunction => Arc<Function>: |handle| function(handle, current::context),
    CUstream => Stream: stream,
}

pub fn stream(handle: CUstream) -> Result<Stream> {
    if handle.is_null() || handle == CU_STREAM_LEGACY {
        Ok(Stream::legacy(current::context()?))
    } else if handle == CU_STREAM_PER_THREAD {
        Stream::per_thread(current::context()?)
    } else {
        look_up(&STREAMS, handle).map(Arc::unwrap_or_clone)
    }
}

/// A `CUkernel` can stand for its function in a context.
pub fn function(handle: CUfunction, context: impl FnOnce() -> Result<Arc<Context>>) -> Result<Arc<Function>> {
    if Handle::of(handle).is(Kind::Kernel) {
        look_up(&KERNELS, handle)?.function(&context()?)
    } else {
        look_up(&FUNCTIONS, handle)
    }
}

/// Fails if `flags` has a bit that is not in `known`.
pub fn check_flags(flags: u32, known: u32) -> Result {
    crate::error::require!(flags & !known == 0, "{:#x} is no flag of this function", flags & !known);
    Ok(())
}
