#define TILE 16

// n is a multiple of TILE.
__attribute__((reqd_work_group_size(TILE, TILE, 1)))
kernel void matmul(int n, global const float *restrict a, global const float *restrict b,
                   global float *restrict c) {
  local float a_tile[TILE][TILE], b_tile[TILE][TILE];
  INDEX x = get_local_id(0), y = get_local_id(1);
  INDEX column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (int start = 0; start < n; start += TILE) {
    a_tile[y][x] = a[row * n + start + x];
    b_tile[y][x] = b[(start + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}
