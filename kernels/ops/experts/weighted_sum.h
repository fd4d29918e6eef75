/* The host takes a run of columns at a time, which its compiler makes vectors of. A GPU's thread
 * takes one column, and asks for a run of slots before it waits for any. */
#include "kernels/ops/rows.h"

#define SUMMED_COLUMNS SUM_RUN(THREADS)
#define SUMMED_SLOTS (8u / SUMMED_COLUMNS)

/* `count` is a constant for a whole run. */
#define SUM_COLUMNS(count)                                                                \
    for (u32 first = 0u; first < args.slots; first += SUMMED_SLOTS) {                     \
        UP_TO (step, SUMMED_SLOTS) {                                                      \
            u32 slot = min_u32(first + step, args.slots - 1u);                            \
            float weight =                                                                \
                HAS(WITH_WEIGHT)                                                          \
                    ? read_f32(weights, args.weights_at + token * args.weights_s1 + slot) \
                    : 1.0f;                                                               \
            byte_offset from = INDEX(input, slot, token) + column;                        \
            for (u32 i = 0u; i < (count); i++) {                                          \
                float term = weight * read_f32(input, from + i);                          \
                sums[i] += first + step < args.slots ? term : 0.0f;                       \
            }                                                                             \
        }                                                                                 \
    }

KERNEL(weighted_sum) {
    u32 runs = divide_up(args.columns, SUMMED_COLUMNS);
    EACH_ROW(token, runs, PORTABLE_THREADS) {
        EACH_ITEM(run) {
            u32 column = run * SUMMED_COLUMNS;
            u32 count = min_u32(SUMMED_COLUMNS, args.columns - column);
            float sums[SUMMED_COLUMNS];
            float addends[SUMMED_COLUMNS];
            UP_TO (i, SUMMED_COLUMNS) {
                sums[i] = 0.0f;
                addends[i] =
                    HAS(WITH_RESIDUAL) && i < count
                        ? read_f32(addend, args.addend_at + token * args.addend_s1 + column + i)
                        : 0.0f;
            }
            if (SUMMED_COLUMNS == 1u || count == SUMMED_COLUMNS) {
                SUM_COLUMNS(SUMMED_COLUMNS)
            } else {
                SUM_COLUMNS(count)
            }
            UP_TO (i, SUMMED_COLUMNS) {
                if (i < count)
                    write_f32(output, args.output_at + token * args.output_s1 + column + i,
                              sums[i] + addends[i]);
            }
        }
    }
}
