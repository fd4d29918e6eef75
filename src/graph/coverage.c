#include "graph/coverage.h"

#include "platform/numbers.h"

#include <string.h>

static void join_with_next(ghal_coverage *c, uint32_t i) {
    c->ranges[i].end = ghal_max(c->ranges[i].end, c->ranges[i + 1].end);
    c->count--;
    memmove(c->ranges + i + 1, c->ranges + i + 2, (c->count - i - 1) * sizeof *c->ranges);
}

static uint64_t gap_after(const ghal_coverage *c, uint32_t i) {
    return c->ranges[i + 1].start - ghal_min(c->ranges[i].end, c->ranges[i + 1].start);
}

void ghal_coverage_add(ghal_coverage *coverage, uint64_t offset, uint64_t size) {
    if (!size)
        return;
    uint32_t at = coverage->count++;
    for (; at > 0 && coverage->ranges[at - 1].start > offset; at--)
        coverage->ranges[at] = coverage->ranges[at - 1];
    coverage->ranges[at].start = offset;
    coverage->ranges[at].end = offset + size;
    while (coverage->count > 1) {
        uint32_t narrowest = 0;
        for (uint32_t i = 1; i + 1 < coverage->count; i++)
            if (gap_after(coverage, i) < gap_after(coverage, narrowest))
                narrowest = i;
        if (gap_after(coverage, narrowest) && coverage->count <= GHAL_COVERAGE_RANGES)
            return;
        join_with_next(coverage, narrowest);
    }
}

bool ghal_covers_all(const ghal_coverage *coverage, uint64_t offset, uint64_t size) {
    for (uint32_t i = 0; i < coverage->count; i++)
        if (coverage->ranges[i].start <= offset && offset + size <= coverage->ranges[i].end)
            return true;
    return !size;
}

bool ghal_covers_any(const ghal_coverage *coverage, uint64_t offset, uint64_t size) {
    for (uint32_t i = 0; i < coverage->count; i++)
        if (coverage->ranges[i].start < offset + size && offset < coverage->ranges[i].end)
            return true;
    return false;
}
