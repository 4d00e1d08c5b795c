// Streams, events and callbacks.
#include "cases.h"
#include <future>

CASE(stream_properties) {
  int least, greatest, priority;
  unsigned flags;
  unsigned long long id, default_id;
  cudaStream_t stream;
  OK(cudaDeviceGetStreamPriorityRange(&least, &greatest));
  OK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, greatest));
  OK(cudaStreamGetPriority(stream, &priority));
  OK(cudaStreamGetFlags(stream, &flags));
  OK(cudaStreamGetId(stream, &id));
  OK(cudaStreamGetId(nullptr, &default_id));
  CHECK(priority == greatest && flags == cudaStreamNonBlocking && id != default_id);
  OK(cudaStreamDestroy(stream));
  FAILS(cudaStreamQuery(stream), cudaErrorInvalidResourceHandle);
}

CASE(events_order_streams) {
  cudaStream_t first, second;
  cudaEvent_t start, end;
  OK(cudaStreamCreate(&first));
  OK(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
  OK(cudaEventCreate(&start));
  OK(cudaEventCreateWithFlags(&end, cudaEventBlockingSync));
  char *device = zeroed<char>(1), *host;
  OK(cudaMallocHost(&host, 1));

  static std::promise<void> gate;
  OK(cudaEventRecord(start, first));
  OK(cudaLaunchHostFunc(first, [](void *) { gate.get_future().wait(); }, nullptr));
  OK(cudaMemsetAsync(device, 42, 1, first));
  OK(cudaEventRecordWithFlags(end, first));
  OK(cudaStreamWaitEvent(second, end));
  OK(cudaMemcpyAsync(host, device, 1, cudaMemcpyDeviceToHost, second));
  EQUAL(cudaStreamQuery(second), cudaErrorNotReady);
  EQUAL(cudaEventQuery(end), cudaErrorNotReady);
  OK(cudaGetLastError());

  gate.set_value();
  OK(cudaStreamSynchronize(second));
  EQUAL(*host, 42);
  float milliseconds = -1;
  OK(cudaEventSynchronize(end));
  OK(cudaEventElapsedTime(&milliseconds, start, end));
  CHECK(milliseconds >= 0);
  OK(cudaEventDestroy(end));
}

CASE(callbacks_get_their_stream_and_status) {
  cudaStream_t stream, seen = nullptr;
  OK(cudaStreamCreate(&stream));
  auto callback = [](cudaStream_t stream, cudaError_t status, void *seen) {
    OK(status);
    *(cudaStream_t *)seen = stream;
  };
  OK(cudaStreamAddCallback(stream, callback, &seen, 0));
  OK(cudaStreamSynchronize(stream));
  CHECK(seen == stream);
}

CASE(stream_attributes_are_kept_and_copied) {
  cudaStream_t first, second;
  OK(cudaStreamCreate(&first));
  OK(cudaStreamCreate(&second));
  cudaStreamAttrValue set = {}, got = {};
  set.syncPolicy = cudaSyncPolicyYield;
  OK(cudaStreamSetAttribute(first, cudaStreamAttributeSynchronizationPolicy, &set));
  OK(cudaStreamGetAttribute(second, cudaStreamAttributeSynchronizationPolicy, &got));
  EQUAL(got.syncPolicy, cudaSyncPolicyAuto);
  OK(cudaStreamCopyAttributes(second, first));
  OK(cudaStreamGetAttribute(second, cudaStreamAttributeSynchronizationPolicy, &got));
  EQUAL(got.syncPolicy, cudaSyncPolicyYield);
}
