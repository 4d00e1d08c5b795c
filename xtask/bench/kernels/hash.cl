// Stirs each key with rounds of MurmurHash3's mixing step, and finds its bucket.
kernel void hash(int n, int rounds, uint buckets, global const uint *restrict keys, global uint *restrict out) {
  INDEX i = get_global_id(0);
  if (i >= n) return;
  uint key = keys[i], state = 0;
  for (int round = 0; round < rounds; round++) {
    key *= 0xcc9e2d51;
    key = rotate(key, 15u) * 0x1b873593;
    state ^= key;
    state = rotate(state, 13u) * 5 + 0xe6546b64;
  }
  out[i] = state % buckets;
}
