//! A linked program and its kernels, apart from any context. Modules and libraries share them.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::fmt;
use std::sync::{Arc, OnceLock, Weak};

use cuda_sys::driver::{CUfunction_attribute as Attribute, CUsharedMemoryMode};
use parking_lot::Mutex;
use ptx::{FunctionId, Program, Resources};

use super::compile::{self, Variants};
use super::config::CONFIG;
use super::device::Device;
use super::image::Image;
use super::texture::binding::Uses;
use super::{check, managed, platform};
use crate::error::{Error, Result, require};

pub struct Code {
    pub program: Program,
    /// Made with the data of the first module.
    pub(super) managed: Mutex<Option<managed::Variables>>,
    entries: Mutex<HashMap<FunctionId, Weak<Entry>>>,
}

impl Code {
    pub fn new(Image { sources, is_text }: Image) -> Result<Arc<Self>> {
        let program = compile::on_large_stack(|| {
            let program = Program::link_with_gaps(sources, check::variable_gap())?;
            if is_text { ptx::validate(&program).map(|()| program) } else { Ok(program) }
        })?;
        // Whatever keeps a whole module from loading is a failure of the JIT to CUDA.
        let program = program.map_err(|error| Error { code: Error::INVALID_PTX.code, ..error.into() })?;
        Ok(Arc::new(Self { program, managed: Mutex::default(), entries: Mutex::default() }))
    }

    pub fn find_kernel(&self, name: &CStr) -> Result<FunctionId> {
        self.program.kernel(&name.to_string_lossy()).ok_or(Error::NOT_FOUND)
    }

    pub(super) fn entry(self: &Arc<Self>, id: FunctionId) -> Result<Arc<Entry>> {
        let mut entries = self.entries.lock();
        if let Some(entry) = entries.get(&id).and_then(Weak::upgrade) {
            return Ok(entry);
        }
        let entry = Arc::new(Entry {
            name: CString::new(self.program[id].name.as_bytes()).map_err(|_| Error::INVALID_PTX)?,
            code: self.clone(),
            id,
            resources: OnceLock::new(),
            textures: OnceLock::new(),
            devices: platform::devices()?.iter().map(|_| OnDevice::default()).collect(),
        });
        entries.insert(id, Arc::downgrade(&entry));
        Ok(entry)
    }
}

/// A kernel of a program.
pub struct Entry {
    pub name: CString,
    pub(super) code: Arc<Code>,
    pub(super) id: FunctionId,
    resources: OnceLock<Result<Resources>>,
    textures: OnceLock<Uses>,
    devices: Vec<OnDevice>,
}

#[derive(Default)]
pub struct OnDevice {
    /// Those of the `CUkernel`, which hold for each of its functions that has none of its own.
    pub preferences: Mutex<Preferences>,
    pub variants: Variants,
}

/// The attributes that a program can set.
#[derive(Clone, Copy, Debug, Default)]
pub struct Preferences {
    max_dynamic_shared: Option<u32>,
    carveout: Option<i32>,
    shared_mode: Option<SharedMode>,
    /// The attributes of clusters, in the order of [`CLUSTER_ATTRIBUTES`].
    of_clusters: [Option<i32>; 5],
}

/// Each with its largest value. Every block is a cluster of its own, so none of them changes a launch.
const CLUSTER_ATTRIBUTES: [(Attribute, i32); 5] = [
    (Attribute::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, 1),
    (Attribute::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, 1),
    (Attribute::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH, 1),
    (Attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1),
    (Attribute::CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, 2),
];

/// Which limit holds for dynamic shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SharedMode(CUsharedMemoryMode);

impl SharedMode {
    /// `None` for the default, which is the kernel's own limit.
    pub fn new(mode: CUsharedMemoryMode) -> Result<Option<Self>> {
        let last = CUsharedMemoryMode::CU_SHARED_MEMORY_MODE_PREFER_OVERSIZED_SHARED_MEMORY;
        require!(mode.0 <= last.0, "{} is no shared memory mode", mode.0);
        Ok((mode != CUsharedMemoryMode::CU_SHARED_MEMORY_MODE_DEFAULT).then_some(Self(mode)))
    }

    fn bytes_per_block(self, device: &Device) -> u32 {
        match self.0 {
            CUsharedMemoryMode::CU_SHARED_MEMORY_MODE_REQUIRE_PORTABLE => device.limits.shared_per_block,
            _ => device.limits.shared_per_block_opt_in,
        }
    }
}

impl Preferences {
    pub(super) fn or(self, other: Self) -> Self {
        Self {
            max_dynamic_shared: self.max_dynamic_shared.or(other.max_dynamic_shared),
            carveout: self.carveout.or(other.carveout),
            shared_mode: self.shared_mode.or(other.shared_mode),
            of_clusters: std::array::from_fn(|index| self.of_clusters[index].or(other.of_clusters[index])),
        }
    }

    /// A launch's mode goes before its kernel's.
    pub(super) fn with(self, shared_mode: Option<SharedMode>) -> Self {
        Self { shared_mode: shared_mode.or(self.shared_mode), ..self }
    }
}

impl Entry {
    /// Intel's compilers pick a register count that lets any block run, so we report one that limits nothing.
    const REGISTERS: u32 = 32;

