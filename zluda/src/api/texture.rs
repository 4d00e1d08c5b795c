//! Texture and surface objects.

use std::ffi::c_uint;

use cuda_sys::driver::*;

use super::convert::{Out, look_up};
use crate::error::{Error, Result, require};
use crate::runtime::device::Device;
use crate::runtime::texture::array::{ARRAYS, MIPMAPS};
use crate::runtime::texture::format::Format;
use crate::runtime::texture::limits;
use crate::runtime::texture::object::{self, Objects, SURFACES, Settings, TEXTURES};
use crate::runtime::texture::resource::Resource;
use crate::runtime::{current, platform};

super::entry_points! {
    cuTexObjectCreate => create_texture(out, resource, sampler, view),
    cuTexObjectDestroy => destroy(handle; &TEXTURES),
    cuTexObjectGetResourceDesc => resource(out, handle; &TEXTURES),
    cuTexObjectGetTextureDesc => sampler(out, handle),
    cuTexObjectGetResourceViewDesc => view(out, handle),
    cuSurfObjectCreate => create_surface(out, resource),
    cuSurfObjectDestroy => destroy(handle; &SURFACES),
    cuSurfObjectGetResourceDesc => resource(out, handle; &SURFACES),
    cuDeviceGetTexture1DLinearMaxWidth => linear_limit(out, format, channels, device),
}

fn resource_from(descriptor: &CUDA_RESOURCE_DESC) -> Result<Resource> {
    require!(descriptor.flags == 0, "a resource's flags must be zero");
    // SAFETY: any bits are valid in each member. Only the one that the type names is used.
    let (array, mipmap, linear, pitched) = unsafe {
        (descriptor.res.array, descriptor.res.mipmap, descriptor.res.linear, descriptor.res.pitch2D)
    };
    Ok(match descriptor.resType {
        CUresourcetype::CU_RESOURCE_TYPE_ARRAY => Resource::Array(look_up(&ARRAYS, array.hArray)?),
        CUresourcetype::CU_RESOURCE_TYPE_MIPMAPPED_ARRAY => {
            Resource::Mipmap(look_up(&MIPMAPS, mipmap.hMipmappedArray)?)
        }
        CUresourcetype::CU_RESOURCE_TYPE_LINEAR => Resource::Linear {
            address: linear.devPtr,
            format: Format::new(linear.format, linear.numChannels)?,
            bytes: linear.sizeInBytes,
        },
        CUresourcetype::CU_RESOURCE_TYPE_PITCH2D => Resource::Pitched {
            address: pitched.devPtr,
            format: Format::new(pitched.format, pitched.numChannels)?,
            width: pitched.width,
            height: pitched.height,
            pitch: pitched.pitchInBytes,
        },
        CUresourcetype(other) => {
            return Err(Error::INVALID_VALUE.because(format_args!("{other} is no type of resource")));
        }
    })
}

unsafe fn create_texture(
    out: Out<CUtexObject>,
    resource: &CUDA_RESOURCE_DESC,
    sampler: &CUDA_TEXTURE_DESC,
    view: *const CUDA_RESOURCE_VIEW_DESC,
) -> Result {
    // SAFETY: the caller vouches for the view.
    let settings = Settings { sampler: *sampler, view: unsafe { view.as_ref() }.copied() };
    out.set(object::create_texture(&*current::context()?, resource_from(resource)?, settings)?)
}

fn create_surface(out: Out<CUsurfObject>, resource: &CUDA_RESOURCE_DESC) -> Result {
    out.set(object::create_surface(&*current::context()?, resource_from(resource)?)?)
}

fn destroy<T>(handle: u64, objects: &Objects<T>) -> Result {
    platform::devices().and_then(|_| objects.destroy(handle))
}

fn resource<T>(out: Out<CUDA_RESOURCE_DESC>, handle: u64, objects: &Objects<T>) -> Result {
    platform::devices()?;
    let mut found = CUDA_RESOURCE_DESC::default();
    let res = &mut found.res;
    found.resType = match objects.get(handle)?.resource {
        Resource::Array(ref array) => {
            res.array.hArray = array.handle.to_c();
            CUresourcetype::CU_RESOURCE_TYPE_ARRAY
        }
        Resource::Mipmap(ref mipmap) => {
            res.mipmap.hMipmappedArray = mipmap.handle.to_c();
            CUresourcetype::CU_RESOURCE_TYPE_MIPMAPPED_ARRAY
        }
        Resource::Linear { address, format, bytes } => {
            (res.linear.devPtr, res.linear.sizeInBytes) = (address, bytes);
            (res.linear.format, res.linear.numChannels) = (format.code, format.channels);
            CUresourcetype::CU_RESOURCE_TYPE_LINEAR
        }
        Resource::Pitched { address, format, width, height, pitch } => {
            (res.pitch2D.devPtr, res.pitch2D.pitchInBytes) = (address, pitch);
            (res.pitch2D.format, res.pitch2D.numChannels) = (format.code, format.channels);
            (res.pitch2D.width, res.pitch2D.height) = (width, height);
            CUresourcetype::CU_RESOURCE_TYPE_PITCH2D
        }
    };
    out.set(found)
}

fn sampler(out: Out<CUDA_TEXTURE_DESC>, handle: CUtexObject) -> Result {
    platform::devices()?;
    out.set(TEXTURES.get(handle)?.settings.sampler)
}

fn view(out: Out<CUDA_RESOURCE_VIEW_DESC>, handle: CUtexObject) -> Result {
    platform::devices()?;
    out.set(TEXTURES.get(handle)?.settings.view.ok_or(Error::INVALID_VALUE)?)
}

fn linear_limit(out: Out<usize>, format: CUarray_format, channels: c_uint, _: &'static Device) -> Result {
    Format::new(format, channels).and_then(|_| out.set(limits::LINEAR_TEXELS))
}
