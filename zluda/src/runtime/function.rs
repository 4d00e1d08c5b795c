//! A kernel in a module.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use ptx::abi::{Options, Processor};

use super::code::{Entry, Preferences};
use super::compile::Variant;
use super::config::CONFIG;
use super::device::Device;
use super::handle::{Handle, Kind, Table};
use super::module::Module;
use super::probe;
use crate::error::Result;

pub static FUNCTIONS: Table<Function> = Table::new(Kind::Function);

pub struct Function {
    pub handle: Handle,
    pub module: Arc<Module>,
    pub entry: Arc<Entry>,
    pub own_preferences: Mutex<Preferences>,
    pub staged: Mutex<Staged>,
}

/// What `cuLaunchGrid` will launch with.
#[derive(Clone, Default)]
pub struct Staged {
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    pub parameters: Vec<u8>,
    pub parameter_bytes: usize,
}

impl Function {
    pub fn device(&self) -> &'static Device {
        self.module.context.device
    }

    pub fn preferences(&self) -> Preferences {
        let inherited = *self.entry.on(self.device()).preferences.lock();
        self.own_preferences.lock().or(inherited)
    }

    /// Machine code for blocks of this shape, or of any shape.
    pub fn variant(&self, block: Option<[u32; 3]>) -> Result<Arc<Variant>> {
        self.variant_with(self.options(block))
    }

    pub(super) fn variant_with(&self, options: Options) -> Result<Arc<Variant>> {
        let device = self.device();
        self.entry.on(device).variants.get(&self.entry, device, options)
    }

    /// What suits most launches with this block shape.
    pub(super) fn options(&self, block: Option<[u32; 3]>) -> Options {
        let device = self.device();
        Options {
            block,
            max_argument_bytes: device.ze.max_argument_bytes,
            stack_bytes: self.module.context.stack_bytes.load(Ordering::Relaxed),
            processor: match (device.ze.is_gpu, device.ze.model) {
                (false, _) => Processor::Cpu,
                // Every real GPU has a model number.
                (true, [_, 0]) => Processor::EmulatedGpu,
                (true, _) => Processor::Gpu,
            },
            emulates_i64: device.ze.emulates_i64,
            bounded_indices: true,
            checked: CONFIG.check && self.module.context.handle != probe::CONTEXT,
            ..Options::default()
        }
    }
}
