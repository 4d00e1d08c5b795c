#define BLOCK 256

// The pull of all bodies on each. A body is a position and a mass, and n is a multiple of BLOCK.
__attribute__((reqd_work_group_size(BLOCK, 1, 1)))
kernel void nbody(int n, float softening, global const float4 *restrict bodies,
                  global float4 *restrict accelerations) {
  local float4 tile[BLOCK];
  INDEX i = get_global_id(0);
  float4 own = bodies[i];
  float ax = 0, ay = 0, az = 0;
  for (int start = 0; start < n; start += BLOCK) {
    tile[get_local_id(0)] = bodies[start + get_local_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 8
    for (int j = 0; j < BLOCK; j++) {
      float4 other = tile[j];
      float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
      float inverse = rsqrt(dx * dx + dy * dy + dz * dz + softening);
      float pull = other.w * inverse * inverse * inverse;
      ax += dx * pull;
      ay += dy * pull;
      az += dz * pull;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  accelerations[i] = (float4)(ax, ay, az, 0);
}
