/* Products in f32, for any vector width: pieces of rows go through the shared decoders into the L1
 * cache, and are multiplied from there. */
#ifndef GHAL_CPU_FLOAT_PRODUCTS_H
#define GHAL_CPU_FLOAT_PRODUCTS_H

#include "backends/cpu/ops/loops.h"
#include "codec/decode.h"
#include "codec/interleaved.h"
#include "codec/simd/vector.h"
#include "platform/numbers.h"

#include "kernels/dialects/host_lanes.h"

#include "kernels/formats/bf16.h"
#include "kernels/formats/f16.h"
#include "kernels/formats/f32.h"

enum {
    PIECE = 512,               /* columns decoded at once; whole blocks of any type */
    PIECE_STRIDE = PIECE + 16, /* keeps the rows out of each other's cache sets */
    FLOAT_ROWS = 4,
    FLOAT_TOKENS = 3,
    DECODED_ROWS = 16,
    MOST_COLUMNS_IN_PLACE = 1 << 16, /* longer running sums would lose precision */
};

_Static_assert(sizeof(float) * DECODED_ROWS * PIECE_STRIDE <= GHAL_CPU_WORKSPACE_SIZE,
               "the decoded rows fit the workspace");

typedef struct piece {
    size_t column, count; /* in weights */
    size_t offset, size;  /* in bytes */
} piece;

static piece piece_at(const ghal_cpu_product *product, size_t column) {
    const gpuhal_type_info *info = gpuhal_type_get_info(product->type);
    uint32_t count = (uint32_t)ghal_min(product->columns - column, PIECE);
    return (piece){column, count,
                   (size_t)((uint32_t)column / info->block_weights) * info->block_bytes,
                   (size_t)(count / info->block_weights) * info->block_bytes};
}

/* Fills the workspace's first `count` rows, repeating the product's last if it runs out. */
static void decode_rows(const ghal_cpu_product *product, const piece *part, uint32_t first,
                        uint32_t count) {
    const ghal_interleaved matrix = {product->type, product->row_size, (uint8_t *)product->rows};
    uint8_t gathered[2 * PIECE];
    const bool is_last = part->column + part->count == product->columns;
    const size_t next = is_last ? count * product->row_size : part->offset + part->size;
    for (size_t i = 0; i < count; i++) {
        const size_t row_at = ghal_min(first + i, product->row_count - 1) * product->row_size;
        float *values = (float *)product->workspace + i * PIECE_STRIDE;
        const uint8_t *blocks =
            product->interleaved ? gathered : product->rows + row_at + part->offset;
        for (size_t line = 0; line < part->size; line += 64)
            prefetch(product->rows, row_at + next + line, 1);
        if (product->interleaved)
            ghal_interleaved_read(&matrix, gathered, row_at + part->offset, part->size);
        ghal_decode_with(VECTOR_ISA, product->type, blocks, part->count, 1, GPUHAL_TYPE_F32,
                         values);
        store_floats(values + part->count, (floats){0});
    }
}

INLINE void add_float_tile(const ghal_cpu_product *product, const piece *part, const float *values,
                           uint32_t row, uint32_t token, int tokens) {
    floats totals[FLOAT_TOKENS][FLOAT_ROWS] = {0};
    for (size_t at = 0; at < part->count; at += WIDTH) {
        floats inputs[FLOAT_TOKENS];
        UNROLL
        for (int t = 0; t < tokens; t++)
            inputs[t] = load_floats((const float *)product->inputs[token + t] + part->column + at);
        UNROLL
        for (size_t r = 0; r < FLOAT_ROWS; r++) {
            floats weights = load_floats(values + r * PIECE_STRIDE + at);
            KEEP_IN_REGISTER(weights);
            UNROLL
            for (int t = 0; t < tokens; t++)
                totals[t][r] += weights * inputs[t];
        }
    }
    UNROLL
    for (int t = 0; t < tokens; t++) {
        float *target = ghal_cpu_sums_of(product->sums, token + t) + row;
        four_floats sums;
        memcpy(&sums, target, sizeof sums);
        sums += four_sums(totals[t]);
        memcpy(target, &sums, sizeof sums);
    }
}

