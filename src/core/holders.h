/* Which of a mirror's devices hold the current contents of each byte. */
#ifndef GHAL_HOLDERS_H
#define GHAL_HOLDERS_H

#include <gpuhal/base.h>

#define GHAL_ALL_HOLDERS UINT32_MAX

typedef struct ghal_run {
    uint64_t end;     /* it starts where the one before ends */
    uint32_t holders; /* a bit for each device */
} ghal_run;

/* Neighbouring runs differ, and bytes past the last are held by all. So zeroed is a new mirror. */
typedef struct ghal_holders {
    struct ghal_run_node *root;
} ghal_holders;

/* The run that `offset` is in. */
ghal_run ghal_holders_at(const ghal_holders *map, uint64_t offset);

/* For the bytes from `start` up to a larger `end`. On failure nothing has changed. */
gpuhal_status ghal_holders_set(ghal_holders *map, const gpuhal_host_allocator *allocator,
                               uint64_t start, uint64_t end, uint32_t holders);

void ghal_holders_deinit(ghal_holders *map, const gpuhal_host_allocator *allocator);

#endif
