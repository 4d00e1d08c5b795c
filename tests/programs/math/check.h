// Runs a function on the device, and measures it against the host's `long double`.

#include <cmath>
#include <cstdio>
#include <cstring>
#include <random>
#include <vector>

using Real = long double;

struct Format {
    int digits, min_exponent, max_exponent;

    // How many of the format's numbers lie between zero and the one nearest to this.
    long long ordinal(Real value) const {
        Real magnitude = fminl(fabsl(value), ldexpl(1, max_exponent + 1));
        int exponent = std::max(ilogbl(magnitude), min_exponent);
        long long count = llrintl(ldexpl(magnitude, digits - 1 - exponent));
        count += (long long)(exponent - min_exponent) << (digits - 1);
        return value < 0 ? -count : count;
    }
};

template <class T> constexpr Format FORMAT{};
template <> constexpr Format FORMAT<float>{24, -126, 127};
template <> constexpr Format FORMAT<double>{53, -1022, 1023};

// A result may be this many ulps from the correctly rounded one, or else this far from the true one.
struct Bound {
    Real ulps, absolute;
    Bound(Real ulps, Real absolute = 0) : ulps(ulps), absolute(absolute) {}
};

// Where arguments come from: the interval, and unless it is `only` that, every magnitude and special value.
struct Domain {
    double low, high;
    bool only;
};

inline Domain around(double low, double high) { return {low, high, false}; }
inline Domain within(double low, double high) { return {low, high, true}; }

template <class T> Real widen(T value) { return float(value); }
inline Real widen(double value) { return value; }

template <class T> T draw(Domain domain, std::mt19937_64 &random) {
    const double special[] = {0, -0.0, 1, -1, 0.5, 2, -2.5, 3, INFINITY, -INFINITY, NAN};
    auto kind = domain.only ? 0 : random() % 8, bits = random();
    if (kind < 4) return T(std::uniform_real_distribution<>(domain.low, domain.high)(random));
    if (kind == 4) return T(special[bits % std::size(special)]);
    T value;
    std::memcpy((void *)&value, &bits, sizeof value);
    // C leaves open what a signalling NaN does.
    return std::isnan(widen(value)) ? T(NAN) : value;
}

template <class T> struct Row {
    T x, y, z, result;
};

template <class T, class Function> __global__ void evaluate(Row<T> *rows, Function function) {
    Row<T> &row = rows[blockIdx.x * blockDim.x + threadIdx.x];
    row.result = function(row.x, row.y, row.z);
}

inline int checked, failed;

template <class T> void judge(const char *name, const std::vector<Row<T>> &rows, Real (*exact)(Real, Real, Real),
                              Bound (*bound_at)(Real)) {
    for (const Row<T> &row : rows) {
        Real x = widen(row.x), y = widen(row.y), z = widen(row.z), got = widen(row.result), wanted = exact(x, y, z);
        if (std::isnan(got) && std::isnan(wanted)) continue;
        Bound bound = bound_at(x);
        Real ulps = std::isunordered(got, wanted) ? NAN : fabsl(Real(FORMAT<T>.ordinal(got)) - FORMAT<T>.ordinal(wanted));
        if (ulps <= bound.ulps || fabsl(got - wanted) <= bound.absolute) continue;
        std::printf("%s of %La, %La, %La is %La, %Lg ulps from %La\n", name, x, y, z, got, ulps, wanted);
        failed++;
        return;
    }
}

template <class T, class Function>
void check(const char *name, Domain domain, Function function, Real (*exact)(Real, Real, Real), Bound (*bound_at)(Real)) {
    constexpr int BLOCKS = 64, THREADS = 64;
    std::mt19937_64 random;
    std::vector<Row<T>> rows(BLOCKS * THREADS);
    for (Row<T> &row : rows) row = {draw<T>(domain, random), draw<T>(domain, random), draw<T>(domain, random), T(0.0)};
    Row<T> *device;
    size_t bytes = rows.size() * sizeof rows[0];
    cudaMalloc(&device, bytes);
    cudaMemcpy(device, rows.data(), bytes, cudaMemcpyHostToDevice);
    evaluate<<<BLOCKS, THREADS>>>(device, function);
    cudaMemcpy(rows.data(), device, bytes, cudaMemcpyDeviceToHost);
    cudaFree(device);
    checked++;
    if (cudaError_t error = cudaGetLastError()) {
        std::printf("%s: %s\n", name, cudaGetErrorName(error));
        failed++;
    } else {
        judge(name, rows, exact, bound_at);
    }
}

// The expressions are in x, y and z, and the bound in x.
#define CHECK(T, device, host, bound, domain)                                     \
    check<T>(                                                                     \
        #T " " #device, domain, [] __device__(T x, T y, T z) -> T { return device; }, \
        [](Real x, Real y, Real z) -> Real { return host; }, [](Real x) -> Bound { return bound; })

inline int summarise() {
    std::printf("%d of %d functions are within their bounds\n", checked - failed, checked);
    return failed != 0;
}
