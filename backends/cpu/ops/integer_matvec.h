/* Quantised weights by one token's 8-bit input, a row group at a time. Rows in the file's layout
 * are interleaved on the way, a span at a time, in the L1 cache. */
#ifndef GHAL_CPU_INTEGER_MATVEC_H
#define GHAL_CPU_INTEGER_MATVEC_H

#include "backends/cpu/ops/loops.h"
#include "backends/cpu/ops/unpack.h"
#include "platform/numbers.h"

enum { ACROSS = VECTOR_BYTES < 64 ? 2 : 1 }; /* vectors of rows that share each input's load */

enum { MOST_STREAMS = GHAL_CPU_MATVEC_ROWS / GHAL_INTERLEAVED_ROWS };

typedef void (*span_interleaver)(const uint8_t *const rows[GHAL_INTERLEAVED_ROWS], size_t at,
                                 size_t row_size, uint8_t *restrict interleaved);

INLINE void interleave_block(const uint8_t *const rows[WIDTH], size_t at, row_block block,
                             size_t ahead, size_t spacing, integer_type type) {
    const size_t first = ghal_first_word_at(type.id, type.block_bytes);
    const size_t end = first + type.block_bytes / 4 * 4, short_size = type.block_bytes % 4;
    UNROLL
    for (size_t next = first; next < end; next += 16) {
        const size_t offset = ghal_min(next, end - 16);
        prefetch(rows[0], ahead + offset * WIDTH / 4, WIDTH * 16 / 4);
        prefetch(rows[0], ahead + spacing + offset * WIDTH / 4, WIDTH * 16 / 4);
        uints four[4];
        UNROLL
        for (size_t i = 0; i < 4; i++)
            four[i] = load_quarters(rows + i, at + offset);
        transpose_words(four);
        UNROLL
        for (size_t i = 0; i < 4; i++)
            store_words((uint8_t *)field_at(block, offset + 4 * i, 4), four[i]);
    }
    const size_t short_at = ghal_short_field_at(type.id, type.block_bytes);
    if (short_size == 0)
        return;
    UNROLL
    for (size_t i = 0; i < WIDTH; i++)
        memcpy((uint8_t *)field_at(block, short_at, short_size) + i * short_size,
               rows[i] + at + short_at, short_size);
}

/* Also prefetches its share of the first half of the next row group, in two streams. */
INLINE void interleave_span(const uint8_t *const rows[GHAL_INTERLEAVED_ROWS], size_t at,
                            size_t row_size, uint8_t *restrict interleaved, integer_type type) {
    ROLLED
    for (size_t row = 0; row < GHAL_INTERLEAVED_ROWS; row += WIDTH) {
        const uint8_t *own[WIDTH];
        memcpy(own, rows + row, sizeof own);
        const size_t ahead =
            (GHAL_INTERLEAVED_ROWS - row) * row_size + at * 4 + row * span_bytes(type) / 4;
        ROLLED
        for (size_t offset = 0; offset < span_bytes(type); offset += type.block_bytes)
            interleave_block(own, at + offset,
                             (row_block){interleaved + offset * GHAL_INTERLEAVED_ROWS, row},
                             ahead + offset * WIDTH / 4, 4 * row_size, type);
    }
}

/* Past the product's last row, that one is repeated. */
INLINE void find_rows(const ghal_cpu_product *product, size_t first,
                      const uint8_t *rows[GHAL_INTERLEAVED_ROWS]) {
    for (size_t i = 0; i < (product->interleaved ? 1 : GHAL_INTERLEAVED_ROWS); i++)
        rows[i] = product->rows + ghal_min(first + i, product->row_count - 1) * product->row_size;
}

/* The row group's span that starts `at` bytes into each row. */
INLINE const uint8_t *fetch_span(const ghal_cpu_product *product,
                                 const uint8_t *const rows[GHAL_INTERLEAVED_ROWS], size_t at,
                                 span_interleaver interleave) {
    if (product->interleaved)
        return rows[0] + at * GHAL_INTERLEAVED_ROWS;
    interleave(rows, at, product->row_size, product->workspace);
    return product->workspace;
}

