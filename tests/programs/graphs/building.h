// Graphs that are built node by node.
#include "graphs.h"
#include <fstream>
#include <sstream>
#include <unistd.h>

__device__ int table[4];

CASE(nodes_run_after_their_dependencies) {
  int *value = zeroed<int>(1);
  cudaGraph_t graph = new_graph();
  Node last = add_append(graph, {}, value, 3), first = add_append(graph, {}, value, 1);
  Node join = add_empty(graph, {add_append(graph, {first}, value, 2)});
  OK(cudaGraphAddDependencies_v2(graph, &join, &last, nullptr, 1));
  cudaGraphExec_t exec = instantiate(graph);
  OK(cudaGraphDestroy(graph));
  OK(cudaGraphUpload(exec, nullptr));
  EQUAL(read(value), 0);
  run(exec);
  run(exec);
  EQUAL(read(value), 123123);
  OK(cudaGraphExecDestroy(exec));
  REFUSED(cudaGraphLaunch(exec, nullptr), cudaErrorInvalidValue, "no live graph");
  REFUSED(cudaGraphDestroyNode(first), cudaErrorInvalidValue, "no live graph");
}

CASE(edges_are_listed_and_removed) {
  cudaGraph_t graph = new_graph();
  Node a = add_empty(graph), b = add_empty(graph, {a}), c = add_empty(graph, {b, a}), from[4], to[4];
  size_t count = 4;
  OK(cudaGraphGetEdges_v2(graph, from, to, nullptr, &count));
  CHECK(count == 3 && Nodes(from, from + 4) == Nodes({a, b, a, nullptr}) && Nodes(to, to + 4) == Nodes({b, c, c, nullptr}));
  OK(cudaGraphNodeGetDependentNodes_v2(a, to, nullptr, &(count = 1)));
  CHECK(count == 1 && to[0] == b);
  OK(cudaGraphGetRootNodes(graph, to, &(count = 4)));
  CHECK(count == 1 && to[0] == a);

  // One bad edge keeps the others out.
  Node sources[] = {c, a}, targets[] = {a, b}, stranger = add_empty(new_graph()), node;
  REFUSED(cudaGraphAddDependencies_v2(graph, sources, targets, nullptr, 2), cudaErrorInvalidValue, "twice");
  CHECK(dependencies_of(a).empty());
  REFUSED(cudaGraphAddEmptyNode(&node, graph, &stranger, 1), cudaErrorInvalidValue, "no node of this graph");
  REFUSED(cudaGraphRemoveDependencies_v2(graph, &c, &a, nullptr, 1), cudaErrorInvalidValue, "no such edge");
  OK(cudaGraphRemoveDependencies_v2(graph, &a, &c, nullptr, 1));
  CHECK(dependencies_of(c) == Nodes{b});
#if CUDART_VERSION < 13000
  OK(cudaGraphAddDependencies(graph, &a, &c, 1));
  OK(cudaGraphNodeGetDependentNodes(a, nullptr, &count));
  EQUAL(count, 2);
  OK(cudaGraphRemoveDependencies(graph, &a, &c, 1));
  OK(cudaGraphNodeGetDependencies(c, nullptr, &count));
  EQUAL(count, 1);
  OK(cudaGraphGetEdges(graph, nullptr, nullptr, &count));
  EQUAL(count, 2);
#endif
  OK(cudaGraphDestroyNode(b));
  CHECK(nodes_of(graph) == Nodes({a, c}) && dependencies_of(c).empty());
}

CASE(edges_carry_data) {
  int *value = zeroed<int>(1);
  cudaGraph_t graph = new_graph();
  Node second = add_append(graph, {}, value, 2), first = add_append(graph, {}, value, 1), empty = add_empty(graph), node;
  cudaGraphEdgeData data = {cudaGraphKernelNodePortProgrammatic, 0, cudaGraphDependencyTypeProgrammatic}, found;
  REFUSED(cudaGraphAddDependencies_v2(graph, &first, &empty, &data, 1), cudaErrorInvalidValue, "only kernels");
  OK(cudaGraphAddDependencies_v2(graph, &first, &second, &data, 1));
  size_t count = 1;
  REFUSED(cudaGraphNodeGetDependencies_v2(second, &node, nullptr, &count), cudaErrorLossyQuery, "has data");
  OK(cudaGraphNodeGetDependencies_v2(second, &node, &found, &count));
  CHECK(node == first && found.from_port == data.from_port && found.type == data.type);
  EQUAL(digits(instantiate(graph), value), 12);
  REFUSED(cudaGraphRemoveDependencies_v2(graph, &first, &second, nullptr, 1), cudaErrorInvalidValue, "other data");
}

