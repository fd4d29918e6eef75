#include "backends/vulkan/gaps.h"

#include "platform/numbers.h"

/* By the leading three bits of the count of units. */
static uint64_t class_of(uint64_t size) {
    uint64_t units = size / VULKAN_SPAN_UNIT;
    uint64_t shift = 0;
    while (units >> shift >= 8)
        shift++;
    return ghal_min(4 * shift + (units >> shift), VULKAN_GAP_CLASSES - 1);
}

void ghal_vulkan_set_gap(vulkan_gaps *gaps, vulkan_span *span, uint64_t gap) {
    if (span->class_link) {
        *span->class_link = span->next_in_class;
        if (span->next_in_class)
            span->next_in_class->class_link = span->class_link;
    }
    span->gap = gap;
    span->class_link = gap ? &gaps->classes[class_of(gap)] : NULL;
    if (!gap)
        return;
    span->next_in_class = *span->class_link;
    if (span->next_in_class)
        span->next_in_class->class_link = &span->next_in_class;
    *span->class_link = span;
}

static bool take_after(vulkan_gaps *gaps, vulkan_span *before, uint64_t size, uint64_t alignment,
                       vulkan_span *span) {
    uint64_t start = before->offset + before->size;
    uint64_t padding = ghal_round_up(start, alignment) - start;
    if (!ghal_fits(padding, size, before->gap))
        return false;
    *span = (vulkan_span){before->block, start + padding, size, 0, before, before->after};
    if (span->after)
        span->after->before = span;
    before->after = span;
    ghal_vulkan_set_gap(gaps, span, before->gap - padding - size);
    ghal_vulkan_set_gap(gaps, before, padding);
    return true;
}

/* Only each class's newest gap is tried, from the smallest class that may do. */
bool ghal_vulkan_take_span(vulkan_gaps *gaps, uint64_t size, uint64_t alignment,
                           vulkan_span *span) {
    size = ghal_round_up(size, VULKAN_SPAN_UNIT);
    for (uint64_t i = class_of(size); i < VULKAN_GAP_CLASSES; i++)
        if (gaps->classes[i] && take_after(gaps, gaps->classes[i], size, alignment, span))
            return true;
    return false;
}

void ghal_vulkan_return_span(vulkan_gaps *gaps, vulkan_span *span) {
    vulkan_span *before = span->before;
    uint64_t joined = before->gap + span->size + span->gap;
    ghal_vulkan_set_gap(gaps, span, 0);
    ghal_vulkan_set_gap(gaps, before, joined);
    before->after = span->after;
    if (span->after)
        span->after->before = before;
}
