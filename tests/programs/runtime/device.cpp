// Devices, errors and the driver underneath.
#include "cases.h"
#include <cstring>
#include <cuda.h>
#include <cuda_profiler_api.h>
#include <thread>

extern const void *add_kernel;

static bool primary_is_active() {
  unsigned flags;
  int active;
  OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
  return active;
}

CASE(versions) {
  int runtime, driver, direct;
  OK(cudaRuntimeGetVersion(&runtime));
  OK(cudaDriverGetVersion(&driver));
  OK(cuDriverGetVersion(&direct));
  EQUAL(runtime / 1000, 12);
  EQUAL(driver, direct);
  FAILS(cudaRuntimeGetVersion(nullptr), cudaErrorInvalidValue);
}

CASE(properties_agree_with_attributes) {
  cudaDeviceProp properties;
  OK(cudaGetDeviceProperties(&properties, 0));
  auto attribute = [](cudaDeviceAttr which) {
    int value;
    OK(cudaDeviceGetAttribute(&value, which, 0));
    return value;
  };
  EQUAL(properties.major * 10 + properties.minor, 86);
  EQUAL(properties.warpSize, 32);
  EQUAL(properties.maxGridSize[0], 0x7fffffff);
  EQUAL(properties.maxThreadsDim[2], attribute(cudaDevAttrMaxBlockDimZ));
  EQUAL(properties.sharedMemPerBlock, attribute(cudaDevAttrMaxSharedMemoryPerBlock));
  EQUAL(properties.multiProcessorCount, attribute(cudaDevAttrMultiProcessorCount));
  EQUAL(properties.hostRegisterSupported, attribute(cudaDevAttrHostRegisterSupported));
  CHECK(strlen(properties.name) > 0 && properties.totalGlobalMem > 0);

  int device = -1;
  OK(cudaChooseDevice(&device, &properties));
  EQUAL(device, 0);
  char bus[32];
  OK(cudaDeviceGetPCIBusId(bus, sizeof bus, 0));
  OK(cudaDeviceGetByPCIBusId(&(device = -1), bus));
  EQUAL(device, 0);
}

CASE(questions_create_no_context) {
  int count, device;
  OK(cudaGetDeviceCount(&count));
  OK(cudaGetDevice(&device));
  EQUAL(device, 0);
  CHECK(!primary_is_active());
  FAILS(cudaSetDevice(count), cudaErrorInvalidDevice);
  FAILS(cudaSetDevice(-1), cudaErrorInvalidDevice);
  FAILS(cudaSetValidDevices(&count, 1), cudaErrorInvalidDevice);
  OK(cudaSetValidDevices(&device, 1));
  OK(cudaFree(nullptr));
  CHECK(primary_is_active());
}

CASE(device_flags) {
  unsigned flags;
  OK(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync | cudaDeviceMapHost));
  OK(cudaGetDeviceFlags(&flags));
  EQUAL(flags, cudaDeviceScheduleBlockingSync | cudaDeviceMapHost);
  OK(cudaInitDevice(0, cudaDeviceScheduleYield, cudaInitDeviceFlagsAreValid));
  CHECK(primary_is_active());
  OK(cudaSetDevice(0));
  OK(cudaGetDeviceFlags(&flags));
  EQUAL(flags, cudaDeviceScheduleYield | cudaDeviceMapHost);
  FAILS(cudaSetDeviceFlags(0x1000), cudaErrorInvalidValue);
}

CASE(limits_and_hints) {
  size_t size;
  OK(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 4 << 20));
  OK(cudaDeviceGetLimit(&size, cudaLimitPrintfFifoSize));
  EQUAL(size, 4 << 20);
  cudaFuncCache cache;
  OK(cudaDeviceSetCacheConfig(cudaFuncCachePreferL1));
  OK(cudaDeviceGetCacheConfig(&cache));
  EQUAL(cache, cudaFuncCachePreferL1);
  int peer = -1;
  OK(cudaDeviceCanAccessPeer(&peer, 0, 0));
  EQUAL(peer, 0);
  OK(cudaProfilerStart());
  OK(cudaProfilerStop());
}

