/* A few tokens as f16, in the order in which a warp's lanes hold them for the tensor cores. Each
 * token's chunk of 256 columns has a scaling of its own, so no warp waits for another. */
#pragma once

#include "backends/cuda/ops/halves.cuh"

#include "backends/cuda/ops/few_tokens.h"

/* Volatile, or the assembler would ask last for what is needed first. */
FORMAT_FUNCTION void load_in_order(float4 &to, const float *from, bool loads) {
    asm volatile("{ .reg .pred loads; setp.ne.u32 loads, %5, 0;\n"
                 "@loads ld.volatile.global.v4.f32 {%0, %1, %2, %3}, [%4]; }"
                 : "+f"(to.x), "+f"(to.y), "+f"(to.z), "+f"(to.w)
                 : "l"(from), "r"((u32)loads)
                 : "memory");
}

/* A warp reads a chunk in order, as two halves. */
struct chunk_reader {
    u32 column;
    bool is_there[2];

    FORMAT_FUNCTION chunk_reader(const few_rows_args &args, u32 chunk)
        : column(chunk * FEW_CHUNK_COLUMNS + threadIdx.x % 32 * 4), is_there{column < args.columns,
                                                                             column + 128 <
                                                                                 args.columns} {
    }

    FORMAT_FUNCTION void read(float4 (&to)[2], const float *row, bool reads) const {
        UNROLL
        for (u32 i = 0; i < 2; i++)
            load_in_order(to[i], row + column + i * 128, reads && is_there[i]);
    }

    FORMAT_FUNCTION void prefetch(const float *row) const {
        UNROLL
        for (u32 i = 0; i < 2; i++)
            if (is_there[i])
                prefetch_line(row + column + i * 128);
    }

    /* Which of a token's four lanes holds the columns of read i, and in which of its eights. */
    static FORMAT_FUNCTION uint2 holder(u32 i, bool alternates) {
        const u32 run = 8 * i + threadIdx.x % 32 / 4, half = threadIdx.x / 2 % 2;
        return alternates ? uint2{2 * i + run % 2, (run & 6) + (half ^ run % 2)}
                          : uint2{run / 4, run % 4 * 2 + half};
    }
};

/* Weights a token's chunk, and returns the sum of the lane's squares. */
FORMAT_FUNCTION float weigh_token(float4 (&v)[2], const float4 (&weights)[2]) {
    float squares = 0;
    UNROLL
    for (u32 i = 0; i < 2; i++) {
        const float4 u = v[i], w = weights[i];
        squares = squares + u.x * u.x + u.y * u.y + u.z * u.z + u.w * u.w;
        v[i] = {u.x * w.x, u.y * w.y, u.z * w.z, u.w * w.w};
    }
    return squares;
}

/* Returns what undoes the scaling. The columns are paired as lane_codes.cuh pairs them. */
FORMAT_FUNCTION float round_token(const float4 (&v)[2], uint2 (&halves)[2]) {
    float peak = 0;
    UNROLL
    for (u32 i = 0; i < 2; i++)
        peak = fmaxf(fmaxf(peak, fmaxf(fabsf(v[i].x), fabsf(v[i].y))),
                     fmaxf(fabsf(v[i].z), fabsf(v[i].w)));
    const f16_scaling scaling(__uint_as_float(warp_largest(__float_as_uint(peak))));
    const float f = scaling.factor;
    UNROLL
    for (u32 i = 0; i < 2; i++)
        halves[i] = {pack_f16(v[i].x * f, v[i].z * f), pack_f16(v[i].y * f, v[i].w * f)};
    return scaling.undo;
}

/* A warp's own shared memory. */
template <u32 OCTETS> struct warp_memory {
    union {
        float sums[2][4 * 32][OCTETS];
        struct {
            uint4 eights[OCTETS == 1 ? 4 * FEW_UNPACKED_TOKENS : 1][9]; /* by holder, and padded */
            float undo[8];
        } staged;
    };
    float squares[8 * OCTETS];
};
static_assert(sizeof(warp_memory<1>) == FEW_WARP_BYTES(1) &&
              sizeof(warp_memory<4>) == FEW_WARP_BYTES(4));

