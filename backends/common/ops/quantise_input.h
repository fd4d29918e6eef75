/* Rounds the integer matvec's input, a run a thread. signature.h has the layout. */
#include "backends/common/ops/runs.h"

KERNEL(quantise_input) {
    const u32 spans = divide_up(2u * args.pieces, THREADS);
    const u32 run = GROUP % spans * THREADS + THREAD;
    const u32 i1 = GROUP / spans % args.rows, i2 = GROUP / spans / args.rows;
    if (run >= 2u * args.pieces)
        return;
    float values[RUN_COLUMNS];
    float largest = 0.0f;
    UP_TO (i, RUN_COLUMNS) {
        values[i] = read_f32(input, INDEX(input, i1, i2) + run * RUN_COLUMNS + i);
        /* Unlike float_max, this keeps a NaN. */
        largest =
            float_abs(values[i]) > largest || is_nan(values[i]) ? float_abs(values[i]) : largest;
    }
    const float scale = largest / MOST_STEPS;
    chunk planes[2] = {{{0u}}, {{0u}}};
    int sum = 0;
    UP_TO (i, RUN_COLUMNS) {
        const float share = values[i] / largest;
        const int steps = float_abs(share) < 2.0f ? (int)float_round(share * MOST_STEPS) : 0;
        SET_STEPS(planes, i, steps);
        sum += steps;
    }
    const u32 at = INDEX(output, i1, i2) + PIECE_AT(run / 2u);
    UP_TO (i, 8u)
        write_u32(output, at + (run % 2u * 2u + i / 4u) * PLANE_STRIDE + i % 4u,
                  planes[i / 4u].words[i % 4u]);
    write_f32(output, at + 4u * PLANE_STRIDE + run % 2u * 2u, scale);
    write_f32(output, at + 4u * PLANE_STRIDE + run % 2u * 2u + 1u, scale * (float)sum);
}
