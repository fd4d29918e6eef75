/* A load of one matrix, from a model that is made in memory. */
#include "selftest/checks.h"

#include <string.h>

enum { COLUMNS = 256, ROWS = 60, SIZE = COLUMNS * ROWS * sizeof(float), SMALLEST_CHUNK = 8 << 10 };

/* The header takes 65 bytes, and GGUF starts the data at a multiple of 32. */
enum { DATA_OFFSET = 96 };

static void put(uint8_t **at, uint64_t value, int size) {
    for (int i = 0; i < size; i++)
        *(*at)++ = (uint8_t)(value >> 8 * i);
}

static void write_model(uint8_t *file, const float *values) {
    uint8_t *at = file;
    put(&at, 0x46554747, 4); /* "GGUF" */
    put(&at, 3, 4);          /* its version */
    put(&at, 1, 8);          /* one tensor */
    put(&at, 0, 8);          /* and no metadata */
    put(&at, 1, 8);          /* the name */
    put(&at, 'w', 1);
    put(&at, 2, 4); /* the shape */
    put(&at, COLUMNS, 8);
    put(&at, ROWS, 8);
    put(&at, GPUHAL_TYPE_F32, 4);
    put(&at, 0, 8); /* the offset */
    memcpy(file + DATA_OFFSET, values, SIZE);
}

/* Chunks outnumber the ring's slots, so each slot is used again once its event has fired. */
void check_loader(rig *r) {
    for (int i = 0; i < COLUMNS * ROWS; i++)
        r->expected[i] = r->inputs[0][i] = (float)(rig_random(r) % 2049);
    uint8_t *bytes = (uint8_t *)r->inputs[1];
    write_model(bytes, r->inputs[0]);
    gpuhal_gguf *file = NULL;
    gpuhal_model *model = NULL;
    gpuhal_weight *weight = NULL;
    RIG_DO(r, gpuhal_gguf_open_with(GPUHAL_DESC(gpuhal_gguf_desc, .source = GPUHAL_GGUF_FROM_MEMORY,
                                                .memory = bytes, .memory_size = DATA_OFFSET + SIZE),
                                    &file));
    RIG_DO(r, gpuhal_model_load(r->device,
                                GPUHAL_DESC(gpuhal_load_desc, .file = file,
                                            .flags = GPUHAL_LOAD_NO_MAP, .thread_count = 2,
                                            .queue_count = 2, .chunk_size = SMALLEST_CHUNK,
                                            .ring_size = 4 * SMALLEST_CHUNK),
                                &model));
    RIG_DO(r, gpuhal_model_weight(model, "w", &weight));
    RIG_DO(r, gpuhal_weight_read(weight, r->raw.bytes, 0, SIZE));
    rig_judge(r, "the loaded matrix", GPUHAL_TYPE_F32, COLUMNS * ROWS, 0);
    gpuhal_model_release(model);
    gpuhal_gguf_release(file);
}