CASE(instantiation_finds_cycles_and_bad_flags) {
  cudaGraph_t graph = new_graph();
  Node a = add_empty(graph), b = add_empty(graph, {a});
  cudaGraphExec_t exec;
  cudaGraphInstantiateParams parameters = {cudaGraphInstantiateFlagUpload | cudaGraphInstantiateFlagUseNodePriority};
  OK(cudaGraphInstantiateWithParams(&exec, graph, &parameters));
  unsigned long long flags;
  OK(cudaGraphExecGetFlags(exec, &flags));
  CHECK(flags == cudaGraphInstantiateFlagUseNodePriority && parameters.result_out == cudaGraphInstantiateSuccess);
  REFUSED(cudaGraphInstantiateWithFlags(&exec, graph, 64), cudaErrorInvalidValue, "no flags");
  REFUSED(cudaGraphInstantiateWithFlags(&exec, graph, cudaGraphInstantiateFlagDeviceLaunch), cudaErrorNotSupported, "from the host");
  OK(cudaGraphAddDependencies_v2(graph, &b, &a, nullptr, 1));
  REFUSED(cudaGraphInstantiateWithParams(&exec, graph, &parameters), cudaErrorInvalidValue, "cycle");
  CHECK(parameters.result_out == cudaGraphInstantiateInvalidStructure && parameters.errNode_out == a);
}

CASE(copies_use_host_memory_as_it_is_when_they_run) {
  int *device = zeroed<int>(4);
  static int in[4], out[4];
  cudaGraph_t graph = new_graph();
  Node write, up, over, down;
  cudaHostNodeParams count = {[](void *in) { for (int i = 0; i < 4; i++) ((int *)in)[i] += i; }, in}, host;
  OK(cudaGraphAddHostNode(&write, graph, nullptr, 0, &count));
  OK(cudaGraphAddMemcpyNode1D(&up, graph, &write, 1, device, in, 16, cudaMemcpyHostToDevice));
  OK(cudaGraphAddMemcpyNodeToSymbol(&over, graph, &up, 1, table, device + 1, 12, 4, cudaMemcpyDeviceToDevice));
  OK(cudaGraphAddMemcpyNodeFromSymbol(&down, graph, &over, 1, out, table, 16, 0, cudaMemcpyDeviceToHost));
  cudaGraphExec_t exec = instantiate(graph);
  Gate gate(nullptr);
  OK(cudaGraphLaunch(exec, nullptr));
  in[1] = 40;
  gate.open();
  run(exec);
  CHECK(std::vector<int>(out, out + 4) == std::vector<int>({0, 42, 4, 6}));

  OK(cudaGraphHostNodeGetParams(write, &host));
  CHECK(host.fn == count.fn && host.userData == in);
  host.userData = out;
  OK(cudaGraphHostNodeSetParams(write, &host));
  OK(cudaGraphMemcpyNodeSetParams1D(up, device, out, 16, cudaMemcpyDefault));
  OK(cudaGraphMemcpyNodeSetParamsToSymbol(over, table, device + 1, 4, 0, cudaMemcpyDeviceToDevice));
  OK(cudaGraphMemcpyNodeSetParamsFromSymbol(down, in, table, 4, 0, cudaMemcpyDeviceToHost));
  run(instantiate(graph));
  EQUAL(in[0], 43);
  REFUSED(cudaGraphMemcpyNodeSetParams1D(up, device, out, 20, cudaMemcpyHostToDevice), cudaErrorInvalidValue, "past the end");
  REFUSED(cudaGraphHostNodeGetParams(up, &host), cudaErrorInvalidValue, "another kind");
  OK(cudaFree(device));
  REFUSED(cudaGraphLaunch(exec, nullptr), cudaErrorInvalidValue, "in no device allocation");
}

