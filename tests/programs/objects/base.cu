__device__ int base = 40;
