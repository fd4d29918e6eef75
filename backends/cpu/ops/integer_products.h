/* Quantised weights by many tokens' 8-bit inputs: one span of a panel of rows is unpacked to bytes
 * and floats, and then serves every token. */
#ifndef GHAL_CPU_INTEGER_PRODUCTS_H
#define GHAL_CPU_INTEGER_PRODUCTS_H

#include "backends/cpu/ops/integer_matvec.h"

enum {
    MOST_MATVEC_TOKENS = 2, /* with more, unpacking a panel once is quicker */
    TILE_TOKENS = 4,
    TILE_ROWS = 2 * WIDTH,
};

typedef struct panel {
    uint8_t interleaved[GHAL_INTERLEAVED_ROWS * 8 * 36]; /* fetch_span's */
    uint32_t codes[8][8][GHAL_CPU_PANEL_ROWS];           /* group, four columns of it, row */
    float scales[8][2][GHAL_CPU_PANEL_ROWS];
    float offsets[8][2][GHAL_CPU_PANEL_ROWS];
    float common_scales[GHAL_CPU_PANEL_ROWS], common_offsets[GHAL_CPU_PANEL_ROWS];
} panel;

_Static_assert(sizeof(panel) <= GHAL_CPU_WORKSPACE_SIZE, "a panel fits the workspace");

INLINE void unpack_rows(panel *target, size_t row, row_block block, integer_type type) {
    const factors common = unpack_common(block, type);
    store_floats(&target->common_scales[row], common.scale);
    store_floats(&target->common_offsets[row], common.offset);
    ROLLED
    for (size_t first = 0; first < 8; first += type.block_groups) {
        UNROLL
        for (size_t group = 0; group < type.block_groups; group++) {
            UNROLL
            for (size_t word = 0; word < 8; word++)
                store_words(&target->codes[first + group][word][row],
                            unpack_codes(block, group, 4 * word, type));
            UNROLL
            for (size_t set = 0; set < type.sets; set++) {
                const factors own = unpack_factors(block, group, set, type);
                store_floats(&target->scales[first + group][set][row], own.scale);
                if (has_offsets(type.range))
                    store_floats(&target->offsets[first + group][set][row], own.offset);
            }
        }
        block.memory += type.block_bytes * GHAL_INTERLEAVED_ROWS;
    }
}

INLINE void unpack_panel(const ghal_cpu_product *product, size_t at, span_interleaver interleave,
                         integer_type type) {
    for (size_t first = 0; first < ghal_round_up(product->row_count, TILE_ROWS);
         first += GHAL_INTERLEAVED_ROWS) {
        const uint8_t *rows[GHAL_INTERLEAVED_ROWS];
        find_rows(product, first < product->row_count ? first : 0, rows);
        const uint8_t *span = fetch_span(product, rows, at, interleave);
        ROLLED
        for (size_t row = 0; row < GHAL_INTERLEAVED_ROWS; row += WIDTH)
            unpack_rows(product->workspace, first + row, (row_block){span, row}, type);
    }
}

/* Two vectors of rows, by some tokens. */
typedef struct tile {
    const panel *weights;
    size_t row, tokens;
    code_range range;
    size_t sets;
    const ghal_cpu_group *inputs[TILE_TOKENS]; /* each token's groups, from `first` */
    size_t first, count;
    float (*totals)[GHAL_CPU_PANEL_ROWS];
} tile;

/* Adds eight columns of a group, from `word` times four, to each chain. */
INLINE void add_columns(uints chains[TILE_TOKENS][2], const tile *at, size_t group, size_t word) {
    uints codes[2][2];
    UNROLL
    for (size_t i = 0; i < 4; i++) {
        codes[i / 2][i % 2] =
            load_words(&at->weights->codes[group][word + i % 2][at->row + i / 2 * WIDTH]);
        KEEP_IN_REGISTER(codes[i / 2][i % 2]);
    }
    UNROLL
    for (size_t token = 0; token < at->tokens; token++) {
        UNROLL
        for (size_t i = 0; i < 2; i++)
            chains[token][i] =
                add_to_chain(chains[token][i], codes[i],
                             at->inputs[token][group - at->first].codes + 4 * word, at->range);
    }
}

