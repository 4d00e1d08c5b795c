//! How many blocks fit on a multiprocessor.

use std::ffi::{c_int, c_uint};
use std::sync::Arc;

use cuda_sys::driver::*;

use super::convert::{self, Out, check_flags};
use super::launch_attribute::Attributes;
use crate::error::{Error, Result};
use crate::runtime::function::Function;
use crate::runtime::occupancy::Occupancy;

super::entry_points! {
    cuOccupancyMaxActiveBlocksPerMultiprocessor => blocks(out, function, threads, shared; 0),
    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags => blocks(out, function, threads, shared, flags),
    cuOccupancyMaxPotentialBlockSize => best_block(grid, block, function, shared_for, shared, limit; 0),
    cuOccupancyMaxPotentialBlockSizeWithFlags => best_block(grid, block, function, shared_for, shared, limit, flags),
    cuOccupancyAvailableDynamicSMemPerBlock => spare_shared(out, function, blocks, threads),
    cuOccupancyMaxActiveClusters => clusters(out, function, config),
    cuOccupancyMaxPotentialClusterSize => cluster_size(out, function, config),
}

const FLAGS: c_uint = CUoccupancy_flags::CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE.0;

fn positive(number: c_int) -> Result<u32> {
    u32::try_from(number).ok().filter(|&number| number > 0).ok_or(Error::INVALID_VALUE)
}

fn blocks(out: Out<c_int>, function: Arc<Function>, threads: c_int, shared: usize, flags: c_uint) -> Result {
    check_flags(flags, FLAGS)?;
    out.set(Occupancy::of(&function)?.blocks(positive(threads)?, shared)? as c_int)
}

unsafe fn best_block(
    grid: Out<c_int>,
    block: Out<c_int>,
    function: Arc<Function>,
    shared_for: CUoccupancyB2DSize,
    shared: usize,
    limit: c_int,
    flags: c_uint,
) -> Result {
    check_flags(flags, FLAGS)?;
    let limit = if limit == 0 { u32::MAX } else { positive(limit)? };
    // SAFETY: the program gave this function to be called with block sizes.
    let shared = |threads| shared_for.map_or(shared, |shared_for| unsafe { shared_for(threads as c_int) });
    let (threads, blocks) = Occupancy::of(&function)?.best_block(limit, shared)?;
    grid.set((blocks * function.device().ze.cores) as c_int)?;
    block.set(threads as c_int)
}

fn spare_shared(out: Out<usize>, function: Arc<Function>, blocks: c_int, threads: c_int) -> Result {
    let spare = Occupancy::of(&function)?.spare_shared(positive(blocks)?, positive(threads)?);
    out.set(spare.ok_or(Error::INVALID_VALUE)? as usize)
}

/// How many blocks of this configuration the whole device holds.
fn resident(function: CUfunction, config: &CUlaunchConfig) -> Result<u32> {
    let function = convert::function(function, || Ok(convert::stream(config.hStream)?.context))?;
    let threads = config.blockDimX.saturating_mul(config.blockDimY).saturating_mul(config.blockDimZ);
    let blocks =
        Occupancy::of(&function)?.blocks(positive(threads as c_int)?, config.sharedMemBytes as usize)?;
    Ok(blocks * function.device().ze.cores)
}

/// Before compute capability 9.0, each block is a cluster of its own.
unsafe fn clusters(out: Out<c_int>, function: CUfunction, config: &CUlaunchConfig) -> Result {
    // SAFETY: the caller vouches for the attributes.
    let attributes = unsafe { Attributes::read(config, &convert::stream(config.hStream)?) }?;
    if !attributes.has_cluster_size {
        return Err(Error::new(CUresult::CUDA_ERROR_INVALID_CLUSTER_SIZE)
            .because("the configuration needs a cluster size; add CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION"));
    }
    out.set(resident(function, config)? as c_int)
}

fn cluster_size(out: Out<c_int>, function: CUfunction, config: &CUlaunchConfig) -> Result {
    out.set(resident(function, config)?.min(1) as c_int)
}
