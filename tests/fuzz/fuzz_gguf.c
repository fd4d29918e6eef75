/* libFuzzer's target: the reader, then the load plan of whatever opens. The input is the file; its
 * last bytes also choose the device's limits and the load's settings. */
#include "loader/chunks.h"
#include "loader/tuning.h"
#include "platform/numbers.h"
#include "support/gguf_audit.h"
#include "support/metered_allocator.h"
#include "support/random.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define STRETCHED_SIZE (UINT64_C(1) << 36)
#define REQUIRE(condition) require(condition, #condition)

enum { MOST_CHUNKS = 200 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds, const char *rule) {
    if (holds)
        return;
    fprintf(stderr, "broken rule: %s\nlast message: %s\n", rule, gpuhal_last_error());
    abort();
}

/* Limits scale with the file, so that tensors split, but not into millions of pieces. */
static gpuhal_device_info pick_device(uint64_t *random, uint64_t file_size) {
    gpuhal_device_info device = {.id = "mock:0", .binding_alignment = 256};
    device.dialect = GPUHAL_DIALECT_HOST;
    device.kind = random_below(random, 2) ? GPUHAL_DEVICE_CPU : GPUHAL_DEVICE_DISCRETE;
    device.features = (uint32_t)random_below(random, 256);
    device.max_binding_size = (1024 + file_size / 64) << random_below(random, 8);
    device.max_buffer_size = device.max_binding_size << random_below(random, 3);
    device.max_allocation_size = random_below(random, 2) ? GPUHAL_UNKNOWN : device.max_buffer_size;
    return device;
}

static gpuhal_load_desc pick_settings(uint64_t *random) {
    gpuhal_load_desc desc = {.struct_size = sizeof desc};
    desc.flags = random_below(random, 2) ? GPUHAL_LOAD_NO_MAP : GPUHAL_LOAD_MAP;
    desc.expansion = (gpuhal_expansion)random_below(random, 4);
    desc.expand_on = (gpuhal_expansion_place)random_below(random, 3);
    desc.thread_count = (uint32_t)random_below(random, 5);
    desc.ring_size = random_below(random, 40) * GHAL_MIN_CHUNK_SIZE;
    return desc;
}

static void check_pieces(const ghal_plan *plan, const ghal_planned_tensor *tensor) {
    uint64_t rows = 0;
    for (uint32_t i = 0; i < tensor->piece_count; i++) {
        const ghal_piece *piece = &plan->pieces[tensor->first_piece + i];
        uint64_t size = piece->row_count * tensor->row_size;
        REQUIRE(piece->tensor == tensor && piece->first_row == rows);
        REQUIRE(size <= plan->device->max_binding_size && piece->offset % 16 == 0);
        REQUIRE(piece->arena < plan->arena_count);
        REQUIRE(plan->arenas[piece->arena].size <= plan->device->max_buffer_size);
        REQUIRE(ghal_fits(piece->offset, size, plan->arenas[piece->arena].size));
        REQUIRE(ghal_fits(piece->file_offset - tensor->source->offset, piece->file_size,
                          tensor->source->size));
        rows += piece->row_count;
    }
    REQUIRE(rows == tensor->rows);
}

static void check_chunks(const ghal_plan *plan, uint64_t chunk_size) {
    uint64_t left = 0;
    for (size_t i = 0; i < plan->piece_count; i++)
        left += plan->pieces[i].file_size;
    ghal_cursor cursor = {0};
    ghal_chunk chunk;
    for (int count = 0; ghal_next_chunk(plan, chunk_size, &cursor, &chunk); count++) {
        if (count == MOST_CHUNKS)
            return;
        REQUIRE(chunk.begin < chunk.end && chunk.end - chunk.begin <= chunk_size);
        for (size_t i = 0; i < chunk.piece_count; i++) {
            ghal_part part = ghal_chunk_part(&chunk, i);
            REQUIRE(ghal_fits(part.file_offset - chunk.begin, part.size, chunk.end - chunk.begin));
            REQUIRE(ghal_fits(part.target_offset, ghal_loaded_size(part.piece->tensor, part.size),
                              plan->arenas[part.piece->arena].size));
            left -= part.size;
        }
    }
    REQUIRE(left == 0);
}

static void check_plan(const gpuhal_gguf *file, uint64_t random) {
    gpuhal_device_info device = pick_device(&random, gpuhal_gguf_get_info(file)->file_size);
    gpuhal_load_desc desc = pick_settings(&random);
    meter counts = {0};
    gpuhal_host_allocator allocator = metered_allocator(&counts);
    ghal_plan plan;
    if (ghal_plan_create(&allocator, file, &device, &desc, &plan) == GPUHAL_OK) {
        for (size_t i = 0; i < plan.tensor_count; i++)
            check_pieces(&plan, &plan.tensors[i]);
        ghal_tuning tuning = ghal_tune(&plan, &desc, 8, false);
        REQUIRE((tuning.thread_count > 0) == (plan.piece_count > 0));
        if (tuning.thread_count)
            check_chunks(&plan, tuning.chunk_size);
    }
    ghal_plan_destroy(&plan);
    REQUIRE(counts.live_bytes == 0);
}

static gpuhal_status check_file(const uint8_t *data, size_t size, uint64_t choices) {
    gpuhal_gguf_desc desc = {sizeof desc, GPUHAL_GGUF_FROM_MEMORY, .memory = data,
                             .memory_size = size};
    gguf_audit audit = gguf_audit_open(desc, size);
    require(!audit.broken_rule, audit.broken_rule);
    if (audit.status != GPUHAL_OK)
        return audit.status;
    gpuhal_gguf *file = NULL;
    REQUIRE(gpuhal_gguf_open_with(&desc, &file) == GPUHAL_OK);
    check_plan(file, choices);
    gpuhal_gguf_release(file);
    return GPUHAL_OK;
}

/* Zeros after the input let a small one describe tensors of many gigabytes. */
static void check_stretched(const uint8_t *data, size_t size, uint64_t choices) {
    static uint8_t *file; /* mapped once, which under a sanitizer is slow */
    if (!file)
        file = mmap(NULL, STRETCHED_SIZE, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(file != MAP_FAILED);
    memcpy(file, data, size);
    check_file(file, STRETCHED_SIZE, choices);
    memset(file, 0, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    uint64_t choices = 0;
    if (size >= sizeof choices)
        memcpy(&choices, data + size - sizeof choices, sizeof choices);
    if (check_file(data, size, choices) == GPUHAL_ERROR_BAD_FILE &&
        strstr(gpuhal_last_error(), "is the first that does not fit"))
        check_stretched(data, size, choices);
    return 0;
}