INLINE void add_products(factors sums[TILE_TOKENS][2], const tile *at, size_t group, size_t set) {
    uints chains[TILE_TOKENS][2];
    UNROLL
    for (size_t token = 0; token < at->tokens; token++)
        chains[token][0] = chains[token][1] = start_chain();
    UNROLL
    for (size_t word = 0; word < 8 / at->sets; word += 2)
        add_columns(chains, at, group, set * 4 + word);
    UNROLL
    for (size_t i = 0; i < 2; i++) {
        const floats scales = load_floats(&at->weights->scales[group][set][at->row + i * WIDTH]);
        UNROLL
        for (size_t token = 0; token < at->tokens; token++)
            sums[token][i].scale = add_scaled(sums[token][i].scale, chains[token][i], scales,
                                              &at->inputs[token][group - at->first], at->range);
    }
}

INLINE void add_set_offsets(factors sums[TILE_TOKENS][2], const tile *at, size_t group,
                            size_t set) {
    UNROLL
    for (size_t i = 0; i < 2; i++) {
        const floats offsets = load_floats(&at->weights->offsets[group][set][at->row + i * WIDTH]);
        UNROLL
        for (size_t token = 0; token < at->tokens; token++)
            sums[token][i].offset =
                add_offsets(sums[token][i].offset, offsets, &at->inputs[token][group - at->first],
                            at->sets, set);
    }
}

/* The offsets have a loop of their own, in which registers are free for their sums. */
INLINE void add_groups(const tile *at) {
    const size_t first = at->first, count = at->count;
    factors sums[TILE_TOKENS][2] = {0};
    ROLLED
    for (size_t group = first; group - first < count; group++) {
        UNROLL
        for (size_t set = 0; set < at->sets; set++)
            add_products(sums, at, group, set);
    }
    const size_t offset_sets = has_offsets(at->range) ? count * at->sets : 0;
    UNROLL
    for (size_t i = 0; i < offset_sets; i++)
        add_set_offsets(sums, at, first + i / at->sets, i % at->sets);
    UNROLL
    for (size_t i = 0; i < 2; i++) {
        const size_t row = at->row + i * WIDTH;
        const factors common = {load_floats(&at->weights->common_scales[row]),
                                load_floats(&at->weights->common_offsets[row])};
        UNROLL
        for (size_t token = 0; token < at->tokens; token++)
            add_to_totals(&at->totals[token][row], sums[token][i], common, at->range);
    }
}

INLINE const ghal_cpu_span *span_of(const ghal_cpu_product *product, size_t token, size_t span) {
    return (const ghal_cpu_span *)product->inputs[token] + span * product->span_stride;
}

/* Tokens differ in which groups are refined. Eight share a loop, as its end is hard to predict. */
INLINE void add_panel_remainders(const ghal_cpu_product *product, size_t span, size_t first,
                                 code_range range, size_t sets) {
    uint64_t left = 0;
    const ghal_cpu_group *next[8];
    for (size_t i = 0; i < ghal_min(8, product->token_count - first); i++) {
        const ghal_cpu_span *input = span_of(product, first + i, span);
        left |= (uint64_t)input->refined << 8 * i;
        next[i] = input->remainders;
    }
    tile at = {
        .weights = product->workspace, .tokens = 1, .range = range, .sets = sets, .count = 1};
    for (const size_t rows = product->row_count; left; left &= left - 1) {
        const size_t bit = (size_t)__builtin_ctzll(left);
        at.inputs[0] = next[bit / 8]++;
        at.first = bit % 8;
        at.totals = product->sums + first + bit / 8;
        UNROLL
        for (at.row = 0; at.row < GHAL_CPU_PANEL_ROWS; at.row += TILE_ROWS)
            if (at.row < rows)
                add_groups(&at);
    }
}

