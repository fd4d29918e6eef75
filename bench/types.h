/* The types of weights that a benchmark goes through. */
#ifndef BENCH_TYPES_H
#define BENCH_TYPES_H

#include "bench.h"

#define TYPE_ID(NAME, ...) GPUHAL_TYPE_##NAME,

typedef struct type_list {
    size_t count;
    gpuhal_type items[CLI_COUNT(((gpuhal_type[]){GPUHAL_WEIGHT_TYPES(TYPE_ID)}))];
} type_list;

extern const type_list all_types;

/* Names with commas between, or "all". Wrong usage ends the program. */
type_list types_parse(const char *usage, const char *names);

#endif
