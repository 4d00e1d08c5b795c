constexpr int BINS = 256;

// Counts the bytes of n words. A block has a thread for each bin.
extern "C" __global__ void histogram(int n, const unsigned *__restrict__ words, unsigned *__restrict__ counts) {
  __shared__ unsigned own[BINS];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    unsigned word = words[i];
#pragma unroll
    for (int shift = 0; shift < 32; shift += 8) atomicAdd(&own[word >> shift & 255], 1);
  }
  __syncthreads();
  atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
}
