//! The limits on a launch's grid, block and shared memory.

use super::Shape;
use crate::error::{Result, require};
use crate::runtime::code::SharedMode;
use crate::runtime::function::Function;

fn fits(sizes: [u32; 3], limits: [u32; 3]) -> bool {
    (0..3).all(|axis| (1..=limits[axis]).contains(&sizes[axis]))
}

pub(super) fn check(
    function: &Function,
    Shape { grid, block, dynamic_shared, shared_mode, .. }: Shape,
) -> Result {
    let (entry, limits) = (&function.entry, &function.device().limits);
    require!(
        fits(grid, limits.grid),
        "{entry} cannot have a grid of {grid:?}; keep each size between 1 and {:?}",
        limits.grid
    );
    check_block(function, block).and_then(|()| check_shared(function, dynamic_shared, shared_mode))
}

pub fn check_block(function: &Function, block: [u32; 3]) -> Result {
    let (entry, device) = (&function.entry, function.device());
    let limits = &device.limits;
    require!(
        fits(block, limits.block) && block.iter().product::<u32>() <= entry.max_threads(device),
        "{entry} cannot have blocks of {block:?}; use at most {} threads, with each size between 1 and {:?}",
        entry.max_threads(device),
        limits.block
    );
    if let Some(required) = entry.declaration().required_threads {
        require!(
            block == required,
            "{entry} cannot have blocks of {block:?}; use the {required:?} that it declares"
        );
    }
    Ok(())
}

pub fn check_shared(function: &Function, dynamic_shared: u32, mode: Option<SharedMode>) -> Result {
    let (entry, device) = (&function.entry, function.device());
    if dynamic_shared > 0 {
        let most = entry.max_dynamic_shared(device, function.preferences().with(mode))?;
        require!(
            dynamic_shared <= most,
            "{entry} cannot have {dynamic_shared} bytes of dynamic shared memory; use at most {most}, or raise its \
             attribute MAX_DYNAMIC_SHARED_SIZE_BYTES within the device's {} bytes for a block",
            device.limits.shared_per_block_opt_in
        );
    }
    Ok(())
}
