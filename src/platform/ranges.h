/* Arithmetic on the ranges of memory that commands and buffers name. */
#ifndef GHAL_RANGES_H
#define GHAL_RANGES_H

#include <gpuhal/backend.h>

#include "platform/numbers.h"

static inline bool ghal_overlap(uint64_t a, uint64_t a_size, uint64_t b, uint64_t b_size) {
    return a < b + b_size && b < a + a_size;
}

/* Up to `most` bytes of the range, from `offset` within it. */
static inline gpuhal_range ghal_part_of(gpuhal_range range, uint64_t offset, uint64_t most) {
    range.offset += offset;
    range.size = ghal_min(range.size - offset, most);
    return range;
}

/* The whole pages that some host memory lies in, which is what drivers wrap. */
typedef struct ghal_page_span {
    void *start;
    uint64_t size;
    uint64_t lead; /* how far in the memory starts */
} ghal_page_span;

static inline ghal_page_span ghal_pages_around(void *memory, uint64_t size, uint64_t page) {
    uint64_t lead = (uintptr_t)memory % page;
    return (ghal_page_span){(void *)(uintptr_t)((uintptr_t)memory - lead),
                            ghal_round_up(lead + size, page), lead};
}

typedef struct ghal_transfer_ends {
    void *target;
    const void *source; /* NULL for a fill */
} ghal_transfer_ends;

/* For a device whose buffers have addresses: those of any command but a dispatch, given the
 * addresses of its first range and its last. */
static inline ghal_transfer_ends ghal_ends_of(const gpuhal_command *command, void *first,
                                              void *last) {
    switch (command->kind) {
    case GPUHAL_COMMAND_COPY:
        return (ghal_transfer_ends){first, last};
    case GPUHAL_COMMAND_WRITE:
        return (ghal_transfer_ends){first, command->host};
    case GPUHAL_COMMAND_READ:
        return (ghal_transfer_ends){command->host, first};
    default:
        return (ghal_transfer_ends){first, NULL};
    }
}

#endif
