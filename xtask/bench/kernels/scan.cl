#define BLOCK 256
// The narrowest sub-group that can scan the totals of all the others at once.
#define WIDTH 16

// Each group makes the running sums of its own BLOCK values.
__attribute__((reqd_work_group_size(BLOCK, 1, 1))) __attribute__((intel_reqd_sub_group_size(WIDTH)))
kernel void scan(global const uint *restrict values, global uint *restrict sums) {
  local uint totals[BLOCK / WIDTH];
  uint lane = get_sub_group_local_id(), sub_group = get_sub_group_id();
  INDEX i = get_global_id(0);
  uint sum = sub_group_scan_inclusive_add(values[i]);
  if (lane == WIDTH - 1) totals[sub_group] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (sub_group == 0) totals[lane] = sub_group_scan_inclusive_add(totals[lane]);
  barrier(CLK_LOCAL_MEM_FENCE);
  sums[i] = sub_group == 0 ? sum : sum + totals[sub_group - 1];
}
