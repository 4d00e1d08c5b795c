#include "blas.h"

struct Pair {
  int n, incx, incy;
  Array x, y;
  cudaDataType type = x.type, real = real_of(type);
};

// Lengths around a block's size and past one block's share of a sum, with every kind of step.
static void with_pairs(cudaDataType type, std::function<void(Pair &)> work) {
  in_both_pointer_modes([&] {
    for (auto [n, incx, incy] : {std::tuple{0, 1, 1}, {-1, 1, 1}, {1, 1, 1}, {257, 1, 1}, {131, 3, 2}, {77, -2, 1},
                                 {65, 1, -3}, {8300, 1, 1}}) {
      trying(n, incx, incy);
      auto room = [&, n = n](int step) { return random_values(type, std::abs(n * step) + 2); };
      Pair pair{n, incx, incy, {type, room(incx)}, {type, room(incy)}};
      work(pair);
      pair.x.check(), pair.y.check();
    }
  });
}

#define X p.x, p.incx
#define Y p.y, p.incy
#define X_EX p.x, p.type, p.incx
#define Y_EX p.y, p.type, p.incy
#define HOST_X p.x.host(), p.incx
#define HOST_Y p.y.host(), p.incy
#define TRY(function, type) with_pairs(type, [](Pair &p) { TRIAL(function); })

CASE(copies_and_swaps) {
#define TRIAL(function) OK(function(handle(), p.n, OURS)), HOSTS(p.n, HOST_X, HOST_Y)
#define HOSTS cblas_dcopy
#define OURS X, Y
  SINGLE_AND_DOUBLE(copy_v2);
#undef OURS
#define OURS X_EX, Y_EX
  EVERY_TYPE(CopyEx);
#undef HOSTS
#define HOSTS cblas_dswap
  EVERY_TYPE(SwapEx);
#undef OURS
#define OURS X, Y
  SINGLE_AND_DOUBLE(swap_v2);
#undef TRIAL
}

CASE(scal) {
#define TRIAL(function) OK(function(handle(), p.n, scalars(p.real, {-1.5}), X)), cblas_dscal(p.n, -1.5, HOST_X)
  SINGLE_AND_DOUBLE(scal_v2);
#undef TRIAL
#define TRIAL(function) \
  OK(function(handle(), p.n, scalars(p.real, {0.75}), p.real, X_EX, p.real)), cblas_dscal(p.n, 0.75, HOST_X)
  EVERY_TYPE(ScalEx);
#undef TRIAL
}

CASE(axpy) {
#define TRIAL(function) OK(function(handle(), p.n, scalars(p.real, {2.5}), X, Y)), cblas_daxpy(p.n, 2.5, HOST_X, HOST_Y)
  SINGLE_AND_DOUBLE(axpy_v2);
#undef TRIAL
#define TRIAL(function) \
  OK(function(handle(), p.n, scalars(p.real, {-3}), p.real, X_EX, Y_EX, p.real)), cblas_daxpy(p.n, -3, HOST_X, HOST_Y)
  EVERY_TYPE(AxpyEx);
#undef TRIAL
  Array x(F32, {NAN}), y(F32, {1});
  OK(cublasSaxpy(handle(), 1, scalars(F32, {0}), x, 1, y, 1));
  y.check();
}

CASE(rot) {
#define TRIAL(function)                                                             \
  OK(function(handle(), p.n, X, Y, scalars(p.type, {0.5}), scalars(p.type, {-2}))); \
  cblas_drot(p.n, HOST_X, HOST_Y, 0.5, -2)
  SINGLE_AND_DOUBLE(rot_v2);
#undef TRIAL
#define TRIAL(function)                                                                                  \
  OK(function(handle(), p.n, X_EX, Y_EX, scalars(p.type, {3}), scalars(p.type, {0.25}), p.type, p.real)); \
  cblas_drot(p.n, HOST_X, HOST_Y, 3, 0.25)
  EVERY_TYPE(RotEx);
#undef TRIAL
}

