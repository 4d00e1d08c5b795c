//! Opening a library and choosing one of its drivers.

use std::ffi::{CStr, OsStr};
use std::ptr;

use level_zero_sys::*;

use super::{Device, Raw, Result, Type, call, enumerate, text};

/// Which devices to take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    Gpus,
    All,
}

/// A driver with one context that all its devices share, which gives CUDA's single address space.
/// It lives as long as the process.
pub struct Driver {
    pub(super) api: &'static LevelZero,
    pub(super) context: Raw<ze_context_handle_t>,
    pub version: u32,
    pub uuid: [u8; 16],
    extensions: Vec<String>,
}

impl Driver {
    /// The wanted devices of the library's first driver that has any, or why there are none.
    pub fn open(library: &OsStr, wanted: Wanted) -> std::result::Result<Vec<Device>, String> {
        // SAFETY: the library is Level Zero's loader, our CPU driver, or one that the user named as such.
        let api = unsafe { LevelZero::open(library) }.map_err(|error| {
            std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
        })?;
        let api = Box::leak(Box::new(api));
        match Self::find(api, wanted) {
            Ok(devices) if devices.is_empty() => Err(format!("{} found none", library.display())),
            Ok(devices) => Ok(devices),
            Err(error) => {
                let reason = last_error(api).map(|reason| format!(": {reason}")).unwrap_or_default();
                Err(format!("{}: {error}{reason}", library.display()))
            }
        }
    }

    fn find(api: &'static LevelZero, wanted: Wanted) -> Result<Vec<Device>> {
        let flags = if wanted == Wanted::Gpus { ze_init_flag_t::ZE_INIT_FLAG_GPU_ONLY.0 } else { 0 };
        // SAFETY: the flags are valid.
        unsafe { call!(api, zeInit(flags)) }?;
        // SAFETY: `enumerate` passes room for `count` items.
        for handle in enumerate(ptr::null_mut(), |count, all| unsafe { call!(api, zeDriverGet(count, all)) })?
        {
            // SAFETY: as above.
            let query = |count: &mut u32, all| unsafe { call!(api, zeDeviceGet(handle, count, all)) };
            let mut chosen = Vec::new();
            for device in enumerate(ptr::null_mut(), query)? {
                // The loader does not filter devices by the flags of `zeInit`.
                if wanted == Wanted::All || Device::is_gpu(api, device)? {
                    chosen.push(device);
                }
            }
            if !chosen.is_empty() {
                let driver = Box::leak(Box::new(Self::new(api, handle)?));
                return chosen
                    .into_iter()
                    .zip(0..)
                    .map(|(device, index)| Device::new(driver, device, index))
                    .collect();
            }
        }
        Ok(Vec::new())
    }

    fn new(api: &'static LevelZero, handle: ze_driver_handle_t) -> Result<Self> {
        let mut properties =
            ze_driver_properties_t { stype: Type::ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES, ..Default::default() };
        let descriptor =
            ze_context_desc_t { stype: Type::ZE_STRUCTURE_TYPE_CONTEXT_DESC, ..Default::default() };
        // SAFETY: the handle came from `zeDriverGet`, and each pointer leads to what its call asks for.
        unsafe {
            call!(api, zeDriverGetProperties(handle, &mut properties))?;
            let extensions = enumerate(Default::default(), |count, all| {
                call!(api, zeDriverGetExtensionProperties(handle, count, all))
            })?;
            Ok(Self {
                api,
                context: Raw::create(|context| call!(api, zeContextCreate(handle, &descriptor, context)))?,
                version: properties.driverVersion,
                uuid: properties.uuid.id,
                extensions: extensions.iter().map(|extension| text(&extension.name)).collect(),
            })
        }
    }

    /// Whether the program's own memory can be made accessible to kernels.
    pub fn can_import_memory(&self) -> bool {
        self.has_extension(ZE_EXTERNAL_MEMORY_MAPPING_EXT_NAME)
    }

    pub(super) fn has_extension(&self, name: &CStr) -> bool {
        self.extensions.iter().any(|extension| extension.as_bytes() == name.to_bytes())
    }
}

/// Why the last call failed, in the words of a driver that does not start, and so has no handle.
fn last_error(api: &LevelZero) -> Option<String> {
    let mut reason = ptr::null();
    // SAFETY: a library that needs a handle returns an error. One that does not gives a C string, which lasts
    // until this thread's next call.
    let reason = unsafe {
        call!(api, zeDriverGetLastErrorDescription(ptr::null_mut(), &mut reason)).ok()?;
        (!reason.is_null()).then(|| CStr::from_ptr(reason))?
    };
    (!reason.is_empty()).then(|| reason.to_string_lossy().into_owned())
}
