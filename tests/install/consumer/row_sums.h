/* A caller's kernel, written once for every dialect: each workgroup adds up one row of weights. */
#include "kernels/dialects/common.h"
#include "kernels/dialects/signature.h"

#define row_sums_buffers(B) B(source) B(output)
#define row_sums_scalars(U, F) U(type) U(block_shift) U(block_bytes) U(row_bytes) U(columns)
#ifndef VULKAN
DECLARE_SCALARS(row_sums, 1)
#endif

KERNEL(row_sums) {
    float sum = 0.0f;
    for (u32 column = THREAD * 8u; column < args.columns; column += THREADS * 8u) {
        float weights[8];
        DECODE_COLUMNS(to_byte_offset(GROUP) * args.row_bytes, column, weights)
        for (u32 i = 0u; i < 8u; i++)
            sum += weights[i];
    }
    sum = group_sum(sum);
    if (THREAD == 0u)
        write_f32(output, GROUP, sum);
}
