/* A packed row a workgroup. */
#include "kernels/ops/functions.h"

#define OWN_COLUMNS (STORED_HEAD_SIZE / THREADS)
#define EACH_COLUMN          \
    UP_TO (own, OWN_COLUMNS) \
        if (own * THREADS + THREAD < args.columns)

KERNEL(gated_norm) {
    u32 at = GROUP * args.columns + THREAD;
    float products[OWN_COLUMNS];
    float squares = 0.0f;
    EACH_COLUMN {
        float x = read_f32(input, args.input_at + at + own * THREADS);
        products[own] = x * read_f32(weight, args.weight_at + own * THREADS + THREAD) *
                        activate(read_f32(gate, args.gate_at + at + own * THREADS), false);
        squares += x * x;
    }
    float factor = rms_factor(group_sum(squares), args.columns, args.epsilon);
    EACH_COLUMN
    write_f32(output, args.output_at + at + own * THREADS, products[own] * factor);
}
