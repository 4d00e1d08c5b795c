// Launches, symbols, and what becomes of them in other contexts and threads.
#include "cases.h"
#include <cassert>
#include <cuda.h>
#include <thread>

__device__ int counter = 7;
__constant__ int table[4] = {1, 2, 3, 4};

__global__ void add(int *values, int amount) { values[blockIdx.x * blockDim.x + threadIdx.x] += amount; }
__global__ void count() { counter += table[2]; }
__global__ void insist(int value) { assert(value == 0); }

__global__ void __launch_bounds__(64) reverse(int *values) {
  extern __shared__ int staged[];
  staged[threadIdx.x] = threadIdx.x;
  __syncthreads();
  values[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

const void *add_kernel = (const void *)add;

static int read_counter() {
  int value;
  OK(cudaMemcpyFromSymbol(&value, counter, sizeof value));
  return value;
}

CASE(every_way_to_launch) {
  int *values = zeroed<int>(64), amount = 10;
  void *arguments[] = {&values, &amount};
  add<<<2, 32>>>(values, 1);
  OK(cudaLaunchKernel((void *)add, 4, 16, arguments));
  cudaLaunchConfig_t config = {dim3(1), dim3(64)};
  OK(cudaLaunchKernelEx(&config, add, values, 100));
  cudaKernel_t kernel;
  OK(cudaGetKernel(&kernel, add_kernel));
  amount = 1000;
  OK(cudaLaunchKernel((const void *)kernel, 1, 64, arguments));
  cudaFunction_t function;
  OK(cudaGetFuncBySymbol(&function, add_kernel));
  amount = 10000;
  OK(cuLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr));
  CHECK(download(values, 64) == std::vector<int>(64, 11111));
}

CASE(a_launch_inside_the_arguments_of_another) {
  int *values = zeroed<int>(2);
  add<<<1, 2>>>(values, (add<<<1, 1>>>(values, 10), 1));
  CHECK((download(values, 2) == std::vector<int>{11, 1}));
}

CASE(dynamic_shared_memory) {
  int *values = zeroed<int>(4);
  reverse<<<1, 4, 4 * sizeof(int)>>>(values);
  CHECK((download(values, 4) == std::vector<int>{3, 2, 1, 0}));
}

CASE(launch_past_the_limits) {
  count<<<1, 2048>>>();
  EQUAL(cudaGetLastError(), cudaErrorInvalidConfiguration);
}

CASE(bad_launches_run_nothing) {
  FAILS(cudaLaunchKernel((void *)count, 0, 1, nullptr), cudaErrorInvalidConfiguration);
  FAILS(cudaLaunchKernel((void *)count, dim3(1, 65536), 1, nullptr), cudaErrorInvalidConfiguration);
  FAILS(cudaLaunchKernel((void *)count, 1, dim3(64, 64), nullptr), cudaErrorInvalidConfiguration);
  FAILS(cudaLaunchKernel((void *)count, 1, 1, nullptr, size_t(1) << 32), cudaErrorInvalidValue);
  FAILS(cudaLaunchKernel((void *)read_counter, 1, 1, nullptr), cudaErrorInvalidDeviceFunction);
  EQUAL(read_counter(), 7);
}

CASE(symbols) {
  int five = 5, *address;
  size_t size;
  OK(cudaMemcpyToSymbolAsync(table, &five, sizeof five, 2 * sizeof(int)));
  count<<<1, 1>>>();
  EQUAL(read_counter(), 12);
  OK(cudaGetSymbolSize(&size, table));
  EQUAL(size, sizeof table);
  OK(cudaGetSymbolAddress((void **)&address, table));
  CHECK((download(address, 4) == std::vector<int>{1, 2, 5, 4}));
  OK(cudaMemcpyToSymbol(counter, address + 3, sizeof(int), 0, cudaMemcpyDeviceToDevice));
  EQUAL(read_counter(), 4);
  int third = 0;
  OK(cudaMemcpyFromSymbolAsync(&third, table, sizeof third, 2 * sizeof(int)));
  OK(cudaStreamSynchronize(nullptr));
  EQUAL(third, 5);

  FAILS(cudaMemcpyToSymbol(table, &five, 4, 13), cudaErrorInvalidValue);
  FAILS(cudaMemcpyToSymbol(table, &five, 4, size_t(-2)), cudaErrorInvalidValue);
  FAILS(cudaMemcpyToSymbol(table, &five, 4, 0, cudaMemcpyDeviceToHost), cudaErrorInvalidMemcpyDirection);
  FAILS(cudaMemcpyToSymbol(five, &five, 4), cudaErrorInvalidSymbol);
  FAILS(cudaGetSymbolSize(&size, add_kernel), cudaErrorInvalidSymbol);
}

CASE(kernel_attributes_and_occupancy) {
  cudaFuncAttributes attributes;
  OK(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 1024));
  OK(cudaFuncSetCacheConfig(reverse, cudaFuncCachePreferShared));
  OK(cudaFuncGetAttributes(&attributes, reverse));
  EQUAL(attributes.maxThreadsPerBlock, 64);
  EQUAL(attributes.maxDynamicSharedSizeBytes, 1024);
  EQUAL(attributes.ptxVersion, 80);
  const char *name;
  OK(cudaFuncGetName(&name, add_kernel));
  CHECK(name == std::string("_Z3addPii"));
  size_t offset, size;
  OK(cudaFuncGetParamInfo(add_kernel, 1, &offset, &size));
  CHECK(offset == 8 && size == 4);
  int blocks, threads;
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add_kernel, 128, 0));
  CHECK(blocks > 0);
  int most = blocks;
  OK(cudaOccupancyAvailableDynamicSMemPerBlock(&size, add_kernel, most, 128));
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks, add, 128, size, cudaOccupancyDefault));
  CHECK(size > 0 && blocks == most);
  OK(cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, reverse));
  CHECK(blocks > 0 && threads > 0 && threads <= 64);
}

