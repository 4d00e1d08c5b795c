#define WIDTH 32
#define ROWS 8

// A sub-group takes a row, and a group has ROWS sub-groups.
__attribute__((reqd_work_group_size(WIDTH, ROWS, 1))) __attribute__((intel_reqd_sub_group_size(WIDTH)))
kernel void softmax(int columns, global const float *restrict in, global float *restrict out) {
  int lane = get_local_id(0);
  INDEX row = get_group_id(0) * ROWS + get_local_id(1);
  in += row * columns;
  out += row * columns;
  float largest = -INFINITY, sum = 0;
  for (int i = lane; i < columns; i += WIDTH) largest = fmax(largest, in[i]);
  largest = sub_group_reduce_max(largest);
  for (int i = lane; i < columns; i += WIDTH) sum += exp(in[i] - largest);
  float scale = 1 / sub_group_reduce_add(sum);
  for (int i = lane; i < columns; i += WIDTH) out[i] = exp(in[i] - largest) * scale;
}
