// The global size is n. CUDA's usual guard, or an `int` index, makes Intel's CPU code much slower.
kernel void saxpy(int n, float a, global const float *restrict x, global float *restrict y) {
  size_t i = get_global_id(0);
  y[i] = a * x[i] + y[i];
}
