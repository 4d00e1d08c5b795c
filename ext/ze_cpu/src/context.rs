//! Contexts, which own memory and which other objects belong to.

use std::ptr;

use crate::device::Device;
use crate::error::{Result, ensure};
use crate::memory::AddressSpace;

pub struct Context {
    pub device: &'static Device,
    pub memory: AddressSpace,
}

impl Context {
    pub fn new(device: &'static Device) -> Self {
        Self { device, memory: AddressSpace::new(device) }
    }

    /// Checks that `owner`, the context of some object, is this one.
    pub fn owns(&self, object: &str, owner: &Self) -> Result {
        ensure!(
            ptr::eq(self, owner),
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the {object} belongs to another context"
        );
        Ok(())
    }
}
