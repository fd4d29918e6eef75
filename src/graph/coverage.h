/* Which bytes of a temporary have been written. Past a few ranges it fills in the narrowest gap, so
 * it may claim too much but never too little. */
#ifndef GHAL_COVERAGE_H
#define GHAL_COVERAGE_H

#include <stdbool.h>
#include <stdint.h>

enum { GHAL_COVERAGE_RANGES = 8 };

typedef struct ghal_coverage {
    uint32_t count;
    struct {
        uint64_t start, end;
    } ranges[GHAL_COVERAGE_RANGES + 1]; /* in order, and apart */
} ghal_coverage;

void ghal_coverage_add(ghal_coverage *coverage, uint64_t offset, uint64_t size);
bool ghal_covers_all(const ghal_coverage *coverage, uint64_t offset, uint64_t size);
bool ghal_covers_any(const ghal_coverage *coverage, uint64_t offset, uint64_t size);

#endif
