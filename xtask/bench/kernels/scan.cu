constexpr int BLOCK = 256;

__device__ unsigned warp_scan(unsigned value, unsigned lane) {
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    unsigned before = __shfl_up_sync(~0u, value, distance);
    if (lane >= distance) value += before;
  }
  return value;
}

// Each block makes the running sums of its own BLOCK values.
extern "C" __global__ void scan(const unsigned *__restrict__ values, unsigned *__restrict__ sums) {
  __shared__ unsigned totals[BLOCK / 32];
  unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32, i = blockIdx.x * BLOCK + threadIdx.x;
  unsigned sum = warp_scan(values[i], lane);
  if (lane == 31) totals[warp] = sum;
  __syncthreads();
  if (warp == 0) {
    unsigned total = warp_scan(lane < BLOCK / 32 ? totals[lane] : 0, lane);
    if (lane < BLOCK / 32) totals[lane] = total;
  }
  __syncthreads();
  sums[i] = warp == 0 ? sum : sum + totals[warp - 1];
}
