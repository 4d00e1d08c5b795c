//! The parameters of nodes that the two APIs describe differently: kernels and copies.

use std::ffi::c_void;
use std::mem::transmute;
use std::ptr::null_mut;

use cuda_sys::driver::{
    CUDA_KERNEL_NODE_PARAMS, CUDA_MEMCPY3D, CUarray, CUcontext, CUgraphNodeParams, CUkernel, CUmemorytype,
};
use cuda_sys::runtime::*;

use crate::api::array::Info;
use crate::api::copy::{driver_form, ends, part_of_variable};
use crate::driver::load;
use crate::error::Result;
use crate::registry;

/// # Safety
/// `given` must be null or readable.
pub unsafe fn kernel(given: *const cudaKernelNodeParams) -> Result<CUDA_KERNEL_NODE_PARAMS> {
    // SAFETY: the caller vouches for it.
    let given = unsafe { load(given) }?;
    Ok(with_kernel(given, registry::kernel(given.func)?))
}

/// The driver takes a function's handle wherever it takes a kernel's.
fn with_kernel(given: cudaKernelNodeParams, kernel: CUkernel) -> CUDA_KERNEL_NODE_PARAMS {
    CUDA_KERNEL_NODE_PARAMS {
        kern: kernel,
        gridDimX: given.gridDim.x,
        gridDimY: given.gridDim.y,
        gridDimZ: given.gridDim.z,
        blockDimX: given.blockDim.x,
        blockDimY: given.blockDim.y,
        blockDimZ: given.blockDim.z,
        sharedMemBytes: given.sharedMemBytes,
        kernelParams: given.kernelParams,
        extra: given.extra,
        ..Default::default()
    }
}

/// A `cudaKernelNodeParamsV2` of CUDA 13, in which the fields that CUDA 12 lacks are zero.
#[repr(C)]
#[derive(Clone, Copy)]
struct TypedKernel {
    given: cudaKernelNodeParams,
    context: CUcontext,
    /// 2 for a kernel's handle, 3 for a function's, and less for a stub.
    function_type: u32,
}

/// It fails for a kernel that the program loaded through the driver, which has no stub.
pub fn runtime_kernel(found: CUDA_KERNEL_NODE_PARAMS) -> Result<cudaKernelNodeParams> {
    Ok(cudaKernelNodeParams {
        func: registry::stub(found.kern)?,
        gridDim: dim3 { x: found.gridDimX, y: found.gridDimY, z: found.gridDimZ },
        blockDim: dim3 { x: found.blockDimX, y: found.blockDimY, z: found.blockDimZ },
        sharedMemBytes: found.sharedMemBytes,
        kernelParams: found.kernelParams,
        extra: found.extra,
    })
}

/// # Safety
/// `given` must be null or readable.
pub unsafe fn copy(given: *const cudaMemcpy3DParms) -> Result<CUDA_MEMCPY3D> {
    // SAFETY: the caller vouches for it.
    driver_form(&unsafe { load(given) }?)
}

pub fn linear(
    to: *mut c_void,
    from: *const c_void,
    size: usize,
    kind: cudaMemcpyKind,
) -> Result<CUDA_MEMCPY3D> {
    let row = |ptr| cudaPitchedPtr { ptr, pitch: size, xsize: size, ysize: 1 };
    let extent = cudaExtent { width: size, height: 1, depth: 1 };
    driver_form(&cudaMemcpy3DParms {
        srcPtr: row(from.cast_mut()),
        dstPtr: row(to),
        extent,
        kind,
        ..Default::default()
    })
}

pub fn to_symbol(
    symbol: *const c_void,
    from: *const c_void,
    size: usize,
    offset: usize,
    kind: cudaMemcpyKind,
) -> Result<CUDA_MEMCPY3D> {
    linear(part_of_variable(symbol, offset, size, ends(kind)?.1)?, from, size, kind)
}

pub fn from_symbol(
    to: *mut c_void,
    symbol: *const c_void,
    size: usize,
    offset: usize,
    kind: cudaMemcpyKind,
) -> Result<CUDA_MEMCPY3D> {
    linear(to, part_of_variable(symbol, offset, size, ends(kind)?.0)?, size, kind)
}

