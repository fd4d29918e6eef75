/* The kernel benchmarks' options. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include "bench.h"

typedef struct session_options {
    const char *device;
    uint32_t threads;
    uint32_t repeats;
    uint64_t rotate; /* the bytes of weights or cache that a timed list goes through */
    bool json;
} session_options;

#define SESSION_DEFAULTS \
    { .repeats = 9, .rotate = UINT64_C(1) << 30 }

/* Entries for a cli_option table. */
#define SESSION_THREADS_OPTION(options) \
    { "--threads", "N", "threads for CPU kernels", .number = &(options).threads }
#define SESSION_REPEATS_OPTION(options) \
    { "--repeats", "N", "timed runs after the warm-up; default: 9", .number = &(options).repeats }
#define SESSION_ROTATE_OPTION(options) \
    { "--rotate", "SIZE", "bytes to rotate through; default: 1G", .size = &(options).rotate }
#define SESSION_OPTIONS(options)                                           \
    CLI_DEVICE_OPTION(&(options).device), SESSION_THREADS_OPTION(options), \
        SESSION_REPEATS_OPTION(options), CLI_JSON_OPTION(&(options).json)

/* Wrong usage unless each value is from 1 to 2^20, which keeps their products from overflowing. */
void bench_require_counts(const char *usage, const char *option, const cli_list *list);

#endif
