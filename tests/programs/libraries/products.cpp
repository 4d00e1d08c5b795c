#include "blas.h"

struct Types {
  cudaDataType factors, output = factors, scalars = factors;
};

struct Gemm {
  cublasOperation_t ta, tb;
  int m, n, k;
  Array &alpha, &beta;
  Batch &a, &b, &c;
};
using GemmCall = std::function<cublasStatus_t(Gemm &)>;

// What BLAS promises not to read is NaN.
static void try_gemm(Types types, GemmCall call, cublasOperation_t ta, cublasOperation_t tb, int m, int n, int k,
                     int count, double alpha = 2, double beta = -0.5) {
  trying(int(ta), int(tb), m, n, k, count, alpha, beta);
  auto matrix = [&](cudaDataType type, cublasOperation_t operation, int rows, int columns, int padding, double factor) {
    if (operation != N) std::swap(rows, columns);
    return Batch(type, rows, columns, std::max(rows + padding, 1), count, factor == 0 ? not_a_number : nullptr);
  };
  Batch a = matrix(types.factors, ta, m, k, n % 2 * 3, alpha), b = matrix(types.factors, tb, k, n, m % 2, alpha);
  Batch c = matrix(types.output, N, m, n, k % 2 * 2, beta);
  Array our_alpha = scalars(types.scalars, {alpha}), our_beta = scalars(types.scalars, {beta});
  Gemm gemm{ta, tb, m, n, k, our_alpha, our_beta, a, b, c};
  OK(call(gemm));
  for (int i = 0; i < count; i++) {
    cblas_dgemm(CblasColMajor, on_host(ta), on_host(tb), m, n, alpha == 0 ? 0 : k, alpha, a.host(i * a.stride), a.leading,
                b.host(i * b.stride), b.leading, beta, c.host(i * c.stride), c.leading);
  }
  c.check();
}

#define SHAPE handle(), g.ta, g.tb, g.m, g.n, g.k
#define CALL(...) [&](Gemm &g) { return __VA_ARGS__; }

static cublasComputeType_t compute_type(Gemm &g) {
  return g.alpha.type == F16 ? CUBLAS_COMPUTE_16F : g.alpha.type == F32 ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F;
}

// The header overloads the 32-bit forms, so these are called by name.
#define STRIDED_EX(function)                                                                                       \
  CALL(function(SHAPE, g.alpha, g.a, g.a.type, g.a.leading, g.a.stride, g.b, g.b.type, g.b.leading, g.b.stride, g.beta, \
                g.c, g.c.type, g.c.leading, g.c.stride, g.c.count, compute_type(g), CUBLAS_GEMM_DEFAULT_TENSOR_OP))

// Sizes on both sides of each kernel's tile and slice, and those at which the kernel changes.
static void every_shape(Types types) {
  const int sizes[][3] = {{1, 1, 1}, {67, 1, 35}, {1, 67, 35}, {33, 4, 17}, {3, 130, 16}, {5, 5, 1}, {64, 128, 48},
                          {65, 129, 49}, {131, 7, 100}, {6, 257, 15}, {9, 8, 0}, {2, 3, 0}, {0, 5, 3}, {5, 0, 3}};
  GemmCall call = STRIDED_EX(cublasGemmStridedBatchedEx);
  for (auto ta : {N, T}) {
    for (auto tb : {N, T}) {
      for (auto [m, n, k] : sizes) try_gemm(types, call, ta, tb, m, n, k, 2);
    }
  }
  in_both_pointer_modes([&] {
    for (int n : {2, 9}) {
      for (auto ta : {N, CUBLAS_OP_C}) {
        for (auto [alpha, beta] : {std::pair{0, 2}, {1, 0}, {0, 0}}) try_gemm(types, call, ta, N, 19, n, 7, 1, alpha, beta);
      }
    }
  });
}

CASE(gemm_f32) { every_shape({F32}); }
CASE(gemm_f64) { every_shape({F64}); }
CASE(gemm_f16) { every_shape({F16}), every_shape({F16, F16, F32}), every_shape({F16, F32, F32}); }
CASE(gemm_bf16) { every_shape({BF16, BF16, F32}), every_shape({BF16, F32, F32}); }

