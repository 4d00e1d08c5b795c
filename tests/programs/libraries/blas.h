// Arrays that exist twice: as doubles for the host's BLAS, and in their own type for ours.
#pragma once
#include "../runtime/cases.h"
#include <cblas.h>
#include <cmath>
#include <cstring>
#include <cublas_v2.h>
#include <functional>
#include <random>

constexpr cudaDataType F16 = CUDA_R_16F, BF16 = CUDA_R_16BF, F32 = CUDA_R_32F, F64 = CUDA_R_64F;
constexpr cublasOperation_t N = CUBLAS_OP_N, T = CUBLAS_OP_T;

#define INVALID(call) EQUAL(call, CUBLAS_STATUS_INVALID_VALUE)
#define UNSUPPORTED(call) EQUAL(call, CUBLAS_STATUS_NOT_SUPPORTED)

inline cublasHandle_t handle() {
  static cublasHandle_t handle;
  if (!handle) OK(cublasCreate(&handle));
  return handle;
}

inline cudaDataType real_of(cudaDataType type) { return type == F64 ? F64 : F32; }

template <class Work> void in_both_pointer_modes(Work work) {
  for (auto mode : {CUBLAS_POINTER_MODE_DEVICE, CUBLAS_POINTER_MODE_HOST}) {
    OK(cublasSetPointerMode(handle(), mode));
    work();
  }
}

// Says which of a case's many trials failed.
inline std::string trial;
template <class... Numbers> void trying(Numbers... numbers) { trial = ((std::to_string(numbers) + " ") + ...); }

// Integers with as many bits as leave sums of products exact, so that results must match to the bit.
inline std::vector<double> random_values(cudaDataType type, size_t count) {
  static std::minstd_rand random;
  int largest = type == F64 ? 1 << 16 : type == F32 ? 12 : 5;
  std::vector<double> values(count);
  for (double &value : values) value = int(random() % (2 * largest + 1)) - largest;
  return values;
}

struct Array {
  cudaDataType type;
  std::vector<double> want;
  bool is_on_host;
  size_t size = with_type([](auto item) { return sizeof item; });
  char *memory;

  Array(cudaDataType type, std::vector<double> values, bool is_on_host = false)
      : type(type), want(values), is_on_host(is_on_host) {
    std::vector<char> bytes(want.size() * size + 1);
    with_type([&](auto item) {
      for (size_t i = 0; i < want.size(); i++) ((decltype(item) *)bytes.data())[i] = want[i];
      return 0;
    });
    if (is_on_host) memory = new char[bytes.size()];
    else OK(cudaMalloc(&memory, bytes.size()));
    OK(cudaMemcpy(memory, bytes.data(), bytes.size(), cudaMemcpyDefault));
  }
  Array(const Array &) = delete;
  ~Array() { is_on_host ? delete[] memory : void(cudaFree(memory)); }

  template <class Item> operator Item *() const { return (Item *)memory; }
  double *host(size_t index = 0) { return want.data() + index; }

  // Ours must hold what the host has, rounded to the type.
  void check(double tolerance = 0) const {
    std::vector<char> bytes(want.size() * size + 1);
    OK(cudaMemcpy(bytes.data(), memory, bytes.size(), cudaMemcpyDefault));
    with_type([&](auto item) {
      for (size_t i = 0; i < want.size(); i++) {
        double found = ((decltype(item) *)bytes.data())[i], right = item = want[i];
        if (found == right || (std::isnan(found) && std::isnan(right))) continue;
        if (std::abs(found - right) <= tolerance * std::abs(right)) continue;
        fprintf(stderr, "in trial %s: element %zu of type %d is %.17g, not %.17g\n", trial.c_str(), i, type, found, right);
        _Exit(1);
      }
      return 0;
    });
  }

  template <class Work> size_t with_type(Work work) const {
    switch (type) {
    case F16: return work(__half());
    case BF16: return work(__nv_bfloat16());
    case F32: return work(float());
    case F64: return work(double());
    case CUDA_R_32I: return work(int());
    default: return work(int64_t());
    }
  }
};

// They lie where the pointer mode says.
inline Array scalars(cudaDataType type, std::vector<double> values) {
  cublasPointerMode_t mode;
  OK(cublasGetPointerMode(handle(), &mode));
  return Array(type, values, mode == CUBLAS_POINTER_MODE_HOST);
}

// Matrices one after another, and a list of them. NaNs fill the gaps, so that stray reads and writes show.
struct Batch : Array {
  int leading, count;
  long long stride;
  struct List {
    void **pointers;
    template <class Item> operator Item *const *() const { return (Item **)pointers; }
  } list;

  Batch(cudaDataType type, int rows, int columns, int leading, int count, std::function<double(int, int, double)> edit = {})
      : Array(type, layout(type, rows, columns, leading, count, edit)), leading(leading), count(count),
        stride(want.size() / count) {
    std::vector<void *> pointers;
    for (int i = 0; i < count; i++) pointers.push_back(memory + i * stride * size);
    OK(cudaMalloc(&list.pointers, count * sizeof(void *)));
    OK(cudaMemcpy(list.pointers, pointers.data(), count * sizeof(void *), cudaMemcpyDefault));
  }
  ~Batch() { cudaFree(list.pointers); }

  static std::vector<double> layout(cudaDataType type, int rows, int columns, int leading, int count,
                                    std::function<double(int, int, double)> edit) {
    size_t stride = leading * columns + 1;
    std::vector<double> values = random_values(type, stride * count);
    for (size_t i = 0; i < values.size(); i++) {
      int row = i % stride % leading, column = i % stride / leading;
      values[i] = row >= rows || column >= columns ? NAN : edit ? edit(row, column, values[i]) : values[i];
    }
    return values;
  }
};

inline double not_a_number(int, int, double) { return NAN; }
inline CBLAS_TRANSPOSE on_host(cublasOperation_t operation) { return operation == N ? CblasNoTrans : CblasTrans; }

// Each calls `TRY(function, type)`, which the case defines, for a function and its 64-bit form.
#define BOTH(name, type) TRY(cublas##name, type); TRY(cublas##name##_64, type)
#define SINGLE_AND_DOUBLE(name) BOTH(S##name, F32); BOTH(D##name, F64)
#define EVERY_TYPE(name) for (cudaDataType each : {F16, BF16, F32, F64}) { BOTH(name, each); }
