// CUDA's math library, within the bounds of the programming guide's tables.

#include "check.h"

// The argument from 0 to 30 at which a rising function reaches a value.
static Real invert(Real (*rising)(Real), Real value) {
    Real low = 1e-400L, high = 30;
    for (int step = 0; step < 76; step++) {
        Real middle = sqrtl(low * high);
        (rising(middle) < value ? low : high) = middle;
    }
    return low;
}

static Real erfcinvl(Real x) {
    if (!(x > 0 && x <= 1)) return x == 0 ? INFINITY : x > 1 ? -erfcinvl(2 - x) : NAN;
    return x > 0.5 ? invert(erfl, 1 - x) : invert([](Real y) { return -erfcl(y); }, -x);
}

static Real erfinvl(Real x) { return copysignl(fabsl(x) < 0.5 ? invert(erfl, fabsl(x)) : erfcinvl(1 - fabsl(x)), x); }
static Real erfcxl(Real x) { return expl(x * x) * (1 + fmal(x, x, -x * x)) * erfcl(x); }
static Real normcdfl(Real x) { return erfcl(-x / sqrtl(2)) / 2; }
static Real normcdfinvl(Real x) { return -sqrtl(2) * erfcinvl(2 * x); }
static Real rsqrtl(Real x) { return 1 / sqrtl(x); }
static Real rcbrtl(Real x) { return 1 / cbrtl(x); }
static Real rhypotl(Real x, Real y) { return 1 / hypotl(x, y); }
static Real norm3dl(Real x, Real y, Real z) { return hypotl(hypotl(x, y), z); }
static Real rnorm3dl(Real x, Real y, Real z) { return 1 / norm3dl(x, y, z); }
static Real norm4dl(Real x, Real y, Real z, Real t) { return hypotl(norm3dl(x, y, z), t); }
static Real rnorm4dl(Real x, Real y, Real z, Real t) { return 1 / norm4dl(x, y, z, t); }

static Real sinpi_exact(Real x) {
    Real turn = remainderl(x, 2);
    return sinl(M_PIl * (fabsl(turn) > 0.5 ? copysignl(1, turn) - turn : turn));
}

static Real cospi_exact(Real x) { return sinpi_exact(0.5 - fabsl(remainderl(x, 2))); }

static Real bessel_i(int order, Real x) {
    Real term = order ? x / 2 : 1, sum = 0;
    for (int k = 1; sum + term != sum; k++) {
        sum += term;
        term *= x * x / (4 * k * (k + order));
    }
    return sum;
}

