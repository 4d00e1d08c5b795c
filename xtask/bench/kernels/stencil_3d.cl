// One step of heat diffusion over the interior of a box.
kernel void stencil_3d(int width, int height, int depth, global const float *restrict in,
                       global float *restrict out) {
  INDEX x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
  if (x < 1 || y < 1 || z < 1 || x >= width - 1 || y >= height - 1 || z >= depth - 1) return;
  INDEX plane = width * height, i = z * plane + y * width + x;
  out[i] = 0.25f * in[i] +
           0.125f * (in[i - 1] + in[i + 1] + in[i - width] + in[i + width] + in[i - plane] + in[i + plane]);
}
