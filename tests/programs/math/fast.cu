// What the library becomes with --use_fast_math, within the programming guide's bounds for the intrinsics.

#include "check.h"

// The guide's bounds are absolute near 1, where the logarithm is near 0.
static Bound logarithm(Real x, Real absolute, Real ulps) {
    return 0.5 <= x && x <= 2 ? Bound(0, absolute) : Bound(ulps);
}

int main() {
    CHECK(float, x / y, x / y, 2, within(-1e3, 1e3));
    CHECK(float, __fdividef(x, y), x / y, 2, within(-1e3, 1e3));
    CHECK(float, 1 / x, 1 / x, 1, within(-1e3, 1e3));
    CHECK(float, sqrtf(x), sqrtl(x), 1, within(-1, 1e3));
    CHECK(float, rsqrtf(x), 1 / sqrtl(x), 2, within(-1, 1e3));
    CHECK(float, __frsqrt_rn(x), 1 / sqrtl(x), 0, within(-1, 1e3));
    CHECK(float, __saturatef(x), fminl(fmaxl(x, 0), 1), 0, within(-1, 2));
    CHECK(float, expf(x), expl(x), 2 + floorl(fabsl(1.173 * x)), within(-87, 90));
    CHECK(float, exp2f(x), exp2l(x), 2, within(-126, 130));
    CHECK(float, exp10f(x), exp10l(x), 2 + floorl(fabsl(2.97 * x)), within(-37, 40));
    CHECK(float, logf(x), logl(x), logarithm(x, exp2l(-21.41), 3), within(-1, 8));
    CHECK(float, log2f(x), log2l(x), logarithm(x, exp2l(-22), 2), within(-1, 8));
    CHECK(float, log10f(x), log10l(x), logarithm(x, exp2l(-24), 3), within(-1, 8));
    CHECK(float, sinf(x), sinl(x), Bound(0, exp2l(-21.41)), within(-M_PI, M_PI));
    CHECK(float, cosf(x), cosl(x), Bound(0, exp2l(-21.19)), within(-M_PI, M_PI));
    CHECK(float, (sincosf(x, &x, &z), y < 0 ? x : z), y < 0 ? sinl(x) : cosl(x), Bound(0, exp2l(-21.41)),
          within(-M_PI, M_PI));
    // The guide gives these as formulas, whose errors here add up to no more than this.
    CHECK(float, tanf(x), tanl(x), Bound(0, exp2l(-18)), within(-1, 1));
    CHECK(float, powf(x, y), powl(x, y), 16, within(0.5, 2));
    CHECK(float, tanhf(x), tanhl(x), Bound(0, exp2l(-11) * fabsl(tanhl(x))), within(-4, 4));
    return summarise();
}
