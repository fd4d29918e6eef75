/* A device's compiled graphs. The least recently used go when they pass a total size. */
#ifndef GPUHAL_GGML_CACHE_H
#define GPUHAL_GGML_CACHE_H

#include "outline.h"

typedef struct program {
    gpuhal_command_list *list;
    bool has_results, is_baked;
    uint64_t graph_id; /* of the last graph that it ran for */
    uint32_t entry_count;
    entry *entries;
    struct program *next; /* used less recently */
} program;

typedef struct graph_cache {
    program *programs;
    gpuhal_workspace *workspace; /* they run on one queue, so they share it */
} graph_cache;

struct device;

/* Compiles the graph unless it has one like it. `found` is valid until the next call. */
gpuhal_status cache_find(struct device *owner, const struct ggml_cgraph *graph,
                         const program **found);
void cache_clear(graph_cache *self);

#endif
