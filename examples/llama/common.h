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

/* A name from the file, cut to fit in a message. */
#define NAME_FORMAT "\"%.*s\""
#define NAME_ARGUMENTS(name) (int)((name).size < 80 ? (name).size : 80), (name).data

#endif
