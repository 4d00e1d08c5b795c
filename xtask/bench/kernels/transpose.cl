#define TILE 32
#define ROWS 8

// A group moves one tile. The sides are multiples of TILE.
__attribute__((reqd_work_group_size(TILE, ROWS, 1)))
kernel void transpose(int width, int height, global const float *restrict in, global float *restrict out) {
  local float tile[TILE][TILE + 1];
  INDEX x = get_local_id(0), y = get_local_id(1);
  INDEX left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
#pragma unroll
  for (int j = 0; j < TILE; j += ROWS) tile[y + j][x] = in[(top + y + j) * width + left + x];
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
  for (int j = 0; j < TILE; j += ROWS) out[(left + y + j) * height + top + x] = tile[x][y + j];
}
