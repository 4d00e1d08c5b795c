// Changes to graphs that have been instantiated.
#include "graphs.h"

__global__ void prepend(int *value, int digit) { *value += 100 * digit; }

inline void refuses_update(cudaGraphExec_t exec, cudaGraph_t graph, cudaGraphExecUpdateResult why, Node node, Node from = {}) {
  cudaGraphExecUpdateResultInfo info;
  FAILS(cudaGraphExecUpdate(exec, graph, &info), cudaErrorGraphExecUpdateFailure);
  EQUAL(info.result, why);
  CHECK(info.errorNode == node && info.errorFromNode == from);
}

CASE(an_update_changes_only_later_launches) {
  int *value = zeroed<int>(1);
  auto pair = [&](int digit, void (*second)(int *, int)) {
    return captured([&](cudaStream_t stream) {
      append<<<1, 1, 0, stream>>>(value, digit);
      second<<<1, 1, 0, stream>>>(value, digit + 1);
    });
  };
  cudaGraph_t original = pair(1, append);
  cudaGraphExec_t exec = instantiate(original);
  cudaGraphExecUpdateResultInfo info;
  cudaStream_t first = new_stream(), second = new_stream();
  Gate gate(first);
  OK(cudaGraphLaunch(exec, first));
  OK(cudaGraphExecUpdate(exec, pair(3, prepend), &info));
  EQUAL(info.result, cudaGraphExecUpdateSuccess);
  // Launches of one instance follow each other, whatever their streams.
  OK(cudaGraphLaunch(exec, second));
  EQUAL(cudaStreamQuery(second), cudaErrorNotReady);
  gate.open();
  OK(cudaStreamSynchronize(second));
  EQUAL(read(value), 523);

  // The original graph still names the nodes, and they stay disabled.
  unsigned enabled;
  Node last = nodes_of(original)[1];
  OK(cudaGraphNodeSetEnabled(exec, last, 0));
  OK(cudaGraphExecUpdate(exec, pair(5, append), &info));
  OK(cudaGraphNodeGetEnabled(exec, last, &enabled));
  CHECK(!enabled && digits(exec, value) == 5);
  OK(cudaGraphNodeSetEnabled(exec, last, 1));
  EQUAL(digits(exec, value), 56);
}

CASE(an_update_pairs_nodes_by_their_edges) {
  int *value = zeroed<int>(1);
  cudaGraph_t graph = new_graph(), reordered = new_graph();
  add_append(graph, {add_append(graph, {}, value, 1)}, value, 2);
  Node second = add_append(reordered, {}, value, 4), first = add_append(reordered, {}, value, 3);
  cudaGraphExec_t exec = instantiate(graph);
  refuses_update(exec, new_graph(), cudaGraphExecUpdateErrorTopologyChanged, nullptr);
  refuses_update(exec, reordered, cudaGraphExecUpdateErrorTopologyChanged, first);
  OK(cudaGraphAddDependencies_v2(reordered, &first, &second, nullptr, 1));
  cudaGraphExecUpdateResultInfo info;
  OK(cudaGraphExecUpdate(exec, reordered, &info));
  EQUAL(digits(exec, value), 34);

  cudaGraph_t retyped = new_graph();
  Node empty = add_empty(retyped, {add_append(retyped, {}, value, 9)});
  refuses_update(exec, retyped, cudaGraphExecUpdateErrorNodeTypeChanged, empty);
  cudaKernelNodeAttrValue attribute = {};
  attribute.cooperative = 1;
  OK(cudaGraphKernelNodeSetAttribute(first, cudaLaunchAttributeCooperative, &attribute));
  refuses_update(exec, reordered, cudaGraphExecUpdateErrorAttributesChanged, first);
  EQUAL(digits(exec, value), 34);

  cudaGraph_t straight = new_graph(), crossed = new_graph();
  Node a = add_empty(straight), b = add_empty(straight, {a}), c = add_empty(crossed), d = add_empty(crossed, {c});
  add_empty(straight, {a, b});
  add_empty(crossed, {d, c});
  refuses_update(instantiate(straight), crossed, cudaGraphExecUpdateErrorTopologyChanged, c);
}

CASE(single_nodes_of_an_instance_change) {
  int *values = zeroed<int>(4), out[2] = {};
  static int seen;
  cudaGraph_t inner = new_graph(), other = new_graph(), graph = new_graph();
  add_append(inner, {}, values, 3);
  add_append(other, {}, values + 1, 6);
  Node fill, child, up, down, host;
  cudaMemsetParams row = {values, 0, 1, 4, 1, 1};
  cudaHostNodeParams look = {[](void *out) { seen = *(int *)out; }, out};
  OK(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &row));
  Node kernel = add_append(graph, {fill}, values, 2);
  OK(cudaGraphAddChildGraphNode(&child, graph, &kernel, 1, inner));
  OK(cudaGraphAddMemcpyNode1D(&up, graph, &child, 1, values + 2, values, 4, cudaMemcpyDeviceToDevice));
  OK(cudaGraphAddMemcpyNode1D(&down, graph, &up, 1, out, values + 2, 4, cudaMemcpyDeviceToHost));
  OK(cudaGraphAddHostNode(&host, graph, &down, 1, &look));
  cudaGraphExec_t exec = instantiate(graph);
  run(exec);
  EQUAL(seen, 123);

  Append five(values + 1, 5);
  row.dst = values + 1, row.value = 4, look.userData = out + 1;
  OK(cudaGraphExecMemsetNodeSetParams(exec, fill, &row));
  OK(cudaGraphExecKernelNodeSetParams(exec, kernel, &five));
  OK(cudaGraphExecChildGraphNodeSetParams(exec, child, other));
  OK(cudaGraphExecMemcpyNodeSetParamsToSymbol(exec, up, table, values + 1, 4, 8, cudaMemcpyDeviceToDevice));
  OK(cudaGraphExecMemcpyNodeSetParamsFromSymbol(exec, down, out + 1, table, 4, 8, cudaMemcpyDeviceToHost));
  OK(cudaGraphExecHostNodeSetParams(exec, host, &look));
  run(exec);
  EQUAL(seen, 456);
  OK(cudaGraphExecMemcpyNodeSetParams1D(exec, down, out + 1, values, 4, cudaMemcpyDeviceToHost));
  run(exec);
  EQUAL(seen, 123);

  cudaMemcpy3DParms plane = {nullptr, {}, {values, 8, 8, 2}, nullptr, {}, {out, 4, 4, 2}, {4, 2, 1}, cudaMemcpyDeviceToHost};
  REFUSED(cudaGraphExecMemcpyNodeSetParams(exec, down, &plane), cudaErrorInvalidValue, "one dimension");
  REFUSED(cudaGraphExecMemcpyNodeSetParams1D(exec, up, out, values, 4, cudaMemcpyDefault), cudaErrorInvalidValue, "kinds of memory");
  FAILS(cudaGraphExecChildGraphNodeSetParams(exec, child, graph), cudaErrorInvalidValue);
  REFUSED(cudaGraphExecKernelNodeSetParams(exec, fill, &five), cudaErrorInvalidValue, "another kind");
  REFUSED(cudaGraphExecKernelNodeSetParams(exec, add_append(graph, {}, values, 1), &five), cudaErrorInvalidValue, "was not in");
  REFUSED(cudaGraphNodeSetEnabled(exec, host, 0), cudaErrorInvalidValue, "can be disabled");
}
