constexpr int ROWS = 8;

// A warp takes a row, and a block has ROWS warps.
extern "C" __global__ void softmax(int columns, const float *__restrict__ in, float *__restrict__ out) {
  int lane = threadIdx.x, row = blockIdx.x * ROWS + threadIdx.y;
  in += row * columns;
  out += row * columns;
  float largest = -INFINITY, sum = 0;
  for (int i = lane; i < columns; i += 32) largest = fmaxf(largest, in[i]);
#pragma unroll
  for (int mask = 16; mask > 0; mask /= 2) largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, mask));
  for (int i = lane; i < columns; i += 32) sum += expf(in[i] - largest);
#pragma unroll
  for (int mask = 16; mask > 0; mask /= 2) sum += __shfl_xor_sync(~0u, sum, mask);
  float scale = 1 / sum;
  for (int i = lane; i < columns; i += 32) out[i] = expf(in[i] - largest) * scale;
}
