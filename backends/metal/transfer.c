/* Copies, fills, writes and reads. */
#include "backends/metal/objects.h"

#include "platform/numbers.h"

#include <inttypes.h>
#include <string.h>

enum { HELPER_THREADS = 64, MOST_HELPER_ITEMS = 1 << 30, BLIT_ALIGNMENT = 4 };

/* Pageable memory passes through temporary buffers of at most this size. */
enum { PIECE_SIZE = 4 << 20 };

/* A blit fills with one byte alone, and copies whole words alone. */
static const char helper_source[] =
    "#include <metal_stdlib>\n"
    "struct span { uint count, to, from, pattern; };\n"
    "kernel void fill_words(device uint *target [[buffer(0)]], constant span &s [[buffer(1)]],\n"
    "                       uint i [[thread_position_in_grid]]) {\n"
    "    if (i < s.count)\n"
    "        target[s.to / 4u + i] = s.pattern;\n"
    "}\n"
    "kernel void copy_bytes(device uchar *target [[buffer(0)]],\n"
    "                       const device uchar *source [[buffer(1)]],\n"
    "                       constant span &s [[buffer(2)]], uint i [[thread_position_in_grid]]) {\n"
    "    if (i < s.count)\n"
    "        target[s.to + i] = source[s.from + i];\n"
    "}\n"
    "kernel void do_nothing() {}\n";

typedef struct span {
    uint32_t count, to, from, pattern;
} span;

gpuhal_status ghal_metal_create_helpers(metal_device *device) {
    static const char *const entries[METAL_HELPER_COUNT] = {[METAL_FILL_WORDS] = "fill_words",
                                                            [METAL_COPY_BYTES] = "copy_bytes",
                                                            [METAL_DO_NOTHING] = "do_nothing"};
    mtl_library *library = NULL;
    mtl_pipeline_facts facts;
    gpuhal_status status = ghal_mtl_compile(device->handle, helper_source, &library);
    for (int i = 0; i < METAL_HELPER_COUNT && status == GPUHAL_OK; i++)
        status =
            ghal_mtl_new_pipeline(device->handle, library, entries[i], &device->helpers[i], &facts);
    ghal_mtl_release(library);
    return status;
}

/* Binds from the aligned place before, and returns how far in the data is. */
static uint32_t bind_near(mtl_dispatch *dispatch, mtl_location location, uint64_t offset) {
    uint32_t lead = (location.offset + offset) % METAL_BINDING_ALIGNMENT;
    dispatch->bindings[dispatch->binding_count++] =
        (mtl_location){location.buffer, location.offset + offset - lead};
    return lead;
}

/* Copies from `source`, or fills if that has no buffer. */
static gpuhal_status run_helper(metal_queue *queue, mtl_location target, mtl_location source,
                                uint32_t pattern, uint64_t size) {
    uint64_t item = source.buffer ? 1 : sizeof pattern;
    for (uint64_t done = 0; done < size; done += item * MOST_HELPER_ITEMS) {
        span scalars = {.count = (uint32_t)ghal_min((size - done) / item, MOST_HELPER_ITEMS),
                        .pattern = pattern};
        mtl_dispatch dispatch = {
            .pipeline = queue->device->helpers[source.buffer ? METAL_COPY_BYTES : METAL_FILL_WORDS],
            .group_count = {(uint32_t)ghal_divide_up(scalars.count, HELPER_THREADS), 1, 1},
            .local_size = {HELPER_THREADS, 1, 1},
            .scalar_size = sizeof scalars};
        scalars.to = bind_near(&dispatch, target, done);
        if (source.buffer)
            scalars.from = bind_near(&dispatch, source, done);
        memcpy(dispatch.scalars, &scalars, sizeof scalars);
        GHAL_TRY(ghal_metal_encode_dispatch(queue, &dispatch));
    }
    return GPUHAL_OK;
}

static gpuhal_status copy(metal_queue *queue, mtl_location target, mtl_location source,
                          uint64_t size) {
    if ((target.offset | source.offset) % BLIT_ALIGNMENT)
        return run_helper(queue, target, source, 0, size);
    uint64_t whole = size - size % BLIT_ALIGNMENT;
    if (whole)
        GHAL_TRY(ghal_metal_encode_blit(queue, target, source, whole));
    target.offset += whole;
    source.offset += whole;
    return run_helper(queue, target, source, 0, size - whole);
}

