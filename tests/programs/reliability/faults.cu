// Programs of the runtime API that stop at their first error and return it. They abort on a wrong result.
#include <cassert>
#include <cstring>
#include <initializer_list>
#include <memory>

#define CALL(call) \
    if (cudaError_t error = (call)) return error

__constant__ unsigned step;

__global__ void add_step(unsigned* values) { values[threadIdx.x] += step; }

static cudaError_t prepare(unsigned** values) {
    const unsigned three = 3;
    CALL(cudaMalloc(values, 16));
    CALL(cudaMemset(*values, 0, 16));
    return cudaMemcpyToSymbol(step, &three, sizeof three);
}

static cudaError_t expect(const unsigned* values, std::initializer_list<unsigned> wanted) {
    unsigned found[4];
    CALL(cudaMemcpy(found, values, sizeof found, cudaMemcpyDeviceToHost));
    assert(memcmp(found, wanted.begin(), sizeof found) == 0);
    return cudaSuccess;
}

extern "C" cudaError_t launch() {
    unsigned* values;
    cudaGetLastError();
    CALL(prepare(&values));
    add_step<<<1, 4>>>(values);
    CALL(cudaGetLastError());
    CALL(expect(values, {3, 3, 3, 3}));
    return cudaDeviceReset();
}

extern "C" cudaError_t graph() {
    unsigned* values;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStream_t stream;
    cudaGetLastError();
    CALL(prepare(&values));
    CALL(cudaStreamCreate(&stream));
    CALL(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    add_step<<<1, 2, 0, stream>>>(values);
    CALL(cudaGetLastError());
    CALL(cudaStreamEndCapture(stream, &graph));
    std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> own_graph(graph, cudaGraphDestroy);
    CALL(cudaGraphInstantiate(&executable, graph));
    std::unique_ptr<CUgraphExec_st, decltype(&cudaGraphExecDestroy)> own_executable(executable, cudaGraphExecDestroy);
    CALL(cudaGraphLaunch(executable, stream));
    CALL(cudaStreamSynchronize(stream));
    CALL(cudaGraphLaunch(executable, cudaStreamPerThread));
    return expect(values, {6, 6, 0, 0});
}
