// One step of heat diffusion over the interior of a grid.
kernel void stencil_2d(int width, int height, global const float *restrict in, global float *restrict out) {
  INDEX x = get_global_id(0), y = get_global_id(1);
  if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
  INDEX i = y * width + x;
  out[i] = 0.5f * in[i] + 0.125f * (in[i - 1] + in[i + 1] + in[i - width] + in[i + width]);
}
