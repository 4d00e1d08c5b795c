// What CUDA 13 spells or lays out differently from CUDA 12.
#include "../runtime/cases.h"
#include <cstring>
#include <cuda.h>

__device__ int counter = 7;
__global__ void add(int *values, int amount) { values[threadIdx.x] += amount + counter; }

// Any write past the value shows in the bytes after it.
template <class T> struct Fenced {
  T value;
  unsigned char after[256];
  Fenced() { memset(this, 0xab, sizeof *this); }
  ~Fenced() {
    for (auto byte : after) EQUAL(byte, 0xab);
  }
};

CASE(launches) {
  int *values = zeroed<int>(4), one = 1;
  add<<<1, 4>>>(values, 10);
  OK(cudaMemcpyToSymbol(counter, &one, sizeof one));
  add<<<1, 2>>>(values, 100);
  CHECK((download(values, 4) == std::vector<int>{118, 118, 17, 17}));
  size_t count;
  OK(cudaFuncGetParamCount((const void *)add, &count));
  EQUAL(count, 2);
  Fenced<cudaFuncAttributes> attributes;
  OK(cudaFuncGetAttributes(&attributes.value, add));
  EQUAL(attributes.value.ptxVersion, 80);
}

CASE(version_and_entry_points) {
  int version;
  OK(cudaRuntimeGetVersion(&version));
  EQUAL(version / 1000, 13);
  void *function;
  OK(cudaGetDriverEntryPoint("cuCtxCreate", &function, cudaEnableDefault));
  CHECK(function == (void *)cuCtxCreate);
  OK(cudaGetDriverEntryPointByVersion("cuCtxSynchronize", &function, 13000, cudaEnableDefault));
  CHECK(function == (void *)cuCtxSynchronize_v2);
  OK(cudaGetDriverEntryPointByVersion("cuCtxSynchronize", &function, 12090, cudaEnableDefault));
  CHECK(function == (void *)cuCtxSynchronize);
  cudaDriverEntryPointQueryResult status;
  OK(cudaGetDriverEntryPointByVersion("cuLogsCurrent", &function, 12080, cudaEnableDefault, &status));
  CHECK(!function && status == cudaDriverEntryPointVersionNotSufficent);
}

CASE(device_properties) {
  Fenced<cudaDeviceProp> fenced;
  cudaDeviceProp &properties = fenced.value;
  OK(cudaGetDeviceProperties(&properties, 0));
  auto attribute = [](cudaDeviceAttr which) {
    int value;
    OK(cudaDeviceGetAttribute(&value, which, 0));
    return value;
  };
  EQUAL(properties.major * 10 + properties.minor, 86);
  EQUAL(properties.multiProcessorCount, attribute(cudaDevAttrMultiProcessorCount));
  EQUAL(properties.l2CacheSize, attribute(cudaDevAttrL2CacheSize));
  EQUAL(properties.sharedMemPerBlockOptin, attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin));
  EQUAL(properties.hostNumaId, attribute(cudaDevAttrHostNumaId));
  int device = -1;
  OK(cudaChooseDevice(&device, &properties));
  EQUAL(device, 0);
}

CASE(pointer_attributes) {
  int *values = zeroed<int>(4);
  Fenced<cudaPointerAttributes> attributes;
  OK(cudaPointerGetAttributes(&attributes.value, values + 1));
  CHECK(attributes.value.type == cudaMemoryTypeDevice && attributes.value.devicePointer == values + 1);
  // Later headers name the first reserved word: the allocation's locality domain, of which it has none.
  EQUAL(int(attributes.value.reserved[0]), -1);
  EQUAL(attributes.value.reserved[7], 0);
}

CASE(driver_contexts_and_events) {
  CUcontext own;
  OK(cuInit(0));
  OK(cuCtxCreate(&own, nullptr, 0, 0));
  cudaEvent_t events[2];
  for (auto &event : events) {
    OK(cudaEventCreate(&event));
    OK(cudaEventRecord(event));
  }
  OK(cudaDeviceSynchronize());
  float direct = -1, milliseconds = -2;
  OK(cuEventElapsedTime(&direct, events[0], events[1]));
  OK(cudaEventElapsedTime(&milliseconds, events[0], events[1]));
  CHECK(direct == milliseconds && direct >= 0);
  OK(cuCtxDestroy(own));
}
