__device__ int answer();
extern "C" __global__ void ask(int *out) { *out = answer(); }
