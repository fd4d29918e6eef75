/* From the sums of a few tokens to their outputs: at the end of the kernel that multiplies, or
 * where the columns are split, in few_finish. Every instruction here delays the next kernel. */
#pragma once

#include "backends/cuda/ops/basics.cuh"

#include "backends/cuda/ops/few_tokens.h"

/* Such as one of a lane's four sums, for each 8 tokens. */
template <u32 COUNT> struct alignas(4 * COUNT) floats { float of[COUNT]; };

/* A thread block's rows and tokens. Without splits, a matrix's blocks take its tiles in turn, as
 * memory is quickest when read in order. */
struct few_rows {
    u32 index, gated, first, count, spread;
    u32 tokens, octet = 0, skipped = 0; /* the last is the rows of the experts before its own */
    bool is_known = true;
    uint2 places; /* a byte for each token of a group: where it is among all of the op's */

    FORMAT_FUNCTION explicit few_rows(const few_rows_args &args) {
        const u32 ends[] = {args.matrices[0].end_block, args.matrices[1].end_block};
        index = (blockIdx.x >= ends[0]) + (blockIdx.x >= ends[1]);
        gated = !index && HAS(WITH_GATE_WEIGHT);
        const u32 begin = index == 0 ? 0 : index == 1 ? ends[0] : ends[1];
        const u32 tile = FEW_TILE_ROWS >> gated, rows = args.matrices[index].rows;
        if (args.splits > 1) {
            spread = 1;
            first = (blockIdx.x - begin) * args.tiles * tile;
            count = min(args.tiles * tile, rows - first);
        } else {
            spread = args.matrices[index].end_block - begin;
            first = (blockIdx.x - begin) * tile;
            const u32 turns = (rows - first) / (spread * tile);
            count = turns * tile + min(rows - first - turns * spread * tile, tile);
        }
        tokens = args.tokens;
    }

    /* Only the narrowest kernel takes them a group at a time. */
    FORMAT_FUNCTION void find_group(const few_rows_args &args, const unsigned char *scratch) {
        octet = blockIdx.z;
        tokens = min(args.tokens - 8 * octet, 8);
        places = {0x03020100 + 0x08080808 * octet, 0x07060504 + 0x08080808 * octet};
        if (!HAS(WITH_IDS))
            return;
        await_previous_kernel();
        const uint4 group = __ldcg((const uint4 *)(scratch + args.groups_at) + blockIdx.z);
        is_known = uniform(group.x) < args.experts;
        skipped = is_known ? uniform(group.x) * args.matrices[index].rows : 0;
        tokens = uniform(group.y);
        places = {uniform(group.z), uniform(group.w)};
        octet = places.x % 256;
    }
};

#define NTH(name) (rows.index == 0 ? name##0 : rows.index == 1 ? name##1 : name##2)

FORMAT_FUNCTION float *record_of(const few_rows_args &args, unsigned char *scratch, u32 token,
                                 u32 split) {
    return (float *)(scratch + args.record_at) +
           ((split * gridDim.x + blockIdx.x) * args.tokens + token) * FEW_RECORD_FLOATS(args.tiles);
}

/* Where a thread block's outputs go, from its first row. */
struct alignas(16) few_target {
    float *output;
    const float *residual, *bias; /* or null */
    u32 output_stride, residual_stride;
    u32 rows, tokens, gated, is_known;
    uint2 places;
    float scale;
    u32 spread;
};
static_assert(FEW_TARGET_AT + sizeof(few_target) == FEW_UNITS_AT);

FORMAT_FUNCTION few_target target_of(few_rows_buffers(BUFFER_PARAMETER) const few_rows_args &args,
                                     const few_rows &rows) {
    const few_weight &matrix = args.matrices[rows.index];
    return {(float *)NTH(output) + rows.first,
            !rows.index && HAS(WITH_RESIDUAL) ? (const float *)residual + rows.first : nullptr,
            HAS(WITH_BIAS_OF(rows.index)) ? (const float *)NTH(bias) + (rows.skipped + rows.first)
                                          : nullptr,
            matrix.output_stride,
            args.residual_stride,
            rows.count,
            rows.tokens,
            rows.gated,
            rows.is_known,
            rows.places,
            matrix.scale,
            rows.spread};
}

