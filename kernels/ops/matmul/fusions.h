/* The end of a product, for the kernels with the portable matmul's scalars. Include common.h first.
 */
#ifndef GPUHAL_OPS_FUSIONS_H
#define GPUHAL_OPS_FUSIONS_H

/* Applies a matmul's fusions to the `value` of `row` and `slot` for a token, and writes it. */
#define FINISH_PRODUCT(value, token)                                                       \
    {                                                                                      \
        if (HAS(WITH_BIAS) && known)                                                       \
            (value) += read_f32(bias, args.bias_at + expert * args.bias_s1 + row);         \
        u32 packed_at = ((token)*args.slots + slot) * args.rows + row;                     \
        if (HAS(WITH_GATE))                                                                \
            (value) *= activate(read_f32(gate, args.gate_at + packed_at), HAS(WITH_GELU)); \
        if (HAS(WITH_RESIDUAL))                                                            \
            (value) += read_f32(residual, INDEX(residual, slot, token) + row);             \
        write_f32(output, INDEX(output, slot, token) + row, value);                        \
    }

#endif
