//! Modules and their build logs.

use std::ffi::c_char;
use std::slice;

use level_zero_sys::*;

use super::arguments::{Array, DeviceHandle, Handle, Out, Structure, c_string, required};
use super::call;
use crate::context::Context;
use crate::error::{Result, ensure, error};
use crate::module::Module;
use crate::opencl::Input;

/// Text with a final NUL.
pub struct BuildLog(String);

#[unsafe(no_mangle)]
pub extern "C" fn zeModuleCreate(
    context: Handle<Context>,
    device: DeviceHandle,
    description: Structure<ze_module_desc_t>,
    module: Out<Handle<Module>>,
    build_log: Out<Handle<BuildLog>>,
) -> ze_result_t {
    call(|| {
        let (context, _, description) = (context.share()?, device.get()?, description.get()?);
        // SAFETY: the specification says what the descriptor's pointers lead to.
        let (input, flags) = unsafe { (input(description)?, c_string(description.pBuildFlags)) };
        let mut log = String::new();
        let result = module
            .create(|| Module::build(context, input, &flags.unwrap_or_default().to_string_lossy(), &mut log));
        build_log.offer_new(BuildLog(log + "\0"));
        result
    })
}

/// # Safety
/// The descriptor's pointers must be null or valid.
unsafe fn input(description: &ze_module_desc_t) -> Result<Input<'_>> {
    let &ze_module_desc_t { format, inputSize: size, pInputModule: start, pConstants: constants, .. } =
        description;
    ensure!(size > 0, ZE_RESULT_ERROR_INVALID_SIZE, "the module is empty");
    // SAFETY: the caller vouches for both.
    let (bytes, constants) = unsafe {
        (required((!start.is_null()).then(|| slice::from_raw_parts(start, size)))?, constants.as_ref())
    };
    ensure!(
        constants.is_none_or(|constants| constants.numConstants == 0),
        ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
        "specialisation constants are not supported"
    );
    match format {
        ze_module_format_t::ZE_MODULE_FORMAT_IL_SPIRV => Ok(Input::SpirV(bytes)),
        ze_module_format_t::ZE_MODULE_FORMAT_NATIVE => Ok(Input::Native(bytes)),
        _ => Err(error!(ZE_RESULT_ERROR_INVALID_ENUMERATION, "unknown module format {}", format.0)),
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn zeModuleDestroy(module: Handle<Module>) -> ze_result_t {
    call(|| module.destroy_unused("a kernel"))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeModuleGetNativeBinary(
    module: Handle<Module>,
    size: Option<&mut usize>,
    binary: Array<u8>,
) -> ze_result_t {
    call(|| binary.bytes(size, &module.get()?.code.program.binary()?))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeModuleGetKernelNames(
    module: Handle<Module>,
    count: Option<&mut u32>,
    names: Array<*const c_char>,
) -> ze_result_t {
    call(|| names.list(count, module.get()?.code.entries.iter().map(|entry| entry.name.as_ptr())))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeModuleBuildLogGetString(
    log: Handle<BuildLog>,
    size: Option<&mut usize>,
    text: Array<u8>,
) -> ze_result_t {
    call(|| text.bytes(size, log.get()?.0.as_bytes()))
}

#[unsafe(no_mangle)]
pub extern "C" fn zeModuleBuildLogDestroy(log: Handle<BuildLog>) -> ze_result_t {
    call(|| log.destroy(|_| Ok(())))
}
