/* One part of a row a workgroup. A summary is the origin, the mean and the squares about that. */
#include "kernels/ops/functions.h"
#include "kernels/ops/parts.h"

/* A GPU's thread asks for a run of elements before it waits for any. */
#define NORM_RUN (THREADS == 1u ? 1u : 8u)
#define EACH_RUN(stop) for (u32 first = start + THREAD; first < (stop); first += NORM_RUN * THREADS)
#define IS_INSIDE(step) (first + (step)*THREADS < end)
#define NORMED_COLUMN(step) (first + (IS_INSIDE(step) ? (step)*THREADS : 0u))

KERNEL(norm) {
    PART_OF_ROW(from, to);
    bool joins = HAS(WITH_SUMMARIES);
    float count = int_to_float(joins ? args.columns : end - start);
    u32 parts_to_join = joins ? args.parts : 0u;
    u32 end_to_sum = joins ? start : end;

    /* The mean is taken about the first element, so that a large offset costs no digits. */
    float origin = 0.0f;
    float mean = 0.0f;
    if (HAS(WITH_MEAN)) {
        origin = joins ? SUMMARY(part, 0u) : read_f32(input, from);
        long_sum total = 0.0f;
        EACH (i, start, end_to_sum) {
            total += read_f32(input, from + i) - origin;
        }
        EACH (other, 0u, parts_to_join) {
            total += SUMMARY(other, 1u) * int_to_float(PART_LENGTH(other));
        }
        mean = group_sum(from_long_sum(total)) / count;
    }
    long_sum squares = 0.0f;
    EACH_RUN(end_to_sum) {
        UP_TO (step, NORM_RUN) {
            float centred = read_f32(input, from + NORMED_COLUMN(step)) - origin - mean;
            squares += IS_INSIDE(step) ? centred * centred : 0.0f;
        }
    }
    EACH (other, 0u, parts_to_join) {
        float apart = SUMMARY(other, 1u) - mean;
        squares += SUMMARY(other, 2u) + apart * apart * int_to_float(PART_LENGTH(other));
    }
    float all_squares = group_sum(from_long_sum(squares));
    if (HAS(WITH_SUMMARY_OUT)) {
        if (THREAD == 0u) {
            write_f32(summaries, SUMMARY_AT(part, 0u), origin);
            write_f32(summaries, SUMMARY_AT(part, 1u), mean);
            write_f32(summaries, SUMMARY_AT(part, 2u), all_squares);
        }
        return;
    }

    float scale = HAS(WITH_LENGTH) ? length_factor(all_squares, args.epsilon)
                                   : rms_factor(all_squares, args.columns, args.epsilon);
    EACH_RUN(end) {
        float values[NORM_RUN];
        UP_TO (step, NORM_RUN) {
            u32 i = NORMED_COLUMN(step);
            values[step] = (read_f32(input, from + i) - origin - mean) * scale;
            if (HAS(WITH_WEIGHT))
                values[step] *= read_f32(weight, args.weight_at + i);
            if (HAS(WITH_BIAS))
                values[step] += read_f32(bias, args.bias_at + i);
        }
        UP_TO (step, NORM_RUN) {
            if (IS_INSIDE(step))
                write_f32(output, to + first + step * THREADS, values[step]);
        }
    }
}
