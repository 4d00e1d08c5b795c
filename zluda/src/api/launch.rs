//! Launches.

use std::ffi::{c_uint, c_void};
use std::ptr::null_mut;

use cuda_sys::driver::*;
use smallvec::SmallVec;

use super::convert;
use super::launch_attribute::Attributes;
use crate::error::{Error, Result, require};
use crate::runtime::code::Entry;
use crate::runtime::launch::{self, Shape};
use crate::runtime::stream::Stream;

super::entry_points! {
    cuLaunchKernel => launch_plain(function, gx, gy, gz, bx, by, bz, shared, stream, parameters, extra; false),
    cuLaunchCooperativeKernel =>
        launch_plain(function, gx, gy, gz, bx, by, bz, shared, stream, parameters; null_mut(), true),
    cuLaunchKernelEx => launch_configured(config, function, parameters, extra, default_stream),
}

/// Parameters of the classic limit stay on the stack.
type Block = SmallVec<[u8; 4096]>;

#[expect(clippy::too_many_arguments, reason = "CUDA's signature")]
unsafe fn launch_plain(
    function: CUfunction,
    gx: c_uint,
    gy: c_uint,
    gz: c_uint,
    bx: c_uint,
    by: c_uint,
    bz: c_uint,
    dynamic_shared: c_uint,
    stream: Stream,
    parameters: *mut *mut c_void,
    extra: *mut *mut c_void,
    cooperative: bool,
) -> Result {
    let shape =
        Shape { grid: [gx, gy, gz], block: [bx, by, bz], dynamic_shared, cooperative, shared_mode: None };
    // SAFETY: the caller vouches for the parameters.
    unsafe { launch(function, shape, &stream, parameters, extra) }
}

unsafe fn launch_configured(
    config: &CUlaunchConfig,
    function: CUfunction,
    parameters: *mut *mut c_void,
    extra: *mut *mut c_void,
    default_stream: CUstream,
) -> Result {
    let stream = convert::stream(if config.hStream.is_null() { default_stream } else { config.hStream })?;
    // SAFETY: the caller vouches for the attributes.
    let attributes = unsafe { Attributes::read(config, &stream) }?;
    let shape = Shape {
        grid: [config.gridDimX, config.gridDimY, config.gridDimZ],
        block: [config.blockDimX, config.blockDimY, config.blockDimZ],
        dynamic_shared: config.sharedMemBytes,
        cooperative: attributes.cooperative,
        shared_mode: attributes.shared_mode,
    };
    // SAFETY: the caller vouches for the parameters.
    unsafe { launch(function, shape, &stream, parameters, extra) }?;
    attributes.events.iter().try_for_each(|event| event.record(&stream))
}

unsafe fn launch(
    function: CUfunction,
    shape: Shape,
    stream: &Stream,
    parameters: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Result {
    let function = convert::function(function, || Ok(stream.context.clone()))?;
    let mut block = Block::new();
    block.resize(function.entry.parameter_bytes()?, 0);
    // SAFETY: the caller vouches for the parameters.
    unsafe { read_parameters(&function.entry, parameters, extra, &mut block) }?;
    launch::launch(function, shape, &block, stream)
}

pub(super) unsafe fn read_parameters(
    entry: &Entry,
    parameters: *mut *mut c_void,
    extra: *mut *mut c_void,
    block: &mut [u8],
) -> Result {
    require!(parameters.is_null() || extra.is_null(), "give a kernel's parameters or `extra`, not both");
    // SAFETY: the caller vouches for whichever it gave.
    unsafe { if extra.is_null() { gather(entry, parameters, block) } else { unpack(entry, extra, block) } }
}

/// Fills the block from an array with a pointer to each parameter.
unsafe fn gather(entry: &Entry, pointers: *mut *mut c_void, block: &mut [u8]) -> Result {
    let parameters = &entry.declaration().parameters;
    let missing =
        |_| Error::INVALID_VALUE.because(format_args!("{entry} needs {} parameters", parameters.len()));
    // SAFETY: the caller gives a pointer to each of the kernel's parameters.
    let pointers = unsafe { convert::slice(pointers, parameters.len()) }.map_err(missing)?;
    for (parameter, &pointer) in parameters.iter().zip(pointers) {
        // SAFETY: as above.
        let value =
            unsafe { convert::slice(pointer.cast::<u8>(), parameter.size as usize) }.map_err(missing)?;
        block[parameter.offset as usize..][..value.len()].copy_from_slice(value);
    }
    Ok(())
}

/// Fills the block from a list of keys and values that names one buffer.
unsafe fn unpack(entry: &Entry, mut list: *mut *mut c_void, block: &mut [u8]) -> Result {
    let (mut buffer, mut size) = (null_mut(), 0);
    // SAFETY: the list ends with its marker, and each value is what its key says.
    let given = unsafe {
        while *list != CU_LAUNCH_PARAM_END {
            match (*list, *list.add(1)) {
                (key, value) if key == CU_LAUNCH_PARAM_BUFFER_POINTER => buffer = value,
                (key, value) if key == CU_LAUNCH_PARAM_BUFFER_SIZE && !value.is_null() => {
                    size = *value.cast::<usize>()
                }
                (key, _) => {
                    return Err(Error::INVALID_VALUE.because(format_args!("`extra` has a bad item {key:?}")));
                }
            }
            list = list.add(2);
        }
        convert::slice(buffer.cast::<u8>(), size.min(block.len()))?
    };
    let needed = entry.declaration().parameters.last().map_or(0, |last| (last.offset + last.size) as usize);
    require!(size >= needed, "{entry} needs {needed} bytes of parameters, and the buffer has {size}");
    block[..given.len()].copy_from_slice(given);
    Ok(())
}
