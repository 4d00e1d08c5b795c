// Managed memory, pools, batches and a second device.
#include "cases.h"
#include <dlfcn.h>

__managed__ int total = 5;
__managed__ double weights[4] = {1, 2, 3, 4};
__device__ int launches;

static __global__ void weigh(int *values) {
  values[threadIdx.x] *= (int)weights[threadIdx.x];
  atomicAdd(&total, values[threadIdx.x]);
  if (threadIdx.x == 0) launches++;
}

static cudaMemLocation on_device(int ordinal) { return {cudaMemLocationTypeDevice, ordinal}; }

CASE(managed_variables) {
  EQUAL(total, 5);
  int *values, counted = 0, seven = 7;
  OK(cudaMallocManaged(&values, 4 * sizeof(int)));
  for (int i = 0; i < 4; i++) values[i] = 10;
  weights[3] = 100;
  weigh<<<1, 4>>>(values);
  OK(cudaDeviceSynchronize());
  EQUAL(values[3], 1000);
  EQUAL(total, 5 + 10 + 20 + 30 + 1000);
  OK(cudaMemcpyFromSymbol(&counted, launches, sizeof counted));
  EQUAL(counted, 1);

  void *address;
  OK(cudaGetSymbolAddress(&address, total));
  CHECK(address == &total);
  OK(cudaMemcpyToSymbol(total, &seven, sizeof seven));
  EQUAL(total, 7);
  cudaPointerAttributes attributes;
  OK(cudaPointerGetAttributes(&attributes, &weights[1]));
  EQUAL(attributes.type, cudaMemoryTypeManaged);
  CHECK(attributes.hostPointer == &weights[1] && attributes.devicePointer == &weights[1]);
  OK(cudaFree(values));
}

CASE(managed_hints) {
  char *memory;
  cudaStream_t stream;
  OK(cudaStreamCreate(&stream));
  OK(cudaMallocManaged(&memory, 0));
  CHECK(memory == nullptr);
  OK(cudaMallocManaged(&memory, 1 << 16, cudaMemAttachHost));
  OK(cudaStreamAttachMemAsync(stream, memory));
  OK(cudaMemAdvise(memory, 1 << 16, cudaMemAdviseSetPreferredLocation, cudaCpuDeviceId));
  OK(cudaMemAdvise_v2(memory, 1 << 16, cudaMemAdviseSetAccessedBy, on_device(0)));
  OK(cudaMemPrefetchAsync(memory, 1 << 16, cudaCpuDeviceId, stream));
  OK(cudaMemPrefetchAsync_v2(memory, 1, on_device(0), 0, stream));
  FAILS(cudaMemPrefetchAsync(memory, 1, 99), cudaErrorInvalidDevice);

  int last, found[2];
  OK(cudaMemRangeGetAttribute(&last, 4, cudaMemRangeAttributeLastPrefetchLocation, memory, 1));
  EQUAL(last, 0);
  void *places[] = {&found[0], &found[1]};
  size_t sizes[] = {4, 4};
  cudaMemRangeAttribute which[] = {cudaMemRangeAttributePreferredLocation, cudaMemRangeAttributeAccessedBy};
  OK(cudaMemRangeGetAttributes(places, sizes, which, 2, memory, 1 << 16));
  CHECK(found[0] == cudaCpuDeviceId && found[1] == 0);
}

