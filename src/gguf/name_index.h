/* Finds records by the gpuhal_string that each starts with. Every hash bucket is kept sorted, so
 * names made to collide cost a binary search, and no secret seed is needed. */
#ifndef GHAL_GGUF_NAME_INDEX_H
#define GHAL_GGUF_NAME_INDEX_H

#include <gpuhal/gguf.h>

typedef struct ghal_name_index {
    const void **records; /* by bucket, then by name */
    uint32_t *bounds;     /* bucket b runs from bounds[b] to bounds[b + 1] */
    uint32_t bucket_count;
} ghal_name_index;

typedef const void *(*ghal_record_at)(const void *owner, size_t position);

/* If two records share a name, `duplicates` receives them; else it is set to NULLs. */
gpuhal_status ghal_name_index_build(ghal_name_index *index, const gpuhal_host_allocator *allocator,
                                    const void *owner, size_t count, ghal_record_at record_at,
                                    const void *duplicates[2]);
void ghal_name_index_free(ghal_name_index *index, const gpuhal_host_allocator *allocator);

const void *ghal_name_index_find(const ghal_name_index *index, const char *name);

uint32_t ghal_name_bucket(const gpuhal_string *name, uint32_t bucket_count);

#endif