/* These three are all of a product's float arithmetic. The tiled matmul takes the same steps in the
 * same order, so that a token's result does not depend on its batch. */
INLINE floats add_scaled(floats sum, uints chain, floats scales, const ghal_cpu_group *input,
                         code_range range) {
    return sum + end_chain(chain, scales, range) * input->scale;
}

INLINE floats add_offsets(floats sum, floats offsets, const ghal_cpu_group *input, size_t sets,
                          size_t set) {
    return sum + offsets * (sets == 2 ? input->half_sums[set] : input->sum);
}

INLINE void add_to_totals(float *totals, factors sums, factors common, code_range range) {
    floats sum = sums.scale * common.scale;
    KEEP_IN_REGISTER(sum); /* so that it is the other product that is fused */
    if (has_offsets(range))
        sum += sums.offset * common.offset;
    store_floats(totals, load_floats(totals) + sum);
}

/* Bytes to prefetch during a group's products. */
typedef struct group_share {
    const uint8_t *rows;
    size_t at, size;
} group_share;

/* A line or two for each product, since a burst stalls the loads that follow it. */
INLINE void prefetch_part(group_share ahead, size_t part, size_t parts) {
    const size_t lines = ghal_divide_up(ahead.size, 64);
    const size_t end = ghal_divide_up((part + 1) * lines, parts);
    UNROLL
    for (size_t line = ghal_divide_up(part * lines, parts); line < end; line++)
        prefetch_in_order(ahead.rows, ahead.at + 64 * line);
}

/* Adds one set of the block's group number `group`. */
INLINE void add_set(factors sums[ACROSS], row_block block, size_t group, size_t set,
                    const ghal_cpu_group *input, group_share ahead, integer_type type) {
    const uint8_t *memory = block.memory;
    LOAD_AFRESH(memory);
    uints chains[ACROSS];
    UNROLL
    for (size_t i = 0; i < ACROSS; i++)
        chains[i] = start_chain();
    const size_t columns = 32 / type.sets;
    UNROLL
    for (size_t step = 0; step < columns; step += 8) {
        const size_t at = set * 16 + step;
        UNROLL
        for (size_t i = 0; i < ACROSS; i++) {
            prefetch_part(ahead, at / 8 * ACROSS + i, (size_t)4 * ACROSS);
            const row_block own = {memory, block.row + i * WIDTH};
            const uints codes[2] = {unpack_codes(own, group, at, type),
                                    unpack_codes(own, group, at + 4, type)};
            chains[i] = add_to_chain(chains[i], codes, input->codes + at, type.range);
        }
    }
    UNROLL
    for (size_t i = 0; i < ACROSS; i++) {
        const factors own =
            unpack_factors((row_block){block.memory, block.row + i * WIDTH}, group, set, type);
        sums[i].scale = add_scaled(sums[i].scale, chains[i], own.scale, input, type.range);
        KEEP_IN_REGISTER(sums[i].scale);
        if (has_offsets(type.range)) {
            sums[i].offset = add_offsets(sums[i].offset, own.offset, input, type.sets, set);
            KEEP_IN_REGISTER(sums[i].offset);
        }
    }
}

INLINE void finish_rows(float *totals, const factors sums[ACROSS], row_block span,
                        integer_type type) {
    UNROLL
    for (size_t i = 0; i < ACROSS; i++, span.row += WIDTH)
        add_to_totals(totals + span.row, sums[i], unpack_common(span, type), type.range);
}

INLINE void add_remainders(float *totals, row_block span, const ghal_cpu_span *input,
                           integer_type type) {
    const ghal_cpu_group *remainder = input->remainders;
    for (unsigned left = input->refined; left; left &= left - 1, remainder++) {
        const size_t group = (size_t)__builtin_ctz(left);
        const row_block block = {span.memory + group / type.block_groups * type.block_bytes *
                                                   GHAL_INTERLEAVED_ROWS,
                                 span.row};
        factors sums[ACROSS] = {0};
        UNROLL
        for (size_t set = 0; set < type.sets; set++)
            add_set(sums, block, group % type.block_groups, set, remainder, (group_share){0}, type);
        finish_rows(totals, sums, span, type);
    }
}

