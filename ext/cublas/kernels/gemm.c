// The general matrix product. A block makes a tile of C, from slices of A and B that it stages in shared memory.
//
// Threads that are neighbours along x have neighbouring rows of the same columns. So a CPU, whose vector
// lanes they are, reads A as vectors and B as scalars. Sixteen sums for each thread fit every device's registers.

#include "common.h"

enum { LANES = 16, TEAMS = 32, ROWS = 4, COLUMNS = 4 };
enum { HEIGHT = LANES * ROWS, WIDTH = TEAMS * COLUMNS, DEPTH = sizeof(real) == 4 ? 48 : 16 };
// The padding spreads a transposed copy over a GPU's banks.
enum { A_PITCH = HEIGHT + 1 };

// One direction of a slice: how many elements it has room for, how many the matrix has, and their distance.
struct axis {
    int size, valid, pitch;
};

// Copies lines that are contiguous in memory. The rest of the slice feeds only sums that are never stored.
INLINE void stage(IN_SHARED real *slice, const GLOBAL element *from, long step, struct axis along, struct axis across) {
    int x = THREAD(x);
    ROLLED for (int line = THREAD(y); line < across.valid; line += TEAMS) {
        UNROLLED for (int j = 0; j < along.size; j += LANES) {
            if (j + x < along.valid) slice[line * across.pitch + (j + x) * along.pitch] = widen(from[line * step + j + x]);
        }
    }
}

INLINE void multiply(real sums[COLUMNS][ROWS], IN_SHARED real *a, IN_SHARED real *b, int b_down, int b_across, int depth) {
    _Pragma("unroll 4") for (int l = 0; l < depth; l++) {
        UNROLLED for (int j = 0; j < COLUMNS; j++) {
            real factor = b[j * b_across + l * b_down];
            UNROLLED for (int i = 0; i < ROWS; i++) sums[j][i] = fma(a[l * A_PITCH + i * LANES], factor, sums[j][i]);
        }
    }
}

// C's columns are contiguous, and so are the rows or the columns of A and of B.
KERNEL(gemm)(struct product p) {
    SHARED real a_slice[DEPTH * A_PITCH], b_slice[DEPTH * WIDTH];
    int x = THREAD(x), first_column = THREAD(y) * COLUMNS;
    unsigned tiles_down = (p.m + HEIGHT - 1) / HEIGHT;
    long top = (long)(BLOCK(x) % tiles_down) * HEIGHT, left = (long)(BLOCK(x) / tiles_down) * WIDTH;
    int height = min(p.m - top, (long)HEIGHT), width = min(p.n - left, (long)WIDTH);
    // B's slice keeps B's own order.
    int by_columns = p.b.row_step == 1;

    struct factors f = factors_of(p);
    real sums[COLUMNS][ROWS] = {0};
    for (long done = 0; done < f.k; done += DEPTH) {
        int depth = min(f.k - done, (long)DEPTH);
        const GLOBAL element *a = f.a + top * p.a.row_step + done * p.a.column_step;
        const GLOBAL element *b = f.b + done * p.b.row_step + left * p.b.column_step;
        struct axis a_rows = {HEIGHT, height, 1}, a_columns = {DEPTH, depth, A_PITCH};
        if (p.a.row_step == 1) stage(a_slice, a, p.a.column_step, a_rows, a_columns);
        else stage(a_slice, a, p.a.row_step, a_columns, a_rows);
        if (by_columns) stage(b_slice, b, p.b.column_step, (struct axis){DEPTH, depth, 1}, (struct axis){WIDTH, width, DEPTH});
        else stage(b_slice, b, p.b.row_step, (struct axis){WIDTH, width, 1}, (struct axis){DEPTH, depth, WIDTH});
        __syncthreads();
        if (first_column < width) {
            if (by_columns) multiply(sums, a_slice + x, b_slice + first_column * DEPTH, 1, DEPTH, depth);
            else multiply(sums, a_slice + x, b_slice + first_column, WIDTH, 1, depth);
        }
        __syncthreads();
    }

    long c = address_of(p.c);
    real beta = value_of(p.beta);
    UNROLLED for (int j = 0; j < COLUMNS; j++) {
        if (first_column + j >= width) break;
        long start = (left + first_column + j) * p.c.column_step + top;
        UNROLLED for (int i = 0; i < ROWS; i++) {
            if (i * LANES + x < height) update(c, start + i * LANES + x, p.c.format, beta, f.alpha * sums[j][i]);
        }
    }
}
