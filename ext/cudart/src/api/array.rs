//! Arrays and mipmapped arrays. Their handles and flags are the driver's.

use std::ffi::c_uint;

use cuda_sys::driver::CUDA_ARRAY3D_DESCRIPTOR;
use cuda_sys::runtime::*;

use super::channel;
use crate::context;
use crate::driver::{load, output};
use crate::error::{INVALID_VALUE, Result};

getters! {
    cudaMallocArray(texel, width, height, flags) => match flags & (cudaArrayLayered | cudaArrayCubemap) {
        0 => allocate(texel, cudaExtent { width, height, depth: 0 }, flags),
        _ => Err(INVALID_VALUE),
    },
    cudaMalloc3DArray(texel, extent, flags) => allocate(texel, extent, flags),
    cudaMallocMipmappedArray(texel, extent, levels, flags) => {
        let descriptor = driver_form(texel, extent, flags)?;
        Ok(output(|mipmap| driver!(cuMipmappedArrayCreate(mipmap, &descriptor, levels)))?.cast())
    },
    cudaGetChannelDesc(array) => Ok(Info::of(array)?.texel),
}

forward! {
    cudaGetMipmappedArrayLevel(array, mipmap, level) => cuMipmappedArrayGetLevel(array.cast(), mipmap as _, level),
}

c_api::implement! {
    cudaFreeArray => |array| super::memory::unless_null(array.cast(), || driver!(cuArrayDestroy(array.cast()))),
    cudaFreeMipmappedArray => |mipmap| {
        super::memory::unless_null(mipmap.cast(), || driver!(cuMipmappedArrayDestroy(mipmap.cast())))
    },
    cudaArrayGetInfo => |texel, extent, flags, array| {
        let info = Info::of(array)?;
        // SAFETY: the program passes places for what it wants to know.
        let (texel, extent, flags) = unsafe { (texel.as_mut(), extent.as_mut(), flags.as_mut()) };
        texel.into_iter().for_each(|place| *place = info.texel);
        extent.into_iter().for_each(|place| *place = info.extent);
        flags.into_iter().for_each(|place| *place = info.flags);
        Ok(())
    },
}

pub struct Info {
    pub texel: cudaChannelFormatDesc,
    pub extent: cudaExtent,
    pub flags: c_uint,
}

impl Info {
    pub fn of(array: cudaArray_const_t) -> Result<Self> {
        context::enter()?;
        let found: CUDA_ARRAY3D_DESCRIPTOR =
            output(|found| driver!(cuArray3DGetDescriptor_v2(found, array as _)))?;
        let extent = cudaExtent { width: found.Width, height: found.Height, depth: found.Depth };
        Ok(Self { texel: channel::from_driver(found.Format, found.NumChannels)?, extent, flags: found.Flags })
    }

    pub fn texel_bytes(&self) -> usize {
        let cudaChannelFormatDesc { x, y, z, w, .. } = self.texel;
        (x + y + z + w) as usize / 8
    }
}

fn driver_form(
    texel: *const cudaChannelFormatDesc,
    extent: cudaExtent,
    flags: c_uint,
) -> Result<CUDA_ARRAY3D_DESCRIPTOR> {
    context::enter()?;
    // SAFETY: it is the pointer that the program gave for this.
    let (format, channels) = channel::to_driver(unsafe { load(texel) }?)?;
    Ok(CUDA_ARRAY3D_DESCRIPTOR {
        Width: extent.width,
        Height: extent.height,
        Depth: extent.depth,
        Format: format,
        NumChannels: channels,
        Flags: flags,
    })
}

fn allocate(texel: *const cudaChannelFormatDesc, extent: cudaExtent, flags: c_uint) -> Result<cudaArray_t> {
    let descriptor = driver_form(texel, extent, flags)?;
    Ok(output(|array| driver!(cuArray3DCreate_v2(array, &descriptor)))?.cast())
}
