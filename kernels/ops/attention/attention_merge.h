/* Joins the splits of one head of one token. A split that saw nothing has a total of zero. */
#include "kernels/ops/attention/hooks.h"

KERNEL(attention_merge) {
    u32 stride = args.head_size + 2u;
    u32 from = GROUP * args.splits * stride;
    float largest = NEGATIVE_INFINITY;
    EACH (split, 0u, args.splits) {
        largest = float_max(largest, read_f32(parts, from + split * stride + args.head_size));
    }
    largest = group_max(largest);
    float total = 0.0f;
    EACH (split, 0u, args.splits) {
        u32 at = from + split * stride + args.head_size;
        float part_total = read_f32(parts, at + 1u);
        shared_floats[split] = part_total == 0.0f ? 0.0f : float_exp(read_f32(parts, at) - largest);
        total += shared_floats[split] * part_total;
    }
    total = group_sum(total);
    group_barrier();
    EACH (i, 0u, args.head_size) {
        float sum = 0.0f;
        for (u32 split = 0u; split < args.splits; split++)
            sum += shared_floats[split] * read_f32(parts, from + split * stride + i);
        write_f32(output, INDEX(output, GROUP % args.heads, GROUP / args.heads) + i,
                  total == 0.0f ? 0.0f : sum / SOFTMAX_DIVISOR(total, largest, GROUP % args.heads));
    }
}
