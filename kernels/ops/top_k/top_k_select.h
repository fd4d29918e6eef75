/* A run of one row's candidates a workgroup, which keeps its best k in the order that they came.
 * It finds the key of the k-th best a digit at a time, by counting the keys that start as that one
 * does. The counts are floats, which hold them exactly. */
#include "candidates.h"

#define DIGIT_BITS 4u
#define DIGITS 16u

KERNEL(top_k_select) {
    u32 runs = divide_up(args.count, args.run);
    u32 token = GROUP / runs;
    u32 start = GROUP % runs * args.run;
    u32 end = start + min_u32(args.run, args.count - start);

    u32 known = 0u; /* the bits of the key found so far, which are `prefix` */
    u32 prefix = 0u;
    float ties_kept = int_to_float(min_u32(args.k, end - start));
    float ties = int_to_float(end - start);
    for (u32 shift = 32u - DIGIT_BITS; shift < 32u; shift -= DIGIT_BITS) {
        /* Once all that start so are kept, the later digits decide nothing. */
        bool settled = ties == ties_kept;
        u32 counts[DIGITS];
        for (u32 digit = 0u; digit < DIGITS; digit++)
            counts[digit] = 0u;
        EACH (i, settled ? end : start, end) {
            u32 key = KEY_OF(i);
            if ((key & known) == prefix)
                counts[key >> shift & (DIGITS - 1u)] += 1u;
        }
        for (u32 digit = DIGITS - 1u; digit < DIGITS; digit--) {
            float count = group_sum(int_to_float(counts[digit]));
            if (!settled && count >= ties_kept) {
                known |= (DIGITS - 1u) << shift;
                prefix |= digit << shift;
                ties = count;
                settled = true;
            }
            ties_kept -= settled ? 0.0f : count;
        }
    }

    /* Each thread takes neighbours, so what the earlier threads keep says where its own go. */
    u32 share = divide_up(end - start, THREADS);
    u32 first = min_u32(start + THREAD * share, end);
    u32 last = min_u32(first + share, end);
    u32 better = 0u;
    u32 equal = 0u;
    u32 last_counted = THREAD + 1u < THREADS ? last : first; /* no thread follows the last */
    for (u32 i = first; i < last_counted; i++) {
        u32 key = KEY_OF(i) & known;
        better += key > prefix ? 1u : 0u;
        equal += key == prefix ? 1u : 0u;
    }
    shared_floats[THREAD] = int_to_float(better);
    shared_floats[THREADS + THREAD] = int_to_float(equal);
    group_barrier();
    float earlier = 0.0f;
    for (u32 other = 0u; other != THREAD; other++) {
        float taken = -float_max(-shared_floats[THREADS + other], -ties_kept);
        earlier += shared_floats[other] + taken;
        ties_kept -= taken;
    }
    u32 to = args.ids_at + token * args.ids_s1 + GROUP % runs * args.k + float_to_u32(earlier);
    for (u32 i = first; i < last; i++) {
        u32 column = COLUMN_OF(i);
        u32 key = sort_key(BITS_OF(column)) & known;
        if (key > prefix || (key == prefix && ties_kept > 0.0f)) {
            write_u32(ids, to, column);
            to++;
            ties_kept -= key == prefix ? 1.0f : 0.0f;
        }
    }
}
