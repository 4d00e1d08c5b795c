#define BINS 256

// Counts the bytes of n words. A group has a work-item for each bin.
__attribute__((reqd_work_group_size(BINS, 1, 1)))
kernel void histogram(int n, global const uint *restrict words, global uint *restrict counts) {
  local uint own[BINS];
  own[get_local_id(0)] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) {
    uint word = words[i];
#pragma unroll
    for (int shift = 0; shift < 32; shift += 8) atomic_inc(&own[word >> shift & 255]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&counts[get_local_id(0)], own[get_local_id(0)]);
}
