/* Matvec and small batches in integers; integer_matvec.h has the layout. */
#include "kernels/dialects/opencl.h"

#include "kernels/dialects/common.h"
#include "kernels/ops/matmul/fusions.h"
#include "backends/common/ops/integer_matvec.h"
#include "backends/common/ops/opencl_c/subgroups.h"

DECLARE_SCALARS(matmul, 1)
DECLARE_SCALARS(quantise_input, 0)

FORMAT_FUNCTION int add_dot16(uint4 a, uint4 b, int sum) {
    return add_dot4(a.x, b.x, add_dot4(a.y, b.y, add_dot4(a.z, b.z, add_dot4(a.w, b.w, sum))));
}

FORMAT_FUNCTION int dot_run(uint4 codes, uint4 coarse, uint4 fine) {
    return add_dot16(codes, fine, add_dot16(codes, coarse, 0) * FINE_STEPS);
}

/* One run a thread. */
KERNEL_LIKE(opencl_quantise_input, quantise_input) {
    u32 runs = args.columns / RUN;
    u32 spans = divide_up(runs, THREADS);
    u32 run = GROUP % spans * THREADS + THREAD;
    u32 i1 = GROUP / spans % args.rows;
    u32 i2 = GROUP / spans / args.rows;
    if (run >= runs)
        return;
    float values[RUN];
    vstore16(vload16(run, (global const float *)input + INDEX(input, i1, i2)), 0, values);
    float largest = 0.0f;
    for (u32 i = 0u; i < RUN; i++) /* unlike fmax, this keeps a NaN */
        largest = fabs(values[i]) > largest || isnan(values[i]) ? fabs(values[i]) : largest;
    float scale = largest / 127.0f;
    float16 scaled = scale == 0.0f ? (float16)(0.0f) : vload16(0, values) / scale;
    char16 rounded = convert_char16_sat_rte(scaled);
    uint4 coarse = as_uint4(rounded);
    uint4 fine = as_uint4(convert_char16_sat_rte((scaled - convert_float16(rounded)) * FINE_STEPS));
    int sum = dot_run((uint4)(0x01010101u), coarse, fine);
    global uint4 *row = (global uint4 *)((global float *)output + INDEX(output, i1, i2));
    row[run] = coarse;
    row[runs + run] = fine;
    ((global float2 *)(row + 2u * runs))[run] = scale / FINE_STEPS * (float2)(1.0f, (float)sum);
}

/* Every block and plane is at an even address, and some at a multiple of 16. */
FORMAT_FUNCTION uint4 plane_bits(global const uchar *source, bool in_line, u32 at, u32 shift,
                                 u32 bits) {
    uint4 bytes = in_line ? *LANES_AT(uint4, at) : as_uint4(vload8(0, LANES_AT(ushort, at)));
    return bytes >> shift & ((1u << bits) - 1u) * 0x01010101u;
}

#define BLOCK_SIZES(NAME, name, id, weights, bytes) WEIGHTS_##NAME = weights, BYTES_##NAME = bytes,
enum { GPUHAL_WEIGHT_TYPES(BLOCK_SIZES) };

#define READ_PLANE(at, shift, bits) plane_bits(source, in_line, at, shift, bits)
#define SCALE_WORD(i) (*LANES_AT(uint, scales_at + (i)))
#define SIGNED_SCALE_BYTE(i) load_i8(scales_at + (i))

