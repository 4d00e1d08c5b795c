// The level-1 routines that treat each pair of elements on its own, a thread for each.

#include "common.h"

enum { THREADS = 256 };

// Runs the statements on the elements `X` and `Y`.
#define EACH(...)                                          \
    long i = (long)BLOCK(x) * THREADS + THREAD(x);         \
    if (i < n) WITH_STEPS(x, y, __VA_ARGS__)
#define X x.first[i * x.step]
#define Y y.first[i * y.step]

KERNEL(copy)(long n, struct vector x, struct vector y) { EACH(Y = X) }

KERNEL(swap)(long n, struct vector x, struct vector y) { EACH(element old = X; X = Y; Y = old) }

KERNEL(scale)(long n, struct vector x, struct vector y, struct scalar alpha) {
    EACH(Y = narrow(value_of(alpha) * widen(X)))
}

KERNEL(axpy)(long n, struct vector x, struct vector y, struct scalar alpha) {
    real factor = value_of(alpha);
    if (factor == 0) return;
    EACH(Y = narrow(fma(factor, widen(X), widen(Y))))
}

INLINE void transform(long n, struct vector x, struct vector y, real h11, real h21, real h12, real h22) {
    EACH(real u = widen(X), v = widen(Y); X = narrow(fma(h11, u, h12 * v)); Y = narrow(fma(h21, u, h22 * v)))
}

KERNEL(rotate)(long n, struct vector x, struct vector y, struct scalar c, struct scalar s) {
    transform(n, x, y, value_of(c), -value_of(s), value_of(s), value_of(c));
}

// The flag says which entries are implied.
KERNEL(rotate_modified)(long n, struct vector x, struct vector y, struct scalar flag, struct scalar h11,
                        struct scalar h21, struct scalar h12, struct scalar h22) {
    real form = value_of(flag);
    if (form == -2) return;
    transform(n, x, y, form == 0 ? 1 : value_of(h11), form > 0 ? -1 : value_of(h21), form > 0 ? 1 : value_of(h12),
              form == 0 ? 1 : value_of(h22));
}
