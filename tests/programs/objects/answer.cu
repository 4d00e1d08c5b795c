extern __device__ int base;
__device__ int answer() { return base + 2; }
