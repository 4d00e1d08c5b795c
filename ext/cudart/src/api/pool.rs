//! Stream-ordered allocation. Pools, their attributes and their descriptions are the driver's.

use cuda_sys::driver::{CUdeviceptr, CUmemAllocationType, CUmemPool_attribute};

use crate::context::device;

forward! {
    cudaMallocAsync(memory, size, stream) => cuMemAllocAsync(memory.cast(), size, stream),
    cudaMallocFromPoolAsync(memory, size, pool, stream) => cuMemAllocFromPoolAsync(memory.cast(), size, pool.cast(), stream),
    cudaFreeAsync(memory, stream) => cuMemFreeAsync(memory as CUdeviceptr, stream),
    cudaMemPoolCreate(pool, properties) => cuMemPoolCreate(pool.cast(), properties.cast()),
    cudaMemPoolDestroy(pool) => cuMemPoolDestroy(pool.cast()),
    cudaMemPoolTrimTo(pool, kept) => cuMemPoolTrimTo(pool.cast(), kept),
    cudaMemPoolGetAttribute(pool, which, value) => cuMemPoolGetAttribute(pool.cast(), CUmemPool_attribute(which.0), value),
    cudaMemPoolSetAttribute(pool, which, value) => cuMemPoolSetAttribute(pool.cast(), CUmemPool_attribute(which.0), value),
    cudaMemPoolGetAccess(flags, pool, location) => cuMemPoolGetAccess(flags.cast(), pool.cast(), location.cast()),
    cudaMemPoolSetAccess(pool, list, count) => cuMemPoolSetAccess(pool.cast(), list.cast(), count),
    cudaDeviceGetDefaultMemPool(pool, ordinal) => cuDeviceGetDefaultMemPool(pool.cast(), device(ordinal)?),
    cudaDeviceGetMemPool(pool, ordinal) => cuDeviceGetMemPool(pool.cast(), device(ordinal)?),
    cudaDeviceSetMemPool(ordinal, pool) => cuDeviceSetMemPool(device(ordinal)?, pool.cast()),
    cudaMemGetDefaultMemPool(pool, location, kind) =>
        cuMemGetDefaultMemPool(pool.cast(), location.cast(), CUmemAllocationType(kind.0)),
    cudaMemGetMemPool(pool, location, kind) => cuMemGetMemPool(pool.cast(), location.cast(), CUmemAllocationType(kind.0)),
    cudaMemSetMemPool(location, kind, pool) => cuMemSetMemPool(location.cast(), CUmemAllocationType(kind.0), pool.cast()),
}
