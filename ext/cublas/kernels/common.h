// What the kernels share. Each file is compiled once for each type of element, which `TYPE` names.
// The structs are those of `src/operand.rs`.
#pragma once

#define GLOBAL __attribute__((address_space(1)))
#define SHARED static __attribute__((address_space(3), loader_uninitialized))
#define IN_SHARED __attribute__((address_space(3)))
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("nounroll")

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define KERNEL(name) __attribute__((nvptx_kernel)) void JOIN(cublas_##name##_, TYPE)

#define THREAD(axis) __nvvm_read_ptx_sreg_tid_##axis()
#define BLOCK(axis) __nvvm_read_ptx_sreg_ctaid_##axis()
#define GRID(axis) __nvvm_read_ptx_sreg_nctaid_##axis()

typedef double f64;
typedef float f32;
typedef _Float16 f16;
typedef struct {
    unsigned short high_bits;
} bf16;

// Memory holds elements, and arithmetic is on reals.
typedef TYPE element;
typedef __typeof__(_Generic((element){0}, f64: (f64)0, default: (f32)0)) real;

#ifdef TYPE_IS_bf16
INLINE real widen(element x) { return __builtin_bit_cast(f32, (unsigned)x.high_bits << 16); }

INLINE element narrow(real x) {
    unsigned bits = __builtin_bit_cast(unsigned, x);
    unsigned nearest_even = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return (element){x == x ? nearest_even : 0x7fff};
}
#else
INLINE real widen(element x) { return x; }
INLINE element narrow(real x) { return x; }
#endif

#define fma __builtin_elementwise_fma
#define abs __builtin_elementwise_abs
#define sqrt __builtin_elementwise_sqrt
#define min __builtin_elementwise_min

// How a number is stored. The two differ only for 16-bit elements.
enum format { ELEMENT, REAL };

INLINE real load(long address, long index, enum format format) {
    if (sizeof(element) == sizeof(real) || format == REAL) return ((GLOBAL real *)address)[index];
    return widen(((GLOBAL element *)address)[index]);
}

INLINE void store(long address, long index, enum format format, real value) {
    if (sizeof(element) == sizeof(real) || format == REAL) ((GLOBAL real *)address)[index] = value;
    else ((GLOBAL element *)address)[index] = narrow(value);
}

struct scalar {
    enum { IMMEDIATE, AT_ADDRESS, IMMEDIATE_UNLESS_ZERO_AT_ADDRESS } source;
    enum format format;
    long address;
    union {
        real as_real;
        element as_element;
    };
};

INLINE real value_of(struct scalar s) {
    real immediate = s.format == REAL ? s.as_real : widen(s.as_element);
    if (s.source == IMMEDIATE) return immediate;
    real stored = load(s.address, 0, s.format);
    return s.source == AT_ADDRESS || stored == 0 ? stored : immediate;
}

struct vector {
    GLOBAL element *first;
    long step;
};

// Runs the statements with constant steps if both are one, so that a CPU loads whole vectors rather than gathering.
#define WITH_STEPS(x, y, ...)         \
    if (x.step == 1 && y.step == 1) { \
        x.step = y.step = 1;          \
        __VA_ARGS__;                  \
    } else {                          \
        __VA_ARGS__;                  \
    }

// One matrix for each block along z. Steps count elements, and distances bytes.
struct matrices {
    long base;
    long offset;
    long row_step, column_step;
    long batch_distance;
    // Whether `base` leads to the matrices' addresses, rather than to the matrices.
    int indirect;
    enum format format;
};

INLINE long address_of(struct matrices m) {
    long place = m.base + BLOCK(z) * m.batch_distance;
    return (m.indirect ? *(GLOBAL long *)place : place) + m.offset;
}

// C = alpha A B + beta C, where A is m by k and B is k by n.
struct product {
    long m, n, k;
    struct scalar alpha, beta;
    struct matrices a, b, c;
};

// With no products to sum, A and B are not read.
struct factors {
    real alpha;
    long k;
    const GLOBAL element *a, *b;
};

INLINE struct factors factors_of(struct product p) {
    real alpha = value_of(p.alpha);
    if (alpha == 0 || p.k == 0) return (struct factors){0};
    return (struct factors){alpha, p.k, (GLOBAL element *)address_of(p.a), (GLOBAL element *)address_of(p.b)};
}

// With a beta of zero, C is not read.
INLINE void update(long c, long index, enum format format, real beta, real value) {
    store(c, index, format, beta == 0 ? value : fma(beta, load(c, index, format), value));
}
