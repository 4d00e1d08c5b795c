// Built with `--default-stream per-thread`.
#include "../runtime/cases.h"
#include <cuda.h>
#include <future>
#include <thread>

__global__ void add(int *value, int amount) { *value += amount; }

// The other thread's calls would wait for ever if they shared this one's stream, or used the legacy stream.
CASE(each_thread_has_its_own_default_stream) {
  int *value = zeroed<int>(1);
  add<<<1, 1>>>(value, 1);
  OK(cudaDeviceSynchronize());
  static std::promise<void> gate;
  OK(cudaLaunchHostFunc(nullptr, [](void *) { gate.get_future().wait(); }, nullptr));
  add<<<1, 1>>>(value, 100);
  std::thread([=] {
    add<<<1, 1>>>(value, 10);
    EQUAL(download(value, 1)[0], 11);
    int direct;
    decltype(&cuMemcpyDtoH) copy;
    OK(cudaGetDriverEntryPointByVersion("cuMemcpyDtoH", (void **)&copy, 13000, cudaEnableDefault));
    CHECK(copy == cuMemcpyDtoH);
    OK(copy(&direct, CUdeviceptr(value), sizeof direct));
    EQUAL(direct, 11);
  }).join();
  EQUAL(cudaStreamQuery(nullptr), cudaErrorNotReady);
  gate.set_value();
  EQUAL(download(value, 1)[0], 111);
}