CASE(rotm) {
  static const std::vector<double> forms[] = {{-2, NAN, NAN, NAN, NAN}, {-1, 2, 3, -1, 0.5}, {0, NAN, 2, -3, NAN}, {1, 2, NAN, NAN, 4}};
  for (static int form; form < 4; form++) {
#define TRIAL(function) \
  OK(function(handle(), p.n, X, Y, scalars(p.type, forms[form]))), cblas_drotm(p.n, HOST_X, HOST_Y, forms[form].data())
    SINGLE_AND_DOUBLE(rotm_v2);
#undef TRIAL
  }
#define TRIAL(function)                                                                \
  OK(function(handle(), p.n, X_EX, Y_EX, scalars(p.type, forms[1]), p.type, p.real)); \
  cblas_drotm(p.n, HOST_X, HOST_Y, forms[1].data())
  EVERY_TYPE(RotmEx);
#undef TRIAL
}

static double precision(cudaDataType type) { return type == F64 ? 1e-14 : type == F32 ? 1e-6 : 1e-2; }

// `out` is the place for the result.
#define GIVES(type, call, right, tolerance) \
  Array out = scalars(type, {-7});          \
  OK(call), out.want = {double(right)}, out.check(tolerance)

CASE(dot) {
#define TRIAL(function) GIVES(p.type, function(handle(), p.n, X, Y, out), cblas_ddot(p.n, HOST_X, HOST_Y), 0)
  SINGLE_AND_DOUBLE(dot_v2);
#undef TRIAL
#define TRIAL(function) GIVES(p.type, function(handle(), p.n, X_EX, Y_EX, out, p.type, p.real), cblas_ddot(p.n, HOST_X, HOST_Y), 0)
  EVERY_TYPE(DotEx);
  BOTH(DotcEx, F32);
#undef TRIAL
}

CASE(asum) {
#define TRIAL(function) GIVES(p.type, function(handle(), p.n, X, out), cblas_dasum(p.n, HOST_X), 0)
  SINGLE_AND_DOUBLE(asum_v2);
#undef TRIAL
#define TRIAL(function) GIVES(p.real, function(handle(), p.n, X_EX, out, p.real, p.real), cblas_dasum(p.n, HOST_X), 0)
  EVERY_TYPE(AsumEx);
#undef TRIAL
}

CASE(nrm2) {
#define NORM (p.incx > 0 ? cblas_dnrm2(p.n, HOST_X) : 0), precision(p.type)
#define GIVES_NORM(...) GIVES(__VA_ARGS__)
#define TRIAL(function) GIVES_NORM(p.type, function(handle(), p.n, X, out), NORM)
  SINGLE_AND_DOUBLE(nrm2_v2);
#undef TRIAL
#define TRIAL(function) GIVES_NORM(p.type, function(handle(), p.n, X_EX, out, p.type, p.real), NORM)
  EVERY_TYPE(Nrm2Ex);
#undef TRIAL
}

CASE(nrm2_neither_overflows_nor_underflows) {
  for (cudaDataType type : {F32, F64}) {
    for (int exponent = type == F32 ? -140 : -1060; exponent < (type == F32 ? 124 : 1020); exponent++) {
      trying(exponent);
      Array x(type, {std::ldexp(5, exponent), 0, std::ldexp(-12, exponent)});
      GIVES(type, cublasNrm2Ex(handle(), 3, x, type, 1, out, type, type), std::ldexp(13, exponent), precision(type));
    }
    for (double special : {NAN, INFINITY}) {
      Array x(type, {1e-30, special, 1e30});
      GIVES(type, cublasNrm2Ex(handle(), 3, x, type, 1, out, type, type), special, 0);
    }
  }
}

