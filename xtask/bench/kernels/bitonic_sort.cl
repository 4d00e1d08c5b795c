#define BLOCK 256
#define KEYS (2 * BLOCK)

// Each group sorts its own KEYS keys, with a work-item for each comparator.
__attribute__((reqd_work_group_size(BLOCK, 1, 1)))
kernel void bitonic_sort(global const uint *restrict in, global uint *restrict out) {
  local uint keys[KEYS];
  INDEX t = get_local_id(0), i = get_group_id(0) * KEYS + t;
  keys[t] = in[i];
  keys[t + BLOCK] = in[i + BLOCK];
  uint comparator = t;
  for (uint size = 2; size <= KEYS; size *= 2) {
    bool ascending = (comparator & size / 2) == 0;
    for (uint stride = size / 2; stride > 0; stride /= 2) {
      barrier(CLK_LOCAL_MEM_FENCE);
      uint low = 2 * comparator - (comparator & (stride - 1));
      uint a = keys[low], b = keys[low + stride];
      if ((a > b) == ascending) {
        keys[low] = b;
        keys[low + stride] = a;
      }
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  out[i] = keys[t];
  out[i + BLOCK] = keys[t + BLOCK];
}
