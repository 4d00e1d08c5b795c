// What the cases of graphs share. They build with CUDA 12 and 13.
#pragma once
#include "../runtime/cases.h"
#include <future>

#if CUDART_VERSION >= 13000
#define cudaGraphAddDependencies_v2 cudaGraphAddDependencies
#define cudaGraphAddNode_v2 cudaGraphAddNode
#define cudaGraphGetEdges_v2 cudaGraphGetEdges
#define cudaGraphNodeGetDependencies_v2 cudaGraphNodeGetDependencies
#define cudaGraphNodeGetDependentNodes_v2 cudaGraphNodeGetDependentNodes
#define cudaGraphRemoveDependencies_v2 cudaGraphRemoveDependencies
#define cudaStreamGetCaptureInfo_v3 cudaStreamGetCaptureInfo
#define cudaStreamUpdateCaptureDependencies_v2 cudaStreamUpdateCaptureDependencies
#endif

// The call fails, and explains itself with a line on stderr that holds this text.
#define REFUSED(call, error, text) (puts(text), FAILS(call, error))

using Node = cudaGraphNode_t;
using Nodes = std::vector<Node>;

// Appends a decimal digit to the value, so that the value tells the order of the launches.
__global__ void append(int *value, int digit);

inline int read(const int *value) { return download(value, 1)[0]; }

inline cudaGraph_t new_graph() {
  cudaGraph_t graph;
  OK(cudaGraphCreate(&graph, 0));
  return graph;
}

inline cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream;
  OK(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

inline cudaEvent_t new_event() {
  cudaEvent_t event;
  OK(cudaEventCreate(&event));
  return event;
}

// The parameters of a node for `append`.
struct Append : cudaKernelNodeParams {
  int *value, digit;
  void *arguments[2] = {&value, &digit};

  Append(int *value, int digit) : cudaKernelNodeParams{(void *)append}, value(value), digit(digit) {
    gridDim = blockDim = 1;
    kernelParams = arguments;
  }
};

inline Node add_append(cudaGraph_t graph, Nodes after, int *value, int digit) {
  Node node;
  Append parameters(value, digit);
  OK(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &parameters));
  return node;
}

inline Node add_empty(cudaGraph_t graph, Nodes after = {}) {
  Node node;
  OK(cudaGraphAddEmptyNode(&node, graph, after.data(), after.size()));
  return node;
}

inline Nodes nodes_of(cudaGraph_t graph) {
  size_t count;
  OK(cudaGraphGetNodes(graph, nullptr, &count));
  Nodes nodes(count);
  OK(cudaGraphGetNodes(graph, nodes.data(), &count));
  return nodes;
}

inline Nodes dependencies_of(Node node) {
  Nodes nodes(8);
  size_t count = nodes.size();
  OK(cudaGraphNodeGetDependencies_v2(node, nodes.data(), nullptr, &count));
  nodes.resize(count);
  return nodes;
}

inline cudaGraphNodeType type_of(Node node) {
  cudaGraphNodeType type;
  OK(cudaGraphNodeGetType(node, &type));
  return type;
}

inline cudaGraphExec_t instantiate(cudaGraph_t graph, unsigned long long flags = 0) {
  cudaGraphExec_t exec;
  OK(cudaGraphInstantiate(&exec, graph, flags));
  return exec;
}

inline void run(cudaGraphExec_t exec) {
  OK(cudaGraphLaunch(exec, nullptr));
  OK(cudaDeviceSynchronize());
}

// What a launch makes of a value of zero.
inline int digits(cudaGraphExec_t exec, int *value) {
  OK(cudaMemset(value, 0, sizeof(int)));
  run(exec);
  return read(value);
}

template <class Work> cudaGraph_t captured(Work work) {
  cudaStream_t stream = new_stream();
  cudaGraph_t graph;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work(stream);
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaStreamDestroy(stream));
  return graph;
}

// Holds a stream up until it is opened, which lets a case see an order without timing anything.
struct Gate {
  std::promise<void> *opened = new std::promise<void>;

  explicit Gate(cudaStream_t stream) {
    OK(cudaLaunchHostFunc(stream, [](void *opened) { ((std::promise<void> *)opened)->get_future().wait(); }, opened));
  }
  void open() { opened->set_value(); }
};
