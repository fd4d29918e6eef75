/* A load's way into the file's shards. Reading is thread-safe. */
#ifndef GHAL_LOADER_SOURCE_H
#define GHAL_LOADER_SOURCE_H

#include "loader/chunks.h"

typedef struct ghal_shard_reader ghal_shard_reader;

typedef struct ghal_source {
    const ghal_plan *plan;
    ghal_shard_reader *shards;
    bool cold; /* some shard will come from the disk */
} ghal_source;

/* Chooses direct or ordinary reads for each shard. Close it even after a failure. */
gpuhal_status ghal_source_open(const ghal_plan *plan, gpuhal_direct_io mode, ghal_source *source);
void ghal_source_close(ghal_source *source);

/* Fails if any shard has changed since it was opened. Each read checks its own. */
gpuhal_status ghal_source_require_unchanged(const ghal_source *source);

/* Reads a chunk into page-aligned memory of the chunk size, in little-endian form. Its first byte
 * lands at *bytes. */
gpuhal_status ghal_source_read(ghal_source *source, const ghal_chunk *chunk, uint8_t *window,
                               uint8_t **bytes);

/* Whether the chunk's shard is read with no rule of alignment, and needs no swapping. Then each of
 * its parts can be read to any address. */
bool ghal_source_is_plain(const ghal_source *source, const ghal_chunk *chunk);
gpuhal_status ghal_source_read_part(const ghal_source *source, const ghal_part *part,
                                    uint8_t *target);

/* Brings in the pages of a mapped range of a shard. */
gpuhal_status ghal_source_touch(const ghal_source *source, uint32_t shard, const uint8_t *bytes,
                                uint64_t size);

uint64_t ghal_source_direct_bytes(const ghal_source *source);

#endif