template <class Result, class... Rest> cudaDataType index_type(Result (*)(cublasHandle_t, int, Rest...)) { return CUDA_R_32I; }
template <class Result, class... Rest> cudaDataType index_type(Result (*)(cublasHandle_t, int64_t, Rest...)) { return CUDA_R_64I; }

// The narrow types have many equal values, of which the first must win.
CASE(positions_of_extremes) {
#define TRIAL(function) \
  GIVES(index_type(function), function(handle(), p.n, VECTOR, out), p.n > 0 && p.incx > 0 ? POSITION(p.n, HOST_X) + 1 : 0, 0)
#define VECTOR X
#define POSITION cblas_idamax
  BOTH(Isamax_v2, F32), BOTH(Idamax_v2, F64);
#undef POSITION
#define POSITION cblas_idamin
  BOTH(Isamin_v2, F32), BOTH(Idamin_v2, F64);
#undef VECTOR
#define VECTOR X_EX
  EVERY_TYPE(IaminEx);
#undef POSITION
#define POSITION cblas_idamax
  EVERY_TYPE(IamaxEx);
#undef TRIAL
}

// More elements than there are tallies of the shortest run.
CASE(a_long_vector) {
  const int n = 9'000'001;
  float *x = zeroed<float>(n), values[] = {3, -4}, norm;
  OK(cublasSetVector(2, sizeof(float), values, 1, x + 8191, n - 8192));
  int position;
  OK(cublasIsamax(handle(), n, x, 1, &position));
  OK(cublasSnrm2(handle(), n, x, 1, &norm));
  EQUAL(position, n), CHECK(norm == 5);
}

CASE(rotg) {
  in_both_pointer_modes([] {
    for (cudaDataType type : {F32, F64}) {
      for (auto [x, y] : {std::pair<double, double>{3, 4}, {-4, 3}, {3, -4}, {-2, -2}, {0, -2}, {-2, 0}, {0, 0}, {3e30, 4e30}}) {
        for (bool is_ex : {false, true}) {
          trying(x, y);
          Array a = scalars(type, {x}), b = scalars(type, {y}), c = scalars(type, {9}), s = scalars(type, {9});
          if (is_ex) OK(cublasRotgEx(handle(), a, b, type, c, s, type, type));
          else OK(type == F32 ? cublasSrotg(handle(), a, b, c, s) : cublasDrotg(handle(), a, b, c, s));
          cblas_drotg(a.host(), b.host(), c.host(), s.host());
          for (Array *result : {&a, &b, &c, &s}) result->check(precision(type));
        }
      }
    }
  });
}

CASE(rotmg) {
  const double inputs[][4] = {{2, 3, 5, 1}, {2, 3, 1, 5}, {2, 3, 1, 0}, {-1, 3, 1, 2}, {1, -3, 1, 2},
                              {0x1p-30, 1, 0x1p20, 1}, {0x1p30, 0x1p28, 3, 1}, {1, 0x1p30, 1, 2}};
  in_both_pointer_modes([&] {
    for (cudaDataType type : {F32, F64}) {
      for (auto [w1, w2, x, y] : inputs) {
        for (bool is_ex : {false, true}) {
          trying(w1, w2, x, y);
          Array d1 = scalars(type, {w1}), d2 = scalars(type, {w2}), x1 = scalars(type, {x}), y1 = scalars(type, {y});
          Array h = scalars(type, {9, 9, 9, 9, 9});
          if (is_ex) OK(cublasRotmgEx(handle(), d1, type, d2, type, x1, type, y1, type, h, type, type));
          else OK(type == F32 ? cublasSrotmg(handle(), d1, d2, x1, y1, h) : cublasDrotmg(handle(), d1, d2, x1, y1, h));
          cblas_drotmg(d1.host(), d2.host(), x1.host(), y, h.host());
          for (Array *result : {&d1, &d2, &x1, &y1, &h}) result->check(precision(type));
        }
      }
    }
  });
}
