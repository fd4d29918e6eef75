/* As the portable matmul, but over the unpackers and a rounded input, and for MATVEC_ROWS rows a
 * workgroup. A thread takes pieces of two rows, which share its loads of the input. Its sums are
 * in shared memory, so the loop over tokens stays rolled and adding them up needs no subgroups. */
#include "backends/common/ops/unpack.h"
#include "kernels/ops/matmul/fusions.h"

#define SUMS_STRIDE (ROW_THREADS + 1u) /* across the banks */
#define OWN_SUM(t, r) \
    shared_floats[((t)*MATVEC_ROWS + own_rows + (r)) * SUMS_STRIDE + THREAD % ROW_THREADS]

/* The product of a piece of one row, as its two runs, with a piece of the input. */
FORMAT_FUNCTION float dot_pieces(weight_run first, weight_run second, device_bytes piece) {
    const u32 plane = PLANE_STRIDE * 4u;
    const chunk factors = aligned_chunk(piece + 4u * plane);
    float sum = 0.0f;
    UP_TO (i, 2u) {
        const input_run values = {
            {aligned_chunk(piece + 2u * i * plane), aligned_chunk(piece + (2u * i + 1u) * plane)},
            float_from_bits(factors.words[2u * i]),
            float_from_bits(factors.words[2u * i + 1u])};
        sum += dot_runs(i == 0u ? first : second, values);
    }
    return sum;
}

/* Each type has the whole loop: with a switch inside it, Intel's compiler spills. */
#define MULTIPLY_CASE(NAME, name)                                                                 \
    case ID_OF_##NAME:                                                                            \
        for (u32 piece = THREAD % ROW_THREADS; piece < pieces; piece += ROW_THREADS) {            \
            const u32 in_block = WEIGHTS_OF_##NAME / PIECE_COLUMNS;                               \
            weight_run weights[2u * THREAD_ROWS];                                                 \
            UP_TO (i, 2u * THREAD_ROWS)                                                           \
                weights[i] = unpack_##name(rows[i / 2u] + piece / in_block * BYTES_OF_##NAME,     \
                                           piece % in_block * 2u + i % 2u);                       \
            for (u32 t = 0u; t < count; t++) {                                                    \
                const byte_offset at = INDEX(input, slot, token + t) + PIECE_AT(piece);           \
                float sums[THREAD_ROWS];                                                          \
                UP_TO (r, THREAD_ROWS)                                                            \
                    sums[r] = dot_pieces(weights[2u * r], weights[2u * r + 1u], input + at * 4u); \
                UP_TO (r, THREAD_ROWS)                                                            \
                    OWN_SUM(t, r) += sums[r];                                                     \
            }                                                                                     \
        }                                                                                         \
        break;

KERNEL_SHARING(integer_matvec, MATMUL_TOKENS *MATVEC_ROWS *SUMS_STRIDE) {
    const u32 bundles = divide_up(args.group_rows, MATVEC_ROWS);
    const u32 slot = GROUP / bundles % args.slots;
    const u32 token = GROUP / bundles / args.slots * (HAS(WITH_IDS) ? 1u : MATMUL_TOKENS);
    const u32 count = HAS(WITH_IDS) ? 1u : min_u32(MATMUL_TOKENS, args.tokens - token);
    const u32 expert = HAS(WITH_IDS) ? read_u32(ids, args.ids_at + token * args.ids_s1 + slot) : 0u;
    const bool known = expert < args.experts;
    const u32 first_place = GROUP % bundles * MATVEC_ROWS;
    const u32 first_row = first_place + (HAS(WITH_IDS) ? 0u : args.first_row);
    const u32 first_in_segment = expert * args.rows + first_row - args.first_row;
    const u32 own_rows = THREAD / ROW_THREADS * THREAD_ROWS;

    /* A row outside the segment repeats its last, and is not written. */
    device_bytes rows[THREAD_ROWS];
    u32 pieces = 0u;
    UP_TO (r, THREAD_ROWS) {
        const u32 in_segment = first_in_segment + own_rows + r;
        rows[r] = source + args.source_at +
                  to_byte_offset(min_u32(in_segment, args.row_count - 1u)) * args.row_bytes;
        pieces = known && in_segment < args.row_count ? args.columns / PIECE_COLUMNS : pieces;
    }

    UP_TO (i, MATMUL_TOKENS * THREAD_ROWS)
        OWN_SUM(i / THREAD_ROWS, i % THREAD_ROWS) = 0.0f;
    switch (args.type) { UNPACKED_TYPES(MULTIPLY_CASE) }
    group_barrier();

    const u32 place = THREAD % MATVEC_ROWS, row = first_row + place;
    if (THREAD / MATVEC_ROWS < count && first_place + place < args.group_rows &&
        (known ? first_in_segment + place < args.row_count : args.first_row == 0u)) {
        float value = 0.0f;
        UP_TO (i, ROW_THREADS)
            value += shared_floats[THREAD * SUMS_STRIDE + i];
        value *= args.scale;
        FINISH_PRODUCT(value, token + THREAD / MATVEC_ROWS)
    }
}
