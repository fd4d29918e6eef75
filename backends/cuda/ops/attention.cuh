/* What the attention kernels for decoding and for prompts share: which positions a token sees,
 * where they are, and how a row ends. Scores are in powers of two. */
#pragma once

#include "backends/cuda/ops/halves.cuh"

#include "backends/cuda/ops/attention_interface.h"
#include "kernels/ops/attention/hooks.h"

#define LOG2_E 1.44269504f

enum : u32 { ABSENT = ~0u };

/* A row's weights are relative to a `largest` that is this far under its largest score, so that as
 * halves the small ones keep their digits. */
#define RAISED_BY 7.0f
/* Later scores may pass that by this much, so that the sums seldom need fading. */
#define HEADROOM (RAISED_BY + 6)

FORMAT_FUNCTION float power_of_two(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

FORMAT_FUNCTION u32 warp_smallest(u32 value) {
    return ~warp_largest(~value);
}

/* Four 8 by 8 blocks of halves. Each lane gives the shared address of a line. */
template <bool TRANSPOSED> FORMAT_FUNCTION void load_blocks(u32 (&words)[4], u32 line) {
#define LOAD_FOUR_BLOCKS(modifier)                                                              \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])               \
                 : "r"(line)                                                                    \
                 : "memory")
    if constexpr (TRANSPOSED)
        LOAD_FOUR_BLOCKS(".trans");
    else
        LOAD_FOUR_BLOCKS("");
}

/* The bits from so far on, or none. */
FORMAT_FUNCTION u32 bits_from(int bit) {
    return __funnelshift_lc(0, ~0u, max(bit, 0));
}

/* A token attends to the positions from `start` up to `end`. A mask makes them `ragged` if it hides
 * or biases some. */
struct token_sight {
    u32 position, sequence, start, end, ragged;
};

/* These bypass the L1 cache, where what decoding reads before the previous kernel ends would
 * linger. They are also issued where they are written, and not put off until their use. */
FORMAT_FUNCTION u32 word(const unsigned char *buffer, u32 at) {
    u32 value;
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];"
                 : "=r"(value)
                 : "l"((const u32 *)buffer + at));
    return value;
}

FORMAT_FUNCTION float4 four_floats(const float *at) {
    float4 v;
    asm volatile("ld.relaxed.gpu.global.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)
                 : "l"(at));
    return v;
}

#define BUFFER_MEMBER(name) unsigned char *name;

struct attention_job {
    attend_buffers(BUFFER_MEMBER) const attend_args &args;
    u32 cluster; /* the splits that are joined within the kernel */

    FORMAT_FUNCTION u32 token_of(u32 row) const {
        return row / args.heads_per_kv;
    }

    FORMAT_FUNCTION u32 head_of(u32 row) const {
        return blockIdx.y * args.heads_per_kv + row % args.heads_per_kv;
    }

    FORMAT_FUNCTION u32 query_of(u32 row) const {
        return head_of(row) * args.queries_s1 + token_of(row) * args.queries_s2;
    }

    FORMAT_FUNCTION u32 output_of(u32 row) const {
        return head_of(row) * args.output_s1 + token_of(row) * args.output_s2 +
               blockIdx.z / cluster * (args.value_size + 2);
    }

    FORMAT_FUNCTION float sink_of(u32 head) const {
        return HAS(WITH_SINKS) ? __uint_as_float(word(sinks, head)) : NEGATIVE_INFINITY;
    }

    /* VISIBLE_POSITIONS in two parts, so that other loads can start between them. */
    FORMAT_FUNCTION token_sight read_sight(u32 token) const {
        return {HAS(WITHOUT_POSITIONS) ? 0 : word(positions, token),
                HAS(WITH_SEQUENCES) ? word(sequences, token) : 0,
                HAS(WITH_MASK) ? word(bounds, token * args.bounds_s1) : 0,
                HAS(WITH_MASK) ? word(bounds, token * args.bounds_s1 + 1) : 0,
                HAS(WITH_MASK) ? word(bounds, token * args.bounds_s1 + 2) : 0};
    }

    FORMAT_FUNCTION void settle(token_sight &t) const {
        const bool idle = t.position >= args.capacity || t.sequence >= args.sequence_count;
        if (!HAS(WITH_MASK)) {
            t.start = t.position + 1 - min(t.position + 1, args.window);
            t.end = t.position + (HAS(WITH_FUTURE) ? args.window : 1);
        }
        if (HAS(WITH_LENGTHS) && !idle)
            t.end = min(t.end, (u32)max((int)word(bounds, t.sequence), 0));
        t.end = idle ? 0 : min(t.end, args.capacity);
        t.start = min(t.start, t.end);
    }

    /* Whether the mask lets a token see any of the MASK_TILE that holds a position. */
    FORMAT_FUNCTION bool sees_tile(u32 token, u32 position) const {
        const u32 tile = position / MASK_TILE;
        return word(bounds, token * args.bounds_s1 + MASK_HEADER + tile / 32) >> tile % 32 & 1;
    }

    FORMAT_FUNCTION const unsigned short *biases_of(u32 token) const {
        return (const unsigned short *)mask + token * args.mask_s1;
    }

    /* The sequence's own, unless there are pages. */
    FORMAT_FUNCTION u32 page_of(u32 sequence, u32 position, bool is_seen) const {
        return args.paging && is_seen
                   ? word(mask, sequence * args.mask_s1 + (position >> args.paging % 32))
                   : sequence;
    }

    /* Where a position's key or value starts. A page outside the pool is absent. */
    FORMAT_FUNCTION u32 locate(bool is_value, u32 page, u32 position, bool is_seen) const {
        const u32 place = args.paging ? position & ((1u << args.paging % 32) - 1) : position;
        const u32 key = blockIdx.y * args.keys_s1 + place * args.keys_s2 + page * args.keys_s3;
        const u32 value =
            blockIdx.y * args.values_s1 + place * args.values_s2 + page * args.values_s3;
        return is_seen & (page <= args.paging / 32 - 1) ? (is_value ? value : key) : ABSENT;
    }

    /* As cap_score, in few instructions and with no call. Near zero a series keeps its digits. */
    FORMAT_FUNCTION float capped(float score) const {
        const float cap = args.soft_cap * LOG2_E, x = __fdividef(score, cap), square = x * x;
        return square < 0.01f ? score + score * square * (square * (2.0f / 15) - 1.0f / 3)
                              : cap - __fdividef(2 * cap, power_of_two(2 * LOG2_E * x) + 1);
    }

    /* Returns what a row's sums are multiplied by. One of its threads `leads`, and writes what else
     * there is. */
    FORMAT_FUNCTION float finish(u32 row, float *to, float largest, float total, float sink,
                                 bool leads) const {
        const bool is_part = gridDim.z > cluster;
        const float peak = fmaxf(largest, sink * LOG2_E), fade = power_of_two(largest - peak);
        const float all = total * fade + power_of_two(sink * LOG2_E - peak);
        if (leads && is_part)
            *(float2 *)(to + args.value_size) = {largest, total};
        else if (leads && HAS(WITH_LOG_SUMS))
            ((float *)log_sums)[token_of(row) * args.log_sums_s1 + head_of(row)] =
                (peak + __log2f(all)) * (1 / LOG2_E);
        return is_part ? 1 : total == 0 ? 0 : __fdividef(fade, all);
    }
};

#define ATTENTION_PARAMETERS attend_buffers(BUFFER_PARAMETER) SCALARS_PARAMETER(attend)
#define ATTENTION_JOB(cluster) \
    { attend_buffers(BUFFER_ARGUMENT) scalars_of(passed), cluster }
