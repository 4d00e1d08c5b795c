// Copies to and from the device, and a comparison that names what went wrong.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <vector>

inline void succeeds(cudaError_t status) {
  if (status == cudaSuccess) return;
  printf("%s\n", cudaGetErrorName(status));
  exit(1);
}

template <class T> T *upload(const std::vector<T> &values) {
  T *memory;
  succeeds(cudaMalloc(&memory, values.size() * sizeof(T)));
  succeeds(cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return memory;
}

template <class T> void compare(const char *name, const T *memory, const std::vector<double> &wanted) {
  std::vector<T> got(wanted.size());
  succeeds(cudaGetLastError());
  succeeds(cudaMemcpy(got.data(), memory, got.size() * sizeof(T), cudaMemcpyDeviceToHost));
  for (size_t i = 0; i < got.size(); i++) {
    if (double(got[i]) == wanted[i]) continue;
    printf("%s: element %zu is %g, not %g\n", name, i, double(got[i]), wanted[i]);
    exit(1);
  }
  printf("%s agrees\n", name);
}

// Small integers, so that sums are exact in any order.
template <class T> std::vector<T> small_numbers(size_t count) {
  std::vector<T> values(count);
  for (T &value : values) value = T(float(rand() % 9 - 4));
  return values;
}
