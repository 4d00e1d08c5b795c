#include "blas.h"
#include <atomic>
#include <cublasLt.h>
#include <thread>

CASE(settings) {
  cublasHandle_t blas = handle();
  cudaStream_t stream, found;
  OK(cudaStreamCreate(&stream));
  OK(cublasGetStream(blas, &found)), CHECK(found == nullptr);
  OK(cublasSetStream(blas, stream)), OK(cublasGetStream(blas, &found)), CHECK(found == stream);
#define KEEPS(name, Type, initial, other, invalid)                                       \
  Type name;                                                                             \
  OK(cublasGet##name(blas, &name)), EQUAL(name, initial);                                \
  OK(cublasSet##name(blas, Type(other))), INVALID(cublasSet##name(blas, Type(invalid))); \
  OK(cublasGet##name(blas, &name)), EQUAL(name, other), INVALID(cublasGet##name(blas, nullptr))
  KEEPS(PointerMode, cublasPointerMode_t, CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE, 2);
  KEEPS(MathMode, cublasMath_t, CUBLAS_DEFAULT_MATH, CUBLAS_TF32_TENSOR_OP_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 7);
  KEEPS(AtomicsMode, cublasAtomicsMode_t, CUBLAS_ATOMICS_NOT_ALLOWED, CUBLAS_ATOMICS_ALLOWED, 2);
  KEEPS(SmCountTarget, int, 0, 4, -1);
  INVALID(cublasSetWorkspace(blas, zeroed<char>(512) + 8, 256));
}

CASE(versions_and_texts) {
  int version, major, minor;
  OK(cublasGetVersion(nullptr, &version)), OK(cublasGetProperty(MAJOR_VERSION, &major)), OK(cublasLtGetProperty(MINOR_VERSION, &minor));
  EQUAL(major, 12), EQUAL(version / 100, 1200 + minor), EQUAL(cublasLtGetVersion(), version);
  EQUAL(cublasGetCudartVersion() / 1000, 12), EQUAL(cublasLtGetCudartVersion() / 1000, 12);
  for (auto name : {cublasGetStatusName, cublasLtGetStatusName}) EQUAL(strcmp(name(CUBLAS_STATUS_ALLOC_FAILED), "CUBLAS_STATUS_ALLOC_FAILED"), 0);
  for (auto text : {cublasGetStatusString, cublasLtGetStatusString}) CHECK(strstr(text(CUBLAS_STATUS_INVALID_VALUE), "invalid") && text(cublasStatus_t(2)));
}

CASE(bad_handles) {
  cublasHandle_t stale;
  INVALID(cublasCreate(nullptr));
  OK(cublasCreate(&stale)), OK(cublasDestroy(stale));
  for (cublasHandle_t bad : {stale, cublasHandle_t(), cublasHandle_t(&stale)}) {
    EQUAL(cublasDestroy(bad), CUBLAS_STATUS_NOT_INITIALIZED);
    EQUAL(cublasSscal(bad, 1, nullptr, nullptr, 1), CUBLAS_STATUS_NOT_INITIALIZED);
  }
}

CASE(blas_without_a_device) {
  cublasHandle_t blas;
  EQUAL(cublasCreate(&blas), CUBLAS_STATUS_NOT_INITIALIZED);
}

CASE(bad_arguments) {
  cublasHandle_t blas = handle();
  Array x(F32, std::vector<double>(16, 3));
  float one = 1, zero = 0;
  INVALID(cublasSgemm(blas, N, N, 2, -1, 2, &one, x, 2, x, 2, &one, x, 2));
  INVALID(cublasSgemm(blas, N, CUBLAS_OP_CONJG, 2, 2, 2, &one, x, 2, x, 2, &one, x, 2));
  INVALID(cublasSgemm(blas, T, N, 2, 2, 3, &one, x, 2, x, 3, &one, x, 2));
  INVALID(cublasSgemm(blas, N, T, 2, 3, 2, &one, x, 2, x, 2, &one, x, 2));
  INVALID(cublasSgemm(blas, N, N, 0, 2, 2, &one, x, 1, x, 2, &one, x, 0));
  INVALID(cublasSgemm(blas, N, N, 2, 2, 2, nullptr, x, 2, x, 2, &one, x, 2));
  INVALID(cublasSgemm(blas, N, N, 2, 2, 2, &one, nullptr, 2, x, 2, &one, x, 2));
  INVALID(cublasSgemm(blas, N, N, 2, 2, 2, &one, x, 2, x, 2, &one, nullptr, 2));
  OK(cublasSgemm(blas, N, N, 2, 2, 2, &zero, nullptr, 2, nullptr, 2, &one, x, 2));
  INVALID(cublasSgemmStridedBatched(blas, N, N, 2, 2, 2, &one, x, 2, 0, x, 2, 0, &one, x, 2, 0, -1));
  INVALID(cublasSgemv(blas, N, 2, 2, &one, x, 2, x, 0, &one, x, 1));
  INVALID(cublasStrsm(blas, CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_LOWER, N, CUBLAS_DIAG_UNIT, 2, 4, &one, x, 2, x, 2));
  INVALID(cublasStrsm(blas, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_FULL, N, CUBLAS_DIAG_UNIT, 2, 2, &one, x, 2, x, 2));
  INVALID(cublasSdot(blas, 2, x, 1, x, 1, nullptr));
  INVALID(cublasScopy(blas, 2, x, 1, nullptr, 1));
  INVALID(cublasSetVector(2, 4, &one, 0, x, 1));
  EQUAL(cublasGetVector(17, 4, x, 1, std::vector<float>(17).data(), 1), CUBLAS_STATUS_MAPPING_ERROR);

  auto gemm = [&](cudaDataType a, cudaDataType b, cudaDataType c, cublasComputeType_t compute) {
    return cublasGemmEx(blas, N, N, 1, 1, 1, x, x, a, 1, x, b, 1, x, x, c, 1, compute, CUBLAS_GEMM_DEFAULT);
  };
  UNSUPPORTED(gemm(F16, BF16, F32, CUBLAS_COMPUTE_32F)), UNSUPPORTED(gemm(F16, F16, F32, CUBLAS_COMPUTE_16F));
  UNSUPPORTED(gemm(F32, F32, F32, CUBLAS_COMPUTE_64F)), UNSUPPORTED(gemm(CUDA_R_8I, CUDA_R_8I, F32, CUBLAS_COMPUTE_32F));
  UNSUPPORTED(cublasAxpyEx(blas, 1, &one, F32, x, F32, 1, x, F32, 1, F64));
  x.check();
}

CASE(unimplemented_routines) {
  cublasLtHandle_t light;
  for (int time = 0; time < 2; time++) UNSUPPORTED(cublasCscal(handle(), 0, nullptr, nullptr, 1)), UNSUPPORTED(cublasLtCreate(&light));
}

CASE(transfers) {
  cudaStream_t stream;
  OK(cudaStreamCreate(&stream));
  const std::vector<short> from = {1, 2, 3, 4, 5, 6};
  auto round_trip = [&](std::vector<short> stored, std::vector<short> fetched, auto set, auto get) {
    std::vector<short> back(6);
    short *device = zeroed<short>(6);
    OK(set(device)), OK(get(device, back.data())), OK(cudaStreamSynchronize(stream));
    CHECK(download(device, 6) == stored), CHECK(back == fetched);
  };
#define TRY(form, ...)                                                                                      \
  round_trip({1, 0, 0, 3, 0, 0}, {1, 3, 0, 0, 0, 0},                                                        \
             [&](short *to) { return cublasSetVector##form(2, 2, from.data(), 2, to, 3, ##__VA_ARGS__); },   \
             [&](short *device, short *to) { return cublasGetVector##form(2, 2, device, 3, to, 1, ##__VA_ARGS__); }); \
  round_trip({1, 2, 4, 5, 0, 0}, {1, 2, 4, 5, 0, 0},                                                        \
             [&](short *to) { return cublasSetMatrix##form(2, 2, 2, from.data(), 3, to, 2, ##__VA_ARGS__); }, \
             [&](short *device, short *to) { return cublasGetMatrix##form(2, 2, 2, device, 2, to, 2, ##__VA_ARGS__); })
  TRY();
  TRY(_64);
  TRY(Async, stream);
  TRY(Async_64, stream);
}

CASE(work_follows_its_stream) {
  cudaStream_t streams[2];
  for (auto &stream : streams) OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  const int n = 50000;
  Array ones(F32, std::vector<double>(n, 1)), twos(F32, std::vector<double>(n, 2)), sums(F32, std::vector<double>(40, 0));
  OK(cudaDeviceSynchronize());
  OK(cublasSetPointerMode(handle(), CUBLAS_POINTER_MODE_DEVICE));

  // Behind a gate that is still shut, nothing may have happened.
  static std::atomic<bool> is_open;
  OK(cudaLaunchHostFunc(streams[0], [](void *) { while (!is_open) std::this_thread::yield(); }, nullptr));
  OK(cublasSetStream(handle(), streams[0])), OK(cublasSasum(handle(), 5, twos, 1, sums));
  sums.check();
  is_open = true;

  // The two streams share the handle's room for partial sums.
  for (int i = 0; i < 40; i++) {
    OK(cublasSetStream(handle(), streams[i % 2])), OK(cublasSasum(handle(), n - i, i % 2 ? twos : ones, 1, (float *)sums + i));
    sums.want[i] = (n - i) * (1 + i % 2);
  }
  OK(cudaDeviceSynchronize());
  sums.check();
}

CASE(threads_without_a_context_share_a_handle) {
  cublasHandle_t blas = handle();
  Array x(F64, std::vector<double>(20000, -2));
  OK(cudaDeviceSynchronize());
  std::vector<std::thread> threads;
  for (int n : {20000, 19000, 7}) {
    threads.emplace_back([&, n] {
      for (double sum, round = 0; round < 20; round++) OK(cublasDasum(blas, n, x, 1, &sum)), EQUAL(sum, 2 * n);
    });
  }
  for (auto &thread : threads) thread.join();
}

CASE(handles_around_a_reset) {
  cublasHandle_t old = handle(), fresh;
  float norm;
  OK(cublasSnrm2(old, 2, Array(F32, {3, 4}), 1, &norm));
  OK(cudaDeviceReset()), OK(cublasCreate(&fresh));
  EQUAL(cublasSnrm2(old, 2, Array(F32, {3, 4}), 1, &norm), CUBLAS_STATUS_EXECUTION_FAILED);
  OK(cublasDestroy(old));
  OK(cublasSnrm2(fresh, 2, Array(F32, {5, 12}), 1, &norm)), EQUAL(norm, 13);
}
