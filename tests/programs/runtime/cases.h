// A program made of these runs the case that its argument names. It prints "passed" if every check held.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <map>
#include <string>
#include <vector>

inline std::map<std::string, void (*)()> &cases() {
  static std::map<std::string, void (*)()> all;
  return all;
}

#define CASE(name)                                          \
  static void name();                                       \
  static bool name##_added = (cases()[#name] = name, true); \
  static void name()

#define CHECK(condition) expect_equal(bool(condition), true, #condition, __FILE__, __LINE__)
#define EQUAL(actual, expected) expect_equal((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)
#define OK(call) EQUAL(call, 0)
// The call fails with this error and leaves it as the last one.
#define FAILS(call, error) (EQUAL(call, error), EQUAL(cudaGetLastError(), error))

inline void expect_equal(long long actual, long long expected, const char *text, const char *file, int line) {
  if (actual == expected) return;
  fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", file, line, text, actual, expected);
  _Exit(1);
}

template <class T> T *zeroed(size_t count) {
  T *memory;
  OK(cudaMalloc(&memory, count * sizeof(T)));
  OK(cudaMemset(memory, 0, count * sizeof(T)));
  return memory;
}

template <class T> std::vector<T> download(const T *memory, size_t count) {
  std::vector<T> values(count);
  OK(cudaMemcpy(values.data(), memory, count * sizeof(T), cudaMemcpyDeviceToHost));
  return values;
}