#define BOTH_AGAINST(name, arguments, host, single_bound, double_bound, domain) \
    CHECK(float, name##f arguments, host, single_bound, domain);                \
    CHECK(double, name arguments, host, double_bound, domain)
#define BOTH(name, arguments, single_bound, double_bound, domain) \
    BOTH_AGAINST(name, arguments, name##l arguments, single_bound, double_bound, domain)

static void powers() {
    CHECK(float, sqrtf(x), sqrtl(x), 0, around(0, 4));
    CHECK(double, sqrt(x), sqrt(double(x)), 0, around(0, 4));
    BOTH(rsqrt, (x), 2, 1, around(0, 4));
    BOTH(cbrt, (x), 1, 1, around(-8, 8));
    BOTH(rcbrt, (x), 1, 1, around(-8, 8));
    BOTH(hypot, (x, y), 3, 2, around(-4, 4));
    BOTH(rhypot, (x, y), 2, 1, around(-4, 4));
    BOTH(norm3d, (x, y, z), 3, 2, around(-4, 4));
    BOTH(rnorm3d, (x, y, z), 2, 1, around(-4, 4));
    BOTH(norm4d, (x, y, z, x), 3, 2, around(-4, 4));
    BOTH(rnorm4d, (x, y, z, x), 2, 1, around(-4, 4));
    BOTH(exp, (x), 2, 1, around(-110, 110));
    BOTH(exp2, (x), 2, 1, around(-160, 160));
    BOTH(exp10, (x), 2, 1, around(-50, 50));
    BOTH(expm1, (x), 1, 1, around(-3, 3));
    BOTH(log, (x), 1, 1, around(0, 4));
    BOTH(log2, (x), 1, 1, around(0, 4));
    BOTH(log10, (x), 2, 1, around(0, 4));
    BOTH(log1p, (x), 1, 1, around(-1, 3));
    BOTH(pow, (x, y), 4, 2, around(-5, 30));
}

static void trigonometry() {
    BOTH(sin, (x), 2, 2, around(-10, 10));
    BOTH(cos, (x), 2, 2, around(-10, 10));
    BOTH(tan, (x), 4, 2, around(-10, 10));
    BOTH_AGAINST(sinpi, (x), sinpi_exact(x), 1, 2, around(-4, 4));
    BOTH_AGAINST(cospi, (x), cospi_exact(x), 1, 2, around(-4, 4));
    CHECK(float, (sincosf(x, &x, &z), y < 0 ? x : z), y < 0 ? sinl(x) : cosl(x), 2, around(-10, 10));
    CHECK(double, (sincos(x, &x, &z), y < 0 ? x : z), y < 0 ? sinl(x) : cosl(x), 2, around(-10, 10));
    CHECK(float, (sincospif(x, &x, &z), y < 0 ? x : z), y < 0 ? sinpi_exact(x) : cospi_exact(x), 1, around(-4, 4));
    CHECK(double, (sincospi(x, &x, &z), y < 0 ? x : z), y < 0 ? sinpi_exact(x) : cospi_exact(x), 2, around(-4, 4));
    BOTH(asin, (x), 2, 2, around(-1, 1));
    BOTH(acos, (x), 2, 2, around(-1, 1));
    BOTH(atan, (x), 2, 2, around(-4, 4));
    BOTH(atan2, (x, y), 3, 2, around(-4, 4));
    BOTH(sinh, (x), 3, 2, around(-10, 10));
    BOTH(cosh, (x), 2, 1, around(-10, 10));
    BOTH(tanh, (x), 2, 1, around(-4, 4));
    BOTH(asinh, (x), 3, 3, around(-4, 4));
    BOTH(acosh, (x), 4, 3, around(1, 4));
    BOTH(atanh, (x), 3, 2, around(-1, 1));
}

static Bound single_bessel(Real x) { return fabsl(x) < 8 ? Bound(9) : Bound(0, 2.2e-6); }
static Bound double_bessel(Real x) { return fabsl(x) < 8 ? Bound(7) : Bound(0, 5e-12); }

static void special_functions() {
    BOTH(erf, (x), 2, 2, around(-4, 4));
    BOTH(erfc, (x), 4, 5, around(-4, 12));
    BOTH(erfinv, (x), 2, 5, around(-1, 1));
    BOTH(erfcinv, (x), 4, 6, around(0, 2));
    BOTH(erfcx, (x), 4, 4, within(-9, 60));
    BOTH(normcdf, (x), 5, 5, within(-15, 8));
    BOTH(normcdfinv, (x), 5, 8, around(0, 1));
    BOTH(lgamma, (x), -10.001 < x && x < -2.264 ? INFINITY : 6, -23.0001 < x && x < -2.2637 ? INFINITY : 4, around(-3, 20));
    BOTH(tgamma, (x), 5, 10, around(-36, 36));
    BOTH(j0, (x), single_bessel(x), double_bessel(x), within(-30, 30));
    BOTH(j1, (x), single_bessel(x), double_bessel(x), within(-30, 30));
    BOTH(y0, (x), single_bessel(x), double_bessel(x), within(0, 30));
    BOTH(y1, (x), single_bessel(x), double_bessel(x), within(0, 30));
    BOTH(jn, (128, x), Bound(0, 2.2e-6), Bound(0, 5e-12), within(0, 300));
    BOTH(yn, (3, x), Bound(0, 2.2e-6), Bound(0, 5e-12), within(5, 30));
    BOTH_AGAINST(cyl_bessel_i0, (x), bessel_i(0, x), 6, 6, within(-30, 30));
    BOTH_AGAINST(cyl_bessel_i1, (x), bessel_i(1, x), 6, 6, within(-30, 30));
}

// Where rounding a `long double` again could be wrong, the host computes in the same type.
static void exact_functions() {
    CHECK(float, x / y, x / y, 0, around(-4, 4));
    CHECK(double, x / y, double(x) / double(y), 0, around(-4, 4));
    CHECK(float, fmaf(x, y, z), fmaf(x, y, z), 0, around(-4, 4));
    CHECK(double, fma(x, y, z), fma(double(x), double(y), double(z)), 0, around(-4, 4));
    CHECK(float, fdimf(x, y), fdimf(x, y), 0, around(-4, 4));
    CHECK(double, fdim(x, y), fdim(double(x), double(y)), 0, around(-4, 4));
    BOTH(fmod, (x, y), 0, 0, around(-100, 100));
    BOTH(remainder, (x, y), 0, 0, around(-100, 100));
    BOTH(remquo, (x, y, (int *)&z), 0, 0, around(-100, 100));
    BOTH(modf, (x, &z), 0, 0, around(-100, 100));
    BOTH(frexp, (x, (int *)&z), 0, 0, around(-100, 100));
    BOTH(ldexp, (x, int(y)), 0, 0, within(-1100, 1100));
    BOTH(scalbn, (x, int(y)), 0, 0, within(-160, 160));
    BOTH(scalbln, (x, long(y)), 0, 0, within(-160, 160));
    BOTH(logb, (x), 0, 0, around(-100, 100));
    BOTH(ilogb, (x), 0, 0, within(-100, 100));
    BOTH(fabs, (x), 0, 0, around(-4, 4));
    BOTH(fmin, (x, y), 0, 0, around(-4, 4));
    BOTH(fmax, (x, y), 0, 0, around(-4, 4));
    BOTH(copysign, (x, y), 0, 0, around(-4, 4));
    CHECK(float, nextafterf(x, y), nextafterf(x, y), 0, around(-4, 4));
    CHECK(double, nextafter(x, y), nextafter(double(x), double(y)), 0, around(-4, 4));
    BOTH(trunc, (x), 0, 0, around(-100, 100));
    BOTH(round, (x), 0, 0, around(-100, 100));
    BOTH(rint, (x), 0, 0, around(-100, 100));
    BOTH(nearbyint, (x), 0, 0, around(-100, 100));
    BOTH(ceil, (x), 0, 0, around(-100, 100));
    BOTH(floor, (x), 0, 0, around(-100, 100));
    BOTH(lrint, (x), 0, 0, within(-1e7, 1e7));
    BOTH(lround, (x), 0, 0, within(-1e7, 1e7));
    BOTH(llrint, (x), 0, 0, within(-1e7, 1e7));
    BOTH(llround, (x), 0, 0, within(-1e7, 1e7));
}

int main() {
    powers();
    trigonometry();
    special_functions();
    exact_functions();
    return summarise();
}
