// Solves T X = alpha B in place, for a small lower triangle T. A thread substitutes down one column of B.

#include "common.h"

enum { ORDER = 32, THREADS = 64 };

KERNEL(solve)(long order, long columns, int unit_diagonal, struct scalar scale, struct matrices t, struct matrices b) {
    SHARED real solved[ORDER][THREADS];
    int x = THREAD(x);
    long column = (long)BLOCK(x) * THREADS + x;
    if (column >= columns) return;
    GLOBAL element *values = (GLOBAL element *)address_of(b) + column * b.column_step;
    real alpha = value_of(scale);
    if (alpha == 0) {
        ROLLED for (int i = 0; i < order; i++) values[i * b.row_step] = 0;
        return;
    }
    ROLLED for (int i = 0; i < order; i++) {
        const GLOBAL element *row = (GLOBAL element *)address_of(t) + i * t.row_step;
        real rest = alpha * values[i * b.row_step];
        ROLLED for (int j = 0; j < i; j++) rest = fma(-row[j * t.column_step], solved[j][x], rest);
        values[i * b.row_step] = solved[i][x] = unit_diagonal ? rest : rest / row[i * t.column_step];
    }
}
