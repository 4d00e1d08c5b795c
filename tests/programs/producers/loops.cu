// Loops that NVRTC unrolls, each with another kind of count, test or remainder.
#define LOOP(name, ...)                                                                     \
    extern "C" __global__ void name(const unsigned* words, int n, int step, unsigned* out) { \
        int t = threadIdx.x;                                                                \
        unsigned sum = 1;                                                                   \
        __VA_ARGS__;                                                                        \
        out[t] = sum;                                                                       \
    }
#define STIR(index) sum = sum * 3 + words[index]

LOOP(from_zero, for (int i = 0; i < n; i++) STIR(i + t))
LOOP(column, for (int i = 0; i < n; i++) STIR(i * step + t))
LOOP(by_a_constant, for (int i = t; i < n; i += 2) STIR(i))
LOOP(by_an_argument, for (int i = t; i < n; i += step) STIR(i))
LOOP(unsigned_counter, for (unsigned i = t; i < unsigned(n); i++) STIR(i))
LOOP(wide_counter, for (size_t i = t; i < size_t(n); i++) STIR(i))
LOOP(inclusive, for (int i = -n; i <= n; i++) STIR(i + n + t))
LOOP(downwards, for (int i = n - 1; i >= t; i--) STIR(i))
LOOP(conditional, for (int i = 0; i < n; i++) if (words[i + t] % 2) STIR(i))
LOOP(nested, for (int row = 0; row < step; row++) for (int i = 0; i < n; i++) STIR(row * n + i + t))
