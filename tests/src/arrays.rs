//! Arrays, textures and surfaces for the tests' client. They live as long as their context.

use std::ptr::null;

use cuda_sys::driver::*;

use crate::cuda::context;
use crate::{get, ok};

pub fn descriptor(
    format: CUarray_format,
    channels: u32,
    extent: [usize; 3],
    flags: u32,
) -> CUDA_ARRAY3D_DESCRIPTOR {
    let [width, height, depth] = extent;
    CUDA_ARRAY3D_DESCRIPTOR {
        Width: width,
        Height: height,
        Depth: depth,
        Format: format,
        NumChannels: channels,
        Flags: flags,
    }
}

#[track_caller]
pub fn array(descriptor: CUDA_ARRAY3D_DESCRIPTOR) -> CUarray {
    context();
    get!(|array| cuArray3DCreate_v2(array, &descriptor))
}

/// A copy of a whole array of `bytes` bytes, in which either side may be the array or tightly packed memory.
fn whole(array: CUarray, host: *mut u8, bytes: usize) -> CUDA_MEMCPY3D {
    let shape: CUDA_ARRAY3D_DESCRIPTOR = get!(|shape| cuArray3DGetDescriptor_v2(shape, array));
    let (height, depth) = (shape.Height.max(1), shape.Depth.max(1));
    let row = bytes / height / depth;
    CUDA_MEMCPY3D {
        srcMemoryType: CUmemorytype::CU_MEMORYTYPE_HOST,
        srcHost: host.cast(),
        srcArray: array,
        srcPitch: row,
        srcHeight: height,
        dstMemoryType: CUmemorytype::CU_MEMORYTYPE_HOST,
        dstHost: host.cast(),
        dstArray: array,
        dstPitch: row,
        dstHeight: height,
        WidthInBytes: row,
        Height: height,
        Depth: depth,
        ..Default::default()
    }
}

#[track_caller]
pub fn fill(array: CUarray, bytes: &[u8]) {
    let copy = whole(array, bytes.as_ptr().cast_mut(), bytes.len());
    ok!(cuMemcpy3D_v2(&CUDA_MEMCPY3D { dstMemoryType: CUmemorytype::CU_MEMORYTYPE_ARRAY, ..copy }));
}

#[track_caller]
pub fn contents(array: CUarray, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    let copy = whole(array, bytes.as_mut_ptr(), size);
    ok!(cuMemcpy3D_v2(&CUDA_MEMCPY3D { srcMemoryType: CUmemorytype::CU_MEMORYTYPE_ARRAY, ..copy }));
    bytes
}

fn resource(kind: CUresourcetype, set: impl FnOnce(&mut CUDA_RESOURCE_DESC)) -> CUDA_RESOURCE_DESC {
    let mut resource = CUDA_RESOURCE_DESC { resType: kind, ..Default::default() };
    set(&mut resource);
    resource
}

pub fn in_array(array: CUarray) -> CUDA_RESOURCE_DESC {
    resource(CUresourcetype::CU_RESOURCE_TYPE_ARRAY, |resource| resource.res.array.hArray = array)
}

pub fn in_mipmap(mipmap: CUmipmappedArray) -> CUDA_RESOURCE_DESC {
    resource(CUresourcetype::CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, |resource| {
        resource.res.mipmap.hMipmappedArray = mipmap
    })
}

pub fn in_memory(
    address: CUdeviceptr,
    format: CUarray_format,
    channels: u32,
    bytes: usize,
) -> CUDA_RESOURCE_DESC {
    resource(CUresourcetype::CU_RESOURCE_TYPE_LINEAR, |CUDA_RESOURCE_DESC { res, .. }| {
        (res.linear.devPtr, res.linear.sizeInBytes) = (address, bytes);
        (res.linear.format, res.linear.numChannels) = (format, channels);
    })
}

/// The sizes are the width, the height and the pitch.
pub fn in_rows(
    address: CUdeviceptr,
    format: CUarray_format,
    channels: u32,
    sizes: [usize; 3],
) -> CUDA_RESOURCE_DESC {
    resource(CUresourcetype::CU_RESOURCE_TYPE_PITCH2D, |CUDA_RESOURCE_DESC { res, .. }| {
        (res.pitch2D.devPtr, res.pitch2D.format, res.pitch2D.numChannels) = (address, format, channels);
        [res.pitch2D.width, res.pitch2D.height, res.pitch2D.pitchInBytes] = sizes;
    })
}

#[track_caller]
pub fn texture(resource: CUDA_RESOURCE_DESC, sampler: CUDA_TEXTURE_DESC) -> CUtexObject {
    get!(|texture| cuTexObjectCreate(texture, &resource, &sampler, null()))
}

#[track_caller]
pub fn surface(array: CUarray) -> CUsurfObject {
    get!(|surface| cuSurfObjectCreate(surface, &in_array(array)))
}
