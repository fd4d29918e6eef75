/* The body of the tiled matmuls, for GPUs. A workgroup multiplies STAGED_ROWS rows by a tile of
 * tokens, staging both a few columns at a time, and each thread keeps SIDE by SIDE sums. A kernel
 * defines SIDE, and whether it is GROUPED: whether `ids` holds the tiles of group_tokens. If not,
 * each of the output's slots gets the sums of one split of the columns. */
#ifndef GPUHAL_OPS_MATMUL_TILES_H
#define GPUHAL_OPS_MATMUL_TILES_H

#include "fusions.h"

#define ACROSS (STAGED_ROWS / SIDE)                    /* threads along the rows */
#define TILE_TOKENS (PORTABLE_THREADS / ACROSS * SIDE) /* 128 or 32 */
#define DEPTH (PORTABLE_THREADS / SIDE)                /* columns a step */
#define FETCHES (TILE_TOKENS / SIDE)                   /* inputs a thread a step */

/* The padding spreads the stores over the banks, and keeps runs of four aligned. A weight's column
 * is number `k` of an `eight`. */
#define WEIGHT_PLACE(eight, k, r) ((eight) * (8u * STAGED_ROWS + 16u) + (k)*STAGED_ROWS + (r))
#define INPUT_PLACE(k, t) (DEPTH * (STAGED_ROWS + 4u) + (k) * (TILE_TOKENS + 4u) + (t))
#define STAGED_SUM(line, r) shared_floats[(line) * (STAGED_ROWS + 4u) + (r)]
#define STAGED_FLOATS (DEPTH * (STAGED_ROWS + TILE_TOKENS + 8u))

/* Each four threads are a square, with two runs of rows and two of tokens, since shared memory
 * serves two neighbours at once where they read the same run. */
#define TOKEN_THREAD (THREAD / (2u * ACROSS) * 2u + THREAD % 2u)
#define OWN_ROW(i) (THREAD / 2u % ACROSS * 4u + (i) / 4u * (ACROSS * 4u) + (i) % 4u)
#define OWN_TOKEN(j) (TOKEN_THREAD * SIDE + (j))
#define FETCHED_TOKEN(j) (THREAD / DEPTH * FETCHES + (j))

/* The tile's t-th pair of token and slot, as token * slots + slot. */
#define PAIR_OF(t) (GROUPED ? read_u32(ids, record + GROUP_HEADER + (t)) : tile * TILE_TOKENS + (t))
#define SLOTS (GROUPED ? args.slots : 1u)
#define SPLITS (GROUPED ? 1u : args.slots)
/* Where a thread's j-th input starts. Wide tiles have no registers to keep these in. */
#define FETCHED_PAIR(j) PAIR_OF(min_u32(FETCHED_TOKEN(j), count - 1u))
#define INPUT_AT(j) INDEX(input, FETCHED_PAIR(j) % SLOTS, FETCHED_PAIR(j) / SLOTS)
/* Each row is written by its segment's launch, and an unknown expert's by the first. */
#define SEGMENT_ROW(row) (expert * args.rows + (row)-args.first_row)
#define WRITES_ROW(row) \
    ((row) < args.rows && (known ? SEGMENT_ROW(row) < args.row_count : args.first_row == 0u))

#define LOCATE_TILE                                                                             \
    u32 row_tiles = divide_up(args.group_rows, STAGED_ROWS);                                    \
    u32 top = GROUP % row_tiles * STAGED_ROWS + (GROUPED ? 0u : args.first_row);                \
    u32 tile = GROUP / row_tiles / SPLITS;                                                      \
    u32 split = GROUP / row_tiles % SPLITS;                                                     \
    u32 share = divide_up(args.columns, SPLITS * DEPTH) * DEPTH;                                \
    u32 end = min_u32((split + 1u) * share, args.columns);                                      \
    u32 record = args.ids_at + tile * GROUP_WORDS;                                              \
    u32 expert = 0u;                                                                            \
    u32 count = min_u32(TILE_TOKENS, args.tokens - tile * TILE_TOKENS);                         \
    if (GROUPED) {                                                                              \
        expert = group_uniform(read_u32(ids, record));                                          \
        count = group_uniform(read_u32(ids, record + 1u));                                      \
    }                                                                                           \
    bool known = expert < args.experts;                                                         \
    bool decodes = known && WRITES_ROW(top + THREAD / 2u);                                      \
    u32 from = expert * args.rows + top;                                                        \
    bool multiplies =                                                                           \
        known && from < args.first_row + args.row_count && from + STAGED_ROWS > args.first_row; \
    if (count == 0u)                                                                            \
    return

/* The inputs are asked for first, so that they arrive while the weights are decoded. Columns past
 * the end repeat the last, which keeps branches from between the loads. */