/* Up to FEW_UNPACKED_TOKENS tokens go straight from the input to there. `meanwhile` runs once they
 * have been asked for. */
template <class Work>
FORMAT_FUNCTION void stage_input(warp_memory<1> &own, const few_rows_args &args, u32 chunk,
                                 bool alternates, const float *input, const float *norm_weight,
                                 Work meanwhile) {
    const chunk_reader reader(args, chunk);
    float4 weights[2] = {}, raw[FEW_UNPACKED_TOKENS][2] = {};
    if (HAS(WITH_WEIGHT))
        reader.prefetch(norm_weight);
    u32 places[2]; /* the first token's */
    UNROLL
    for (u32 i = 0; i < 2; i++) {
        const uint2 holder = reader.holder(i, alternates);
        places[i] =
            pinned(shared_address(&own.staged.eights[holder.x][holder.y]) + threadIdx.x % 2 * 8);
    }
    await_previous_kernel();
    reader.read(weights, norm_weight, HAS(WITH_WEIGHT));
    UNROLL
    for (u32 token = 0; token < FEW_UNPACKED_TOKENS; token++)
        reader.read(raw[token], input + token * args.input_stride, token < args.tokens);
    meanwhile();
    UNROLL
    for (u32 first = 0; first < FEW_UNPACKED_TOKENS;
         first += 2) { /* two hide each other's delays */
        if (first && first >= args.tokens)
            break;
        if (HAS(WITH_WEIGHT)) {
            const float squares = weigh_token(raw[first], weights);
            const float others = weigh_token(raw[first + 1], weights);
            const bool second = threadIdx.x & 16; /* half of the warp adds up each */
            const float swapped = __shfl_xor_sync(WHOLE_WARP, second ? squares : others, 16);
            own.squares[first + second] =
                warp_reduce<16>((second ? others : squares) + swapped, add_values());
        }
        UNROLL
        for (u32 token = first; token < first + 2; token++) {
            uint2 halves[2];
            own.staged.undo[token] = round_token(raw[token], halves);
            UNROLL
            for (u32 i = 0; i < 2; i++)
                *shared_at<uint2>(places[i] + 4 * token * sizeof *own.staged.eights) = halves[i];
        }
    }
    __syncwarp();
}

/* What few_pack makes of a chunk of 8 tokens, in both orders. */
struct packed_octet {
    uint4 eights[2][8][32];
    float undo[8], squares[8], unused[16];
};
static_assert(sizeof(packed_octet) == FEW_PACKED_BYTES);

/* An experts' group has the octet that its first pair numbers. */
FORMAT_FUNCTION packed_octet *packed_at(const few_rows_args &args, unsigned char *scratch,
                                        u32 chunk, u32 octet) {
    return (packed_octet *)scratch +
           (chunk * (HAS(WITH_IDS) ? args.tokens : (args.tokens + 7) / 8) + octet);
}

/* Gives anything unless it `loads`. The address is no pointer: see few_task. */
template <class T> FORMAT_FUNCTION T load_packed(size_t from, u32 loads) {
    T v;
#define LOAD_IF(form) "{ .reg .pred p; setp.ne.u32 p, " form "; }"
    if constexpr (sizeof v == 16)
        asm volatile(LOAD_IF("%5, 0; @p ld.global.cg.v4.u32 {%0, %1, %2, %3}, [%4]")
                     : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                     : "l"(from), "r"(loads));
    else if constexpr (sizeof v == 8)
        asm volatile(LOAD_IF("%3, 0; @p ld.global.cg.v2.f32 {%0, %1}, [%2]")
                     : "=f"(v.x), "=f"(v.y)
                     : "l"(from), "r"(loads));
    else
        asm volatile(LOAD_IF("%2, 0; @p ld.global.cg.f32 %0, [%1]")
                     : "=f"(v)
                     : "l"(from), "r"(loads));
    return v;
}

/* A lane's share of a chunk: 64 columns of one token in each 8, and what undoes the scaling of the
 * two tokens whose sums it gets. What it has for an absent token reaches only unused sums. */