static gpuhal_status new_piece(const metal_queue *queue, uint64_t size, mtl_location *piece) {
    *piece = (mtl_location){ghal_mtl_new_buffer(queue->device->handle, size, true), 0};
    if (piece->buffer)
        return GPUHAL_OK;
    return GHAL_FAIL(GPUHAL_ERROR_OUT_OF_HOST_MEMORY,
                     "out of host memory: cannot stage %" PRIu64 " bytes", size);
}

static bool is_idle(const metal_queue *queue) {
    return !queue->shared && !queue->open &&
           ghal_metal_timeline_wait(queue->timeline, queue->committed, 0);
}

static gpuhal_status write_piece(metal_queue *queue, mtl_location target, const uint8_t *host,
                                 uint64_t size) {
    if (queue->open_staged + size > PIECE_SIZE) {
        /* The GPU takes one piece while the host fills the next, and no more than that pile up. */
        ghal_metal_commit(queue);
        ghal_metal_timeline_wait(queue->timeline, queue->committed - 1, GPUHAL_FOREVER);
    }
    mtl_location piece;
    GHAL_TRY(new_piece(queue, size, &piece));
    memcpy(ghal_mtl_buffer_contents(piece.buffer), host, size);
    gpuhal_status status = copy(queue, target, piece, size);
    ghal_mtl_release(piece.buffer);
    queue->open_staged += status == GPUHAL_OK ? size : 0;
    return status;
}

static gpuhal_status write_pageable(metal_queue *queue, const gpuhal_range *range,
                                    const uint8_t *host) {
    const metal_buffer *buffer = range->buffer;
    if (buffer->memory && is_idle(queue)) {
        memmove(buffer->memory + range->offset, host, range->size);
        return GPUHAL_OK;
    }
    for (uint64_t done = 0; done < range->size; done += PIECE_SIZE)
        GHAL_TRY(write_piece(queue, metal_location(buffer, range->offset + done), host + done,
                             ghal_min(range->size - done, PIECE_SIZE)));
    return GPUHAL_OK;
}

/* A failure of the work stays on the timeline, for the caller's next wait. */
static gpuhal_status drain(metal_queue *queue) {
    GHAL_TRY(ghal_metal_commit_all(queue));
    ghal_metal_timeline_wait(queue->timeline, queue->committed, GPUHAL_FOREVER);
    return GPUHAL_OK;
}

static gpuhal_status read_through(metal_queue *queue, const gpuhal_range *range, uint8_t *host,
                                  mtl_location piece) {
    for (uint64_t done = 0; done < range->size; done += PIECE_SIZE) {
        uint64_t size = ghal_min(range->size - done, PIECE_SIZE);
        GHAL_TRY(copy(queue, piece, metal_location(range->buffer, range->offset + done), size));
        GHAL_TRY(drain(queue));
        memcpy(host + done, ghal_mtl_buffer_contents(piece.buffer), size);
    }
    return GPUHAL_OK;
}

/* It blocks, so that later commands, on any queue, find the bytes in place. */
static gpuhal_status read_pageable(metal_queue *queue, const gpuhal_range *range, uint8_t *host) {
    const metal_buffer *buffer = range->buffer;
    if (buffer->memory) {
        GHAL_TRY(drain(queue));
        memmove(host, buffer->memory + range->offset, range->size);
        return GPUHAL_OK;
    }
    mtl_location piece;
    GHAL_TRY(new_piece(queue, ghal_min(range->size, PIECE_SIZE), &piece));
    gpuhal_status status = read_through(queue, range, host, piece);
    ghal_mtl_release(piece.buffer);
    return status;
}

gpuhal_status ghal_metal_encode_transfer(metal_queue *queue, const gpuhal_command *command) {
    const gpuhal_range *range = command->ranges;
    mtl_location location = metal_location(range->buffer, range->offset);
    if (command->kind == GPUHAL_COMMAND_COPY)
        return copy(queue, location, metal_location(range[1].buffer, range[1].offset), range->size);
    if (command->kind == GPUHAL_COMMAND_FILL)
        return run_helper(queue, location, (mtl_location){0}, command->pattern, range->size);

    bool writes = command->kind == GPUHAL_COMMAND_WRITE;
    const metal_buffer *pinned = command->pinned;
    if (!pinned)
        return writes ? write_pageable(queue, range, command->host)
                      : read_pageable(queue, range, command->host);
    mtl_location staging =
        metal_location(pinned, (uint64_t)((uint8_t *)command->host - pinned->memory));
    return copy(queue, writes ? location : staging, writes ? staging : location, range->size);
}
