#include "gguf/storage.h"

#include "platform/error.h"
#include "platform/numbers.h"

#include <inttypes.h>
#include <string.h>

gpuhal_status ghal_gguf_storage_open(ghal_gguf_storage *storage, const gpuhal_gguf_desc *desc) {
    if (desc->source == GPUHAL_GGUF_FROM_MEMORY) {
        storage->memory = desc->memory;
        storage->size = desc->memory_size;
        return GPUHAL_OK;
    }
    GHAL_TRY(desc->source == GPUHAL_GGUF_FROM_FD
                 ? ghal_file_duplicate(desc->fd, storage->name, &storage->file)
                 : ghal_file_open(desc->path, storage->name, &storage->file));
    storage->size = storage->file.size;
    return GPUHAL_OK;
}

gpuhal_status ghal_gguf_storage_read(const ghal_gguf_storage *storage, void *target,
                                     uint64_t offset, uint64_t size) {
    GHAL_REQUIRE(ghal_fits(offset, size, storage->size),
                 "%" PRIu64 " bytes from byte %" PRIu64 " pass the end of %s", size, offset,
                 storage->name);
    if (!storage->memory)
        return ghal_file_read(&storage->file, target, offset, size);
    if (size)
        memcpy(target, storage->memory + offset, size);
    return GPUHAL_OK;
}
