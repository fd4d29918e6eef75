#include "gguf/name_index.h"

#include "gguf/sort.h"
#include "platform/memory.h"
#include "platform/numbers.h"

#include <string.h>

static uint64_t mix(uint64_t hash) {
    hash *= UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

uint32_t ghal_name_bucket(const gpuhal_string *name, uint32_t bucket_count) {
    uint64_t hash = name->size;
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= name->size; at += sizeof word) {
        memcpy(&word, name->data + at, sizeof word);
        hash = mix(hash ^ word);
    }
    uint64_t rest = 0;
    for (; at < name->size; at++)
        rest = rest << 8 | (uint8_t)name->data[at];
    return (uint32_t)((mix(mix(hash ^ rest)) >> 32) * bucket_count >> 32);
}

static int order_names(const void *first, const void *second) {
    const gpuhal_string *a = first;
    const gpuhal_string *b = second;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return memcmp(a->data, b->data, a->size);
}

static void sort_bucket(const void **records, size_t count, const void *duplicates[2]) {
    ghal_sort_pointers(records, count, order_names);
    for (size_t i = 1; i < count && !duplicates[0]; i++) {
        if (order_names(records[i - 1], records[i]) == 0) {
            duplicates[0] = records[i - 1];
            duplicates[1] = records[i];
        }
    }
}

gpuhal_status ghal_name_index_build(ghal_name_index *index, const gpuhal_host_allocator *allocator,
                                    const void *owner, size_t count, ghal_record_at record_at,
                                    const void *duplicates[2]) {
    uint32_t buckets = (uint32_t)ghal_max(count, 1);
    duplicates[0] = duplicates[1] = NULL;
    index->bucket_count = buckets;
    index->records = ghal_allocate_zeroed(allocator, count, sizeof *index->records);
    index->bounds = ghal_allocate_zeroed(allocator, (size_t)buckets + 1, sizeof *index->bounds);
    if (!index->records || !index->bounds)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;

    /* A counting sort: each bound rises to its bucket's end, then falls to its start. */
    uint32_t *bounds = index->bounds;
    for (size_t i = 0; i < count; i++)
        bounds[ghal_name_bucket(record_at(owner, i), buckets)]++;
    for (uint32_t b = 0; b < buckets; b++)
        bounds[b + 1] += bounds[b];
    for (size_t i = 0; i < count; i++) {
        const void *record = record_at(owner, i);
        index->records[--bounds[ghal_name_bucket(record, buckets)]] = record;
    }
    for (uint32_t b = 0; b < buckets; b++)
        if (bounds[b + 1] - bounds[b] > 1)
            sort_bucket(index->records + bounds[b], bounds[b + 1] - bounds[b], duplicates);
    return GPUHAL_OK;
}

void ghal_name_index_free(ghal_name_index *index, const gpuhal_host_allocator *allocator) {
    ghal_free(allocator, index->records);
    ghal_free(allocator, index->bounds);
    *index = (ghal_name_index){0};
}

const void *ghal_name_index_find(const ghal_name_index *index, const char *name) {
    gpuhal_string wanted = {name, strlen(name)};
    uint32_t bucket = ghal_name_bucket(&wanted, index->bucket_count);
    for (uint32_t low = index->bounds[bucket], high = index->bounds[bucket + 1]; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        int order = order_names(&wanted, index->records[middle]);
        if (order == 0)
            return index->records[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}
