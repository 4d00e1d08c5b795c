//! The launches of CUDA 3, whose shape and parameters are stored in the function beforehand.

use std::ffi::{c_int, c_uint, c_void};
use std::sync::Arc;

use cuda_sys::driver::*;

use super::convert;
use crate::error::{Result, require};
use crate::runtime::function::Function;
use crate::runtime::launch::{self, Shape};
use crate::runtime::stream::Stream;

super::entry_points! {
    cuFuncSetBlockShape => set_block(function, x, y, z),
    cuFuncSetSharedSize => set_shared(function, bytes),
    cuParamSetSize => set_size(function, bytes),
    cuParamSeti => set_integer(function, offset, value),
    cuParamSetf => set_float(function, offset, value),
    cuParamSetv => set_bytes(function, offset, bytes, count),
    cuLaunch => launch_on_default(function; 1, 1),
    cuLaunchGrid => launch_on_default(function, width, height),
    cuLaunchGridAsync => launch_on(function, width, height, stream),
}

/// A negative size becomes one that no limit allows.
fn set_block(function: Arc<Function>, x: c_int, y: c_int, z: c_int) -> Result {
    let block = [x, y, z].map(c_int::cast_unsigned);
    launch::check_block(&function, block)?;
    function.staged.lock().block = block;
    Ok(())
}

fn set_shared(function: Arc<Function>, bytes: c_uint) -> Result {
    launch::check_shared(&function, bytes, None)?;
    function.staged.lock().dynamic_shared = bytes;
    Ok(())
}

fn check_end(end: u64) -> Result {
    let most = ptx::link::MAX_PARAMETER_BYTES;
    require!(end <= most.into(), "a kernel's parameters lie between offsets 0 and {most}");
    Ok(())
}

fn set_size(function: Arc<Function>, bytes: c_uint) -> Result {
    check_end(bytes.into())?;
    function.staged.lock().parameter_bytes = bytes as usize;
    Ok(())
}

fn set_integer(function: Arc<Function>, offset: c_int, value: c_uint) -> Result {
    store(&function, offset, &value.to_le_bytes())
}

fn set_float(function: Arc<Function>, offset: c_int, value: f32) -> Result {
    store(&function, offset, &value.to_le_bytes())
}

unsafe fn set_bytes(function: Arc<Function>, offset: c_int, bytes: *mut c_void, count: c_uint) -> Result {
    // SAFETY: the caller vouches for the bytes.
    store(&function, offset, unsafe { convert::slice(bytes.cast(), count as usize) }?)
}

fn store(function: &Function, offset: c_int, bytes: &[u8]) -> Result {
    let start = offset.cast_unsigned() as usize;
    let end = start + bytes.len();
    check_end(end as u64)?;
    let parameters = &mut function.staged.lock().parameters;
    parameters.resize(end.max(parameters.len()), 0);
    parameters[start..end].copy_from_slice(bytes);
    Ok(())
}

fn launch_on_default(function: Arc<Function>, width: c_int, height: c_int) -> Result {
    launch_on(function, width, height, convert::stream(CU_STREAM_LEGACY)?)
}

fn launch_on(function: Arc<Function>, width: c_int, height: c_int, stream: Stream) -> Result {
    let (entry, mut staged) = (&function.entry, function.staged.lock().clone());
    let needed = entry.parameter_bytes()?;
    require!(
        staged.parameter_bytes >= needed,
        "{entry} needs {needed} bytes of parameters, and cuParamSetSize gave {}",
        staged.parameter_bytes
    );
    staged.parameters.resize(needed, 0);
    let grid = [width, height, 1].map(c_int::cast_unsigned);
    let shape =
        Shape { grid, block: staged.block, dynamic_shared: staged.dynamic_shared, ..Shape::default() };
    launch::launch(function, shape, &staged.parameters, &stream)
}