/* The codes of a block's run; each weight is factors.x * code + factors.y. */
#define DEFINE_UNPACKER(NAME, name)                                                             \
    FORMAT_FUNCTION uint4 unpack_##name(global const uchar *source, u32 run, float2 *factors) { \
        __attribute__((unused)) const u32 run_high = run / 4u, run_low = run % 4u,              \
                                          scales_at = name##_SCALES(SCALES_AT);                 \
        const bool in_line = BYTES_##NAME % 16 == 0;                                            \
        const u32 d_at = name##_FACTORS(FACTORS_AT);                                            \
        float scale = load_f16(d_at) * int_to_float(name##_SCALES(SCALES_SCALE));               \
        *factors = (float2)(scale, name##_FACTORS(FACTORS_HALVES) == 2u                         \
                                       ? -load_f16(d_at + 2u) *                                 \
                                             int_to_float(name##_SCALES(SCALES_MINIMUM))        \
                                       : -scale * name##_LEVELS(LEVELS_ZERO));                  \
        uint4 codes = name##_LOW(READ_PLANE);                                                   \
        return name##_HIGH(PLANE_BITS) ? codes | name##_HIGH(READ_PLANE) << name##_LOW(PLANE_BITS) \
                                       : codes;                                                 \
    }
INTEGER_TYPES(DEFINE_UNPACKER)

FORMAT_FUNCTION float multiply_run(uint4 weights, float2 factors, global const float *row, u32 run,
                                   u32 runs) {
    global const uint4 *codes = (global const uint4 *)row;
    float2 scale_and_sum = ((global const float2 *)(codes + 2u * runs))[run];
    int sum = dot_run(weights, codes[run], codes[runs + run]);
    return factors.x * (float)sum * scale_and_sum.x + factors.y * scale_and_sum.y;
}

#define TOKEN_PRODUCT(t) \
    multiply_run(weights, factors, \
                 (global const float *)input + INDEX(input, slot, token + (t)), run, runs)

/* As the portable matmul, but for MATVEC_ROWS rows a workgroup, a subgroup to a row. */
#define DEFINE_MATVEC(NAME, name)                                                                  \
    KERNEL_LIKE(opencl_matvec_##name, matmul) {                                                    \
        u32 bundles = divide_up(args.group_rows, MATVEC_ROWS);                                     \
        u32 slot = GROUP / bundles % args.slots;                                                   \
        u32 token = GROUP / bundles / args.slots * (HAS(WITH_IDS) ? 1u : MATMUL_TOKENS);           \
        u32 count = HAS(WITH_IDS) ? 1u : min_u32(MATMUL_TOKENS, args.tokens - token);              \
        u32 expert = HAS(WITH_IDS) ? read_u32(ids, args.ids_at + token * args.ids_s1 + slot) : 0u; \
        bool known = expert < args.experts;                                                        \
        u32 runs = args.columns / RUN;                                                             \
        for (u32 taken = 0u; taken < MATVEC_ROWS; taken += SUBGROUPS) {                            \
            u32 place = GROUP % bundles * MATVEC_ROWS + taken + SUBGROUP;                          \
            u32 row = place + (HAS(WITH_IDS) ? 0u : args.first_row);                               \
            u32 segment_row = expert * args.rows + row - args.first_row;                           \
            bool own = taken + SUBGROUP < MATVEC_ROWS && place < args.group_rows &&                \
                       (known ? segment_row < args.row_count : args.first_row == 0u);              \
            byte_offset row_at = args.source_at + to_byte_offset(segment_row) * args.row_bytes;    \
            float4 sums = 0.0f;                                                                    \
            for (u32 run = SUBGROUP_LANE; run < (own && known ? runs : 0u);                        \
                 run += SUBGROUP_SIZE) {                                                           \
                u32 block = run * RUN / WEIGHTS_##NAME;                                            \
                float2 factors;                                                                    \
                uint4 weights = unpack_##name(source + row_at + block * args.block_bytes,          \
                                              run % (WEIGHTS_##NAME / RUN), &factors);             \
                sums.x += TOKEN_PRODUCT(0u);                                                       \
                sums.y += count > 1u ? TOKEN_PRODUCT(1u) : 0.0f;                                   \
                sums.z += count > 2u ? TOKEN_PRODUCT(2u) : 0.0f;                                   \
                sums.w += count > 3u ? TOKEN_PRODUCT(3u) : 0.0f;                                   \
            }                                                                                      \
            sums = subgroup_sums(sums, shared_floats) * args.scale;                                \
            for (u32 t = 0u; t < (own && SUBGROUP_LANE == 0u ? count : 0u);                        \
                 t++, sums = sums.yzwx) {                                                          \
                float value = sums.x;                                                              \
                FINISH_PRODUCT(value, token + t)                                                   \
            }                                                                                      \
        }                                                                                          \
    }

#if MATMUL_TOKENS != 4u || SHARED_FLOATS < 4u * THREADS
#error "a thread's sums are a float4, which the shared floats have to hold"
#endif

INTEGER_TYPES(DEFINE_MATVEC)
