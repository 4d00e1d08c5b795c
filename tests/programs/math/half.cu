// The functions of cuda_fp16.h and cuda_bf16.h. Arithmetic and conversions are correctly rounded, and the rest
// are within an ulp.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "check.h"

template <> constexpr Format FORMAT<half>{11, -14, 15};
template <> constexpr Format FORMAT<nv_bfloat16>{8, -126, 127};

__device__ half2 pair(half low, half high) { return {low, high}; }
__device__ nv_bfloat162 pair(nv_bfloat16 low, nv_bfloat16 high) { return {low, high}; }

// A sum that is on the right side of every tie, however far apart its terms are.
static Real sum(Real a, Real b) {
    Real rounded = a + b, error = fabsl(a) < fabsl(b) ? a - (rounded - b) : b - (rounded - a);
    return error < 0 || error > 0 ? rounded + copysignl(rounded * 0x1p-60L, error) : rounded;
}

#define BOTH(device, host, bound, domain)     \
    CHECK(half, device, host, bound, domain); \
    CHECK(nv_bfloat16, device, host, bound, domain)

int main() {
    BOTH(x + y, x + y, 0, around(-4, 4));
    BOTH(x - y, x - y, 0, around(-4, 4));
    BOTH(x * y, x * y, 0, around(-4, 4));
    BOTH(x / y, x / y, 1, around(-4, 4));
    BOTH(-__habs(x), -fabsl(x), 0, around(-4, 4));
    BOTH(__hfma(x, y, z), sum(x * y, z), 0, around(-4, 4));
    BOTH(__hfma_relu(x, y, z), x * y + z < 0 ? 0 : sum(x * y, z), 0, around(-4, 4));
    BOTH(__hadd_sat(x, y), fminl(fmaxl(x + y, 0), 1), 0, around(-1, 1));
    BOTH(__hmax(x, y), fmaxl(x, y), 0, around(-4, 4));
    BOTH(__hmin_nan(x, y), std::isunordered(x, y) ? NAN : fminl(x, y), 0, around(-4, 4));
    BOTH(x <= y ? x : z, x <= y ? x : z, 0, around(-4, 4));
    BOTH(__hfma2(pair(z, x), pair(x, y), pair(y, z)).y, sum(x * y, z), 0, around(-4, 4));
    BOTH(__hmul2(pair(x, z), pair(y, z)).x, x * y, 0, around(-4, 4));
    BOTH(__hgtu2(pair(z, x), pair(z, y)).y, !(x <= y), 0, around(-4, 4));
    BOTH(float(x) * float(y), float(x * y), 0, around(-4, 4));
    BOTH(double(float(x)) * float(y) + float(z), fma(double(x), double(y), double(z)), 0, around(-4, 4));
    BOTH(int(x) * int(y), truncl(x) * truncl(y), 0, within(-4e4, 4e4));
    BOTH((long long)x * (long long)y, truncl(x) * truncl(y), 0, within(-300, 300));
    BOTH(hrint(x), rintl(x), 0, around(-40, 40));
    BOTH(htrunc(x), truncl(x), 0, around(-40, 40));
    BOTH(hceil(x), ceill(x), 0, around(-40, 40));
    BOTH(hfloor(x), floorl(x), 0, around(-40, 40));
    BOTH(hsqrt(x), sqrtl(x), 1, around(0, 4));
    BOTH(hrsqrt(x), 1 / sqrtl(x), 1, around(0, 4));
    BOTH(hrcp(x), 1 / x, 1, around(-4, 4));
    BOTH(hexp(x), expl(x), 1, around(-20, 20));
    BOTH(hexp2(x), exp2l(x), 1, around(-20, 20));
    BOTH(hexp10(x), exp10l(x), 1, around(-8, 8));
    BOTH(h2exp(pair(y, x)).y, expl(x), 1, around(-20, 20));
    BOTH(hlog(x), logl(x), 1, around(0, 4));
    BOTH(hlog2(x), log2l(x), 1, around(0, 4));
    BOTH(hlog10(x), log10l(x), 1, around(0, 4));
    BOTH(h2log(pair(x, y)).x, logl(x), 1, around(0, 4));
    BOTH(hsin(x), sinl(x), 1, around(-10, 10));
    BOTH(hcos(x), cosl(x), 1, around(-10, 10));
    return summarise();
}
