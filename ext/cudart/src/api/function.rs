//! A kernel's attributes and occupancy.

use std::ffi::{c_int, c_void};

use cuda_sys::driver::{CUfunc_cache, CUfunction_attribute, CUsharedconfig};
use cuda_sys::runtime::*;

use super::launch::for_driver;
use crate::driver::{load, output};
use crate::error::Result;
use crate::registry::{self, function};

getters! {
    cudaGetFuncBySymbol(stub) => function(stub),
    cudaGetKernel(stub) => registry::kernel(stub),
    cudaFuncGetName(stub) => registry::kernel_name(stub),
    cudaFuncGetAttributes(stub) => attributes(stub),
}

forward! {
    cudaFuncSetAttribute(stub, attribute, value) =>
        cuFuncSetAttribute(function(stub)?, CUfunction_attribute(attribute.0), value),
    cudaFuncSetCacheConfig(stub, config) => cuFuncSetCacheConfig(function(stub)?, CUfunc_cache(config.0)),
    cudaFuncSetSharedMemConfig(stub, config) => cuFuncSetSharedMemConfig(function(stub)?, CUsharedconfig(config.0)),
    cudaFuncGetParamCount(stub, count) => cuFuncGetParamCount(function(stub)?, count),
    cudaFuncGetParamInfo(stub, index, offset, size) => cuFuncGetParamInfo(function(stub)?, index, offset, size),
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, stub, threads, shared_bytes) =>
        cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function(stub)?, threads, shared_bytes),
    cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, stub, threads, shared_bytes, flags) =>
        cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function(stub)?, threads, shared_bytes, flags),
    cudaOccupancyAvailableDynamicSMemPerBlock(shared_bytes, stub, blocks, threads) =>
        cuOccupancyAvailableDynamicSMemPerBlock(shared_bytes, function(stub)?, blocks, threads),
    cudaOccupancyMaxActiveClusters(clusters, stub, config) =>
        cuOccupancyMaxActiveClusters(clusters, function(stub)?, &for_driver(load(config)?, cudaStreamLegacy)),
    cudaOccupancyMaxPotentialClusterSize(size, stub, config) =>
        cuOccupancyMaxPotentialClusterSize(size, function(stub)?, &for_driver(load(config)?, cudaStreamLegacy)),
}

fn attributes(stub: *const c_void) -> Result<cudaFuncAttributes> {
    use CUfunction_attribute as A;

    let function = function(stub)?;
    let get = |attribute| output::<c_int>(|value| driver!(cuFuncGetAttribute(value, attribute, function)));
    Ok(cudaFuncAttributes {
        sharedSizeBytes: get(A::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? as usize,
        constSizeBytes: get(A::CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES)? as usize,
        localSizeBytes: get(A::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)? as usize,
        maxThreadsPerBlock: get(A::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        numRegs: get(A::CU_FUNC_ATTRIBUTE_NUM_REGS)?,
        ptxVersion: get(A::CU_FUNC_ATTRIBUTE_PTX_VERSION)?,
        binaryVersion: get(A::CU_FUNC_ATTRIBUTE_BINARY_VERSION)?,
        cacheModeCA: get(A::CU_FUNC_ATTRIBUTE_CACHE_MODE_CA)?,
        maxDynamicSharedSizeBytes: get(A::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?,
        preferredShmemCarveout: get(A::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)?,
        clusterDimMustBeSet: get(A::CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET)?,
        requiredClusterWidth: get(A::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH)?,
        requiredClusterHeight: get(A::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT)?,
        requiredClusterDepth: get(A::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)?,
        clusterSchedulingPolicyPreference: get(A::CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE)?,
        nonPortableClusterSizeAllowed: get(A::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)?,
        ..Default::default()
    })
}
