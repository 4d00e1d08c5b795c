// With library.cu, a program in which every call and pointer crosses from one file to the other.
#include <cstdio>

#include "library.h"

struct Settings {
  int unused[3];
  Record record;
};

__device__ int in_global = 10;

__device__ int tree(int depth) { return depth ? depth + branches(depth) : 1; }

__global__ void describe(const __grid_constant__ Settings settings) {
  __shared__ int in_shared;
  int thread = threadIdx.x, in_local = 12;
  in_shared = 11;
  const int *pointers[] = {&in_global, &in_shared, &in_local, &in_constant};

  alignas(Shape) char memory[sizeof(Shape)];
  Shape *shape = make_shape(memory, thread);
  Operation operation = operations[thread % 2];
  int area = shape->area(), applied = operation.apply(thread), nodes = tree(thread);
  Record record = advance(settings.record, thread);
  for (int turn = 0; turn < blockDim.x; turn++) {
    if (turn == thread)
      printf("thread %d: %s %d, %s %d, tree %d, record %.1f %c, spaces %d\n", thread, shape->name(), area,
             operation.name, applied, nodes, record.number, record.letter, follow(pointers, thread));
    __syncthreads();
  }
}

__global__ void fail() { check(threadIdx.x); }

int main() {
  describe<<<1, 4>>>({{}, {'k', 0.5, {0, 1, 2, 3, 4}}});
  puts(cudaGetErrorName(cudaDeviceSynchronize()));
  fail<<<1, 4>>>();
  puts(cudaGetErrorName(cudaDeviceSynchronize()));
}
