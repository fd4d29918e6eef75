/* Finding room in blocks of memory in constant time. A block's spans are linked in order, each owns
 * the gap that follows it, and gaps are filed by size. Nothing here allocates. */
#ifndef GHAL_VULKAN_GAPS_H
#define GHAL_VULKAN_GAPS_H

#include <gpuhal/base.h>

enum {
    VULKAN_SPAN_UNIT = 256, /* whole cache lines, for wide loads */
    VULKAN_GAP_CLASSES = 72 /* four for each power of two, up to 64 MiB */
};

typedef struct vulkan_span {
    struct vulkan_block *block;
    uint64_t offset;
    uint64_t size;
    uint64_t gap;
    struct vulkan_span *before;
    struct vulkan_span *after;
    struct vulkan_span *next_in_class;
    struct vulkan_span **class_link; /* NULL without a gap */
} vulkan_span;

/* Those of every block of one kind of memory. It starts zeroed. */
typedef struct vulkan_gaps {
    vulkan_span *classes[VULKAN_GAP_CLASSES];
} vulkan_gaps;

/* A block starts with an empty span, whose gap is at first all of it. Zero withdraws the block. */
void ghal_vulkan_set_gap(vulkan_gaps *gaps, vulkan_span *span, uint64_t gap);

/* False if it finds no room. */
bool ghal_vulkan_take_span(vulkan_gaps *gaps, uint64_t size, uint64_t alignment, vulkan_span *span);
void ghal_vulkan_return_span(vulkan_gaps *gaps, vulkan_span *span);

#endif
