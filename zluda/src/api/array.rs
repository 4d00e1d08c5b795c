//! Arrays and mipmapped arrays, and the copies that take only those of one dimension.

use std::ffi::c_uint;
use std::sync::Arc;

use cuda_sys::driver::*;

use super::convert::{Address, FromC, Out, look_up};
use crate::error::{Error, Result, require};
use crate::runtime::copy::Claim::{Device, Unknown};
use crate::runtime::copy::Mode::{Asynchronous, Synchronous};
use crate::runtime::copy::{self, Claim, Mode, Transfer};
use crate::runtime::current;
use crate::runtime::graph::capture::check_unrepeatable;
use crate::runtime::stream::Stream;
use crate::runtime::texture::array::{ARRAYS, Array, MIPMAPS, Mipmap, Shape};
use crate::runtime::texture::format::Format;

super::entry_points! {
    cuArrayCreate_v2 => create_2d(out, descriptor),
    cuArray3DCreate_v2 => create(out, descriptor),
    cuArrayDestroy => destroy(array),
    cuArrayGetDescriptor_v2 => describe_2d(out, array),
    cuArray3DGetDescriptor_v2 => describe(out, array),
    cuMipmappedArrayCreate => create_mipmap(out, descriptor, levels),
    cuMipmappedArrayDestroy => destroy_mipmap(mipmap),
    cuMipmappedArrayGetLevel => level(out, mipmap, index),

    cuMemcpyHtoA_v2 => write(array, offset, from, size, stream; Unknown, Synchronous),
    cuMemcpyHtoAAsync_v2 => write(array, offset, from, size, stream; Unknown, Asynchronous),
    cuMemcpyDtoA_v2 => write(array, offset, from, size, stream; Device, Synchronous),
    cuMemcpyAtoH_v2 => read(to, array, offset, size, stream; Unknown, Synchronous),
    cuMemcpyAtoHAsync_v2 => read(to, array, offset, size, stream; Unknown, Asynchronous),
    cuMemcpyAtoD_v2 => read(to, array, offset, size, stream; Device, Synchronous),
    cuMemcpyAtoA_v2 => between(to, to_offset, from, from_offset, size, stream),
}

impl FromC<CUarray> for Arc<Array> {
    unsafe fn from_c(handle: CUarray) -> Result<Self> {
        look_up(&ARRAYS, handle)
    }
}

impl FromC<CUmipmappedArray> for Arc<Mipmap> {
    unsafe fn from_c(handle: CUmipmappedArray) -> Result<Self> {
        look_up(&MIPMAPS, handle)
    }
}

fn shape(descriptor: &CUDA_ARRAY3D_DESCRIPTOR) -> Result<Shape> {
    let format = Format::new(descriptor.Format, descriptor.NumChannels)?;
    Ok(Shape {
        extent: [descriptor.Width, descriptor.Height, descriptor.Depth],
        format,
        flags: descriptor.Flags,
    })
}

fn create(out: Out<CUarray>, descriptor: &CUDA_ARRAY3D_DESCRIPTOR) -> Result {
    check_unrepeatable()?;
    out.set_handle(Array::create(&*current::context()?, shape(descriptor)?)?)
}

fn create_2d(out: Out<CUarray>, descriptor: &CUDA_ARRAY_DESCRIPTOR) -> Result {
    let CUDA_ARRAY_DESCRIPTOR { Width, Height, Format, NumChannels } = *descriptor;
    create(out, &CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth: 0, Format, NumChannels, Flags: 0 })
}

fn destroy(array: Arc<Array>) -> Result {
    check_unrepeatable()?;
    array.destroy()
}

fn describe(out: Out<CUDA_ARRAY3D_DESCRIPTOR>, array: Arc<Array>) -> Result {
    let Shape { extent: [width, height, depth], format, flags } = array.shape;
    out.set(CUDA_ARRAY3D_DESCRIPTOR {
        Width: width,
        Height: height,
        Depth: depth,
        Format: format.code,
        NumChannels: format.channels,
        Flags: flags,
    })
}

fn describe_2d(out: Out<CUDA_ARRAY_DESCRIPTOR>, array: Arc<Array>) -> Result {
    let Shape { extent: [width, height, depth], format, .. } = array.shape;
    require!(depth == 0, "the array has a depth or layers; use cuArray3DGetDescriptor");
    out.set(CUDA_ARRAY_DESCRIPTOR {
        Width: width,
        Height: height,
        Format: format.code,
        NumChannels: format.channels,
    })
}

fn create_mipmap(out: Out<CUmipmappedArray>, descriptor: &CUDA_ARRAY3D_DESCRIPTOR, levels: c_uint) -> Result {
    check_unrepeatable()?;
    out.set_handle(Mipmap::create(&*current::context()?, shape(descriptor)?, levels)?)
}

fn destroy_mipmap(mipmap: Arc<Mipmap>) -> Result {
    check_unrepeatable()?;
    mipmap.destroy()
}

/// Programs count a mipmap's levels by asking for each, so there is no message.
fn level(out: Out<CUarray>, mipmap: Arc<Mipmap>, index: c_uint) -> Result {
    out.set_handle(mipmap.levels.get(index as usize).ok_or(Error::INVALID_VALUE)?.handle)
}

fn in_first_row(array: &Array, offset: usize, size: usize) -> Result<u64> {
    Ok(array.region([offset, 0, 0], [size, 1, 1])?.address)
}

unsafe fn write(
    array: Arc<Array>,
    offset: usize,
    from: Address,
    size: usize,
    stream: Stream,
    claim: Claim,
    mode: Mode,
) -> Result {
    let transfer = Transfer::linear(in_first_row(&array, offset, size)?, from.0, size);
    // SAFETY: the caller vouches for its own memory.
    unsafe { copy::copy(&stream, transfer, [Device, claim], mode) }
}

unsafe fn read(
    to: Address,
    array: Arc<Array>,
    offset: usize,
    size: usize,
    stream: Stream,
    claim: Claim,
    mode: Mode,
) -> Result {
    let transfer = Transfer::linear(to.0, in_first_row(&array, offset, size)?, size);
    // SAFETY: the caller vouches for its own memory.
    unsafe { copy::copy(&stream, transfer, [claim, Device], mode) }
}

fn between(
    to: Arc<Array>,
    to_offset: usize,
    from: Arc<Array>,
    from_offset: usize,
    size: usize,
    stream: Stream,
) -> Result {
    let texel = to.shape.format.bytes();
    require!(
        from.shape.format.bytes() == texel && size.is_multiple_of(texel),
        "a copy between arrays takes whole texels of one size"
    );
    let from = Address(in_first_row(&from, from_offset, size)?);
    // SAFETY: both sides lie in our allocations.
    unsafe { write(to, to_offset, from, size, stream, Device, Synchronous) }
}
