// Stirs each key with rounds of MurmurHash3's mixing step, and finds its bucket.
extern "C" __global__ void hash(int n, int rounds, unsigned buckets, const unsigned *__restrict__ keys,
                                unsigned *__restrict__ out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned key = keys[i], state = 0;
  for (int round = 0; round < rounds; round++) {
    key *= 0xcc9e2d51;
    key = (key << 15 | key >> 17) * 0x1b873593;
    state ^= key;
    state = (state << 13 | state >> 19) * 5 + 0xe6546b64;
  }
  out[i] = state % buckets;
}
