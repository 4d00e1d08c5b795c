// Allocation and free nodes.
#include "graphs.h"

const size_t BYTES = 4 << 20;

inline Node add_allocation(cudaGraph_t graph, Nodes after, int **memory) {
  Node node;
  cudaMemAllocNodeParams parameters = {{cudaMemAllocationTypePinned, {}, {cudaMemLocationTypeDevice, 0}}, nullptr, 0, BYTES};
  OK(cudaGraphAddMemAllocNode(&node, graph, after.data(), after.size(), &parameters));
  *memory = (int *)parameters.dptr;
  return node;
}

inline Node add_free(cudaGraph_t graph, Nodes after, int *memory) {
  Node node;
  OK(cudaGraphAddMemFreeNode(&node, graph, after.data(), after.size(), memory));
  return node;
}

inline size_t footprint(cudaGraphMemAttributeType which = cudaGraphMemAttrReservedMemCurrent) {
  size_t bytes;
  OK(cudaDeviceGetGraphMemAttribute(0, which, &bytes));
  return bytes;
}

// An instance that leaves `digit` in a new allocation, and copies it out and frees it if `out` is given.
inline cudaGraphExec_t producer(int **memory, int digit, int *out, unsigned flags = 0) {
  cudaGraph_t graph = captured([&](cudaStream_t stream) {
    OK(cudaMallocAsync(memory, BYTES, stream));
    OK(cudaMemsetAsync(*memory, 0, BYTES, stream));
    append<<<1, 1, 0, stream>>>(*memory, digit);
    if (!out) return;
    OK(cudaMemcpyAsync(out, *memory, 4, cudaMemcpyDeviceToHost, stream));
    OK(cudaFreeAsync(*memory, stream));
  });
  cudaGraphExec_t exec = instantiate(graph, flags);
  OK(cudaGraphDestroy(graph));
  return exec;
}

CASE(addresses_are_reused_only_after_their_free) {
  cudaGraph_t graph = new_graph(), clone;
  int *first, *beside, *later, *freed;
  Node allocation = add_allocation(graph, {}, &first), release = add_free(graph, {allocation}, first), node;
  add_allocation(graph, {allocation}, &beside);
  add_allocation(graph, {add_empty(graph, {release})}, &later);
  CHECK(beside != first && later == first);
  cudaMemAllocNodeParams found;
  OK(cudaGraphMemAllocNodeGetParams(allocation, &found));
  OK(cudaGraphMemFreeNodeGetParams(release, &freed));
  CHECK(found.dptr == first && found.bytesize == BYTES && freed == first);

  add_free(graph, nodes_of(graph), beside);
  REFUSED(cudaGraphAddMemFreeNode(&node, graph, nullptr, 0, beside), cudaErrorInvalidValue, "free node already");
  FAILS(cudaGraphAddMemFreeNode(&node, new_graph(), nullptr, 0, beside), cudaErrorInvalidValue);
  REFUSED(cudaGraphAddMemFreeNode(&node, graph, nullptr, 0, zeroed<int>(1)), cudaErrorInvalidValue, "allocation node returned");
  REFUSED(cudaGraphDestroyNode(release), cudaErrorInvalidValue, "nothing can be removed");
  REFUSED(cudaGraphClone(&clone, graph), cudaErrorNotSupported, "cannot be cloned");
  cudaGraphExec_t exec = instantiate(graph), second;
  REFUSED(cudaGraphInstantiate(&second, graph), cudaErrorNotSupported, "one instance");
  OK(cudaGraphExecDestroy(exec));
  run(instantiate(graph));
}

CASE(an_allocation_outlives_its_launch_and_its_graph) {
  int *memory, *renewed;
  cudaGraphExec_t exec = producer(&memory, 1, nullptr);
  cudaGraph_t graph = new_graph();
  add_free(graph, {}, memory);
  cudaGraphExec_t release = instantiate(graph);
  REFUSED(cudaGraphLaunch(release, nullptr), cudaErrorInvalidValue, "not allocated");
  run(exec);
  REFUSED(cudaGraphLaunch(exec, nullptr), cudaErrorInvalidValue, "has not been freed");
  run(release);
  run(exec);
  OK(cudaFreeAsync(memory, nullptr));
  run(exec);
  OK(cudaGraphExecDestroy(exec));
  OK(cudaGraphExecDestroy(release));
  OK(cudaGraphDestroy(graph));

  cudaGraphExec_t renewing = producer(&renewed, 2, nullptr, cudaGraphInstantiateFlagAutoFreeOnLaunch);
  run(renewing);
  run(renewing);
  OK(cudaDeviceGraphMemTrim(0));
  CHECK(read(memory) == 1 && read(renewed) == 2 && footprint() == 2 * BYTES);
  OK(cudaFree(memory));
  REFUSED(cudaFree(memory), cudaErrorInvalidValue, "not allocated");
  OK(cudaDeviceGraphMemTrim(0));
  EQUAL(footprint(), BYTES);
}

CASE(graphs_share_memory_unless_they_can_overlap) {
  int *memory[3], out[2] = {};
  cudaGraphExec_t first = producer(memory, 1, out), second = producer(memory + 1, 2, out + 1);
  cudaGraphExec_t keeper = producer(memory + 2, 3, nullptr);
  cudaStream_t stream = new_stream(), other = new_stream();
  EQUAL(footprint(), 0);
  OK(cudaGraphUpload(first, stream));
  EQUAL(footprint(cudaGraphMemAttrUsedMemCurrent), BYTES);

  Gate gate(stream);
  OK(cudaGraphLaunch(first, stream));
  OK(cudaGraphLaunch(second, stream));
  OK(cudaGraphLaunch(keeper, stream));
  EQUAL(footprint(), BYTES);
  // Its memory has been taken while its last launch is pending.
  OK(cudaGraphLaunch(first, other));
  OK(cudaDeviceGraphMemTrim(0));
  EQUAL(footprint(), 2 * BYTES);
  gate.open();
  OK(cudaDeviceSynchronize());
  CHECK(out[0] == 1 && out[1] == 2 && read(memory[2]) == 3);

  OK(cudaFree(memory[2]));
  OK(cudaDeviceGraphMemTrim(0));
  size_t zero = 0, one = 1;
  CHECK(footprint() == 0 && footprint(cudaGraphMemAttrReservedMemHigh) == 2 * BYTES);
  REFUSED(cudaDeviceSetGraphMemAttribute(0, cudaGraphMemAttrReservedMemHigh, &one), cudaErrorInvalidValue, "only to 0");
  OK(cudaDeviceSetGraphMemAttribute(0, cudaGraphMemAttrReservedMemHigh, &zero));
  EQUAL(footprint(cudaGraphMemAttrReservedMemHigh), 0);
  out[1] = 0;
  run(second);
  EQUAL(out[1], 2);
}
