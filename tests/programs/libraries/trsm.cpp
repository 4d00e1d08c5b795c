#include "blas.h"

struct Trsm {
  cublasSideMode_t side;
  cublasFillMode_t fill;
  cublasOperation_t operation;
  cublasDiagType_t diagonal;
  int m, n;
  Array &alpha;
  Batch &a, &b;
};

// B is made from a solution in small integers, so every step on the way back is exact.
static void try_trsm(cudaDataType type, int count, int m, int n, double alpha, std::function<cublasStatus_t(Trsm &)> call) {
  for (int form = 0; form < 16; form++) {
    trying(form, m, n, alpha);
    bool is_right = form & 1, is_upper = form & 2, transposes = form & 4, is_unit = form & 8;
    int order = is_right ? n : m;
    Batch a(type, order, order, order + 1, count, [&](int row, int column, double value) -> double {
      if (alpha == 0 || (row == column ? is_unit : (row < column) != is_upper)) return NAN;
      return row == column ? (value < 0 ? -2 : 0.5) : value;
    });
    auto host = [&](auto function, Batch &b, double factor) {
      for (int i = 0; i < count; i++) {
        function(CblasColMajor, is_right ? CblasRight : CblasLeft, is_upper ? CblasUpper : CblasLower,
                 transposes ? CblasTrans : CblasNoTrans, is_unit ? CblasUnit : CblasNonUnit, m, n, factor,
                 a.host(i * a.stride), a.leading, b.host(i * b.stride), b.leading);
      }
    };
    Batch b(type, m, n, m + 2, count, alpha == 0 ? not_a_number : nullptr);
    if (alpha != 0) host(cblas_dtrmm, b, 1);
    OK(cudaMemcpy(b, Array(type, b.want), b.want.size() * b.size, cudaMemcpyDefault));

    Array our_alpha = scalars(type, {alpha});
    Trsm trsm{cublasSideMode_t(is_right), cublasFillMode_t(is_upper), transposes ? T : N, cublasDiagType_t(is_unit), m, n, our_alpha, a, b};
    OK(call(trsm));
    host(cblas_dtrsm, b, alpha);
    b.check();
  }
}

#define CALL(function, ...) \
  [](Trsm &t) { return function(handle(), t.side, t.fill, t.operation, t.diagonal, t.m, t.n, t.alpha, __VA_ARGS__); }

CASE(trsm) {
#define TRY(function, type) try_trsm(type, 1, m, n, alpha, CALL(function, t.a, t.a.leading, t.b, t.b.leading))
  double alpha = -2;
  for (auto [m, n] : {std::pair{1, 1}, {32, 3}, {2, 33}, {71, 66}, {0, 3}, {3, 0}}) {
    SINGLE_AND_DOUBLE(trsm_v2);
  }
  in_both_pointer_modes([] {
    const int m = 67, n = 35;
    for (double alpha : {0.0, -0.0, 0.5}) TRY(cublasStrsm, F32), TRY(cublasDtrsm, F64);
  });
#undef TRY
}

CASE(batched_trsm) {
#define TRY(function, type) try_trsm(type, 3, 41, 34, 4, CALL(function, t.a.list, t.a.leading, t.b.list, t.b.leading, 3))
  SINGLE_AND_DOUBLE(trsmBatched);
}