CASE(kernels_write_mapped_and_registered_memory) {
  int *pinned, *registered = (int *)aligned_alloc(4096, 4096), *mapped;
  OK(cudaHostAlloc(&pinned, 4096, cudaHostAllocMapped));
  OK(cudaHostRegister(registered, 4096, cudaHostRegisterMapped));
  FAILS(cudaHostRegister(registered, 4096, 0), cudaErrorHostMemoryAlreadyRegistered);
  for (int *host : {pinned, registered}) {
    *host = 1;
    OK(cudaHostGetDevicePointer(&mapped, host, 0));
    add<<<1, 1>>>(mapped, 2);
    OK(cudaDeviceSynchronize());
    EQUAL(*host, 3);
  }
  OK(cudaHostUnregister(registered));
  FAILS(cudaHostUnregister(registered), cudaErrorHostMemoryNotRegistered);
}

CASE(a_reset_starts_afresh) {
  for (auto reset : {+[] { OK(cudaDeviceReset()); }, +[] { OK(cuDevicePrimaryCtxReset(0)); },
                     +[] { std::thread([] { OK(cudaDeviceReset()); }).join(); }}) {
    count<<<1, 1>>>();
    EQUAL(read_counter(), 10);
    reset();
    int device;
    OK(cudaGetDevice(&device));
    EQUAL(read_counter(), 7);
  }
}

CASE(a_failed_assertion_lasts_until_a_reset) {
  void *memory;
  insist<<<1, 1>>>(1);
  FAILS(cudaDeviceSynchronize(), cudaErrorAssert);
  FAILS(cudaMalloc(&memory, 1), cudaErrorAssert);
  OK(cudaDeviceReset());
  insist<<<1, 1>>>(0);
  OK(cudaDeviceSynchronize());
}

CASE(each_driver_context_has_its_own_variables) {
  count<<<1, 1>>>();
  CUcontext own;
  OK(cuCtxCreate(&own, 0, 0));
  EQUAL(read_counter(), 7);
  count<<<1, 1>>>();
  count<<<1, 1>>>();
  EQUAL(read_counter(), 13);
  OK(cuCtxDestroy(own));
  EQUAL(read_counter(), 10);
}

CASE(many_threads_start_at_once) {
  std::vector<std::thread> threads;
  for (int amount = 1; amount <= 8; amount++)
    threads.emplace_back([=] {
      int *values = zeroed<int>(32);
      for (int round = 0; round < 50; round++) add<<<1, 32, 0, cudaStreamPerThread>>>(values, amount);
      OK(cudaGetLastError());
      CHECK(download(values, 32) == std::vector<int>(32, 50 * amount));
      OK(cudaFree(values));
    });
  for (auto &thread : threads) thread.join();
}

CASE(calls_during_exit) {
  struct Late {
    static void run() {
      int before = read_counter();
      count<<<1, 1>>>();
      printf("%d\n", read_counter() - before);
    }
    ~Late() { run(); }
  };
  // This one is older than the driver, and so runs after the driver has stopped.
  atexit([] {
    count<<<1, 1>>>();
    puts(cudaGetErrorName(cudaGetLastError()));
  });
  std::thread([] {
    thread_local Late late;
    Late::run();
  }).join();
  static Late late;
}
