// Matrix products with few columns, down to gemv. A block works on one column. It reads A straight from
// memory, along whichever axis is contiguous, and several threads share each sum. B and C may have any steps.

#include "common.h"

enum { LANES = 16, TEAMS = 8, ROWS = 4 };

struct share {
    struct factors f;
    long top, column;
};

INLINE struct share share_of(struct product p, int height) {
    unsigned across = p.n;
    struct share s = {factors_of(p), (long)(BLOCK(x) / across) * height, BLOCK(x) % across};
    s.f.b += s.column * p.b.column_step;
    return s;
}

INLINE void finish(struct product p, struct share s, int row, real sum) {
    long index = (s.top + row) * p.c.row_step + s.column * p.c.column_step;
    if (s.top + row < p.m) update(address_of(p.c), index, p.c.format, value_of(p.beta), s.f.alpha * sum);
}

// Sums this lane's products. Rows past the end repeat the last one.
INLINE void dot_rows(struct product p, struct share s, long b_step, real sums[ROWS]) {
    int x = THREAD(x);
    ROLLED for (long l = 0; l < s.f.k; l += LANES) {
        if (x >= (int)min(s.f.k - l, (long)LANES)) continue;
        real b = widen(s.f.b[(l + x) * b_step]);
        UNROLLED for (int i = 0; i < ROWS; i++) {
            long row = min(s.top + THREAD(y) * ROWS + i, p.m - 1);
            sums[i] = fma(widen(s.f.a[row * p.a.row_step + l + x]), b, sums[i]);
        }
    }
}

// A's rows are contiguous. Each team takes some of them, and its lanes take turns along them.
KERNEL(along_rows)(struct product p) {
    SHARED real parts[TEAMS * ROWS][LANES + 1];
    int x = THREAD(x), first = THREAD(y) * ROWS;
    struct share s = share_of(p, TEAMS * ROWS);
    real sums[ROWS] = {0};
    if (p.b.row_step == 1) dot_rows(p, s, 1, sums);
    else dot_rows(p, s, p.b.row_step, sums);
    UNROLLED for (int i = 0; i < ROWS; i++) parts[first + i][x] = sums[i];
    __syncthreads();
    if (x >= ROWS) return;
    real sum = 0;
    UNROLLED for (int lane = 0; lane < LANES; lane++) sum += parts[first + x][lane];
    finish(p, s, first + x, sum);
}

// A's columns are contiguous. Each lane takes some rows, and the teams take turns across them.
KERNEL(along_columns)(struct product p) {
    enum { HEIGHT = LANES * ROWS };
    SHARED real parts[TEAMS][HEIGHT];
    int x = THREAD(x), y = THREAD(y);
    struct share s = share_of(p, HEIGHT);
    int height = min(p.m - s.top, (long)HEIGHT);
    real sums[ROWS] = {0};
    ROLLED for (long l = y; l < s.f.k; l += TEAMS) {
        const GLOBAL element *a = s.f.a + l * p.a.column_step + s.top;
        real b = widen(s.f.b[l * p.b.row_step]);
        UNROLLED for (int i = 0; i < ROWS; i++) {
            if (i * LANES + x < height) sums[i] = fma(widen(a[i * LANES + x]), b, sums[i]);
        }
    }
    UNROLLED for (int i = 0; i < ROWS; i++) parts[y][i * LANES + x] = sums[i];
    __syncthreads();
    if (y >= ROWS) return;
    real sum = 0;
    UNROLLED for (int team = 0; team < TEAMS; team++) sum += parts[team][y * LANES + x];
    finish(p, s, y * LANES + x, sum);
}