CASE(the_last_error_belongs_to_its_thread) {
  EQUAL(cudaSetDevice(-1), cudaErrorInvalidDevice);
  OK(cudaDeviceSynchronize());
  std::thread([] { OK(cudaPeekAtLastError()); }).join();
  EQUAL(cudaPeekAtLastError(), cudaErrorInvalidDevice);
  EQUAL(cudaGetLastError(), cudaErrorInvalidDevice);
  OK(cudaGetLastError());
}

CASE(error_texts) {
  using std::string;
  CHECK(cudaGetErrorName(cudaErrorMemoryAllocation) == string("cudaErrorMemoryAllocation"));
  CHECK(cudaGetErrorName(cudaError_t(1023)) == string("unrecognized error code"));
  CHECK(cudaGetErrorString(cudaError_t(1023)) == string("unrecognized error code"));
  CHECK(cudaGetErrorString(cudaSuccess) == string("no error"));
  CHECK(strstr(cudaGetErrorString(cudaErrorInvalidConfiguration), "block"));
  for (int code = 0; code < 1000; code++) CHECK(strlen(cudaGetErrorString(cudaError_t(code))) > 0);
  OK(cudaGetLastError());
}

CASE(unimplemented_functions) {
  cudaIpcEventHandle_t handle;
  FAILS(cudaIpcGetEventHandle(&handle, nullptr), cudaErrorNotSupported);
  FAILS(cudaIpcGetEventHandle(&handle, nullptr), cudaErrorNotSupported);
}

CASE(driver_entry_points) {
  void *function;
  cudaDriverEntryPointQueryResult status;
  OK(cudaGetDriverEntryPoint("cuMemAlloc", &function, cudaEnableDefault, &status));
  EQUAL(status, cudaDriverEntryPointSuccess);
  CHECK(function == (void *)cuMemAlloc);
  OK(cudaGetDriverEntryPoint("cuStreamQuery", &function, cudaEnablePerThreadDefaultStream));
  CHECK(function && function != (void *)cuStreamQuery);
  cudaGetDriverEntryPoint("cuInvented", &function, cudaEnableDefault, &status);
  EQUAL(status, cudaDriverEntryPointSymbolNotFound);
}

CASE(without_a_device) {
  int count = -1;
  void *memory;
  FAILS(cudaGetDeviceCount(&count), cudaErrorNoDevice);
  EQUAL(count, 0);
  FAILS(cudaMalloc(&memory, 1), cudaErrorNoDevice);
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

CASE(deprecated_names_and_settings) {
  size_t size;
  cudaFuncCache cache;
  cudaSharedMemConfig banks;
  OK(cudaThreadSetLimit(cudaLimitStackSize, 4096));
  OK(cudaThreadGetLimit(&size, cudaLimitStackSize));
  OK(cudaThreadSetCacheConfig(cudaFuncCachePreferEqual));
  OK(cudaThreadGetCacheConfig(&cache));
  OK(cudaDeviceSetSharedMemConfig(cudaSharedMemBankSizeEightByte));
  OK(cudaFuncSetSharedMemConfig(add_kernel, cudaSharedMemBankSizeEightByte));
  OK(cudaDeviceGetSharedMemConfig(&banks));
  OK(cudaCtxResetPersistingL2Cache());
  CHECK(size == 4096 && cache == cudaFuncCachePreferEqual && banks == cudaSharedMemBankSizeFourByte);

  bool ran = false;
  OK(cudaLaunchHostFunc(nullptr, [](void *ran) { *(bool *)ran = true; }, &ran));
  OK(cudaThreadSynchronize());
  CHECK(ran);
  OK(cudaThreadExit());
  CHECK(!primary_is_active());
}