    pub fn declaration(&self) -> &ptx::Function {
        &self.code.program[self.id]
    }

    pub fn on(&self, device: &Device) -> &OnDevice {
        &self.devices[device.ordinal as usize]
    }

    /// The size of the parameter block, of a kernel that is fit to be launched.
    pub fn parameter_bytes(&self) -> Result<usize> {
        self.resources().map(|_| self.declaration().parameter_bytes as usize)
    }

    /// The first call parses the kernel and all that it calls.
    pub(super) fn resources(&self) -> Result<Resources> {
        let measure = || {
            compile::on_large_stack(|| self.code.program.resources(self.id))?
                .map_err(|error| self.failure(error))
        };
        self.resources.get_or_init(measure).clone()
    }

    pub(super) fn textures(&self) -> Result<&Uses> {
        if let Some(uses) = self.textures.get() {
            return Ok(uses);
        }
        self.resources()?;
        let uses = Uses::of(&self.code.program, self.id).map_err(|error| self.failure(error))?;
        Ok(self.textures.get_or_init(|| uses))
    }

    pub(super) fn failure(&self, error: ptx::Error) -> Error {
        let error = Error::from(error);
        let cause = error.message.clone().unwrap_or_default();
        error.because(format_args!("cannot translate {self}: {cause}"))
    }

    pub(super) fn max_threads(&self, device: &Device) -> u32 {
        let ptx::Function { max_threads, required_threads, .. } = self.declaration();
        let product =
            |shape: &[u32; 3]| shape.iter().fold(1, |product: u32, &size| product.saturating_mul(size));
        max_threads
            .iter()
            .chain(required_threads)
            .map(product)
            .fold(device.limits.threads_per_block, u32::min)
    }

    pub(super) fn static_shared(&self) -> Result<u32> {
        Ok(self.resources()?.shared_bytes.try_into().unwrap_or(u32::MAX))
    }

    pub(super) fn max_dynamic_shared(&self, device: &Device, preferences: Preferences) -> Result<u32> {
        if let Some(mode) = preferences.shared_mode {
            return Ok(mode.bytes_per_block(device).saturating_sub(self.static_shared()?));
        }
        let default = device.limits.shared_per_block.saturating_sub(self.static_shared()?);
        Ok(preferences.max_dynamic_shared.unwrap_or(default))
    }

    pub fn attribute(&self, which: Attribute, device: &Device, preferences: Preferences) -> Result<i32> {
        if let Some(index) = cluster_attribute(which) {
            return Ok(preferences.of_clusters[index].unwrap_or(0));
        }
        let value: u64 = match which {
            Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => self.max_threads(device).into(),
            Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => self.resources()?.shared_bytes,
            Attribute::CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES => self.resources()?.constant_bytes,
            Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES => self.resources()?.local_bytes,
            Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS => Self::REGISTERS.into(),
            Attribute::CU_FUNC_ATTRIBUTE_PTX_VERSION => self.declaration().target.into(),
            Attribute::CU_FUNC_ATTRIBUTE_BINARY_VERSION => CONFIG.capability.into(),
            Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                self.max_dynamic_shared(device, preferences)?.into()
            }
            Attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => {
                return Ok(preferences.carveout.unwrap_or(-1));
            }
            Attribute::CU_FUNC_ATTRIBUTE_SHARED_MEMORY_MODE => {
                preferences.shared_mode.map_or(0, |SharedMode(mode)| mode.0.into())
            }
            // The cache mode, and features that we lack.
            _ if which.0 < Attribute::CU_FUNC_ATTRIBUTE_MAX.0 => 0,
            _ => return Err(Error::INVALID_VALUE),
        };
        Ok(value.try_into().unwrap_or(i32::MAX))
    }

    pub fn set_attribute(
        &self,
        which: Attribute,
        value: i32,
        device: &Device,
        to: &Mutex<Preferences>,
    ) -> Result {
        match which {
            Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                let most = device.limits.shared_per_block_opt_in.saturating_sub(self.static_shared()?);
                require!(
                    u32::try_from(value).is_ok_and(|value| value <= most),
                    "{self} can have at most {most} bytes of dynamic shared memory on this device, not {value}"
                );
                to.lock().max_dynamic_shared = Some(value as u32);
            }
            Attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => {
                require!((-1..=100).contains(&value), "a carveout is a percentage or -1, not {value}");
                to.lock().carveout = Some(value);
            }
            Attribute::CU_FUNC_ATTRIBUTE_SHARED_MEMORY_MODE => {
                to.lock().shared_mode = SharedMode::new(CUsharedMemoryMode(value as u32))?;
            }
            Attribute(number) => {
                let index = cluster_attribute(which).ok_or_else(|| {
                    Error::INVALID_VALUE.because(format_args!("function attribute {number} cannot be set"))
                })?;
                let (_, most) = CLUSTER_ATTRIBUTES[index];
                require!(
                    (0..=most).contains(&value),
                    "function attribute {number} is from 0 to {most} on this device"
                );
                to.lock().of_clusters[index] = Some(value);
            }
        }
        Ok(())
    }
}

fn cluster_attribute(which: Attribute) -> Option<usize> {
    CLUSTER_ATTRIBUTES.iter().position(|&(known, _)| known == which)
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "kernel `{}`", self.declaration().name)
    }
}
