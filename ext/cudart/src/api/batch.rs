//! Batches of copies, of prefetches and of discards. Both APIs lay their arrays out alike.

forward! {
    cudaMemcpyBatchAsync(to, from, sizes, count, attributes, firsts, kinds, failed, stream) =>
        cuMemcpyBatchAsync(to.cast(), from.cast(), sizes, count, attributes.cast(), firsts, kinds, failed, stream),
    cudaMemcpyBatchAsync_v13(to, from, sizes, count, attributes, firsts, kinds, stream) =>
        cuMemcpyBatchAsync_v2(to as _, from as _, sizes.cast_mut(), count, attributes.cast(), firsts, kinds, stream),
    cudaMemcpyWithAttributesAsync(to, from, size, attributes, stream) =>
        cuMemcpyWithAttributesAsync(to as _, from as _, size, attributes.cast(), stream),
    cudaMemcpy3DBatchAsync(count, operations, failed, flags, stream) =>
        cuMemcpy3DBatchAsync(count, operations.cast(), failed, flags, stream),
    cudaMemcpy3DBatchAsync_v13(count, operations, flags, stream) =>
        cuMemcpy3DBatchAsync_v2(count, operations.cast(), flags, stream),
    cudaMemcpy3DWithAttributesAsync(operation, flags, stream) =>
        cuMemcpy3DWithAttributesAsync(operation.cast(), flags, stream),
    cudaMemPrefetchBatchAsync(memory, sizes, count, places, firsts, kinds, flags, stream) =>
        cuMemPrefetchBatchAsync(memory.cast(), sizes, count, places.cast(), firsts, kinds, flags, stream),
    cudaMemDiscardAndPrefetchBatchAsync(memory, sizes, count, places, firsts, kinds, flags, stream) =>
        cuMemDiscardAndPrefetchBatchAsync(memory.cast(), sizes, count, places.cast(), firsts, kinds, flags, stream),
    cudaMemDiscardBatchAsync(memory, sizes, count, flags, stream) =>
        cuMemDiscardBatchAsync(memory.cast(), sizes, count, flags, stream),
}
