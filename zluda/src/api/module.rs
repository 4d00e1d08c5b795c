//! Modules.

use std::ffi::{CStr, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use cuda_sys::driver::*;

use super::convert::{self, Out, set_optional};
use super::jit;
use crate::error::Result;
use crate::runtime::code::Code;
use crate::runtime::module::Module;
use crate::runtime::{current, image, platform};

super::entry_points! {
    cuModuleLoad => load_file(out, path),
    cuModuleLoadData | cuModuleLoadFatBinary => load(out, image; 0, null_mut(), null_mut()),
    cuModuleLoadDataEx => load(out, image, count, options, values),
    cuModuleUnload => unload(module),
    cuModuleGetFunction => function(out, module, name),
    cuModuleGetFunctionCount => function_count(out, module),
    cuModuleEnumerateFunctions => functions(out, room, module),
    cuModuleGetGlobal_v2 => variable(address, size, module, name),
    cuModuleGetLoadingMode => loading_mode(out),
}

fn load_file(out: Out<CUmodule>, path: &CStr) -> Result {
    let context = current::context()?;
    out.set_handle(Module::load(context, Code::new(image::from_file(path)?)?, false)?.handle)
}

unsafe fn load(
    out: Out<CUmodule>,
    image: *const c_void,
    count: c_uint,
    options: *mut CUjit_option,
    values: *mut *mut c_void,
) -> Result {
    let context = current::context()?;
    // SAFETY: the caller vouches for the options and the image.
    let code =
        unsafe { jit::Options::new(count, options, values)?.run(|| Code::new(image::from_pointer(image)?)) }?;
    out.set_handle(Module::load(context, code, false)?.handle)
}

fn unload(module: Arc<Module>) -> Result {
    if module.in_library {
        return Err(CUresult::CUDA_ERROR_NOT_PERMITTED.into());
    }
    module.unload()
}

fn function(out: Out<CUfunction>, module: Arc<Module>, name: &CStr) -> Result {
    out.set_handle(module.function(module.code.find_kernel(name)?)?.handle)
}

fn function_count(out: Out<c_uint>, module: Arc<Module>) -> Result {
    out.set(module.code.program.kernels().count() as c_uint)
}

unsafe fn functions(out: *mut CUfunction, room: c_uint, module: Arc<Module>) -> Result {
    let kernels = module.code.program.kernels().take(room as usize);
    let handles = kernels.map(|id| Ok(module.function(id)?.handle.to_c())).collect::<Result<Vec<_>>>()?;
    // SAFETY: the caller vouches for the room.
    unsafe { convert::store(out, room as usize, &handles) }.map(drop)
}

pub fn variable(
    address: Option<Out<CUdeviceptr>>,
    size: Option<Out<usize>>,
    module: Arc<Module>,
    name: &CStr,
) -> Result {
    let found = module.variable(name)?;
    set_optional(address, found.start)?;
    set_optional(size, (found.end - found.start) as usize)
}

fn loading_mode(out: Out<CUmoduleLoadingMode>) -> Result {
    platform::devices()?;
    out.set(CUmoduleLoadingMode::CU_MODULE_LAZY_LOADING)
}
