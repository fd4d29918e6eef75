/* For the kernels that narrow a row down and sort it. A row's candidates are `args.count` of its
 * columns: all of them in order or, WITH_IDS, those that `labels` lists. Of equal values the lower
 * column is always the earlier candidate. */
#ifndef GPUHAL_OPS_CANDIDATES_H
#define GPUHAL_OPS_CANDIDATES_H

/* Orders as the float with these bits does, but NaN is -inf, and the zeros are equal. */
FORMAT_FUNCTION u32 sort_key(u32 bits) {
    u32 magnitude = bits & 0x7fffffffu;
    if (magnitude > 0x7f800000u)
        return 0x80000000u - 0x7f800000u;
    u32 negative = 0u - (bits >> 31);
    return 0x80000000u + (magnitude ^ negative) - negative;
}

#define COLUMN_OF(candidate)                                                             \
    (HAS(WITH_IDS) ? read_u32(labels, args.labels_at + token * args.count + (candidate)) \
                   : (candidate))
#define BITS_OF(column) read_u32(input, args.input_at + token * args.input_s1 + (column))
#define KEY_OF(candidate) sort_key(BITS_OF(COLUMN_OF(candidate)))

#endif