CASE(fills_and_copies_have_rows) {
  short *device = zeroed<short>(12), out[4] = {};
  cudaGraph_t graph = new_graph();
  Node fill, copy;
  cudaMemsetParams rows = {device + 1, 8, 0x102, 2, 2, 2}, found_rows;
  OK(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &rows));
  cudaMemcpy3DParms box = {}, found;
  box.srcPtr = {device, 8, 8, 3}, box.srcPos = {4, 0, 0}, box.dstPtr = {out, 4, 4, 2};
  box.extent = {4, 2, 1}, box.kind = cudaMemcpyDeviceToHost;
  OK(cudaGraphAddMemcpyNode(&copy, graph, &fill, 1, &box));
  run(instantiate(graph));
  CHECK(std::vector<short>(out, out + 4) == std::vector<short>({0x102, 0, 0x102, 0}));

  OK(cudaGraphMemsetNodeGetParams(fill, &found_rows));
  OK(cudaGraphMemcpyNodeGetParams(copy, &found));
  CHECK(found.srcPos.x == 4 && found.srcPtr.ptr == device && found.kind == box.kind && found_rows.pitch == 8);
  found_rows.value = 7, found.srcPos = {2, 1, 0};
  OK(cudaGraphMemsetNodeSetParams(fill, &found_rows));
  OK(cudaGraphMemcpyNodeSetParams(copy, &found));
  run(instantiate(graph));
  CHECK(std::vector<short>(out, out + 4) == std::vector<short>({7, 7, 0, 0}));
  rows.elementSize = 3;
  REFUSED(cudaGraphMemsetNodeSetParams(fill, &rows), cudaErrorInvalidValue, "1, 2 or 4");
}

CASE(copies_reach_arrays) {
  int in[3] = {1, 2, 3}, out[4] = {};
  cudaArray_t array;
  cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
  OK(cudaMallocArray(&array, &format, 4, 2));
  cudaGraph_t graph = captured([&](cudaStream_t stream) {
    OK(cudaMemcpy2DToArrayAsync(array, 4, 1, in, 12, 12, 1, cudaMemcpyHostToDevice, stream));
  });
  Node down;
  cudaMemcpy3DParms texels = {array, {2, 1, 0}, {}, nullptr, {}, {out, 16, 4, 1}, {2, 1, 1}, cudaMemcpyDeviceToHost}, found;
  OK(cudaGraphAddMemcpyNode(&down, graph, nodes_of(graph).data(), 1, &texels));
  OK(cudaGraphMemcpyNodeGetParams(down, &found));
  CHECK(found.srcArray == array && !found.srcPtr.ptr && found.srcPos.x == 2 && found.extent.width == 2);
  run(instantiate(graph));
  CHECK(std::vector<int>(out, out + 4) == std::vector<int>({2, 3, 0, 0}));
}

CASE(kernel_nodes_give_their_parameters_back) {
  int *value = zeroed<int>(1), digit = 8;
  cudaGraph_t graph = new_graph();
  Node node = add_append(graph, {}, value, 7), other = add_append(graph, {node}, value, 1);
  cudaKernelNodeParams found;
  OK(cudaGraphKernelNodeGetParams(node, &found));
  CHECK(found.func == (void *)append && found.gridDim.x == 1 && !found.extra);
  CHECK(*(int **)found.kernelParams[0] == value && *(int *)found.kernelParams[1] == 7);
  // llama.cpp patches the node's own array, and goes on using it.
  for (; digit < 10; digit++) {
    found.kernelParams[1] = &digit;
    OK(cudaGraphKernelNodeSetParams(node, &found));
    EQUAL(digits(instantiate(graph), value), digit * 10 + 1);
  }

  cudaKernelNodeAttrValue attribute = {};
  attribute.priority = -1;
  OK(cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributePriority, &attribute));
  attribute.cooperative = 1;
  OK(cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributeCooperative, &attribute));
  OK(cudaGraphKernelNodeSetParams(node, &found));
  OK(cudaGraphKernelNodeCopyAttributes(other, node));
  OK(cudaGraphKernelNodeGetAttribute(other, cudaLaunchAttributePriority, &attribute));
  EQUAL(attribute.priority, -1);
  OK(cudaGraphKernelNodeGetAttribute(other, cudaLaunchAttributeCooperative, &attribute));
  EQUAL(attribute.cooperative, 1);
  EQUAL(digits(instantiate(graph), value), 91);
  found.blockDim.x = 4096;
  REFUSED(cudaGraphKernelNodeSetParams(node, &found), cudaErrorInvalidValue, "cannot have blocks");
}

