// One step of heat diffusion over the interior of a box.
extern "C" __global__ void stencil_3d(int width, int height, int depth, const float *__restrict__ in,
                                      float *__restrict__ out) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  int z = blockIdx.z * blockDim.z + threadIdx.z;
  if (x < 1 || y < 1 || z < 1 || x >= width - 1 || y >= height - 1 || z >= depth - 1) return;
  int plane = width * height, i = z * plane + y * width + x;
  out[i] = 0.25f * in[i] +
           0.125f * (in[i - 1] + in[i + 1] + in[i - width] + in[i + width] + in[i - plane] + in[i + plane]);
}
