// A square filter of `side` x `side` weights. The input is `side - 1` wider and higher than the output.
kernel void convolution(int width, int height, int side, global const float *restrict weights,
                        global const float *restrict in, global float *restrict out) {
  INDEX x = get_global_id(0), y = get_global_id(1);
  if (x >= width || y >= height) return;
  int pitch = width + side - 1;
  float sum = 0;
  for (int row = 0; row < side; row++)
    for (int column = 0; column < side; column++)
      sum += weights[row * side + column] * in[(y + row) * pitch + x + column];
  out[y * width + x] = sum;
}