#define STAGE_COLUMNS(first)                                                                      \
    float fetched[FETCHES];                                                                       \
    float decoded[DEPTH / 2u];                                                                    \
    u32 own_column = min_u32((first) + THREAD % DEPTH, args.columns - 1u);                        \
    UP_TO (j, FETCHES)                                                                            \
        fetched[j] = read_f32(input, (GROUPED ? inputs_at[j] : INPUT_AT(j)) + own_column);        \
    UP_TO (run, DEPTH / 16u) {                                                                    \
        float weights[8];                                                                         \
        UP_TO (i, 8u)                                                                             \
            weights[i] = 0.0f;                                                                    \
        u32 column = (first) + run * 16u + THREAD % 2u * 8u;                                      \
        if (decodes) {                                                                            \
            DECODE_COLUMNS(row_at, column, weights)                                               \
        }                                                                                         \
        UP_TO (i, 8u)                                                                             \
            decoded[run * 8u + i] = weights[i];                                                   \
    }                                                                                             \
    group_barrier();                                                                              \
    UP_TO (i, DEPTH / 2u)                                                                         \
        shared_floats[WEIGHT_PLACE(i / 8u * 2u + THREAD % 2u, i % 8u, THREAD / 2u)] = decoded[i]; \
    UP_TO (j, FETCHES)                                                                            \
        shared_floats[INPUT_PLACE(THREAD % DEPTH, FETCHED_TOKEN(j))] =                            \
            PICK((first) + THREAD % DEPTH < args.columns, fetched[j], 0.0f);                      \
    group_barrier()

/* The sums are taken back and forth, so that each product shares a factor with the one before, and
 * needs one register fewer to be read. */
#define TO_AND_FRO(i) ((i) ^ (i) / SIDE % 2u * (SIDE - 1u))
#define ADD_PRODUCTS(eight, k)                                                                \
    {                                                                                         \
        float down[SIDE];                                                                     \
        float along[SIDE];                                                                    \
        UP_TO (i, SIDE / 4u) {                                                                \
            READ_SHARED_FOUR(down, 4u * i, WEIGHT_PLACE(eight, k, OWN_ROW(4u * i)))           \
            READ_SHARED_FOUR(along, 4u * i, INPUT_PLACE((eight)*8u + (k), OWN_TOKEN(4u * i))) \
        }                                                                                     \
        UP_TO (i, SIDE * SIDE)                                                                \
            sums[TO_AND_FRO(i)] += down[TO_AND_FRO(i) % SIDE] * along[i / SIDE];              \
    }

/* One of each thread's tokens at a time goes through shared memory, so that rows are written in
 * order. The sums move down, since an index that is not a constant would take them from registers.
 */
#define WRITE_TOKENS(j)                                                                      \
    group_barrier();                                                                         \
    UP_TO (i, SIDE)                                                                          \
        STAGED_SUM(TOKEN_THREAD, OWN_ROW(i)) = sums[i];                                      \
    UP_TO (i, (SIDE - 1u) * SIDE)                                                            \
        sums[i] = sums[i + SIDE];                                                            \
    group_barrier();                                                                         \
    EACH (place, 0u, PORTABLE_THREADS * SIDE) {                                              \
        u32 row = top + place % STAGED_ROWS;                                                 \
        u32 t = place / STAGED_ROWS * SIDE + (j);                                            \
        if (t < count && WRITES_ROW(row)) {                                                  \
            u32 pair = PAIR_OF(t);                                                           \
            u32 slot = pair % SLOTS + split;                                                 \
            float value = STAGED_SUM(place / STAGED_ROWS, place % STAGED_ROWS) * args.scale; \
            FINISH_PRODUCT(value, pair / SLOTS)                                              \
        }                                                                                    \
    }

#define MULTIPLY_TILE                                                                     \
    LOCATE_TILE;                                                                          \
    byte_offset row_at =                                                                  \
        args.source_at + to_byte_offset(SEGMENT_ROW(top + THREAD / 2u)) * args.row_bytes; \
    u32 inputs_at[FETCHES];                                                               \
    UP_TO (j, FETCHES)                                                                    \
        inputs_at[j] = INPUT_AT(j);                                                       \
    float sums[SIDE * SIDE];                                                              \
    UP_TO (i, SIDE * SIDE)                                                                \
        sums[i] = 0.0f;                                                                   \
    for (u32 first = split * share; multiplies && first < end; first += DEPTH) {          \
        STAGE_COLUMNS(first);                                                             \
        for (u32 eight = 0u; OWN_TOKEN(0u) < count && eight < DEPTH / 8u; eight++)        \
            UP_TO (k, 8u)                                                                 \
                ADD_PRODUCTS(eight, k)                                                    \
    }                                                                                     \
    for (u32 j = 0u; j < SIDE; j++) {                                                     \
        WRITE_TOKENS(j)                                                                   \
    }

#endif