static void add_decoded_rows(const ghal_cpu_product *product, const piece *part, uint32_t first,
                             uint32_t count) {
    for (uint32_t token = 0; token < product->token_count;) {
        const bool whole = product->token_count - token >= FLOAT_TOKENS;
        for (uint32_t row = 0; row < count; row += FLOAT_ROWS) {
            const float *values = (const float *)product->workspace + (size_t)row * PIECE_STRIDE;
            if (whole)
                add_float_tile(product, part, values, first + row, token, FLOAT_TOKENS);
            else
                add_float_tile(product, part, values, first + row, token, 1);
        }
        token += whole ? FLOAT_TOKENS : 1;
    }
}

/* One token gains nothing from a decoded copy of weights that are floats already. */
INLINE void multiply_in_place(const ghal_cpu_product *product, gpuhal_type type) {
    const size_t value_size = type == GPUHAL_TYPE_F32 ? 4 : 2;
    const float *input = product->inputs[0];
    const uint8_t *weights = product->rows;
    for (uint32_t row = 0; row < product->row_count; row++) {
        lanes_f totals[4] = {0};
        for (size_t at = 0; at < product->columns; at += 32, weights += 32 * value_size) {
            prefetch(weights, PREFETCH_DISTANCE, 32 * value_size);
            UNROLL
            for (u32 i = 0; i < 32; i += 8) {
                lanes_f values = type == GPUHAL_TYPE_F16    ? DECODE_LANES(f16, weights, 0, i)
                                 : type == GPUHAL_TYPE_BF16 ? DECODE_LANES(bf16, weights, 0, i)
                                                            : DECODE_LANES(f32, weights, 0, i);
                totals[i / 8] += values * lanes_read_f32x8(input + at + i);
            }
        }
        const lanes_f all = (totals[0] + totals[1]) + (totals[2] + totals[3]);
        ghal_cpu_sums_of(product->sums, 0)[row] =
            ((all[0] + all[4]) + (all[1] + all[5])) + ((all[2] + all[6]) + (all[3] + all[7]));
    }
}

static void multiply_in_pieces(const ghal_cpu_product *product) {
    memset(product->sums, 0,
           ghal_max(product->token_count * sizeof *product->sums,
                    GHAL_CPU_MATVEC_ROWS * sizeof(float)));
    /* Many tokens' inputs outgrow the cache, so each visit to them serves more rows. */
    const uint32_t step = product->token_count > 2 * FLOAT_TOKENS ? DECODED_ROWS : FLOAT_ROWS;
    for (uint32_t first = 0; first < product->row_count; first += step) {
        uint32_t count =
            (uint32_t)ghal_min(step, ghal_round_up(product->row_count - first, FLOAT_ROWS));
        for (size_t column = 0; column < product->columns; column += PIECE) {
            const piece part = piece_at(product, column);
            decode_rows(product, &part, first, count);
            add_decoded_rows(product, &part, first, count);
        }
    }
}

static void multiply_floats(const ghal_cpu_product *product) {
    const bool in_place = product->token_count == 1 && product->columns % 32 == 0 &&
                          product->columns <= MOST_COLUMNS_IN_PLACE;
    if (in_place && product->type == GPUHAL_TYPE_F16)
        multiply_in_place(product, GPUHAL_TYPE_F16);
    else if (in_place && product->type == GPUHAL_TYPE_BF16)
        multiply_in_place(product, GPUHAL_TYPE_BF16);
    else if (in_place && product->type == GPUHAL_TYPE_F32)
        multiply_in_place(product, GPUHAL_TYPE_F32);
    else
        multiply_in_pieces(product);
}

#endif
