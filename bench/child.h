/* Another program, run for the JSON that it prints. */
#ifndef BENCH_CHILD_H
#define BENCH_CHILD_H

#include "bench.h"

enum { CHILD_MAX_FIGURES = 256 };

typedef struct child {
    char command[16384];
    size_t length; /* may pass the command's size, which child_figures refuses */
} child;

/* Each adds to the command line: one word, whatever it holds, or text that needs no quoting. */
void child_add_word(child *c, const char *word);
void child_add(child *c, const char *format, ...) GPUHAL_PRINTF(2, 3);
/* The program `name` that is in the folder of another. */
void child_add_neighbour(child *c, const char *program, const char *name);

/* Runs it, and gives the first `count` figures under `key`: each a number, or an array's median. */
gpuhal_status child_figures(const child *c, const char *key, size_t count, double *figures);

#endif
