//! Libraries and their kernels, which belong to no context.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::Arc;

use cuda_sys::driver::*;

use super::context::check_cache_config;
use super::convert::{self, FromC, Out};
use super::{function, jit, module};
use crate::error::{Error, Result};
use crate::runtime::code::Code;
use crate::runtime::device::Device;
use crate::runtime::handle::Handle;
use crate::runtime::image::{self, Image};
use crate::runtime::library::{KERNELS, Kernel, Library};
use crate::runtime::{current, platform};

super::entry_points! {
    cuLibraryLoadData => load::<c_void>(out, image, options, values, count, hints, hint_values, hint_count; image::from_pointer),
    cuLibraryLoadFromFile => load::<c_char>(out, path, options, values, count, hints, hint_values, hint_count; read),
    cuLibraryUnload => unload(library),
    cuLibraryGetKernel => kernel(out, library, name),
    cuLibraryGetKernelCount => kernel_count(out, library),
    cuLibraryEnumerateKernels => kernels(out, room, library),
    cuLibraryGetModule => get_module(out, library),
    cuLibraryGetGlobal => variable(address, size, library, name),
    cuLibraryGetUnifiedFunction => unified_function(out, library, name),
    cuKernelGetLibrary => library_of(out, kernel),
    cuKernelGetParamCount => parameter_count(kernel, out),
    cuKernelGetFunction => get_function(out, kernel),
    cuKernelGetName => name(out, kernel),
    cuKernelGetParamInfo => parameter(kernel, index, offset, size),
    cuKernelGetAttribute => attribute(out, which, kernel, device),
    cuKernelSetAttribute => set_attribute(which, value, kernel, device),
    cuKernelSetCacheConfig => set_cache_config(kernel, config, device),
}

unsafe fn read(path: *const c_char) -> Result<Image> {
    // SAFETY: the caller vouches for the string.
    image::from_file(unsafe { FromC::from_c(path) }?)
}

/// The library's own options tell how the image may be kept, and we keep none of it.
#[expect(clippy::too_many_arguments, reason = "CUDA's signature")]
unsafe fn load<T>(
    out: Out<CUlibrary>,
    image: *const T,
    options: *mut CUjit_option,
    values: *mut *mut c_void,
    count: c_uint,
    _hints: *mut CUlibraryOption,
    _hint_values: *mut *mut c_void,
    _hint_count: c_uint,
    read: unsafe fn(*const T) -> Result<Image>,
) -> Result {
    platform::devices()?;
    // SAFETY: the caller vouches for the options and the image.
    let code = unsafe { jit::Options::new(count, options, values)?.run(|| Code::new(read(image)?)) }?;
    out.set_handle(Library::load(code)?)
}

fn unload(library: Arc<Library>) -> Result {
    library.unload()
}

fn kernel(out: Out<CUkernel>, library: Arc<Library>, name: &CStr) -> Result {
    out.set_handle(library.kernel(library.code.find_kernel(name)?)?)
}

fn kernel_count(out: Out<c_uint>, library: Arc<Library>) -> Result {
    out.set(library.code.program.kernels().count() as c_uint)
}

unsafe fn kernels(out: *mut CUkernel, room: c_uint, library: Arc<Library>) -> Result {
    let kernels = library.code.program.kernels().take(room as usize);
    let handles = kernels.map(|id| Ok(library.kernel(id)?.to_c())).collect::<Result<Vec<_>>>()?;
    // SAFETY: the caller vouches for the room.
    unsafe { convert::store(out, room as usize, &handles) }.map(drop)
}

fn get_module(out: Out<CUmodule>, library: Arc<Library>) -> Result {
    out.set_handle(library.module(&current::context()?)?.handle)
}

fn variable(
    address: Option<Out<CUdeviceptr>>,
    size: Option<Out<usize>>,
    library: Arc<Library>,
    name: &CStr,
) -> Result {
    module::variable(address, size, library.module(&current::context()?)?, name)
}

/// No device has unified function pointers, for which case the manual allows this answer.
fn unified_function(_out: Out<*mut c_void>, _library: Arc<Library>, _name: &CStr) -> Result {
    Err(Error::NOT_FOUND)
}

/// There is no message, since the runtime asks this way whether an address is a kernel.
fn library_of(out: Out<CUlibrary>, kernel: Handle) -> Result {
    out.set_handle(KERNELS.find(kernel).ok_or(Error::INVALID_HANDLE)?.library.handle)
}

fn parameter_count(kernel: Arc<Kernel>, out: Out<usize>) -> Result {
    out.set(kernel.entry.declaration().parameters.len())
}

fn get_function(out: Out<CUfunction>, kernel: Arc<Kernel>) -> Result {
    out.set_handle(kernel.function(&current::context()?)?.handle)
}

fn name(out: Out<*const c_char>, kernel: Arc<Kernel>) -> Result {
    out.set(kernel.entry.name.as_ptr())
}

fn parameter(kernel: Arc<Kernel>, index: usize, offset: Out<usize>, size: Option<Out<usize>>) -> Result {
    function::describe_parameter(&kernel.entry, index, offset, size)
}

fn attribute(out: Out<c_int>, which: CUfunction_attribute, kernel: Arc<Kernel>, device: &Device) -> Result {
    out.set(kernel.entry.attribute(which, device, *kernel.entry.on(device).preferences.lock())?)
}

fn set_attribute(which: CUfunction_attribute, value: c_int, kernel: Arc<Kernel>, device: &Device) -> Result {
    kernel.entry.set_attribute(which, value, device, &kernel.entry.on(device).preferences)
}

/// A preference, which devices with a fixed split between cache and shared memory ignore.
fn set_cache_config(_kernel: Arc<Kernel>, config: CUfunc_cache, _device: &Device) -> Result {
    check_cache_config(config)
}