/* Weights are prefetched as fast as they are read, a group's share at a time from each of a few
 * streams in turn: one core gets a third more of the memory's bandwidth than from one stream. */
typedef struct lookahead {
    size_t cursor, step; /* from the product's rows; each add_span takes a step */
    size_t shares[8];    /* where each group's starts, from the cursor */
} lookahead;

INLINE size_t share_of(integer_type type) {
    return span_bytes(type) * ACROSS * WIDTH / 8;
}

INLINE lookahead look_along(size_t streams, size_t spacing, size_t share) {
    lookahead ahead = {.step = 8 / streams * share};
    ROLLED
    for (size_t group = 0; group < 8; group++)
        ahead.shares[group] =
            group < streams ? group * spacing : ahead.shares[group - streams] + share;
    return ahead;
}

INLINE void add_span(float *totals, row_block span, const ghal_cpu_span *input, const uint8_t *rows,
                     lookahead *ahead, integer_type type) {
    factors sums[ACROSS] = {0};
    row_block block = span;
    ROLLED
    for (size_t first = 0; first < 8; first += type.block_groups) {
        UNROLL
        for (size_t group = 0; group < type.block_groups; group++) {
            const group_share next = {rows, ahead->cursor + ahead->shares[first + group],
                                      share_of(type)};
            UNROLL
            for (size_t set = 0; set < type.sets; set++)
                add_set(sums, block, group, set, &input->groups[first + group], next, type);
        }
        block.memory += type.block_bytes * GHAL_INTERLEAVED_ROWS;
    }
    ahead->cursor += ahead->step;
    finish_rows(totals, sums, span, type);
    add_remainders(totals, span, input, type);
}

/* Adds to the token's sums for `count` row groups: 1, 2 or 4. Groups in memory are read abreast,
 * each a stream. Rows in the file's layout come one row group at a time, and the streams are the
 * next's quarters.
 */
INLINE void multiply_row_groups(const ghal_cpu_product *product, uint32_t token, size_t first,
                                size_t count, span_interleaver interleave, integer_type type) {
    const size_t row_size = product->row_size, rows_size = GHAL_INTERLEAVED_ROWS * row_size;
    lookahead ahead = product->interleaved ? look_along(count, rows_size, share_of(type))
                                           : look_along(2, rows_size / 4, share_of(type) / 2);
    ahead.cursor = rows_size + rows_size / 2;
    const uint8_t *rows[GHAL_INTERLEAVED_ROWS];
    find_rows(product, first, rows);
    const ghal_cpu_span *input = product->inputs[token];
    float *totals = ghal_cpu_sums_of(product->sums, token) + first;
    for (size_t end = 0, span = 0; end < row_size; span += product->span_stride) {
        end = ghal_min(end + span_bytes(type), row_size);
        if (product->interleaved)
            ahead.cursor = end < row_size ? end * GHAL_INTERLEAVED_ROWS : count * rows_size;
        const uint8_t *memory = fetch_span(product, rows, end - span_bytes(type), interleave);
        ROLLED
        for (size_t row = 0; row < count * GHAL_INTERLEAVED_ROWS; row += (size_t)ACROSS * WIDTH) {
            const row_block block = {memory + row / GHAL_INTERLEAVED_ROWS * rows_size,
                                     row % GHAL_INTERLEAVED_ROWS};
            add_span(totals + row - block.row, block, input + span, rows[0], &ahead, type);
        }
    }
}

INLINE void multiply_token(const ghal_cpu_product *product, uint32_t token,
                           span_interleaver interleave, integer_type type) {
    size_t count = product->interleaved ? MOST_STREAMS : 1;
    for (size_t first = 0; first < product->row_count; first += count * GHAL_INTERLEAVED_ROWS) {
        while (count > 1 && first + count * GHAL_INTERLEAVED_ROWS > product->row_count)
            count /= 2;
        multiply_row_groups(product, token, first, count, interleave, type);
    }
}

#endif
