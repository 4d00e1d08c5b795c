// Prints the last error and the sum of the squares below 100, which is 328350.
#include <cstdio>

__global__ void square(int *values) { values[threadIdx.x] = threadIdx.x * threadIdx.x; }

int main() {
  int values[100] = {}, *device = nullptr, sum = 0;
  cudaMalloc(&device, sizeof values);
  square<<<1, 100>>>(device);
  cudaMemcpy(values, device, sizeof values, cudaMemcpyDeviceToHost);
  for (int value : values) sum += value;
  printf("%s %d\n", cudaGetErrorName(cudaGetLastError()), sum);
}