CASE(stream_ordered_allocation) {
  cudaStream_t stream;
  cudaMemPool_t standard, own, current;
  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = on_device(0);
  OK(cudaStreamCreate(&stream));
  OK(cudaDeviceGetDefaultMemPool(&standard, 0));
  OK(cudaMemPoolCreate(&own, &properties));
  OK(cudaDeviceSetMemPool(0, own));
  unsigned long long bytes = ~0ull;
  OK(cudaMemPoolSetAttribute(own, cudaMemPoolAttrReleaseThreshold, &bytes));

  int *first, *second, results[4] = {1, 1, 1, 1};
  OK(cudaMallocAsync(&first, sizeof results, stream));
  OK(cudaMemcpyAsync(first, results, sizeof results, cudaMemcpyDefault, stream));
  weigh<<<1, 4, 0, stream>>>(first);
  OK(cudaMemcpyAsync(results, first, sizeof results, cudaMemcpyDefault, stream));
  OK(cudaFreeAsync(first, stream));
  OK(cudaMallocFromPoolAsync(&second, 4, own, stream));
  OK(cudaFreeAsync(second, stream));
  OK(cudaStreamSynchronize(stream));
  CHECK(first == second && results[3] == 4 && total == 15);

  OK(cudaMemPoolGetAttribute(own, cudaMemPoolAttrReservedMemCurrent, &bytes));
  CHECK(bytes > 0);
  OK(cudaMemPoolTrimTo(own, 0));
  OK(cudaMemPoolGetAttribute(own, cudaMemPoolAttrReservedMemCurrent, &bytes));
  EQUAL(bytes, 0);
  cudaMemAccessDesc grant = {on_device(0), cudaMemAccessFlagsProtReadWrite};
  cudaMemAccessFlags access;
  OK(cudaMemPoolSetAccess(own, &grant, 1));
  OK(cudaMemPoolGetAccess(&access, own, &grant.location));
  EQUAL(access, grant.flags);
  OK(cudaMemPoolDestroy(own));
  OK(cudaDeviceGetMemPool(&current, 0));
  CHECK(current == standard);
  FAILS(cudaMallocAsync(&first, size_t(1) << 60, stream), cudaErrorMemoryAllocation);
  FAILS(cudaDeviceGetMemPool(&current, 99), cudaErrorInvalidDevice);
}

// Only the headers of CUDA 12.8 and 12.9 declare this form.
CASE(batched_copies) {
  struct { int order; cudaMemLocation from, to; unsigned flags; } in_stream_order = {1};
  auto copy = (cudaError_t(*)(int **, int **, size_t *, size_t, void *, size_t *, size_t, size_t *, cudaStream_t))dlsym(
      RTLD_DEFAULT, "cudaMemcpyBatchAsync");
  int *target = zeroed<int>(2), values[] = {1, 2}, *to[] = {target + 1, target}, *from[] = {values, values + 1};
  size_t sizes[] = {4, 4}, first = 0, failed;
  OK(copy(to, from, sizes, 2, &in_stream_order, &first, 1, &failed, cudaStreamPerThread));
  CHECK(download(target, 2) == std::vector<int>({2, 1}));
}

CASE(two_devices) {
  int *values[2], ones[4] = {1, 1, 1, 1}, counted, linked;
  for (int device : {0, 1}) {
    OK(cudaSetDevice(device));
    values[device] = zeroed<int>(4);
    if (device == 0) OK(cudaMemcpy(values[0], ones, sizeof ones, cudaMemcpyDefault));
    if (device == 1) OK(cudaMemcpyPeer(values[1], 1, values[0], 0, sizeof ones));
    weigh<<<1, 4>>>(values[device]);
    OK(cudaMemcpyFromSymbol(&counted, launches, sizeof counted));
    EQUAL(counted, 1);
  }
  CHECK(download(values[1], 4) == std::vector<int>({1, 4, 9, 16}));
  EQUAL(total, 5 + 10 + 30);

  OK(cudaDeviceCanAccessPeer(&linked, 1, 0));
  OK(cudaDeviceGetP2PAttribute(&counted, cudaDevP2PAttrAccessSupported, 1, 0));
  EQUAL(counted, linked);
  FAILS(cudaDeviceEnablePeerAccess(1, 0), cudaErrorInvalidDevice);
  EQUAL(cudaDeviceEnablePeerAccess(0, 0), linked ? cudaSuccess : cudaErrorPeerAccessUnsupported);
  EQUAL(cudaDeviceDisablePeerAccess(0), linked ? cudaSuccess : cudaErrorPeerAccessNotEnabled);
}
