//! Launches whose blocks all run at the same time, and so can wait for each other.

use cuda_sys::driver::CUresult;
use ptx::abi::GRID_WORKSPACE_BYTES;

use super::compile::Variant;
use super::device::{Device, DeviceMemory};
use super::fill::Fill;
use super::function::Function;
use super::launch::{self, Shape};
use crate::error::{Error, Result};
use crate::ze;

/// The memory in which a grid synchronises. The launches of one queue can share it, as they never overlap.
#[derive(Default)]
pub struct Workspace(Option<DeviceMemory>);

impl Workspace {
    /// Its address, for the next command of `list`.
    pub(super) fn zeroed(&mut self, device: &'static Device, list: &mut ze::CommandList) -> Result<u64> {
        let address = match &self.0 {
            Some(memory) => memory.address(),
            None => self.0.insert(device.allocate(GRID_WORKSPACE_BYTES, 0)?).address(),
        };
        Fill::zeros(address, GRID_WORKSPACE_BYTES).append(list).map(|()| address)
    }
}

impl Device {
    /// Whether a grid with a block for each multiprocessor can cooperate, as programs take for granted. Some GPUs
    /// offer cooperative launches of a single block, and say so only of a kernel.
    pub(super) fn can_cooperate(&'static self) -> Result<bool> {
        const EMPTY: &str = ".version 7.0 .target sm_50 .address_size 64 .entry probe() { ret; }";
        if !self.ze.has_cooperative_launch || !self.ze.is_gpu {
            return Ok(self.ze.has_cooperative_launch);
        }
        if let Some(&known) = self.can_cooperate.get() {
            return Ok(known);
        }
        let block = [1; 3];
        let resident =
            self.probe(EMPTY, |function| resident_blocks(&*function.variant(Some(block))?, block, 0))?;
        Ok(*self.can_cooperate.get_or_init(|| resident >= self.ze.cores))
    }
}

/// How many such blocks the whole device can run at the same time.
pub(super) fn resident_blocks(variant: &Variant, block: [u32; 3], dynamic_shared: u32) -> Result<u32> {
    let mut kernel = variant.kernel.lock();
    launch::shape_group(&mut kernel, &variant.interface, block, dynamic_shared)?;
    Ok(kernel.max_cooperative_groups()?)
}

/// Refuses a cooperative launch whose blocks would wait for one that cannot start. Intel's driver does not.
pub(super) fn check(function: &Function, variant: &Variant, shape: Shape) -> Result {
    if !shape.cooperative {
        return Ok(());
    }
    if !function.device().ze.has_cooperative_launch {
        return Err(
            Error::NOT_SUPPORTED.because("the device has no cooperative launches; launch without one")
        );
    }
    let blocks: u64 = shape.grid.into_iter().map(u64::from).product();
    let most = resident_blocks(variant, shape.block, shape.dynamic_shared)?;
    if blocks <= most.into() {
        return Ok(());
    }
    Err(Error::new(CUresult::CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE).because(format_args!(
        "{} cannot have {blocks} blocks in a cooperative launch; use at most the {most} that the device runs at once",
        function.entry
    )))
}
