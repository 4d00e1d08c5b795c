// With separate_function.cu, a program for -rdc.
#include <cstdio>

extern __device__ int factor;
__device__ int scale(int value);

__global__ void apply(int *value) { *value = scale(*value) + factor; }

int main() {
  int value = 5, seven = 7, *device;
  cudaMalloc(&device, sizeof value);
  cudaMemcpy(device, &value, sizeof value, cudaMemcpyHostToDevice);
  cudaMemcpyToSymbol(factor, &seven, sizeof seven);
  apply<<<1, 1>>>(device);
  cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost);
  printf("%s %d\n", cudaGetErrorName(cudaGetLastError()), value);
}
