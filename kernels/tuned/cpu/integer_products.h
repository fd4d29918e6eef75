/* Quantised weights by many tokens' 8-bit inputs: one span of a panel of rows is unpacked to bytes
 * and floats, and then serves every token. */
#ifndef GHAL_CPU_INTEGER_PRODUCTS_H
#define GHAL_CPU_INTEGER_PRODUCTS_H

#include <gpuhal/type_list.h>

#include "kernels/tuned/cpu/integer_matvec.h"

enum {
    MOST_MATVEC_TOKENS = 2, /* with more, unpacking a panel once is quicker */
    TILE_TOKENS = 4,
    TILE_ROWS = 2 * WIDTH,
};

typedef struct panel {
    uint8_t band[GHAL_BAND_ROWS * 8 * 36];     /* fetch_span's */
    uint32_t codes[8][8][GHAL_CPU_PANEL_ROWS]; /* group, four columns of it, row */
    float scales[8][2][GHAL_CPU_PANEL_ROWS];
    float offsets[8][2][GHAL_CPU_PANEL_ROWS];
} panel;

_Static_assert(sizeof(panel) <= GHAL_CPU_WORKSPACE_SIZE, "a panel fits the workspace");

INLINE void unpack_rows(panel *target, size_t row, band_block block, integer_type type) {
    const factors common = type.common(block);
    ROLLED
    for (size_t first = 0; first < 8; first += type.block_groups) {
        UNROLL
        for (size_t group = 0; group < type.block_groups; group++) {
            UNROLL
            for (size_t word = 0; word < 8; word++)
                store_words(&target->codes[first + group][word][row],
                            type.codes(block, group, 4 * word));
            UNROLL
            for (size_t set = 0; set < type.sets; set++) {
                const factors own = type.factors(block, group, set);
                store_floats(&target->scales[first + group][set][row], own.scale * common.scale);
                if (has_offsets(type.range))
                    store_floats(&target->offsets[first + group][set][row],
                                 own.offset * common.offset);
            }
        }
        block.memory += type.block_bytes * GHAL_BAND_ROWS;
    }
}

INLINE void unpack_panel(const ghal_cpu_product *product, size_t at, span_interleaver interleave,
                         integer_type type) {
    const size_t bytes = span_bytes(type);
    for (size_t first = 0; first < ghal_round_up(product->row_count, TILE_ROWS);
         first += GHAL_BAND_ROWS) {
        const uint8_t *rows[GHAL_BAND_ROWS];
        find_rows(product, first < product->row_count ? first : 0, rows);
        const uint8_t *span = fetch_span(product, rows, at, interleave);
        ROLLED
        for (size_t i = 0; i < GHAL_BAND_ROWS; i++)
            prefetch(rows[product->in_bands ? 0 : i],
                     product->in_bands ? (at + bytes) * GHAL_BAND_ROWS + i * bytes
                                       : at + bytes + 63,
                     bytes);
        ROLLED
        for (size_t row = 0; row < GHAL_BAND_ROWS; row += WIDTH)
            unpack_rows(product->workspace, first + row, (band_block){span, row}, type);
    }
}

typedef struct tile {
    const panel *weights;
    size_t row;
    const ghal_cpu_span *inputs[TILE_TOKENS];
    float (*sums)[GHAL_CPU_PANEL_ROWS];
} tile;

/* Adds eight columns of a group, from `word` times four, to each chain. */
INLINE void add_columns(uints chains[TILE_TOKENS][2], const tile *at, size_t group, size_t word,
                        code_range range) {
    uints codes[2][2];
    UNROLL
    for (size_t i = 0; i < 4; i++)
        codes[i / 2][i % 2] =
            load_words(&at->weights->codes[group][word + i % 2][at->row + i / 2 * WIDTH]);
    UNROLL
    for (size_t token = 0; token < TILE_TOKENS; token++) {
        UNROLL
        for (size_t i = 0; i < 2; i++)
            chains[token][i] =
                add_to_chain(chains[token][i], codes[i],
                             at->inputs[token]->groups[group].codes + 4 * word, range);
    }
}

INLINE void add_group(const tile *at, size_t group, size_t set, code_range range, size_t sets) {
    uints chains[TILE_TOKENS][2] = {0};
    const size_t count = 8 / sets;
    UNROLL
    for (size_t word = 0; word < count; word += 2)
        add_columns(chains, at, group, set * 4 + word, range);
    UNROLL
    for (size_t i = 0; i < 2; i++) {
        const size_t row = at->row + i * WIDTH;
        const floats scales = load_floats(&at->weights->scales[group][set][row]);
        const floats offsets =
            has_offsets(range) ? load_floats(&at->weights->offsets[group][set][row]) : scales;
        UNROLL
        for (size_t token = 0; token < TILE_TOKENS; token++) {
            const ghal_cpu_group *input = &at->inputs[token]->groups[group];
            floats sum = load_floats(&at->sums[token][row]);
            if (has_offsets(range))
                sum += offsets * sum_for(input, sets, set);
            sum += end_chain(chains[token][i], range) * scales * input->scale;
            store_floats(&at->sums[token][row], sum);
        }
    }
}

