// In this file, the null stream is the thread's own.
#define CUDA_API_PER_THREAD_DEFAULT_STREAM
#include "cases.h"
#include <future>

extern const void *add_kernel;

// Each call would wait for the blocked stream, for ever, if it used the legacy stream.
CASE(the_per_thread_stream_waits_for_no_other) {
  int *device, host = 0, amount = 5;
  OK(cudaMalloc(&device, sizeof *device));
  cudaFuncAttributes loaded;
  OK(cudaFuncGetAttributes(&loaded, add_kernel));
  cudaStream_t blocked;
  OK(cudaStreamCreate(&blocked));
  static std::promise<void> gate;
  OK(cudaLaunchHostFunc(blocked, [](void *) { gate.get_future().wait(); }, nullptr));

  void *arguments[] = {&device, &amount};
  cudaLaunchConfig_t config = {dim3(1), dim3(1)};
  OK(cudaMemset(device, 0, sizeof *device));
  OK(cudaLaunchKernel(add_kernel, 1, 1, arguments, 0, nullptr));
  OK(cudaLaunchKernelExC(&config, add_kernel, arguments));
  OK(cudaStreamSynchronize(nullptr));
  OK(cudaMemcpy(&host, device, sizeof host, cudaMemcpyDeviceToHost));
  EQUAL(host, 10);
  gate.set_value();
  OK(cudaDeviceSynchronize());
}
