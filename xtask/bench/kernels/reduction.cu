constexpr int BLOCK = 256;

__device__ unsigned warp_sum(unsigned value) {
#pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_down_sync(~0u, value, distance);
  return value;
}

// Each block adds up its own BLOCK values.
extern "C" __global__ void reduction(const unsigned *__restrict__ values, unsigned *__restrict__ sums) {
  __shared__ unsigned partial[BLOCK / 32];
  unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  unsigned sum = warp_sum(values[blockIdx.x * BLOCK + threadIdx.x]);
  if (lane == 0) partial[warp] = sum;
  __syncthreads();
  if (warp == 0) {
    sum = warp_sum(lane < BLOCK / 32 ? partial[lane] : 0);
    if (lane == 0) sums[blockIdx.x] = sum;
  }
}
