/* The IQ types' tables in a buffer, for kernels that cannot hold them as constants. A queue gets
 * the buffer when an op on it first needs one. */
#include "core/handles.h"
#include "ops/launch.h"
#include "platform/numbers.h"

#define CODEBOOK(name, size) static const uint16_t name[size]
#include "kernels/formats/codebooks.h"

#define USER(NAME, name) {GPUHAL_TYPE_##NAME, name, sizeof(name)},
static const struct {
    gpuhal_type type;
    const uint16_t *entries;
    uint64_t size;
} tables[] = {CODEBOOK_USERS(USER)};

static uint64_t offset_of(size_t table) {
    enum { ANY_BINDING_ALIGNMENT = 256 };
    uint64_t offset = 0;
    for (size_t i = 0; i < table; i++)
        offset += ghal_round_up(tables[i].size, ANY_BINDING_ALIGNMENT);
    return offset;
}

static gpuhal_status write_tables(gpuhal_queue *queue, gpuhal_buffer *buffer) {
    for (size_t i = 0; i < GHAL_COUNT(tables); i++)
        GHAL_TRY(
            gpuhal_queue_write(queue, buffer, offset_of(i), tables[i].entries, tables[i].size));
    return GPUHAL_OK;
}

/* A list's tables are written now, not each time that it runs. */
static gpuhal_status upload(const ghal_op *op, gpuhal_buffer *buffer) {
    if (!op->queue->list)
        return write_tables(op->queue, buffer);
    gpuhal_queue *queue;
    GHAL_TRY(gpuhal_queue_create(op->device, NULL, &queue));
    gpuhal_status status = write_tables(queue, buffer);
    if (status == GPUHAL_OK)
        status = gpuhal_queue_finish(queue);
    gpuhal_queue_release(queue);
    return status;
}

static gpuhal_status provide(const ghal_op *op) {
    gpuhal_buffer *buffer;
    GHAL_TRY(gpuhal_buffer_create(
        op->device, GPUHAL_DESC(gpuhal_buffer_desc, .size = offset_of(GHAL_COUNT(tables))),
        &buffer));
    gpuhal_status status = upload(op, buffer);
    if (status == GPUHAL_OK)
        op->queue->codebooks = buffer;
    else
        gpuhal_buffer_release(buffer);
    return status;
}

gpuhal_status ghal_bind_codebook(const ghal_op *op, gpuhal_binding *binding, gpuhal_type type) {
    gpuhal_queue *queue = op->queue;
    for (size_t i = 0; i < GHAL_COUNT(tables); i++) {
        if (tables[i].type != type)
            continue;
        if (!queue->codebooks)
            GHAL_TRY(provide(op));
        ghal_bind_bytes(op, binding, queue->codebooks, offset_of(i), tables[i].size,
                        GPUHAL_ACCESS_READ);
        return GPUHAL_OK;
    }
    ghal_bind_bytes(op, binding, NULL, 0, 0, GPUHAL_ACCESS_READ);
    return GPUHAL_OK;
}
