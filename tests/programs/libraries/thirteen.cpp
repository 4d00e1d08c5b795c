// Built with the headers and stubs of cuBLAS 13. It multiplies numbers, as two groups of 1 by 1 matrices.
#include "../runtime/cases.h"
#include <cublasLt.h>
#include <cublas_v2.h>

template <class Integer, class Function> static void multiply(cublasHandle_t handle, Function function) {
  float *values = zeroed<float>(4), factors[] = {3, 5}, alpha[] = {1, -2}, beta[] = {0, 0};
  void *places[] = {values, values + 1, values + 2, values + 3}, **list = zeroed<void *>(4);
  OK(cublasSetVector(2, sizeof(float), factors, 1, values, 1)), OK(cublasSetVector(4, sizeof(void *), places, 1, list, 1));
  cublasOperation_t plain[] = {CUBLAS_OP_N, CUBLAS_OP_N};
  Integer ones[] = {1, 1};
  OK(function(handle, plain, plain, ones, ones, ones, alpha, list, CUDA_R_32F, ones, list, CUDA_R_32F, ones, beta, list + 2,
              CUDA_R_32F, ones, 2, ones, CUBLAS_COMPUTE_32F));
  CHECK(download(values + 2, 2) == std::vector<float>({9, -50}));
}

int main() {
  cublasHandle_t handle;
  int version;
  OK(cublasCreate(&handle)), OK(cublasGetVersion(handle, &version));
  multiply<int>(handle, cublasGemmGroupedBatchedEx), multiply<int64_t>(handle, cublasGemmGroupedBatchedEx_64);
  printf("%d %zu\n", version / 10000, cublasLtGetVersion() / 10000);
}
