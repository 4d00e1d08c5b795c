//! Texture and surface objects. Their handles are the driver's.

use std::ffi::{c_int, c_void};
use std::ptr;

use cuda_sys::driver::*;
use cuda_sys::runtime::*;

use super::array::Info;
use super::channel;
use crate::context;
use crate::driver::{load, output};
use crate::error::{INVALID_VALUE, Result};

getters! {
    cudaCreateTextureObject(resource, sampler, view) => create_texture(resource, sampler, view),
    cudaGetTextureObjectResourceDesc(texture) => texture_resource(texture),
    cudaGetTextureObjectResourceDesc_v13(texture) => texture_resource(texture).map(extended),
    cudaGetTextureObjectResourceViewDesc(texture) => view_of(texture),
    cudaGetTextureObjectResourceViewDesc_v13(texture) => view_of(texture).map(extended),
    cudaGetTextureObjectTextureDesc(texture) => {
        context::enter()?;
        output(|sampler| driver!(cuTexObjectGetTextureDesc(sampler, texture))).map(sampler_from_driver)
    },
    cudaCreateSurfaceObject(resource) => {
        let resource = resource_to_driver(resource)?;
        output(|surface| driver!(cuSurfObjectCreate(surface, &resource)))
    },
    cudaGetSurfaceObjectResourceDesc(surface) => surface_resource(surface),
    cudaGetSurfaceObjectResourceDesc_v13(surface) => surface_resource(surface).map(extended),
    cudaDeviceGetTexture1DLinearMaxWidth(texel, ordinal) => {
        // SAFETY: the program passes its description.
        let ((format, channels), device) = (channel::to_driver(unsafe { load(texel) }?)?, context::device(ordinal)?);
        output(|width| driver!(cuDeviceGetTexture1DLinearMaxWidth(width, format, channels, device)))
    },
}

forward! {
    cudaDestroyTextureObject(texture) => cuTexObjectDestroy(texture),
    cudaDestroySurfaceObject(surface) => cuSurfObjectDestroy(surface),
}

/// CUDA 13's form of a structure, which has the same fields and then zeros.
fn extended<Old, New: Default>(old: Old) -> New {
    const { assert!(size_of::<Old>() <= size_of::<New>()) };
    let mut new = New::default();
    // SAFETY: it fits, and both are plain data.
    unsafe { (&raw mut new).cast::<Old>().write_unaligned(old) };
    new
}

fn create_texture(
    resource: *const cudaResourceDesc,
    sampler: *const cudaTextureDesc,
    view: *const cudaResourceViewDesc,
) -> Result<cudaTextureObject_t> {
    // SAFETY: they are the pointers that the program gave for this.
    let (resource, sampler, view) =
        unsafe { (resource_to_driver(resource)?, load(sampler)?, load(view).ok()) };
    if view.is_none() {
        check_filter(&resource, &sampler)?;
    }
    let (sampler, view) = (sampler_to_driver(sampler)?, view.map(view_to_driver));
    let view = view.as_ref().map_or(ptr::null(), ptr::from_ref);
    output(|texture| driver!(cuTexObjectCreate(texture, &resource, &sampler, view)))
}

/// Integers cannot be blended.
fn check_filter(resource: &CUDA_RESOURCE_DESC, sampler: &cudaTextureDesc) -> Result<()> {
    if sampler.filterMode != cudaTextureFilterMode::cudaFilterModeLinear {
        return Ok(());
    }
    // SAFETY: any bits are valid in each member. Only the one that the type names is used.
    let (array, mipmap, pitched) = unsafe { (resource.res.array, resource.res.mipmap, resource.res.pitch2D) };
    let texel = match resource.resType {
        CUresourcetype::CU_RESOURCE_TYPE_ARRAY => Info::of(array.hArray.cast())?.texel,
        CUresourcetype::CU_RESOURCE_TYPE_MIPMAPPED_ARRAY => {
            let first: CUarray =
                output(|level| driver!(cuMipmappedArrayGetLevel(level, mipmap.hMipmappedArray, 0)))?;
            Info::of(first.cast())?.texel
        }
        CUresourcetype::CU_RESOURCE_TYPE_PITCH2D => {
            channel::from_driver(pitched.format, pitched.numChannels)?
        }
        _ => return Ok(()),
    };
    let is_integer = texel.f.0 <= cudaChannelFormatKind::cudaChannelFormatKindUnsigned.0;
    let is_promoted = sampler.readMode == cudaTextureReadMode::cudaReadModeNormalizedFloat && texel.x < 32;
    if is_integer && !is_promoted { Err(cudaError_t::cudaErrorInvalidFilterSetting) } else { Ok(()) }
}

fn resource_to_driver(given: *const cudaResourceDesc) -> Result<CUDA_RESOURCE_DESC> {
    context::enter()?;
    // SAFETY: it is the pointer that the program gave for this.
    let given = unsafe { load(given) }?;
    // SAFETY: any bits are valid in each member. Only the one that the type names is used.
    let (array, mipmap, linear, pitched) =
        unsafe { (given.res.array, given.res.mipmap, given.res.linear, given.res.pitch2D) };
    let mut resource = CUDA_RESOURCE_DESC { resType: CUresourcetype(given.resType.0), ..Default::default() };
    let res = &mut resource.res;
    match given.resType {
        cudaResourceType::cudaResourceTypeArray => res.array.hArray = array.array.cast(),
        cudaResourceType::cudaResourceTypeMipmappedArray => res.mipmap.hMipmappedArray = mipmap.mipmap.cast(),
        cudaResourceType::cudaResourceTypeLinear => {
            (res.linear.devPtr, res.linear.sizeInBytes) = (linear.devPtr as CUdeviceptr, linear.sizeInBytes);
            (res.linear.format, res.linear.numChannels) = channel::to_driver(linear.desc)?;
        }
        cudaResourceType::cudaResourceTypePitch2D => {
            (res.pitch2D.devPtr, res.pitch2D.pitchInBytes) =
                (pitched.devPtr as CUdeviceptr, pitched.pitchInBytes);
            (res.pitch2D.format, res.pitch2D.numChannels) = channel::to_driver(pitched.desc)?;
            (res.pitch2D.width, res.pitch2D.height) = (pitched.width, pitched.height);
        }
        _ => return Err(INVALID_VALUE),
    }
    Ok(resource)
}

