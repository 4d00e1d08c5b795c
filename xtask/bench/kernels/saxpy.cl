kernel void saxpy(int n, float a, global const float *restrict x, global float *restrict y) {
  INDEX i = get_global_id(0);
  if (i < n) y[i] = a * x[i] + y[i];
}
