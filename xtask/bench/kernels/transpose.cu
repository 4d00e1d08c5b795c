constexpr int TILE = 32, ROWS = 8;

// A block of TILE x ROWS threads moves one tile. The sides are multiples of TILE.
extern "C" __global__ void transpose(int width, int height, const float *__restrict__ in,
                                     float *__restrict__ out) {
  __shared__ float tile[TILE][TILE + 1];
  int x = threadIdx.x, y = threadIdx.y;
  int left = blockIdx.x * TILE, top = blockIdx.y * TILE;
#pragma unroll
  for (int j = 0; j < TILE; j += ROWS) tile[y + j][x] = in[(top + y + j) * width + left + x];
  __syncthreads();
#pragma unroll
  for (int j = 0; j < TILE; j += ROWS) out[(left + y + j) * height + top + x] = tile[x][y + j];
}
