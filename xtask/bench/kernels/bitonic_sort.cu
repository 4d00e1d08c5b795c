constexpr unsigned BLOCK = 256, KEYS = 2 * BLOCK;

// Each block sorts its own KEYS keys, with a thread for each comparator.
extern "C" __global__ void bitonic_sort(const unsigned *__restrict__ in, unsigned *__restrict__ out) {
  __shared__ unsigned keys[KEYS];
  unsigned t = threadIdx.x, i = blockIdx.x * KEYS + t;
  keys[t] = in[i];
  keys[t + BLOCK] = in[i + BLOCK];
  for (unsigned size = 2; size <= KEYS; size *= 2) {
    bool ascending = (t & size / 2) == 0;
    for (unsigned stride = size / 2; stride > 0; stride /= 2) {
      __syncthreads();
      unsigned low = 2 * t - (t & (stride - 1));
      unsigned a = keys[low], b = keys[low + stride];
      if ((a > b) == ascending) {
        keys[low] = b;
        keys[low + stride] = a;
      }
    }
  }
  __syncthreads();
  out[i] = keys[t];
  out[i + BLOCK] = keys[t + BLOCK];
}