CASE(children_and_clones_are_copies) {
  int *value = zeroed<int>(1);
  cudaGraph_t inner = new_graph(), graph = new_graph(), embedded, clone;
  Node original = add_append(inner, {}, value, 2), first = add_append(graph, {}, value, 1), child, found;
  OK(cudaGraphAddChildGraphNode(&child, graph, &first, 1, inner));
  add_append(inner, {original}, value, 9);
  add_append(graph, {child}, value, 4);
  OK(cudaGraphClone(&clone, graph));
  OK(cudaGraphChildGraphNodeGetGraph(child, &embedded));
  add_append(embedded, nodes_of(embedded), value, 3);
  EQUAL(digits(instantiate(graph), value), 1234);

  OK(cudaGraphNodeFindInClone(&found, child, clone));
  CHECK(found != child && type_of(found) == cudaGraphNodeTypeGraph && dependencies_of(found) == Nodes{nodes_of(clone)[0]});
  FAILS(cudaGraphNodeFindInClone(&found, original, clone), cudaErrorInvalidValue);
  REFUSED(cudaGraphDestroy(embedded), cudaErrorInvalidValue, "belongs to a node");
  OK(cudaGraphDestroy(graph));
  REFUSED(cudaGraphDestroy(embedded), cudaErrorInvalidValue, "no live graph");
  EQUAL(digits(instantiate(clone), value), 124);
}

CASE(event_nodes_order_a_graph_with_streams) {
  int *value = zeroed<int>(1);
  cudaStream_t before = new_stream(), own = new_stream(), after = new_stream();
  cudaEvent_t start = new_event(), middle = new_event(), found;
  cudaGraph_t graph = new_graph();
  Node wait, record;
  OK(cudaGraphAddEventWaitNode(&wait, graph, nullptr, 0, middle));
  Node kernel = add_append(graph, {wait}, value, 2);
  OK(cudaGraphAddEventRecordNode(&record, graph, &kernel, 1, start));
  cudaGraphExec_t swapped = instantiate(graph);
  OK(cudaGraphExecEventWaitNodeSetEvent(swapped, wait, start));
  OK(cudaGraphExecEventRecordNodeSetEvent(swapped, record, middle));
  OK(cudaGraphEventWaitNodeSetEvent(wait, start));
  OK(cudaGraphEventRecordNodeSetEvent(record, middle));
  OK(cudaGraphEventWaitNodeGetEvent(wait, &found));
  CHECK(found == start);
  OK(cudaGraphEventRecordNodeGetEvent(record, &found));
  CHECK(found == middle);

  for (cudaGraphExec_t exec : {swapped, instantiate(graph)}) {
    Gate gate(before);
    append<<<1, 1, 0, before>>>(value, 1);
    OK(cudaEventRecord(start, before));
    OK(cudaGraphLaunch(exec, own));
    OK(cudaStreamWaitEvent(after, middle));
    append<<<1, 1, 0, after>>>(value, 3);
    EQUAL(cudaEventQuery(middle), cudaErrorNotReady);
    gate.open();
    OK(cudaStreamSynchronize(after));
  }
  EQUAL(read(value), 123123);
}

CASE(user_objects_outlive_the_launches_that_use_them) {
  static std::promise<void> destroyed;
  static bool was_alive;
  cudaUserObject_t object;
  auto destroy = [](void *) { destroyed.set_value(); };
  REFUSED(cudaUserObjectCreate(&object, nullptr, destroy, 1, 0), cudaErrorInvalidValue, "flags");
  OK(cudaUserObjectCreate(&object, nullptr, destroy, 1, cudaUserObjectNoDestructorSync));
  OK(cudaUserObjectRetain(object, 2));
  cudaGraph_t graph = new_graph(), clone;
  Node node;
  static auto gone = destroyed.get_future();
  cudaHostNodeParams use = {[](void *) { was_alive = gone.wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout; }};
  OK(cudaGraphAddHostNode(&node, graph, nullptr, 0, &use));
  OK(cudaGraphRetainUserObject(graph, object, 2, cudaGraphUserObjectMove));
  OK(cudaGraphRetainUserObject(graph, object, 1));
  REFUSED(cudaUserObjectRelease(object, 2), cudaErrorInvalidValue, "only 1 references");
  OK(cudaUserObjectRelease(object, 1));
  OK(cudaGraphClone(&clone, graph));
  OK(cudaGraphReleaseUserObject(graph, object, 3));
  REFUSED(cudaGraphReleaseUserObject(graph, object, 1), cudaErrorInvalidValue, "only 0 references");
  cudaGraphExec_t exec = instantiate(clone);
  OK(cudaGraphDestroy(clone));

  Gate gate(nullptr);
  OK(cudaGraphLaunch(exec, nullptr));
  OK(cudaGraphExecDestroy(exec));
  gate.open();
  gone.wait();
  CHECK(was_alive);
}