/// The opposite of [`driver_form`].
pub fn runtime_copy(found: CUDA_MEMCPY3D) -> Result<cudaMemcpy3DParms> {
    use CUmemorytype as Type;
    let array =
        |kind, array: CUarray| if kind == Type::CU_MEMORYTYPE_ARRAY { array.cast() } else { null_mut() };
    let (from, to): (cudaArray_t, cudaArray_t) =
        (array(found.srcMemoryType, found.srcArray), array(found.dstMemoryType, found.dstArray));
    let unit = |array: cudaArray_t| {
        if array.is_null() { Ok(1) } else { Info::of(array).map(|info| info.texel_bytes()) }
    };
    let (from_unit, to_unit, width) = (unit(from)?, unit(to)?, found.WidthInBytes);
    let pointer = |kind, host: *const c_void, device: u64, pitch, ysize| {
        let ptr = match kind {
            Type::CU_MEMORYTYPE_HOST => host.cast_mut(),
            Type::CU_MEMORYTYPE_ARRAY => null_mut(),
            _ => device as _,
        };
        cudaPitchedPtr { ptr, pitch, xsize: width, ysize }
    };
    Ok(cudaMemcpy3DParms {
        srcArray: from,
        srcPos: cudaPos { x: found.srcXInBytes / from_unit, y: found.srcY, z: found.srcZ },
        srcPtr: pointer(found.srcMemoryType, found.srcHost, found.srcDevice, found.srcPitch, found.srcHeight),
        dstArray: to,
        dstPos: cudaPos { x: found.dstXInBytes / to_unit, y: found.dstY, z: found.dstZ },
        dstPtr: pointer(found.dstMemoryType, found.dstHost, found.dstDevice, found.dstPitch, found.dstHeight),
        extent: cudaExtent {
            width: width / from_unit.max(to_unit),
            height: found.Height,
            depth: found.Depth,
        },
        kind: match (found.srcMemoryType, found.dstMemoryType) {
            (Type::CU_MEMORYTYPE_UNIFIED, _) | (_, Type::CU_MEMORYTYPE_UNIFIED) => {
                cudaMemcpyKind::cudaMemcpyDefault
            }
            (Type::CU_MEMORYTYPE_HOST, Type::CU_MEMORYTYPE_HOST) => cudaMemcpyKind::cudaMemcpyHostToHost,
            (Type::CU_MEMORYTYPE_HOST, _) => cudaMemcpyKind::cudaMemcpyHostToDevice,
            (_, Type::CU_MEMORYTYPE_HOST) => cudaMemcpyKind::cudaMemcpyDeviceToHost,
            _ => cudaMemcpyKind::cudaMemcpyDeviceToDevice,
        },
    })
}

/// The other kinds are laid out alike, with CUDA 13's contexts where CUDA 12 demands zeros.
///
/// # Safety
/// `given` must be null or readable, with the member set that its type names.
pub unsafe fn any(given: *const cudaGraphNodeParams) -> Result<CUgraphNodeParams> {
    // SAFETY: the caller vouches for it, and both structures are a tag and a union of plain data.
    unsafe {
        let given = load(given)?;
        let (mut all, member) =
            (transmute::<cudaGraphNodeParams, CUgraphNodeParams>(given), &given.__bindgen_anon_1);
        let converted = &mut all.__bindgen_anon_1;
        match given.type_ {
            cudaGraphNodeType::cudaGraphNodeTypeKernel => {
                let TypedKernel { given, context, function_type } = *std::ptr::from_ref(member).cast();
                let kernel =
                    if function_type < 2 { registry::kernel(given.func)? } else { given.func.cast() };
                (&raw mut converted.kernel)
                    .cast::<CUDA_KERNEL_NODE_PARAMS>()
                    .write(CUDA_KERNEL_NODE_PARAMS { ctx: context, ..with_kernel(given, kernel) });
            }
            cudaGraphNodeType::cudaGraphNodeTypeMemcpy => {
                converted.memcpy.copyParams = copy(&member.memcpy.copyParams)?;
            }
            _ => {}
        }
        Ok(all)
    }
}

/// The opposite of [`any`].
pub fn runtime_any(found: CUgraphNodeParams) -> Result<cudaGraphNodeParams> {
    let mut all = cudaGraphNodeParams { type_: cudaGraphNodeType(found.type_.0), ..Default::default() };
    // SAFETY: the type says which member is set, and both structures are a tag and a union of plain data.
    unsafe {
        let (member, converted) = (&found.__bindgen_anon_1, &mut all.__bindgen_anon_1);
        let alike = transmute::<CUgraphNodeParams, cudaGraphNodeParams>(found).__bindgen_anon_1;
        match all.type_ {
            cudaGraphNodeType::cudaGraphNodeTypeKernel => (&raw mut converted.kernel)
                .cast::<cudaKernelNodeParams>()
                .write(runtime_kernel(*(&raw const member.kernel).cast())?),
            cudaGraphNodeType::cudaGraphNodeTypeMemcpy => {
                converted.memcpy.copyParams = runtime_copy(member.memcpy.copyParams)?
            }
            _ => *converted = alike,
        }
    }
    Ok(all)
}
