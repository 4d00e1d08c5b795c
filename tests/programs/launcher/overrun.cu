#include <cstdio>

__global__ void fill(int *values, int count) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index <= count) values[index] = index;
}

int main() {
    int *values;
    cudaMalloc(&values, 100 * sizeof(int));
    fill<<<2, 64>>>(values, 100);
    puts(cudaGetErrorName(cudaDeviceSynchronize()));
}
