// Constructs plane rotations, in one thread.

#include "common.h"

// Leaves r in `a`, and in `b` the number from which c and s can be rebuilt.
KERNEL(givens)(GLOBAL real *a, GLOBAL real *b, GLOBAL real *c, GLOBAL real *s) {
    real x = *a, y = *b;
    if (y == 0) {
        *b = *s = 0, *c = 1;
        return;
    }
    int x_leads = abs(x) > abs(y);
    real leader = x_leads ? x : y, ratio = (x_leads ? y : x) / leader;
    real r = leader * sqrt(fma(ratio, ratio, (real)1)), cosine = x / r, sine = y / r;
    *a = r, *b = x_leads ? sine : cosine != 0 ? 1 / cosine : 1, *c = cosine, *s = sine;
}

enum form { IDENTITY = -2, FULL, UNIT_DIAGONAL, UNIT_OFF_DIAGONAL };

// The power of 4096 whose square, taken out of a weight, brings it between 4096^-2 and 4096^2.
INLINE real excess(real *weight) {
    const real step = 4096, limit = step * step;
    real factor = 1;
    if (*weight == 0 || __builtin_isinf(*weight)) return factor;
    while (abs(*weight) <= 1 / limit) *weight *= limit, factor /= step;
    while (abs(*weight) >= limit) *weight /= limit, factor *= step;
    return factor;
}

// `out` gets the form, then h11, h21, h12 and h22 as far as the form does not imply them.
KERNEL(givens_modified)(GLOBAL real *d1, GLOBAL real *d2, GLOBAL real *x1, GLOBAL real *y1, GLOBAL real *out) {
    real w1 = *d1, w2 = *d2, x = *x1, y = *y1;
    real p1 = w1 * x, p2 = w2 * y, q1 = p1 * x, q2 = p2 * y;
    if (w1 >= 0 && p2 == 0) {
        out[0] = IDENTITY;
        return;
    }
    enum form form = abs(q1) > abs(q2) ? UNIT_DIAGONAL : UNIT_OFF_DIAGONAL;
    real h11 = 1, h21 = -1, h12 = 1, h22 = 1, u;
    if (form == UNIT_DIAGONAL) {
        h21 = -y / x, h12 = p2 / p1, u = 1 - h12 * h21;
        w1 /= u, w2 /= u, x *= u;
    } else {
        h11 = p1 / p2, h22 = x / y, u = 1 + h11 * h22;
        w1 = *d2 / u, w2 = *d1 / u, x = y * u;
    }
    if (*d1 < 0 || (form == UNIT_DIAGONAL ? u <= 0 : q2 < 0)) {
        form = FULL;
        h11 = h21 = h12 = h22 = w1 = w2 = x = 0;
    }
    real first = excess(&w1), second = excess(&w2);
    if (first != 1 || second != 1) form = FULL;
    *d1 = w1, *d2 = w2, *x1 = x * first, out[0] = form;
    if (form != UNIT_DIAGONAL) out[1] = h11 * first, out[4] = h22 * second;
    if (form != UNIT_OFF_DIAGONAL) out[2] = h21 * second, out[3] = h12 * first;
}
