/* Whole reads of a file as it was opened, on every system. */
#include "platform/file.h"

#include "platform/error.h"
#include "platform/numbers.h"

#include <inttypes.h>

enum { LARGEST_READ = 1 << 30 }; /* macOS refuses reads of 2 GiB */

gpuhal_status ghal_file_require_unchanged(const ghal_file *file) {
    uint64_t size = 0;
    uint64_t written = 0;
    GHAL_TRY(ghal_file_examine(file, &size, &written));
    if (size == file->size && written == file->written)
        return GPUHAL_OK;
    if (size < file->size)
        return GHAL_FAIL(GPUHAL_ERROR_BAD_FILE,
                         "%s was truncated while in use, or is being overwritten: expected %" PRIu64
                         " bytes, found %" PRIu64,
                         file->name, file->size, size);
    return GHAL_FAIL(GPUHAL_ERROR_BAD_FILE,
                     "%s was changed while in use: it has been modified since it was opened, "
                     "so open it again",
                     file->name);
}

gpuhal_status ghal_file_require_range(const ghal_file *file, uint64_t offset, uint64_t size) {
    GHAL_TRY(ghal_file_require_unchanged(file));
    if (ghal_fits(offset, size, file->size))
        return GPUHAL_OK;
    return GHAL_FAIL(GPUHAL_ERROR_BAD_FILE,
                     "%s was truncated: expected at least %" PRIu64 " bytes, found %" PRIu64,
                     file->name, offset + size, file->size);
}

gpuhal_status ghal_file_read_at_least(const ghal_file *file, void *target, uint64_t offset,
                                      uint64_t needed, uint64_t capacity) {
    uint32_t count = 0;
    for (uint64_t done = 0; done < needed; done += count) {
        gpuhal_status status =
            ghal_file_read_some(file, (char *)target + done, offset + done,
                                (uint32_t)ghal_min(capacity - done, LARGEST_READ), &count);
        if (status != GPUHAL_OK) {
            GHAL_TRY(ghal_file_require_range(file, offset, needed));
            return status;
        }
    }
    return ghal_file_require_unchanged(file);
}

gpuhal_status ghal_file_read(const ghal_file *file, void *target, uint64_t offset, uint64_t size) {
    return ghal_file_read_at_least(file, target, offset, size, size);
}
