/* One part of a row a workgroup. A summary is the largest score, and the total of the weights
 * relative to that, which wait in the output. */
#include "kernels/ops/parts.h"

KERNEL(softmax) {
    PART_OF_ROW(from, to);
    bool joins = HAS(WITH_SUMMARIES);
    u32 parts_to_join = joins ? args.parts : 0u;
    u32 end_to_sum = joins ? start : end;

    float largest = NEGATIVE_INFINITY;
    EACH (i, start, end_to_sum) {
        largest = float_max(largest, read_f32(input, from + i));
    }
    EACH (other, 0u, parts_to_join) {
        largest = float_max(largest, SUMMARY(other, 0u));
    }
    largest = group_max(largest);
    float origin = largest == NEGATIVE_INFINITY ? 0.0f : largest;

    long_sum total = 0.0f;
    EACH (i, start, end_to_sum) {
        float weight = float_exp((read_f32(input, from + i) - origin) * args.scale);
        write_f32(output, to + i, weight);
        total += weight;
    }
    EACH (other, 0u, parts_to_join) {
        total += SUMMARY(other, 1u) * float_exp((SUMMARY(other, 0u) - origin) * args.scale);
    }
    float sum = group_sum(from_long_sum(total));
    if (HAS(WITH_SUMMARY_OUT)) {
        if (THREAD == 0u) {
            write_f32(summaries, SUMMARY_AT(part, 0u), largest);
            write_f32(summaries, SUMMARY_AT(part, 1u), sum);
        }
        return;
    }

    float fade = joins ? float_exp((SUMMARY(part, 0u) - origin) * args.scale) : 1.0f;
    float scale = sum == 0.0f ? 0.0f : fade / sum;
    EACH (i, start, end) {
        write_f32(output, to + i, read_f32(output, to + i) * scale);
    }
}
