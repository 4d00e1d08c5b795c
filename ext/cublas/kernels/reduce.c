// The level-1 routines that make one number of a vector. Each block tallies a run of elements. Where there
// are several, a second launch of one block tallies their tallies. No atomic is used, so results repeat.

#include "common.h"

enum { THREADS = 128, GATHERERS = 16 };
enum kind { DOT, ABSOLUTE_SUM, NORM, LARGEST, SMALLEST };

// A sum, or an extreme and its position, which counts from one. A norm sums its tiny and its huge squares
// apart and scaled, so that none underflows or overflows (Blue's method).
struct tally {
    real value, tiny, huge;
    long position;
};

struct reduction {
    long n, run;
    struct vector x, y;
    // What the blocks of the first launch write, and the second launch reads.
    GLOBAL struct tally *tallies;
    long result;
    enum { WHOLE, FIRST, SECOND } launch;
    // ELEMENT or REAL for a sum, and the width in bytes for a position.
    int format;
};

#define FOR_REAL(single, double) _Generic((real)0, f32: single, f64: double)
#define TINY FOR_REAL(0x1p-63f, 0x1p-511)
#define HUGE FOR_REAL(0x1p52f, 0x1p486)
#define RAISE FOR_REAL(0x1p75f, 0x1p537)
#define LOWER FOR_REAL(0x1p-76f, 0x1p-538)

INLINE struct tally tally_of(enum kind kind, struct reduction r, long i) {
    real x = widen(r.x.first[i * r.x.step]), size = abs(x);
    if (kind == DOT) return (struct tally){x * widen(r.y.first[i * r.y.step])};
    if (kind != NORM) return (struct tally){size, .position = i + 1};
    int is_tiny = size < TINY, is_huge = size > HUGE;
    real scaled = size * (is_tiny ? RAISE : is_huge ? LOWER : 1), square = scaled * scaled;
    return (struct tally){is_tiny || is_huge ? 0 : square, is_tiny ? square : 0, is_huge ? square : 0};
}

INLINE struct tally merge(enum kind kind, struct tally a, struct tally b) {
    if (kind == NORM) return (struct tally){a.value + b.value, a.tiny + b.tiny, a.huge + b.huge};
    if (kind < NORM) return (struct tally){a.value + b.value};
    // Any number beats a NaN, and the first of equals wins.
    int a_is_number = a.value == a.value, b_is_number = b.value == b.value;
    int is_better = (kind == LARGEST ? b.value > a.value : b.value < a.value) | (b_is_number > a_is_number);
    int is_equal = (b.value == a.value) | !(a_is_number | b_is_number);
    int wins = (b.position != 0) & ((a.position == 0) | is_better | (is_equal & (b.position < a.position)));
    return (struct tally){wins ? b.value : a.value, .position = wins ? b.position : a.position};
}

INLINE real norm_of(struct tally t) {
    if (t.huge > 0) return sqrt(t.huge + t.value * LOWER * LOWER) / LOWER;
    real small = sqrt(t.tiny) / RAISE, medium = sqrt(t.value);
    if (small == 0 || medium == 0) return small + medium;
    real greater = small > medium ? small : medium, ratio = (small > medium ? medium : small) / greater;
    return greater * sqrt(fma(ratio, ratio, (real)1));
}

INLINE struct tally tally_run(enum kind kind, struct reduction r) {
    struct tally t = {0};
    long start = BLOCK(x) * r.run, end = min(start + r.run, r.n);
    ROLLED for (long i = start; i < end; i += THREADS) {
        if (THREAD(x) < (int)min(end - i, (long)THREADS)) t = merge(kind, t, tally_of(kind, r, i + THREAD(x)));
    }
    return t;
}

INLINE void reduce(enum kind kind, struct reduction r) {
    SHARED struct tally parts[THREADS];
    int x = THREAD(x);
    struct tally t = {0};
    if (r.launch == SECOND) {
        ROLLED for (long i = x; i < r.n; i += THREADS) t = merge(kind, t, r.tallies[i]);
    } else {
        WITH_STEPS(r.x, r.y, t = tally_run(kind, r))
    }
    parts[x] = t;
    __syncthreads();
    if (x < GATHERERS) {
        ROLLED for (int i = GATHERERS; i < THREADS; i += GATHERERS) t = merge(kind, t, parts[i + x]);
        parts[x] = t;
    }
    __syncthreads();
    if (x != 0) return;
    ROLLED for (int i = 1; i < GATHERERS; i++) t = merge(kind, t, parts[i]);

    if (r.launch == FIRST) r.tallies[BLOCK(x)] = t;
    else if (kind <= NORM) store(r.result, 0, r.format, kind == NORM ? norm_of(t) : t.value);
    else if (r.format == sizeof(int)) *(GLOBAL int *)r.result = t.position;
    else *(GLOBAL long *)r.result = t.position;
}

KERNEL(dot)(struct reduction r) { reduce(DOT, r); }
KERNEL(absolute_sum)(struct reduction r) { reduce(ABSOLUTE_SUM, r); }
KERNEL(norm)(struct reduction r) { reduce(NORM, r); }
KERNEL(largest)(struct reduction r) { reduce(LARGEST, r); }
KERNEL(smallest)(struct reduction r) { reduce(SMALLEST, r); }