#define BUFFERS few_rows_buffers(BUFFER_ARGUMENT)

/* What a token's sums are multiplied by, given the sum of its squares. */
FORMAT_FUNCTION float factor_of(const few_rows_args &args, float squares) {
    const float variance = __fdividef(squares, args.columns) + args.epsilon;
    return 0x1p24f * (!HAS(WITH_WEIGHT) ? 1 : variance == 0 ? 0 : rsqrtf(variance));
}

/* COUNT neighbouring outputs of the token at `place`. `row` is among the thread block's. */
template <u32 COUNT> struct few_outputs {
    const few_target &target;
    u32 place, row;
    floats<COUNT> residuals;

    FORMAT_FUNCTION bool is_there(u32 i) const {
        return i == 0 || row + i < target.rows;
    }

    /* From the thread block's first row. Several go together only with splits. */
    FORMAT_FUNCTION u32 distance() const {
        return COUNT > 1 ? row
                         : row + (row & -(FEW_TILE_ROWS >> target.gated)) * (target.spread - 1);
    }

    FORMAT_FUNCTION bool is_vector(const float *at) const {
        return COUNT == 4 && is_there(3) && (size_t)at % sizeof(float4) == 0;
    }

    FORMAT_FUNCTION void load() {
        residuals = {};
        if (!target.residual)
            return;
        const float *from = target.residual + (place * target.residual_stride + distance());
        if (is_vector(from)) {
            (float4 &)residuals = __ldcg((const float4 *)from);
            return;
        }
        UNROLL
        for (u32 i = 0; i < COUNT; i++)
            if (is_there(i))
                residuals.of[i] = __ldcg(from + i);
    }

    /* Of the sums in a token's record. The gate's are 8 further on. */
    FORMAT_FUNCTION u32 sums_at() const {
        return target.gated ? row + row / 8 * 8 : row;
    }

    /* Applies the fusions. */
    FORMAT_FUNCTION void store(const few_rows_args &args, floats<COUNT> sums, floats<COUNT> gates,
                               float factor) const {
        float *to = target.output + (place * target.output_stride + distance());
        __builtin_assume(__isGlobal(to));
        UNROLL
        for (u32 i = 0; i < COUNT; i++)
            sums.of[i] = sums.of[i] * factor * target.scale;
        if (target.bias) {
            UNROLL
            for (u32 i = 0; i < COUNT; i++)
                sums.of[i] += target.bias[distance() + (is_there(i) ? i : 0)];
        }
        if (target.gated) {
            UNROLL
            for (u32 i = 0; i < COUNT; i++)
                sums.of[i] *=
                    activate_quickly(gates.of[i] * factor * args.gate_scale, HAS(WITH_GELU));
        }
        UNROLL
        for (u32 i = 0; i < COUNT; i++)
            sums.of[i] = (target.is_known ? sums.of[i] : 0) + residuals.of[i];
        if (is_vector(to)) {
            *(floats<COUNT> *)to = sums;
            return;
        }
        UNROLL
        for (u32 i = 0; i < COUNT; i++)
            if (is_there(i))
                to[i] = sums.of[i];
    }
};

