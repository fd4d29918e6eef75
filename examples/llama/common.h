/* What the engine's readers of a file share. They fail as the library does: with a status, and a
 * message from gpuhal_fail. */
#ifndef LLAMA_COMMON_H
#define LLAMA_COMMON_H

#include "common/cli.h"

#include <stdlib.h>
#include <string.h>

/* Wraps a metadata getter whose key may be absent, in which case its target keeps its default. */
static inline gpuhal_status optional(gpuhal_status status) {
    return status == GPUHAL_ERROR_NOT_FOUND ? GPUHAL_OK : status;
}

/* For a flag or a list that asks for what the engine lacks. False and empty ask for nothing. */
static inline gpuhal_status refuse_if_set(const gpuhal_gguf *file, const char *key) {
    const gpuhal_gguf_value *value = gpuhal_gguf_find(file, key);
    bool is_set = false;
    if (value && value->type == GPUHAL_GGUF_ARRAY)
        is_set = value->as.array.count > 0;
    else
        CLI_TRY(optional(gpuhal_gguf_get_bool(file, key, &is_set)));
    return is_set ? gpuhal_fail(GPUHAL_ERROR_UNSUPPORTED, "this engine does not support %s", key)
                  : GPUHAL_OK;
}

/* A name from the file, cut to fit in a message. */
#define NAME_FORMAT "\"%.*s\""
#define NAME_ARGUMENTS(name) (int)((name).size < 80 ? (name).size : 80), (name).data

#endif
