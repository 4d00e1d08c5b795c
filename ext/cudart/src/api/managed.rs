//! Managed memory. Its flags, advice and attributes have the driver's numbers, as has `cudaCpuDeviceId`.

use cuda_sys::driver::{CUmem_advise, CUmem_range_attribute, CUmemLocation, CUmemLocationType};
use cuda_sys::runtime::cudaMemLocation;

use super::memory::unless_empty;

getters! {
    cudaMallocManaged(size, flags) => unless_empty(size, |memory| driver!(cuMemAllocManaged(memory.cast(), size, flags))),
}

forward! {
    cudaMemPrefetchAsync(memory, size, to, stream) => cuMemPrefetchAsync(memory as _, size, to, stream),
    cudaMemPrefetchAsync_v2(memory, size, to, flags, stream) =>
        cuMemPrefetchAsync_v2(memory as _, size, for_driver(to), flags, stream),
    cudaMemAdvise(memory, size, advice, device) => cuMemAdvise(memory as _, size, CUmem_advise(advice.0), device),
    cudaMemAdvise_v2(memory, size, advice, location) =>
        cuMemAdvise_v2(memory as _, size, CUmem_advise(advice.0), for_driver(location)),
    cudaMemRangeGetAttribute(value, room, which, memory, size) =>
        cuMemRangeGetAttribute(value, room, CUmem_range_attribute(which.0), memory as _, size),
    cudaMemRangeGetAttributes(values, rooms, which, count, memory, size) =>
        cuMemRangeGetAttributes(values, rooms, which.cast(), count, memory as _, size),
    cudaStreamAttachMemAsync(stream, memory, size, flags) => cuStreamAttachMemAsync(stream, memory as _, size, flags),
}

fn for_driver(location: cudaMemLocation) -> CUmemLocation {
    CUmemLocation { type_: CUmemLocationType(location.type_.0), id: location.id }
}
