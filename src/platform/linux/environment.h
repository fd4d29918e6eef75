/* Putting back the variables that a driver changed. */
#ifndef GHAL_ENVIRONMENT_H
#define GHAL_ENVIRONMENT_H

#include "platform/linux/suspects.h"

typedef struct ghal_environment {
    char *entries; /* "NAME=value" strings, end to end; the caller frees them */
    size_t size;
    unsigned repairs_before;
} ghal_environment;

gpuhal_status ghal_environment_save(const gpuhal_host_allocator *allocator,
                                    ghal_environment *saved);
void ghal_environment_restore(const ghal_environment *saved, const ghal_suspects *suspects);

#endif
