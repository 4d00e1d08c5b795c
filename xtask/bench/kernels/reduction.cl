#define BLOCK 256

// Each group adds up its own BLOCK values, in sub-groups of whatever size the compiler likes best.
__attribute__((reqd_work_group_size(BLOCK, 1, 1)))
kernel void reduction(global const uint *restrict values, global uint *restrict sums) {
  local uint partial[BLOCK];
  uint lane = get_sub_group_local_id(), sub_group = get_sub_group_id();
  uint sum = sub_group_reduce_add(values[get_global_id(0)]);
  if (lane == 0) partial[sub_group] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (sub_group == 0) {
    sum = 0;
    for (uint i = lane; i < get_num_sub_groups(); i += get_sub_group_size()) sum += partial[i];
    sum = sub_group_reduce_add(sum);
    if (lane == 0) sums[get_group_id(0)] = sum;
  }
}
