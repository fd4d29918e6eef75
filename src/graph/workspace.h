/* The device memory that compiled lists work in. Each list holds the buffers that it uses. */
#ifndef GHAL_WORKSPACE_H
#define GHAL_WORKSPACE_H

#include <gpuhal/graph.h>

typedef struct ghal_buffers {
    gpuhal_buffer **items; /* NULL where there is none */
    size_t capacity;
} ghal_buffers;

struct gpuhal_workspace {
    gpuhal_device *device;
    ghal_buffers blocks; /* ghal_block_size apart */
    ghal_buffers slots;
    gpuhal_buffer *scratch;   /* lent to each list's recorder, */
    gpuhal_buffer *codebooks; /* as are these, once one has made them */
};

/* Grows it to what a planned graph needs. */
gpuhal_status ghal_workspace_fit(gpuhal_workspace *workspace, const gpuhal_graph *graph);

#endif
