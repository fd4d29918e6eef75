/* The CPU's optimal layout: the file's bytes, with each 16 rows interleaved into a row group so
 * that a vector's elements are rows. Thread-safe, and allocates nothing.
 *
 * A block is cut into fields: 32-bit words, and one short field if its size leaves bytes over. The
 * field of `size` bytes at `offset` in row r of a row group is at offset * 16 + r * size in the row
 * group. */
#ifndef GHAL_INTERLEAVED_H
#define GHAL_INTERLEAVED_H

#include <gpuhal/types.h>

enum { GHAL_INTERLEAVED_ROWS = 16, GHAL_MAX_INTERLEAVED_BLOCK_BYTES = 256 };

/* The short field is a scale, which all but two types keep first. */
static inline size_t ghal_short_field_at(gpuhal_type type, size_t block_bytes) {
    return type == GPUHAL_TYPE_Q3_K || type == GPUHAL_TYPE_Q6_K ? block_bytes / 4 * 4 : 0;
}

static inline size_t ghal_first_word_at(gpuhal_type type, size_t block_bytes) {
    return ghal_short_field_at(type, block_bytes) ? 0 : block_bytes % 4;
}

/* Whether this CPU multiplies faster by such matrices interleaved. */
bool ghal_interleaving_suits(gpuhal_type type, uint64_t columns, uint64_t rows);

typedef struct ghal_interleaved {
    gpuhal_type type;
    uint64_t row_size;
    uint8_t *memory;
} ghal_interleaved;

/* Each moves `size` bytes from `offset` in the file's form. A write is of whole blocks. */
void ghal_interleaved_write(const ghal_interleaved *matrix, const void *source, uint64_t offset,
                            uint64_t size);
void ghal_interleaved_read(const ghal_interleaved *matrix, void *target, uint64_t offset,
                           uint64_t size);

#endif