CASE(every_form_of_gemm) {
#define TRY(function, ...) try_gemm({__VA_ARGS__}, FORM(function), T, N, 13, 6, 9, COUNT)
#define COUNT 1
#define FORM(function) CALL(function(SHAPE, g.alpha, g.a, g.a.leading, g.b, g.b.leading, g.beta, g.c, g.c.leading))
  SINGLE_AND_DOUBLE(gemm_v2), BOTH(Hgemm, F16);
#undef FORM
#define TYPED g.alpha, g.a, g.a.type, g.a.leading, g.b, g.b.type, g.b.leading, g.beta, g.c, g.c.type, g.c.leading
#define FORM(function) CALL(function(SHAPE, TYPED))
  TRY(cublasSgemmEx, F16, F32, F32), TRY(cublasSgemmEx_64, BF16, BF16, F32);
#undef FORM
#define FORM(function) CALL(function(SHAPE, TYPED, compute_type(g), CUBLAS_GEMM_DEFAULT))
  BOTH(GemmEx, F16);
#undef FORM
#define FORM(function) CALL(function(SHAPE, TYPED, cublasComputeType_t(g.alpha.type), CUBLAS_GEMM_ALGO3))
  BOTH(GemmEx, F64);
#undef FORM
#undef COUNT
#define COUNT 3
#define FORM(function) CALL(function(SHAPE, g.alpha, g.a.list, g.a.leading, g.b.list, g.b.leading, g.beta, g.c.list, g.c.leading, 3))
  SINGLE_AND_DOUBLE(gemmBatched), BOTH(HgemmBatched, F16);
#undef FORM
#define FORM(function)                                                                                             \
  CALL(function(SHAPE, g.alpha, g.a.list, g.a.type, g.a.leading, g.b.list, g.b.type, g.b.leading, g.beta, g.c.list, \
                g.c.type, g.c.leading, 3, compute_type(g), CUBLAS_GEMM_DEFAULT))
  TRY(cublasGemmBatchedEx, F16, F32, F32), TRY(cublasGemmBatchedEx_64, F16);
#undef FORM
#define FORM(function) \
  CALL(function(SHAPE, g.alpha, g.a, g.a.leading, g.a.stride, g.b, g.b.leading, g.b.stride, g.beta, g.c, g.c.leading, g.c.stride, 3))
  SINGLE_AND_DOUBLE(gemmStridedBatched), BOTH(HgemmStridedBatched, F16);
#undef FORM
#define FORM STRIDED_EX
  TRY(cublasGemmStridedBatchedEx_64, F32);
#undef FORM
#undef TRY
}

// The batch of three as groups of one and two.
template <class Integer, class Real>
static void in_groups(cudaDataType type, cublasStatus_t (*function)(
    cublasHandle_t, const cublasOperation_t *, const cublasOperation_t *, const Integer *, const Integer *, const Integer *,
    const Real *, const Real *const *, const Integer *, const Real *const *, const Integer *, const Real *, Real *const *,
    const Integer *, Integer, const Integer *)) {
  auto twice = [](auto value) { return std::vector{value, value}; };
#define EACH(number) twice(Integer(number)).data()
  GemmCall call = CALL(function(handle(), twice(g.ta).data(), twice(g.tb).data(), EACH(g.m), EACH(g.n), EACH(g.k),
                                twice(Real(2)).data(), g.a.list, EACH(g.a.leading), g.b.list, EACH(g.b.leading),
                                twice(Real(-0.5)).data(), g.c.list, EACH(g.c.leading), 2, std::vector<Integer>{1, 2}.data()));
  try_gemm({type}, call, N, T, 13, 6, 9, 3);
}

CASE(grouped_gemm) {
#define TRY(function, type) in_groups(type, function)
  SINGLE_AND_DOUBLE(gemmGroupedBatched);
#undef TRY
}

CASE(a_batch_larger_than_a_grid) { try_gemm({F32}, STRIDED_EX(cublasGemmStridedBatchedEx), N, N, 2, 1, 1, 65540); }

struct Gemv {
  cublasOperation_t operation;
  int m, n, incx, incy;
  Array &alpha, &beta;
  Batch &a, &x, &y;
};

static void try_gemv(Types types, int count, std::function<cublasStatus_t(Gemv &)> call) {
  const int shapes[][4] = {{1, 1, 1, 1}, {70, 37, 1, 1}, {33, 129, 2, 3}, {17, 9, -2, 1}, {1, 5, 1, -2}, {5, 0, 1, 1}, {0, 5, 1, 1}};
  for (auto operation : {N, T}) {
    for (auto [m, n, incx, incy] : shapes) {
      trying(int(operation), m, n, incx, incy);
      Batch a(types.factors, m, n, m + 1 + n % 2, count), x(types.factors, 1, operation == N ? n : m, std::abs(incx), count);
      Batch y(types.output, 1, operation == N ? m : n, std::abs(incy), count);
      Array alpha = scalars(types.scalars, {-2}), beta = scalars(types.scalars, {3});
      Gemv gemv{operation, m, n, incx, incy, alpha, beta, a, x, y};
      OK(call(gemv));
      for (int i = 0; i < count; i++) {
        cblas_dgemv(CblasColMajor, on_host(operation), m, n, -2, a.host(i * a.stride), a.leading, x.host(i * x.stride), incx,
                    3, y.host(i * y.stride), incy);
      }
      y.check();
    }
  }
}

CASE(gemv) {
#define TRY(function, types) try_gemv(Types{types}, COUNT, [](Gemv &g) { return function(handle(), g.operation, g.m, g.n, g.alpha, REST); })
#define MIXED(name) BOTH(HSH##name, HSH), BOTH(HSS##name, HSS), BOTH(TST##name, TST), BOTH(TSS##name, TSS)
  const Types HSH{F16, F16, F32}, HSS{F16, F32, F32}, TST{BF16, BF16, F32}, TSS{BF16, F32, F32};
#undef COUNT
#define COUNT 1
#define REST g.a, g.a.leading, g.x, g.incx, g.beta, g.y, g.incy
  in_both_pointer_modes([] { SINGLE_AND_DOUBLE(gemv_v2); });
#undef COUNT
#undef REST
#define COUNT 2
#define REST g.a.list, g.a.leading, g.x.list, g.incx, g.beta, g.y.list, g.incy, 2
  SINGLE_AND_DOUBLE(gemvBatched), MIXED(gemvBatched);
#undef REST
#define REST g.a, g.a.leading, g.a.stride, g.x, g.incx, g.x.stride, g.beta, g.y, g.incy, g.y.stride, 2
  SINGLE_AND_DOUBLE(gemvStridedBatched), MIXED(gemvStridedBatched);
}
