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

/* The codes of sixteen weights from `first` in a block; each is factors.x * code + factors.y. The
 * decoders have the layouts. */
#define PACKER(name) \
    FORMAT_FUNCTION uint4 pack_##name(global const uchar *source, u32 first, float2 *factors)
#define load_16_bytes(offset) as_uint4(vload8(0, LANES_AT(ushort, offset)))

PACKER(q4_0) {
    *factors = load_f16(0u) * (float2)(1.0f, -8.0f);
    return load_16_bytes(2u) >> first / 16u * 4u & 0x0f0f0f0fu;
}

PACKER(q8_0) {
    *factors = (float2)(load_f16(0u), 0.0f);
    return load_16_bytes(2u + first);
}

PACKER(q4_k) {
    u32 group = first / 32u;
    uint4 header = *LANES_AT(uint4, 0u);
    *factors = (float2)(load_f16(0u) * int_to_float(k_factor(header.y, header.w, group)),
                        -load_f16(2u) * int_to_float(k_factor(header.z, header.w >> 4, group)));
    return *LANES_AT(uint4, 16u + group / 2u * 32u + first % 32u) >> group % 2u * 4u & 0x0f0f0f0fu;
}

PACKER(q6_k) {
    u32 part = first / 128u;
    uint4 low = load_16_bytes(part * 64u + first % 64u) >> first / 64u % 2u * 4u;
    uint4 high = load_16_bytes(128u + part * 32u + first % 32u) >> first / 32u % 4u * 2u;
    *factors = load_f16(208u) * int_to_float(load_i8(192u + first / 16u)) * (float2)(1.0f, -32.0f);
    return (low & 0x0f0f0f0fu) | (high & 0x03030303u) << 4;
}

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

/* As the portable matmul, but for MATVEC_ROWS rows a workgroup, a team to a row. */
#define DEFINE_MATVEC(NAME, name, block_weights)                                                   \
    KERNEL_LIKE(opencl_matvec_##name, matmul) {                                                    \
        u32 bundles = divide_up(args.group_rows, MATVEC_ROWS);                                     \
        u32 slot = GROUP / bundles % args.slots;                                                   \
        u32 token = GROUP / bundles / args.slots * (HAS(WITH_IDS) ? 1u : MATMUL_TOKENS);           \
        u32 count = HAS(WITH_IDS) ? 1u : min_u32(MATMUL_TOKENS, args.tokens - token);              \
        u32 expert = HAS(WITH_IDS) ? read_u32(ids, args.ids_at + token * args.ids_s1 + slot) : 0u; \
        bool known = expert < args.experts;                                                        \
        u32 runs = args.columns / RUN;                                                             \
        for (u32 taken = 0u; taken < MATVEC_ROWS; taken += TEAMS) {                                \
            u32 place = GROUP % bundles * MATVEC_ROWS + taken + TEAM;                              \
            u32 row = place + (HAS(WITH_IDS) ? 0u : args.first_row);                               \
            u32 segment_row = expert * args.rows + row - args.first_row;                           \
            bool own = taken + TEAM < MATVEC_ROWS && place < args.group_rows &&                    \
                       (known ? segment_row < args.row_count : args.first_row == 0u);              \
            byte_offset row_at = args.source_at + to_byte_offset(segment_row) * args.row_bytes;    \
            float4 sums = 0.0f;                                                                    \
            for (u32 run = MEMBER; run < (own && known ? runs : 0u); run += MEMBERS) {             \
                u32 block = run * RUN / (block_weights);                                           \
                float2 factors;                                                                    \
                uint4 weights = pack_##name(source + row_at + block * args.block_bytes,            \
                                            run * RUN % (block_weights), &factors);                \
                sums.x += TOKEN_PRODUCT(0u);                                                       \
                sums.y += count > 1u ? TOKEN_PRODUCT(1u) : 0.0f;                                   \
                sums.z += count > 2u ? TOKEN_PRODUCT(2u) : 0.0f;                                   \
                sums.w += count > 3u ? TOKEN_PRODUCT(3u) : 0.0f;                                   \
            }                                                                                      \
            sums = team_sums(sums, shared_floats) * args.scale;                                    \
            for (u32 t = 0u; t < (own && MEMBER == 0u ? count : 0u); t++, sums = sums.yzwx) {      \
                float value = sums.x;                                                              \
                FINISH_PRODUCT(value, token + t)                                                   \
            }                                                                                      \
        }                                                                                          \
    }

#if MATMUL_TOKENS != 4u || SHARED_FLOATS < 4u * THREADS
#error "a thread's sums are a float4, which the shared floats have to hold"
#endif

INTEGER_TYPES(DEFINE_MATVEC)
