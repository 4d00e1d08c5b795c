// Memory functions that came after CUDA 12.4, or changed with CUDA 13.
#include "../runtime/cases.h"

__managed__ int answer = 41;

static __global__ void increment(int *value) { ++*value, ++answer; }

static cudaMemLocation device = {cudaMemLocationTypeDevice, 0}, host = {cudaMemLocationTypeHost, 0};

static int last_prefetch(void *memory) {
  int ordinal;
  OK(cudaMemRangeGetAttribute(&ordinal, 4, cudaMemRangeAttributeLastPrefetchLocation, memory, 4));
  return ordinal;
}

CASE(managed_pools_and_batched_hints) {
  cudaMemPool_t pool, current;
  OK(cudaMemGetDefaultMemPool(&pool, &device, cudaMemAllocationTypeManaged));
  OK(cudaMemSetMemPool(&device, cudaMemAllocationTypeManaged, pool));
  OK(cudaMemGetMemPool(&current, &device, cudaMemAllocationTypeManaged));
  CHECK(current == pool);

  void *memory;
  size_t size = 4, first = 0;
  cudaStream_t stream = cudaStreamPerThread;
  OK(cudaMallocFromPoolAsync(&memory, size, pool, stream));
  OK(cudaMemDiscardBatchAsync(&memory, &size, 1, 0, stream));
  OK(cudaMemDiscardAndPrefetchBatchAsync(&memory, &size, 1, &device, &first, 1, 0, stream));
  EQUAL(last_prefetch(memory), 0);
  OK(cudaMemPrefetchBatchAsync(&memory, &size, 1, &host, &first, 1, 0, stream));
  EQUAL(last_prefetch(memory), cudaCpuDeviceId);
  OK(cudaMemAdvise(memory, size, cudaMemAdviseSetPreferredLocation, host));
  OK(cudaMemPrefetchAsync(memory, size, device, 0, stream));
  EQUAL(last_prefetch(memory), 0);

  OK(cudaMemsetAsync(memory, 0, size, stream));
  increment<<<1, 1, 0, stream>>>((int *)memory);
  OK(cudaStreamSynchronize(stream));
  CHECK(*(int *)memory == 1 && answer == 42);
  cudaAtomicOperation add = cudaAtomicOperationIntegerAdd;
  unsigned forms;
  FAILS(cudaDeviceGetP2PAtomicCapabilities(&forms, &add, 1, 0, 0), cudaErrorInvalidDevice);
}

CASE(batched_copies) {
  int *target = zeroed<int>(3), values[] = {1, 2, 3};
  void *to[] = {target + 1, target};
  const void *from[] = {&values[0], &values[1]};
  size_t sizes[] = {4, 4}, first = 0;
  cudaMemcpyAttributes attributes = {cudaMemcpySrcAccessOrderAny};
  OK(cudaMemcpyBatchAsync(to, from, sizes, 2, &attributes, &first, 1, cudaStreamPerThread));
  OK(cudaMemcpyWithAttributesAsync(target + 2, &values[2], 4, &attributes, cudaStreamPerThread));
  CHECK(download(target, 3) == std::vector<int>({2, 1, 3}));
}