INLINE void multiply_panel(const ghal_cpu_product *product, size_t span, code_range range,
                           size_t sets) {
    for (uint32_t token = 0; token < product->token_count; token += TILE_TOKENS) {
        tile at = {.weights = product->workspace, .sums = product->sums + token};
        UNROLL
        for (uint32_t i = 0; i < TILE_TOKENS; i++) {
            const ghal_cpu_span *first =
                product->inputs[ghal_min(token + i, product->token_count - 1)];
            at.inputs[i] = first + span * product->span_stride;
        }
        for (at.row = 0; at.row < product->row_count; at.row += TILE_ROWS) {
            ROLLED
            for (size_t group = 0; group < 8; group++) {
                UNROLL
                for (size_t set = 0; set < sets; set++)
                    add_group(&at, group, set, range, sets);
            }
        }
    }
}

/* Not inlined, so that types of the same kind share their code. */
__attribute__((noinline)) static void
multiply_any_panel(const ghal_cpu_product *product, size_t span, code_range range, size_t sets) {
#ifdef HAS_DOTS
    range = has_offsets(range) ? CODES_TO_15 : CODES_SIGNED;
#endif
    if (range == CODES_TO_15)
        sets == 1 ? multiply_panel(product, span, CODES_TO_15, 1)
                  : multiply_panel(product, span, CODES_TO_15, 2);
    else if (range == CODES_TO_63)
        sets == 1 ? multiply_panel(product, span, CODES_TO_63, 1)
                  : multiply_panel(product, span, CODES_TO_63, 2);
    else
        multiply_panel(product, span, CODES_SIGNED, 1);
}

INLINE void multiply_integers(const ghal_cpu_product *product, span_interleaver interleave,
                              integer_type type) {
    memset(product->sums, 0,
           ghal_round_up(product->token_count, TILE_TOKENS) * sizeof *product->sums);
    if (product->token_count <= MOST_MATVEC_TOKENS) {
        ROLLED
        for (uint32_t token = 0; token < product->token_count; token++)
            multiply_token(product, token, interleave, type);
        return;
    }
    const size_t last_span = product->row_size - span_bytes(type);
    for (size_t span = 0; span * GHAL_CPU_SPAN < product->columns; span++) {
        unpack_panel(product, ghal_min(span * span_bytes(type), last_span), interleave, type);
        multiply_any_panel(product, span, type.range, type.sets);
    }
}

#define BLOCK_SIZES(NAME, name, id, weights, bytes) \
    NAME##_BYTES = (bytes), NAME##_GROUPS = (weights) / 32,
enum { GPUHAL_WEIGHT_TYPES(BLOCK_SIZES) };

#define TYPE_OF(NAME, name, range, sets)                                            \
    (integer_type) {                                                                \
        GPUHAL_TYPE_##NAME, NAME##_BYTES, NAME##_GROUPS, range, sets, codes_##name, \
            factors_##name, common_##name                                           \
    }

#define TYPE_FUNCTIONS(NAME, name, ...)                                                  \
    _Static_assert(8 / NAME##_GROUPS * NAME##_BYTES <= 8 * 36, "a span fits the panel"); \
    __attribute__((noinline)) static void interleave_##name(                             \
        const uint8_t *const rows[GHAL_BAND_ROWS], size_t at, size_t row_size,           \
        uint8_t *restrict band) {                                                        \
        interleave_span(rows, at, row_size, band, TYPE_OF(NAME, name, __VA_ARGS__));     \
    }                                                                                    \
    static void multiply_##name(const ghal_cpu_product *product) {                       \
        multiply_integers(product, interleave_##name, TYPE_OF(NAME, name, __VA_ARGS__)); \
    }
INTEGER_TYPES(TYPE_FUNCTIONS)

static ghal_cpu_multiply find_integer_product(gpuhal_type type) {
#define MULTIPLY_ENTRY(NAME, name, ...) [GPUHAL_TYPE_##NAME] = multiply_##name,
    static const ghal_cpu_multiply functions[] = {INTEGER_TYPES(MULTIPLY_ENTRY)};
    return (size_t)type < GHAL_COUNT(functions) ? functions[type] : NULL;
}

#endif
