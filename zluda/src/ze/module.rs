//! Building a module, and the one kernel in it.

use std::ffi::{CStr, c_char};
use std::ptr;

use level_zero_sys::*;

use super::{Device, Error, Raw, Result, Type, call, enumerate};

#[derive(Clone, Copy, Debug)]
pub enum Format {
    SpirV,
    Native,
}

/// A build that failed, with what the driver's compiler said.
#[derive(Debug)]
pub struct BuildError {
    pub error: Error,
    pub log: String,
}

struct Module {
    api: &'static LevelZero,
    handle: Raw<ze_module_handle_t>,
}

impl Module {
    fn build(device: &Device, format: Format, code: &[u8], flags: &CStr) -> (Result<Self>, String) {
        let (api, context) = (device.driver.api, device.driver.context.0);
        let descriptor = ze_module_desc_t {
            stype: Type::ZE_STRUCTURE_TYPE_MODULE_DESC,
            format: match format {
                Format::SpirV => ze_module_format_t::ZE_MODULE_FORMAT_IL_SPIRV,
                Format::Native => ze_module_format_t::ZE_MODULE_FORMAT_NATIVE,
            },
            inputSize: code.len(),
            pInputModule: code.as_ptr(),
            pBuildFlags: flags.as_ptr(),
            ..Default::default()
        };
        let mut log = ptr::null_mut();
        // SAFETY: the descriptor and what it points to outlive the call.
        let handle = Raw::create(|module| unsafe {
            call!(api, zeModuleCreate(context, device.handle.0, &descriptor, module, &mut log))
        });
        let mut text = Vec::new();
        if !log.is_null() {
            // SAFETY: the log is live until it is destroyed here, and `read` passes room for `size` bytes.
            unsafe {
                text = read(|size, to| call!(api, zeModuleBuildLogGetString(log, size, to.cast::<c_char>())))
                    .unwrap_or_default();
                api.zeModuleBuildLogDestroy(log);
            }
        }
        let text = String::from_utf8_lossy(&text).trim_end_matches('\0').to_owned();
        (handle.map(|handle| Self { api, handle }), text)
    }

    /// Intel's compiler can drop a kernel and still report success.
    fn holds(&self, name: &CStr) -> Result<bool> {
        // SAFETY: `enumerate` passes room for `count` names, and they live as long as the module.
        unsafe {
            let query =
                |count: &mut u32, all| call!(self.api, zeModuleGetKernelNames(self.handle.0, count, all));
            Ok(enumerate(ptr::null(), query)?.into_iter().any(|held| CStr::from_ptr(held) == name))
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and its kernel is gone.
        unsafe { self.api.zeModuleDestroy(self.handle.0) };
    }
}

/// Runs a query twice: for the size, then for the bytes.
fn read(query: impl Fn(&mut usize, *mut u8) -> Result<()>) -> Result<Vec<u8>> {
    let mut size = 0;
    query(&mut size, ptr::null_mut())?;
    let mut bytes = vec![0; size];
    if size > 0 {
        query(&mut size, bytes.as_mut_ptr())?;
    }
    Ok(bytes)
}

/// A kernel with a module of its own. No launch of it may be under way when it is dropped.
pub struct Kernel {
    pub(super) handle: Raw<ze_kernel_handle_t>,
    module: Module,
    group: Option<[u32; 3]>,
}

impl Kernel {
    pub fn build(
        device: &Device,
        format: Format,
        code: &[u8],
        flags: &CStr,
        name: &CStr,
    ) -> std::result::Result<Self, BuildError> {
        let (module, log) = Module::build(device, format, code, flags);
        module.and_then(|module| Self::new(module, name)).map_err(|error| BuildError { error, log })
    }

    fn new(module: Module, name: &CStr) -> Result<Self> {
        use ze_kernel_indirect_access_flag_t as Access;
        if !module.holds(name)? {
            let result = ze_result_t::ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
            return Err(Error { function: "the search for the kernel in the built module", result });
        }
        let api = module.api;
        let stype = Type::ZE_STRUCTURE_TYPE_KERNEL_DESC;
        let descriptor = ze_kernel_desc_t { stype, pKernelName: name.as_ptr(), ..Default::default() };
        // SAFETY: the module is live and the descriptor outlives the call.
        let handle = Raw::create(|kernel| unsafe {
            call!(api, zeKernelCreate(module.handle.0, &descriptor, kernel))
        })?;
        let kernel = Self { handle, module, group: None };
        // A CUDA kernel may follow any pointer that it finds, so every allocation must be resident.
        let anything = Access::ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST.0
            | Access::ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE.0
            | Access::ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED.0;
        // SAFETY: no other thread knows the kernel yet.
        unsafe { call!(api, zeKernelSetIndirectAccess(handle.0, anything)) }?;
        Ok(kernel)
    }

    /// The memory to which each hardware thread saves registers that it has no room for.
    pub fn spilled_bytes(&self) -> Result<u32> {
        let stype = Type::ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES;
        let mut properties = ze_kernel_properties_t { stype, ..Default::default() };
        // SAFETY: the kernel is live, and the structure has its `stype`.
        unsafe { call!(self.module.api, zeKernelGetProperties(self.handle.0, &mut properties)) }?;
        Ok(properties.spillMemSize)
    }

    pub fn native_binary(&self) -> Result<Vec<u8>> {
        let Module { api, handle } = &self.module;
        // SAFETY: `read` passes room for `size` bytes.
        read(|size, to| unsafe { call!(api, zeModuleGetNativeBinary(handle.0, size, to)) })
    }

    pub fn set_group(&mut self, group @ [x, y, z]: [u32; 3]) -> Result<()> {
        if self.group != Some(group) {
            self.group = None;
            // SAFETY: the kernel is borrowed uniquely.
            unsafe { call!(self.module.api, zeKernelSetGroupSize(self.handle.0, x, y, z)) }?;
            self.group = Some(group);
        }
        Ok(())
    }

    /// How many groups of the current size, with the current local memory, can run at the same time.
    pub fn max_cooperative_groups(&mut self) -> Result<u32> {
        let mut count = 0;
        // SAFETY: the kernel is borrowed uniquely.
        unsafe {
            call!(self.module.api, zeKernelSuggestMaxCooperativeGroupCount(self.handle.0, &mut count))
        }?;
        Ok(count)
    }

    /// Sets an argument to the low `size` bytes of `value`.
    pub fn set_value(&mut self, index: u32, value: u64, size: usize) -> Result<()> {
        let (size, value) = (size.min(size_of::<u64>()), (&raw const value).cast());
        // SAFETY: the kernel is borrowed uniquely, and the call copies at most the bytes of `value`.
        unsafe { call!(self.module.api, zeKernelSetArgumentValue(self.handle.0, index, size, value)) }
    }

    pub fn set_local_memory(&mut self, index: u32, size: usize) -> Result<()> {
        // SAFETY: the kernel is borrowed uniquely; local memory has a size and no value.
        unsafe { call!(self.module.api, zeKernelSetArgumentValue(self.handle.0, index, size, ptr::null())) }
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        // SAFETY: the kernel is ours, and is not used again.
        unsafe { self.module.api.zeKernelDestroy(self.handle.0) };
    }
}