/* Rows' shares of the span after `span`, which may be the next panel's first. */
INLINE void prefetch_rows(const ghal_cpu_product *product, size_t span, size_t bytes, size_t first,
                          size_t count) {
    const size_t row_size = product->row_size, next = (span + 1) * bytes;
    const size_t at = next < row_size ? next : 0;
    const size_t skipped = next < row_size ? 0 : GHAL_CPU_PANEL_ROWS * row_size;
    for (size_t row = first; row < ghal_min(first + count, GHAL_CPU_PANEL_ROWS); row++) {
        const size_t within = row % GHAL_INTERLEAVED_ROWS;
        const size_t offset = product->interleaved ? (row - within) * row_size +
                                                         at * GHAL_INTERLEAVED_ROWS + within * bytes
                                                   : row * row_size + at + 63;
        for (size_t line = 0; line < bytes; line += 64)
            prefetch_to_l2(product->rows, skipped + offset + line);
    }
}

/* Each tile asks for a few of the next weights, so that they arrive while it multiplies. */
INLINE void multiply_panel(const ghal_cpu_product *product, size_t span, size_t bytes,
                           code_range range, size_t sets) {
    const size_t share =
        ghal_divide_up(GHAL_CPU_PANEL_ROWS, ghal_divide_up(product->token_count, TILE_TOKENS));
    for (size_t token = 0; token < product->token_count; token += TILE_TOKENS) {
        tile at = {.weights = product->workspace,
                   .tokens = TILE_TOKENS,
                   .range = range,
                   .sets = sets,
                   .count = 8,
                   .totals = product->sums + token};
        UNROLL
        for (size_t i = 0; i < TILE_TOKENS; i++) {
            const ghal_cpu_span *input =
                span_of(product, ghal_min(token + i, product->token_count - 1), span);
            at.inputs[i] = input->groups;
            prefetch((const uint8_t *)input->remainders, 0, 128);
        }
        prefetch_rows(product, span, bytes, token / TILE_TOKENS * share, share);
        for (; at.row < product->row_count; at.row += TILE_ROWS)
            add_groups(&at);
        if (token % 8 == TILE_TOKENS || token + TILE_TOKENS >= product->token_count)
            add_panel_remainders(product, span, token - token % 8, range, sets);
    }
}

/* Not inlined, so that types of the same kind share their code. */
__attribute__((noinline)) static void multiply_any_panel(const ghal_cpu_product *product,
                                                         size_t span, size_t bytes,
                                                         code_range range, size_t sets) {
#ifdef HAS_DOTS
    range = has_offsets(range) ? CODES_TO_15 : CODES_SIGNED;
#endif
    if (range == CODES_TO_15)
        sets == 1 ? multiply_panel(product, span, bytes, CODES_TO_15, 1)
                  : multiply_panel(product, span, bytes, CODES_TO_15, 2);
    else if (range == CODES_TO_63)
        sets == 1 ? multiply_panel(product, span, bytes, CODES_TO_63, 1)
                  : multiply_panel(product, span, bytes, CODES_TO_63, 2);
    else
        multiply_panel(product, span, bytes, CODES_SIGNED, 1);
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
        multiply_any_panel(product, span, span_bytes(type), type.range, type.sets);
    }
}

#define TYPE_FUNCTIONS(NAME, name)                                                       \
    _Static_assert(8 / NAME##_GROUPS * NAME##_BYTES <= 8 * 36, "a span fits the panel"); \
    __attribute__((noinline)) static void interleave_##name(                             \
        const uint8_t *const rows[GHAL_INTERLEAVED_ROWS], size_t at, size_t row_size,    \
        uint8_t *restrict interleaved) {                                                 \
        interleave_span(rows, at, row_size, interleaved, type_##name());                 \
    }                                                                                    \
    static void multiply_##name(const ghal_cpu_product *product) {                       \
        multiply_integers(product, interleave_##name, type_##name());                    \
    }
UNPACKED_TYPES(TYPE_FUNCTIONS)

static ghal_cpu_multiply find_integer_product(gpuhal_type type) {
#define MULTIPLY_ENTRY(NAME, name) [GPUHAL_TYPE_##NAME] = multiply_##name,
    static const ghal_cpu_multiply functions[] = {UNPACKED_TYPES(MULTIPLY_ENTRY)};
    return (size_t)type < GHAL_COUNT(functions) ? functions[type] : NULL;
}

#endif
