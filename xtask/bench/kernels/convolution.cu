// A square filter of `side` x `side` weights. The input is `side - 1` wider and higher than the output.
extern "C" __global__ void convolution(int width, int height, int side, const float *__restrict__ weights,
                                       const float *__restrict__ in, float *__restrict__ out) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  int pitch = width + side - 1;
  float sum = 0;
  for (int row = 0; row < side; row++)
    for (int column = 0; column < side; column++)
      sum += weights[row * side + column] * in[(y + row) * pitch + x + column];
  out[y * width + x] = sum;
}
