/* One step of a merge sort: sorted runs of a row's candidates become runs twice as long, of which
 * the first k ranks are written. Each thread fills a few neighbouring ranks, and finds by
 * bisection where in the two runs to start. */
#include "candidates.h"

KERNEL(top_k_merge) {
    u32 spans = divide_up(args.k, POINTWISE_SPAN);
    u32 token = GROUP / spans;
    u32 rank = GROUP % spans * POINTWISE_SPAN + THREAD * (POINTWISE_SPAN / THREADS);
    u32 stop = min_u32(rank + POINTWISE_SPAN / THREADS, args.k);
    while (rank < stop) {
        u32 start = rank / args.run / 2u * 2u * args.run;
        u32 middle = start + min_u32(args.run, args.count - start);
        u32 end = middle + min_u32(args.run, args.count - middle);
        u32 left = rank - min_u32(rank - start, end - middle);
        u32 furthest = min_u32(rank, middle);
        while (left < furthest) {
            u32 trial = left + (furthest - left) / 2u;
            if (KEY_OF(trial) >= KEY_OF(middle + (rank - trial) - 1u))
                left = trial + 1u;
            else
                furthest = trial;
        }
        u32 right = middle + (rank - left);
        for (; rank < min_u32(stop, end); rank++) {
            u32 left_key = left < middle ? KEY_OF(left) : 0u;
            u32 right_key = right < end ? KEY_OF(right) : 0u; /* below every key */
            u32 from_left = left_key >= right_key ? 1u : 0u;
            u32 column = COLUMN_OF(from_left != 0u ? left : right);
            left += from_left;
            right += 1u - from_left;
            write_u32(ids, args.ids_at + token * args.ids_s1 + rank, column);
            if (HAS(WITH_VALUES))
                write_u32(values, args.values_at + token * args.values_s1 + rank, BITS_OF(column));
        }
    }
}