fn texture_resource(texture: cudaTextureObject_t) -> Result<cudaResourceDesc> {
    resource_from_driver(|resource| driver!(cuTexObjectGetResourceDesc(resource, texture)))
}

fn surface_resource(surface: cudaSurfaceObject_t) -> Result<cudaResourceDesc> {
    resource_from_driver(|resource| driver!(cuSurfObjectGetResourceDesc(resource, surface)))
}

fn resource_from_driver(ask: impl FnOnce(*mut CUDA_RESOURCE_DESC) -> Result<()>) -> Result<cudaResourceDesc> {
    context::enter()?;
    let found = output(ask)?;
    // SAFETY: as above.
    let (array, mipmap, linear, pitched) =
        unsafe { (found.res.array, found.res.mipmap, found.res.linear, found.res.pitch2D) };
    let mut resource = cudaResourceDesc { resType: cudaResourceType(found.resType.0), ..Default::default() };
    let res = &mut resource.res;
    match resource.resType {
        cudaResourceType::cudaResourceTypeArray => res.array.array = array.hArray.cast(),
        cudaResourceType::cudaResourceTypeMipmappedArray => res.mipmap.mipmap = mipmap.hMipmappedArray.cast(),
        cudaResourceType::cudaResourceTypeLinear => {
            (res.linear.devPtr, res.linear.sizeInBytes) = (linear.devPtr as *mut c_void, linear.sizeInBytes);
            res.linear.desc = channel::from_driver(linear.format, linear.numChannels)?;
        }
        _ => {
            (res.pitch2D.devPtr, res.pitch2D.pitchInBytes) =
                (pitched.devPtr as *mut c_void, pitched.pitchInBytes);
            res.pitch2D.desc = channel::from_driver(pitched.format, pitched.numChannels)?;
            (res.pitch2D.width, res.pitch2D.height) = (pitched.width, pitched.height);
        }
    }
    Ok(resource)
}

fn sampler_to_driver(given: cudaTextureDesc) -> Result<CUDA_TEXTURE_DESC> {
    if given.readMode.0 > cudaTextureReadMode::cudaReadModeNormalizedFloat.0 {
        return Err(INVALID_VALUE);
    }
    let switches = [
        (CU_TRSF_READ_AS_INTEGER, (given.readMode == cudaTextureReadMode::cudaReadModeElementType).into()),
        (CU_TRSF_NORMALIZED_COORDINATES, given.normalizedCoords),
        (CU_TRSF_SRGB, given.sRGB),
        (CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION, given.disableTrilinearOptimization),
        (CU_TRSF_SEAMLESS_CUBEMAP, given.seamlessCubemap),
    ];
    Ok(CUDA_TEXTURE_DESC {
        addressMode: given.addressMode.map(|mode| CUaddress_mode(mode.0)),
        filterMode: CUfilter_mode(given.filterMode.0),
        flags: switches.iter().filter(|(_, switch)| *switch != 0).map(|(flag, _)| flag).sum(),
        maxAnisotropy: given.maxAnisotropy,
        mipmapFilterMode: CUfilter_mode(given.mipmapFilterMode.0),
        mipmapLevelBias: given.mipmapLevelBias,
        minMipmapLevelClamp: given.minMipmapLevelClamp,
        maxMipmapLevelClamp: given.maxMipmapLevelClamp,
        borderColor: given.borderColor,
        ..Default::default()
    })
}

fn sampler_from_driver(found: CUDA_TEXTURE_DESC) -> cudaTextureDesc {
    let has = |flag| c_int::from(found.flags & flag != 0);
    cudaTextureDesc {
        addressMode: found.addressMode.map(|mode| cudaTextureAddressMode(mode.0)),
        filterMode: cudaTextureFilterMode(found.filterMode.0),
        readMode: cudaTextureReadMode((has(CU_TRSF_READ_AS_INTEGER) == 0).into()),
        sRGB: has(CU_TRSF_SRGB),
        borderColor: found.borderColor,
        normalizedCoords: has(CU_TRSF_NORMALIZED_COORDINATES),
        maxAnisotropy: found.maxAnisotropy,
        mipmapFilterMode: cudaTextureFilterMode(found.mipmapFilterMode.0),
        mipmapLevelBias: found.mipmapLevelBias,
        minMipmapLevelClamp: found.minMipmapLevelClamp,
        maxMipmapLevelClamp: found.maxMipmapLevelClamp,
        disableTrilinearOptimization: has(CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION),
        seamlessCubemap: has(CU_TRSF_SEAMLESS_CUBEMAP),
    }
}

/// The driver's structure too has the runtime's fields and then zeros.
fn view_to_driver(view: cudaResourceViewDesc) -> CUDA_RESOURCE_VIEW_DESC {
    extended(view)
}

fn view_of(texture: cudaTextureObject_t) -> Result<cudaResourceViewDesc> {
    context::enter()?;
    let view: CUDA_RESOURCE_VIEW_DESC =
        output(|view| driver!(cuTexObjectGetResourceViewDesc(view, texture)))?;
    // SAFETY: see above.
    Ok(unsafe { std::mem::transmute_copy(&view) })
}