CASE(a_graph_prints_as_dot) {
  int *value = zeroed<int>(1), out;
  cudaGraph_t inner = new_graph(), graph = new_graph();
  Node copy, child, kernel = add_append(graph, {}, value, 1);
  OK(cudaGraphAddMemcpyNode1D(&copy, inner, nullptr, 0, &out, value, 4, cudaMemcpyDefault));
  OK(cudaGraphAddChildGraphNode(&child, graph, &kernel, 1, inner));
  char path[] = "/tmp/graph.XXXXXX";
  close(mkstemp(path));
  for (unsigned flags : {0u, (unsigned)cudaGraphDebugDotFlagsVerbose}) {
    OK(cudaGraphDebugDotPrint(graph, path, flags));
    std::stringstream file;
    file << std::ifstream(path).rdbuf();
    auto has = [&](const char *text) { return file.str().find(text) != std::string::npos; };
    CHECK(has("digraph") && has("_Z6appendPii") && has("MEMCPY DtoH") && has("_node_0\" -> \"graph_"));
    EQUAL(has("<<<"), flags != 0);
  }
  REFUSED(cudaGraphDebugDotPrint(graph, (path + std::string("/a")).c_str(), 0), cudaErrorOperatingSystem, "cannot write");
  unlink(path);
}

CASE(one_structure_describes_any_node) {
  int *value = zeroed<int>(1), out = 0;
  cudaGraph_t graph = new_graph();
  Node nodes[3];
  Append seven(value, 7), eight(value, 8);
  cudaGraphNodeParams fill = {cudaGraphNodeTypeMemset}, kernel = {cudaGraphNodeTypeKernel}, copy = {cudaGraphNodeTypeMemcpy};
  fill.memset = {value, 0, 5, 4, 1, 1};
  kernel.kernel.func = (void *)append, kernel.kernel.gridDim = kernel.kernel.blockDim = 1;
  kernel.kernel.kernelParams = seven.arguments;
  copy.memcpy.copyParams = {nullptr, {}, {value, 4, 4, 1}, nullptr, {}, {&out, 4, 4, 1}, {4, 1, 1}, cudaMemcpyDeviceToHost};
#if CUDART_VERSION < 13000
  OK(cudaGraphAddNode(nodes, graph, nullptr, 0, &fill));
#else
  OK(cudaGraphAddNode(nodes, graph, nullptr, nullptr, 0, &fill));
#endif
  OK(cudaGraphAddNode_v2(nodes + 1, graph, nodes, nullptr, 1, &kernel));
  OK(cudaGraphAddNode_v2(nodes + 2, graph, nodes + 1, nullptr, 1, &copy));
  fill.memset.value = 6;
  OK(cudaGraphNodeSetParams(nodes[0], &fill));
  REFUSED(cudaGraphNodeSetParams(nodes[1], &fill), cudaErrorInvalidValue, "another kind");
  cudaGraphExec_t exec = instantiate(graph);
  run(exec);
  EQUAL(out, 67);
  kernel.kernel.kernelParams = eight.arguments;
  OK(cudaGraphExecNodeSetParams(exec, nodes[1], &kernel));
  run(exec);
  EQUAL(out, 68);
#if CUDART_VERSION >= 13020
  cudaGraphNodeParams found = {};
  OK(cudaGraphNodeGetParams(nodes[1], &found));
  CHECK(found.type == cudaGraphNodeTypeKernel && found.kernel.func == (void *)append);
  OK(cudaGraphNodeGetParams(nodes[2], &found));
  CHECK(found.memcpy.copyParams.dstPtr.ptr == &out);
  unsigned graph_id, exec_id, node_id;
  unsigned long long tools_id;
  cudaGraph_t container;
  OK(cudaGraphGetId(graph, &graph_id));
  OK(cudaGraphExecGetId(exec, &exec_id));
  OK(cudaGraphNodeGetLocalId(nodes[2], &node_id));
  OK(cudaGraphNodeGetToolsId(nodes[2], &tools_id));
  OK(cudaGraphNodeGetContainingGraph(nodes[2], &container));
  CHECK(graph_id != exec_id && node_id == 2 && tools_id == (1ull * graph_id << 32 | 2) && container == graph);
#endif
}