template <u32 OCTETS> struct held_input {
    uint4 eights[OCTETS][8];
    float2 undo[OCTETS];

    /* From the address `packed`, or else from what stage_input left. */
    template <class Work>
    FORMAT_FUNCTION held_input(warp_memory<OCTETS> &own, size_t packed, u32 tokens, bool alternates,
                               Work meanwhile) {
        const u32 lane = threadIdx.x % 32;
        if (OCTETS == 1 && !packed) {
            UNROLL
            for (u32 i = 0; i < 8; i++)
                eights[0][i] = own.staged.eights[lane % (4 * FEW_UNPACKED_TOKENS)][i];
            undo[0] = {own.staged.undo[lane % 4 * 2], own.staged.undo[lane % 4 * 2 + 1]};
            __syncwarp();
            return;
        }
        const size_t own_eights = packed + sizeof(uint4) * (alternates * 8 * 32 + lane);
        const size_t own_undo = packed + offsetof(packed_octet, undo) + lane % 4 * sizeof(float2);
        const size_t own_squares = packed + lane / 8 * sizeof(packed_octet) +
                                   offsetof(packed_octet, squares) + lane % 8 * sizeof(float);
        await_previous_kernel();
        const float squares = load_packed<float>(own_squares, lane < tokens);
        UNROLL
        for (u32 n = 0; n < OCTETS; n++) {
            const size_t skipped = n * sizeof(packed_octet);
            UNROLL
            for (u32 i = 0; i < 8; i++)
                eights[n][i] = load_packed<uint4>(own_eights + skipped + i * 32 * sizeof(uint4),
                                                  8 * n + lane / 4 < tokens);
            undo[n] = load_packed<float2>(own_undo + skipped, 8 * n < tokens);
        }
        meanwhile();
        if (lane < tokens)
            own.squares[lane] = squares;
    }
};

FORMAT_FUNCTION void store_packed(packed_octet *to, u32 place, const float4 (&v)[2],
                                  float squares) {
    uint2 halves[2];
    to->squares[place] = squares;
    to->undo[place] = round_token(v, halves);
    UNROLL
    for (u32 i = 0; i < 4; i++) {
        const uint2 holder = chunk_reader::holder(i % 2, i / 2);
        ((uint2 *)&to->eights[i / 2][holder.y][place * 4 + holder.x])[threadIdx.x % 2] =
            halves[i % 2];
    }
}

/* A warp takes a chunk of a token, which becomes number `place` of an octet. With no norm, there
 * are registers for the next token too. */
FORMAT_FUNCTION void pack_chunk(const few_rows_args &args, const float *token,
                                const float *norm_weight, unsigned char *scratch, u32 octet,
                                u32 place, bool takes_next = false) {
    const u32 chunk = (blockIdx.x * FEW_SMALL_THREADS + threadIdx.x) / 32;
    const chunk_reader reader(args, chunk);
    if (HAS(WITH_WEIGHT))
        reader.prefetch(norm_weight);
    await_previous_kernel();
    if (chunk * FEW_CHUNK_COLUMNS >= args.columns)
        return;
    float4 v[2] = {}, other[2] = {};
    reader.read(v, token, true);
    reader.read(other, takes_next ? token + args.input_stride : norm_weight,
                takes_next || HAS(WITH_WEIGHT));
    packed_octet *to = packed_at(args, scratch, chunk, octet);
    store_packed(to, place, v,
                 HAS(WITH_WEIGHT) ? warp_reduce(weigh_token(v, other), add_values()) : 0);
    if (takes_next)
        store_packed(to, place + 1, other, 0);
}

/* With 32 registers, it fits beside the widest product. */
extern "C" __global__ void __launch_bounds__(FEW_SMALL_THREADS, __CUDA_ARCH__ == 900 ? 16 : 1)
    few_pack(few_rows_buffers(BUFFER_PARAMETER) SCALARS_PARAMETER(few_rows)) {
    const few_rows_args &args = scalars_of(passed);
    release_next_kernel();
    const bool in_pairs = gridDim.y < args.tokens;
    const u32 token = blockIdx.y << in_pairs;
    pack_chunk(args, (const float *)input + token * args.input_stride, (const float *)norm_weight,
               scratch, token / 8, token % 8, in_pairs && token + 1 < args.tokens);
}
