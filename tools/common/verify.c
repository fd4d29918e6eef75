#include "common/verify.h"

#include "common/failure.h"
#include "common/threads.h"

#include <gpuhal/codec.h>
#include <gpuhal/context.h>

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { STEP = 4 << 20, MAX_THREADS = 16 };

typedef struct job {
    gpuhal_model *model;
    const gpuhal_gguf *file;
    atomic_size_t next_tensor;
} job;

typedef struct buffers {
    uint8_t stored[STEP];
    uint8_t expected[STEP];
    uint8_t found[STEP];
} buffers;

static bool is_nan(gpuhal_type type, const uint8_t *value) {
    uint32_t bits = 0;
    memcpy(&bits, value, gpuhal_type_get_info(type)->block_bytes);
    return type == GPUHAL_TYPE_F32   ? (bits & 0x7fffffff) > 0x7f800000
           : type == GPUHAL_TYPE_F16 ? (bits & 0x7fff) > 0x7c00
                                     : (bits & 0x7fff) > 0x7f80;
}

/* Returns `size` if there is none. Expansion may give any NaN for a NaN. */
static uint64_t first_difference(const buffers *memory, uint64_t size, gpuhal_type type,
                                 bool expanded) {
    if (memcmp(memory->expected, memory->found, size) == 0)
        return size;
    uint32_t width = expanded ? gpuhal_type_get_info(type)->block_bytes : 1;
    for (uint64_t at = 0; at < size; at += width)
        if (memcmp(memory->expected + at, memory->found + at, width) != 0 &&
            !(expanded && is_nan(type, memory->expected + at) && is_nan(type, memory->found + at)))
            return at;
    return size;
}

/* `offset` and `size` are in the expanded tensor, and cover whole blocks of the stored one. */
static gpuhal_status expand(const gpuhal_gguf *file, const gpuhal_gguf_tensor *tensor,
                            gpuhal_type type, uint64_t offset, uint64_t size, buffers *memory) {
    const gpuhal_type_info *stored = gpuhal_type_get_info(tensor->type);
    uint32_t width = gpuhal_type_get_info(type)->block_bytes;
    uint64_t expanded_block = (uint64_t)stored->block_weights * width;
    float scale = 1;
    if (stored->tail_bytes)
        CLI_TRY(gpuhal_gguf_read_tensor(file, tensor, &scale, tensor->size - stored->tail_bytes,
                                        sizeof scale));
    if (scale == 0) {
        memset(memory->expected, 0, size);
        return GPUHAL_OK;
    }
    CLI_TRY(gpuhal_gguf_read_tensor(file, tensor, memory->stored,
                                    offset / expanded_block * stored->block_bytes,
                                    size / expanded_block * stored->block_bytes));
    return gpuhal_dequantize(NULL, GPUHAL_DESC(gpuhal_dequantize_desc, .type = tensor->type,
                                               .output_type = type, .count = size / width,
                                               .input = memory->stored, .output = memory->expected,
                                               .scale = scale));
}

static gpuhal_status verify_tensor(const job *work, const gpuhal_gguf_tensor *tensor,
                                   buffers *memory) {
    gpuhal_weight *weight = NULL;
    CLI_TRY(gpuhal_model_weight_at(work->model, tensor->index, &weight));
    const gpuhal_weight_info *info = gpuhal_weight_get_info(weight);
    bool expanded = info->type != tensor->type;
    uint64_t step = tensor->size > info->size ? STEP / 2 : STEP; /* F32 to a half */
    for (uint64_t offset = 0; offset < info->size; offset += step) {
        uint64_t size = info->size - offset < step ? info->size - offset : step;
        CLI_TRY(gpuhal_weight_read(weight, memory->found, offset, size));
        CLI_TRY(expanded
                    ? expand(work->file, tensor, info->type, offset, size, memory)
                    : gpuhal_gguf_read_tensor(work->file, tensor, memory->expected, offset, size));
        uint64_t at = first_difference(memory, size, info->type, expanded);
        if (at < size)
            return gpuhal_fail(GPUHAL_ERROR_BACKEND,
                               "tensor '%s' differs from the file at byte %" PRIu64,
                               tensor->name.data, offset + at);
    }
    return GPUHAL_OK;
}

static gpuhal_status verify_tensors(void *user) {
    job *work = user;
    buffers *memory = malloc(sizeof *memory);
    if (!memory)
        return cli_out_of_memory();
    gpuhal_status status = GPUHAL_OK;
    const gpuhal_gguf_tensor *tensor = NULL;
    while (status == GPUHAL_OK && (tensor = gpuhal_gguf_tensor_at(work->file, work->next_tensor++)))
        status = verify_tensor(work, tensor, memory);
    free(memory);
    return status;
}

gpuhal_status cli_verify_model(gpuhal_model *model, gpuhal_context *context) {
    job work = {model, gpuhal_model_file(model)};
    uint32_t threads = gpuhal_context_thread_count(context);
    return cli_run_on_threads(threads < MAX_THREADS ? threads : MAX_THREADS, verify_tensors, &work);
}
