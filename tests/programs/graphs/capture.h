// Stream capture.
#include "graphs.h"
#include <thread>

inline cudaStreamCaptureStatus status_of(cudaStream_t stream) {
  cudaStreamCaptureStatus status;
  OK(cudaStreamIsCapturing(stream, &status));
  return status;
}

inline void follow(cudaStream_t stream, cudaStream_t other) {
  cudaEvent_t event = new_event();
  OK(cudaEventRecord(event, other));
  OK(cudaStreamWaitEvent(stream, event));
  OK(cudaEventDestroy(event));
}

// The misuse invalidates a capture, after which the stream works as before.
template <class Misuse> void spoils(Misuse misuse, unsigned flags = cudaStreamNonBlocking) {
  int *value = zeroed<int>(1);
  OK(cudaDeviceSynchronize());
  cudaStream_t stream = new_stream(flags);
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  append<<<1, 1, 0, stream>>>(value, 1);
  misuse(stream);
  EQUAL(status_of(stream), cudaStreamCaptureStatusInvalidated);
  FAILS(cudaMemsetAsync(value, 1, 4, stream), cudaErrorStreamCaptureInvalidated);
  cudaGraph_t graph = new_graph();
  FAILS(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
  CHECK(!graph && status_of(stream) == cudaStreamCaptureStatusNone);
  append<<<1, 1, 0, stream>>>(value, 2);
  OK(cudaStreamSynchronize(stream));
  EQUAL(read(value), 2);
}

CASE(a_capture_forks_and_joins) {
  int *values = zeroed<int>(2), in = 1;
  static int out[2], sum;
  cudaStream_t side = new_stream();
  cudaGraph_t graph = captured([&](cudaStream_t stream) {
    OK(cudaMemcpyAsync(values, &in, 4, cudaMemcpyHostToDevice, stream));
    follow(side, stream);
    EQUAL(status_of(side), cudaStreamCaptureStatusActive);
    OK(cudaMemsetAsync(values + 1, 1, 1, side));
    append<<<1, 1, 0, stream>>>(values, 3);
    follow(stream, side);
    OK(cudaMemcpyAsync(out, values, 8, cudaMemcpyDeviceToHost, stream));
    OK(cudaLaunchHostFunc(stream, [](void *) { sum += out[0] + out[1]; }, nullptr));
  });
  CHECK(status_of(side) == cudaStreamCaptureStatusNone && read(values) == 0 && sum == 0);
  Nodes nodes = nodes_of(graph);
  CHECK(nodes.size() == 5 && type_of(nodes[1]) == cudaGraphNodeTypeMemset && type_of(nodes[4]) == cudaGraphNodeTypeHost);
  CHECK(dependencies_of(nodes[1]) == Nodes{nodes[0]} && dependencies_of(nodes[3]) == Nodes({nodes[2], nodes[1]}));
  cudaMemcpy3DParms copy;
  OK(cudaGraphMemcpyNodeGetParams(nodes[0], &copy));
  CHECK(copy.srcPtr.ptr == &in && copy.dstPtr.ptr == values && copy.extent.width == 4 && copy.kind == cudaMemcpyHostToDevice);
  OK(cudaGraphMemcpyNodeSetParams(nodes[0], &copy));

  cudaGraphExec_t exec = instantiate(graph);
  for (in = 5; in < 7; in++) run(exec);
  EQUAL(sum, 53 + 1 + 63 + 1);
}

CASE(nodes_are_added_in_the_middle_of_a_capture) {
  int *value = zeroed<int>(1);
  cudaGraph_t graph = new_graph(), found;
  Node first = add_append(graph, {}, value, 1);
  cudaStream_t stream = cudaStreamPerThread;
  OK(cudaStreamBeginCaptureToGraph(stream, graph, &first, nullptr, 1, cudaStreamCaptureModeThreadLocal));
  append<<<1, 1, 0, stream>>>(value, 2);

  cudaStreamCaptureStatus status;
  unsigned long long id = 0, again;
  const Node *last;
  const cudaGraphEdgeData *data;
  size_t count;
  OK(cudaStreamGetCaptureInfo_v3(stream, &status, &id, &found, &last, &data, &count));
  CHECK(status == cudaStreamCaptureStatusActive && id && found == graph && count == 1 && data->type == 0);
  Node second = *last, third = add_append(graph, {second}, value, 3);
  OK(cudaStreamUpdateCaptureDependencies_v2(stream, &third, nullptr, 1, cudaStreamSetCaptureDependencies));
#if CUDART_VERSION < 13000
  OK(cudaStreamUpdateCaptureDependencies(stream, &first, 1));
#else
  OK(cudaStreamUpdateCaptureDependencies(stream, &first, nullptr, 1));
#endif
  OK(cudaStreamGetCaptureInfo(stream, &status, &again));
  append<<<1, 1, 0, stream>>>(value, 4);
  cudaGraphExec_t exec;
  REFUSED(cudaGraphInstantiate(&exec, graph), cudaErrorIllegalState, "end the capture first");
  FAILS(cudaGraphDestroy(graph), cudaErrorIllegalState);
  OK(cudaStreamEndCapture(stream, &found));
  CHECK(found == graph && again == id && dependencies_of(nodes_of(graph)[3]) == Nodes({third, first}));
  EQUAL(digits(instantiate(graph), value), 1234);
  REFUSED(cudaStreamUpdateCaptureDependencies_v2(stream, &third, nullptr, 1), cudaErrorIllegalState, "not being captured");
}

CASE(external_events_become_nodes) {
  int *value = zeroed<int>(1);
  cudaEvent_t outside = new_event(), start = new_event(), end = new_event();
  OK(cudaEventRecord(outside));
  cudaGraph_t graph = captured([&](cudaStream_t stream) {
    OK(cudaStreamWaitEvent(stream, outside, cudaEventWaitExternal));
    OK(cudaEventRecordWithFlags(start, stream, cudaEventRecordExternal));
    append<<<1, 1, 0, stream>>>(value, 1);
    OK(cudaEventRecordWithFlags(end, stream, cudaEventRecordExternal));
  });
  Nodes nodes = nodes_of(graph);
  CHECK(type_of(nodes[0]) == cudaGraphNodeTypeWaitEvent && type_of(nodes[3]) == cudaGraphNodeTypeEventRecord);
  run(instantiate(graph));
  float milliseconds = -1;
  OK(cudaEventElapsedTime(&milliseconds, start, end));
  CHECK(milliseconds >= 0);
  REFUSED(cudaEventRecordWithFlags(end, nullptr, cudaEventRecordExternal), cudaErrorInvalidValue, "only to a capture");
}

CASE(what_a_graph_cannot_hold_invalidates_a_capture) {
  const cudaError_t unsupported = cudaErrorStreamCaptureUnsupported;
  int *other = zeroed<int>(1);
  cudaEvent_t event = new_event();
  cudaGraphExec_t exec = instantiate(new_graph());
  spoils([&](cudaStream_t stream) { REFUSED(cudaStreamSynchronize(stream), unsupported, "cannot hold this call"); });
  spoils([&](cudaStream_t stream) { FAILS(cudaStreamQuery(stream), unsupported); });
  spoils([&](cudaStream_t stream) { FAILS(cudaGraphLaunch(exec, stream), unsupported); });
  spoils([&](cudaStream_t stream) {
    FAILS(cudaStreamAddCallback(stream, [](cudaStream_t, cudaError_t, void *) {}, nullptr, 0), unsupported);
  });
  spoils([&](cudaStream_t) { REFUSED(cudaDeviceSynchronize(), unsupported, "cannot be waited for"); });
  spoils([&](cudaStream_t) { REFUSED(cudaMalloc(&other, 4), unsupported, "would not repeat"); });
  spoils([&](cudaStream_t) { FAILS(cudaFree(other), unsupported); });
  spoils([&](cudaStream_t stream) {
    OK(cudaEventRecord(event, stream));
    REFUSED(cudaEventQuery(event), cudaErrorCapturedEvent, "only orders nodes");
  });
  REFUSED(cudaStreamWaitEvent(nullptr, event), cudaErrorInvalidValue, "capture that has ended");
  OK(cudaEventRecord(event));
  spoils([&](cudaStream_t stream) {
    REFUSED(cudaStreamWaitEvent(stream, event), cudaErrorStreamCaptureIsolation, "outside its capture");
  });
  spoils([&](cudaStream_t stream) {
    cudaStreamCaptureStatus status;
    FAILS(cudaStreamIsCapturing(nullptr, &status), cudaErrorStreamCaptureImplicit);
    EQUAL(status_of(stream), cudaStreamCaptureStatusActive);
    REFUSED(cudaMemset(other, 1, 4), cudaErrorStreamCaptureImplicit, "legacy stream");
  }, cudaStreamDefault);
  // A stream that does not block leaves the legacy stream free.
  captured([&](cudaStream_t) { EQUAL(read(other), 0); });
}

CASE(a_capture_ends_where_it_began) {
  int *value = zeroed<int>(1);
  cudaStream_t side = new_stream(), main = new_stream();
  cudaGraph_t graph;
  REFUSED(cudaStreamBeginCapture(cudaStreamLegacy, cudaStreamCaptureModeGlobal), cudaErrorStreamCaptureUnsupported, "legacy");
  REFUSED(cudaStreamEndCapture(side, &graph), cudaErrorIllegalState, "not being captured");
  spoils([&](cudaStream_t stream) {
    REFUSED(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaErrorIllegalState, "already");
    follow(side, stream);
    REFUSED(cudaStreamEndCapture(side, &graph), cudaErrorStreamCaptureUnmatched, "stream that began it");
  });
  spoils([&](cudaStream_t stream) {
    std::thread([&] { REFUSED(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureWrongThread, "thread that"); }).join();
  });
  spoils([&](cudaStream_t stream) {
    cudaEvent_t event = new_event();
    OK(cudaStreamBeginCapture(side, cudaStreamCaptureModeRelaxed));
    OK(cudaEventRecord(event, side));
    REFUSED(cudaStreamWaitEvent(stream, event), cudaErrorStreamCaptureMerge, "merged");
    FAILS(cudaStreamEndCapture(side, &graph), cudaErrorStreamCaptureInvalidated);
  });

  OK(cudaStreamBeginCapture(main, cudaStreamCaptureModeGlobal));
  follow(side, main);
  append<<<1, 1, 0, side>>>(value, 1);
  REFUSED(cudaStreamEndCapture(main, &graph), cudaErrorStreamCaptureUnjoined, "join it");
  CHECK(!graph && status_of(side) == cudaStreamCaptureStatusNone);

  // Destroying its stream ends it too.
  OK(cudaStreamBeginCapture(main, cudaStreamCaptureModeGlobal));
  OK(cudaStreamDestroy(main));
  OK(cudaFree(value));
}

CASE(modes_say_which_threads_may_allocate) {
  const cudaStreamCaptureMode global = cudaStreamCaptureModeGlobal, local = cudaStreamCaptureModeThreadLocal,
                              relaxed = cudaStreamCaptureModeRelaxed;
  cudaStream_t stream = new_stream();
  puts("would not repeat");
  for (auto of_capture : {global, local, relaxed})
    for (auto of_thread : {global, local, relaxed})
      for (bool same_thread : {true, false}) {
        bool forbidden = same_thread ? of_capture != relaxed && of_thread != relaxed : of_capture == global && of_thread == global;
        auto allocate = [&] {
          void *memory;
          cudaStreamCaptureMode mode = of_thread;
          OK(cudaThreadExchangeStreamCaptureMode(&mode));
          EQUAL(cudaMallocHost(&memory, 4), forbidden ? cudaErrorStreamCaptureUnsupported : cudaSuccess);
          OK(cudaThreadExchangeStreamCaptureMode(&mode));
          EQUAL(mode, of_thread);
        };
        cudaGraph_t graph;
        OK(cudaStreamBeginCapture(stream, of_capture));
        same_thread ? allocate() : std::thread(allocate).join();
        EQUAL(cudaStreamEndCapture(stream, &graph), forbidden ? cudaErrorStreamCaptureInvalidated : cudaSuccess);
      }
}