/* A thread's COUNT rows of a token, and their sums in the first split's record. */
template <u32 COUNT> struct split_outputs : few_outputs<COUNT> {
    const float *record;
    u32 apart; /* from one split's to the next */

    /* All of it is worked out before the wait. */
    FORMAT_FUNCTION split_outputs(const few_rows_args &args, unsigned char *scratch,
                                  const few_target &target)
        : few_outputs<COUNT>{target} {
        const u32 at = blockIdx.y * FEW_SMALL_THREADS + threadIdx.x,
                  runs = divide_up(target.rows, COUNT);
        this->place = (u32)__fdividef(at + 0.5f, runs); /* small enough to divide as floats */
        this->row = (at - this->place * runs) * COUNT;
        apart = gridDim.x * args.tokens * FEW_RECORD_FLOATS(args.tiles);
        record = record_of(args, scratch, this->place, 0) + this->sums_at();
        asm volatile("" : "+l"(record));
        __builtin_assume(__isGlobal(record));
    }
};

/* With few registers, these wait beside any product that leaves room. */
#define FINISHING_KERNEL(name, blocks)                                                \
    extern "C" __global__ void __launch_bounds__(FEW_SMALL_THREADS,                   \
                                                 __CUDA_ARCH__ == 900 ? (blocks) : 1) \
        name(few_rows_buffers(BUFFER_PARAMETER) SCALARS_PARAMETER(few_rows))

/* Adds up the splits, four a turn, or two with their gates and squares. No load has a condition,
 * or the assembler would make some wait for others. */
template <u32 TURN>
FORMAT_FUNCTION void finish_splits(const few_rows_args &args, split_outputs<4> &outputs) {
    const u32 gates_at = outputs.target.gated * 8;
    const u32 squares_at = args.tiles * FEW_TILE_ROWS - outputs.sums_at();
    floats<4> sums = {}, gates = {};
    float squares = 0;
    await_previous_kernel();
    if (outputs.place >= args.tokens)
        return;
    outputs.load();
#pragma unroll 1
    for (u32 first = 0; first < args.splits; first += TURN) {
        floats<4> runs[4];
        float parts[TURN] = {};
        UNROLL
        for (u32 i = 0; i < TURN; i++) {
            const float *from = outputs.record + min(first + i, args.splits - 1) * outputs.apart;
            runs[i] = *(const floats<4> *)from;
            if (TURN == 2) {
                runs[2 + i % 2] = *(const floats<4> *)(from + gates_at);
                parts[i] = from[squares_at];
            }
        }
        UNROLL
        for (u32 i = 0; i < 16; i++)
            (i / 4 < TURN ? sums : gates).of[i % 4] +=
                first + i / 4 % TURN < args.splits ? runs[i / 4].of[i % 4] : 0;
        squares += parts[0] + (first + 1 < args.splits ? parts[1] : 0);
    }
    outputs.store(args, sums, gates, factor_of(args, squares));
}

FINISHING_KERNEL(few_finish, 8) {
    const few_rows_args &args = scalars_of(passed);
    release_next_kernel();
    const few_target target = target_of(BUFFERS args, few_rows(args));
    split_outputs<4> outputs(args, scratch, target);
    if (HAS(WITH_WEIGHT | WITH_GATE_WEIGHT))
        finish_splits<2>(args, outputs);
    else
        finish_splits<4>(args, outputs);
}

/* The same in one round trip to memory, for a product with no norm or gate. */
FINISHING_KERNEL(few_add_splits, 16) {
    const few_rows_args &args = scalars_of(passed);
    release_next_kernel();
    few_target target = target_of(BUFFERS args, few_rows(args));
    target.gated = false;
    target.spread = 1;
    split_outputs<1> outputs(args, scratch, target);
    await_previous_kernel();
    if (outputs.place >= args.tokens)
        return;
    float parts[FEW_ADDED_SPLITS], sum = 0;
    UNROLL
    for (u32 i = 0; i < FEW_ADDED_SPLITS; i++)
        parts[i] = outputs.record[min(i, args.splits - 1) * outputs.apart];
    outputs.load();
    UNROLL
    for (u32 i = 0; i < FEW_ADDED_SPLITS; i++)
        sum += i < args.splits ? parts[i] : 0;
    outputs.store(args, {sum}, {}, 0x1p24f);
}
