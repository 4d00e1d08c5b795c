// Conditional nodes.
#include "graphs.h"

using Handle = cudaGraphConditionalHandle;
const auto IF = cudaGraphCondTypeIf, WHILE = cudaGraphCondTypeWhile, SWITCH = cudaGraphConditionalNodeType(2);

__global__ void decide(Handle handle, const int *value) { cudaGraphSetConditional(handle, *value); }
__global__ void count_down(Handle handle, int *value) { cudaGraphSetConditional(handle, --*value); }
__global__ void give_up() { __trap(); }

inline Handle new_handle(cudaGraph_t graph, int initial = -1) {
  Handle handle;
#if CUDART_VERSION >= 13010
  if (initial < 0) return OK(cudaGraphConditionalHandleCreate_v2(&handle, graph)), handle;
#endif
  OK(cudaGraphConditionalHandleCreate(&handle, graph, initial, initial < 0 ? 0 : cudaGraphCondAssignDefault));
  return handle;
}

inline cudaGraphNodeParams conditional(Handle handle, cudaGraphConditionalNodeType type, unsigned bodies) {
  cudaGraphNodeParams parameters = {cudaGraphNodeTypeConditional};
  parameters.conditional = {handle, type, bodies};
  return parameters;
}

// These two add to the end of a graph.
inline cudaGraph_t *add_conditional(cudaGraph_t graph, Handle handle, cudaGraphConditionalNodeType type, unsigned bodies = 1) {
  Node node;
  Nodes after = nodes_of(graph);
  cudaGraphNodeParams parameters = conditional(handle, type, bodies);
  OK(cudaGraphAddNode_v2(&node, graph, after.data(), nullptr, after.size(), &parameters));
  return parameters.conditional.phGraph_out;
}

template <class Work> void extend(cudaGraph_t graph, Work work) {
  Nodes after = nodes_of(graph);
  OK(cudaStreamBeginCaptureToGraph(cudaStreamPerThread, graph, after.data(), nullptr, after.size(), cudaStreamCaptureModeGlobal));
  work(cudaStreamPerThread);
  OK(cudaStreamEndCapture(cudaStreamPerThread, nullptr));
}

CASE(a_kernel_chooses_among_bodies) {
  int *value = zeroed<int>(1), *choice = zeroed<int>(1);
  struct { cudaGraphConditionalNodeType type; unsigned bodies; int expected[4]; } forms[] = {
      {IF, 1, {9, 19, 19, 19}}, {IF, 2, {29, 19, 19, 19}}, {SWITCH, 3, {19, 29, 39, 9}}};
  for (auto form : forms) {
    cudaGraph_t graph = new_graph();
    Handle handle = new_handle(graph);
    extend(graph, [&](cudaStream_t stream) { decide<<<1, 1, 0, stream>>>(handle, choice); });
    cudaGraph_t *bodies = add_conditional(graph, handle, form.type, form.bodies);
    for (unsigned index = 0; index < form.bodies; index++) add_append(bodies[index], {}, value, index + 1);
    add_append(graph, nodes_of(graph), value, 9);
    cudaGraphExec_t exec = instantiate(graph);
    OK(cudaGraphDestroy(graph));
    for (int chosen = 0; chosen < 4; chosen++) {
      OK(cudaMemset(choice, chosen, 1));
      EQUAL(digits(exec, value), form.expected[chosen]);
    }
  }
}

CASE(loops_nest_and_are_updated) {
  int *value = zeroed<int>(1), *counters = zeroed<int>(2);
  auto loops = [&](int digit) {
    cudaGraph_t graph = new_graph();
    Handle outer = new_handle(graph, 1), inner = new_handle(graph);
    extend(graph, [&](cudaStream_t stream) { OK(cudaMemsetAsync(counters, 3, 1, stream)); });
    cudaGraph_t body = *add_conditional(graph, outer, WHILE);
    extend(body, [&](cudaStream_t stream) {
      append<<<1, 1, 0, stream>>>(value, digit);
      count_down<<<1, 1, 0, stream>>>(outer, counters);
      OK(cudaMemcpyAsync(counters + 1, counters, 4, cudaMemcpyDeviceToDevice, stream));
      decide<<<1, 1, 0, stream>>>(inner, counters + 1);
    });
    extend(*add_conditional(body, inner, WHILE), [&](cudaStream_t stream) {
      append<<<1, 1, 0, stream>>>(value, 0);
      count_down<<<1, 1, 0, stream>>>(inner, counters + 1);
    });
    return graph;
  };
  cudaGraphExec_t exec = instantiate(loops(7));
  EQUAL(digits(exec, value), 700707);

  OK(cudaMemset(value, 0, 4));
  Gate gate(nullptr);
  OK(cudaGraphLaunch(exec, nullptr));
  cudaGraphExecUpdateResultInfo info;
  OK(cudaGraphExecUpdate(exec, loops(8), &info));
  gate.open();
  EQUAL(read(value), 700707);
  EQUAL(digits(exec, value), 800808);
}

CASE(conditional_nodes_have_restrictions) {
  cudaGraph_t graph = new_graph(), clone;
  Handle handle = new_handle(graph, 1);
  Node node;
  cudaGraphNodeParams parameters = conditional(handle, WHILE, 2);
  REFUSED(cudaGraphAddNode_v2(&node, graph, nullptr, nullptr, 0, &parameters), cudaErrorInvalidValue, "not 2");
  parameters = conditional(handle, IF, 1);
  REFUSED(cudaGraphAddNode_v2(&node, new_graph(), nullptr, nullptr, 0, &parameters), cudaErrorInvalidValue, "no conditional handle");
  cudaGraph_t body = *add_conditional(graph, handle, WHILE);
  REFUSED(cudaGraphAddNode_v2(&node, graph, nullptr, nullptr, 0, &parameters), cudaErrorInvalidValue, "has a node already");
  REFUSED(cudaGraphAddEventRecordNode(&node, body, nullptr, 0, new_event()), cudaErrorInvalidValue, "takes only kernel");
  REFUSED(cudaGraphClone(&clone, graph), cudaErrorNotSupported, "cannot be cloned");
  extend(body, [&](cudaStream_t stream) { give_up<<<1, 1, 0, stream>>>(); });
  cudaGraphExec_t exec = instantiate(graph), second;
  REFUSED(cudaGraphInstantiate(&second, graph), cudaErrorNotSupported, "one instance");

  // A kernel that fails ends its loop.
  OK(cudaGraphLaunch(exec, nullptr));
  REFUSED(cudaDeviceSynchronize(), cudaErrorLaunchFailure, "trap");
}
