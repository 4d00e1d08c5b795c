// A library that a program loads, uses and unloads.
__device__ int calls;

static __global__ void call() { calls++; }

extern "C" int count_calls() {
  int value = -1;
  call<<<1, 1>>>();
  cudaMemcpyFromSymbol(&value, calls, sizeof value);
  return value;
}
