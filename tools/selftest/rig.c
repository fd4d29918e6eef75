#include "selftest/rig.h"

#include "common/random.h"

#include <math.h>
#include <stdio.h>

void rig_note(rig *r, gpuhal_status status) {
    r->failed = status != GPUHAL_OK;
    if (r->failed)
        snprintf(r->message, sizeof r->message, "%s: %s", gpuhal_status_name(status),
                 gpuhal_last_error());
}

uint32_t rig_random(rig *r) {
    return (uint32_t)(cli_random(&r->random, 1) >> 32);
}

gpuhal_buffer *rig_buffer(rig *r, uint64_t size, uint32_t flags) {
    gpuhal_buffer *buffer = NULL;
    if (r->buffer_count == RIG_MAX_BUFFERS)
        RIG_DO(r, gpuhal_fail(GPUHAL_ERROR_LIMIT, "the check has too many buffers"));
    RIG_DO(r, gpuhal_buffer_create(r->device,
                                   GPUHAL_DESC(gpuhal_buffer_desc, .size = size, .flags = flags),
                                   &buffer));
    if (buffer)
        r->buffers[r->buffer_count++] = buffer;
    return buffer;
}

static uint64_t count_of(gpuhal_view view) {
    return view.shape[0] * view.shape[1] * view.shape[2];
}

gpuhal_view rig_tensor(rig *r, gpuhal_type type, const void *data, uint32_t n0, uint32_t n1,
                       uint32_t n2) {
    gpuhal_view view = gpuhal_view_3d(NULL, 0, type, n0, n1 ? n1 : 1, n2 ? n2 : 1);
    view.rank = 1 + (n1 != 0) + (n2 != 0);
    const gpuhal_type_info *info = gpuhal_type_get_info(type);
    uint64_t size = count_of(view) / info->block_weights * info->block_bytes;
    view.buffer = rig_buffer(r, size, 0);
    RIG_DO(r, data ? gpuhal_queue_write(r->queue, view.buffer, 0, data, size)
                   : gpuhal_queue_fill(r->queue, view.buffer, 0, UINT32_MAX, size));
    RIG_DO(r, gpuhal_queue_finish(r->queue));
    return view;
}

gpuhal_view rig_floats(rig *r, float *values, uint32_t n0, uint32_t n1, uint32_t n2) {
    for (uint32_t i = 0; i < n0 * (n1 ? n1 : 1) * (n2 ? n2 : 1); i++)
        values[i] = (float)(rig_random(r) % 2049) / 1024 - 1;
    return rig_tensor(r, GPUHAL_TYPE_F32, values, n0, n1, n2);
}

void rig_compare(rig *r, const char *what, gpuhal_view view, double tolerance) {
    uint64_t count = count_of(view);
    RIG_DO(r, gpuhal_queue_read(r->queue, r->raw.bytes, view.buffer, 0, count * sizeof(float)));
    RIG_DO(r, gpuhal_queue_finish(r->queue));
    rig_judge(r, what, view.type, count, tolerance);
}

void rig_judge(rig *r, const char *what, gpuhal_type type, uint64_t count, double tolerance) {
    if (r->failed)
        return;
    cli_error_sum sum = {0};
    double worst_found = 0;
    double worst_distance = -1;
    uint64_t worst = 0;
    for (uint64_t i = 0; i < count; i++) {
        double found = type == GPUHAL_TYPE_I32 ? (double)r->raw.integers[i] : r->raw.floats[i];
        double distance = isnan(found) ? INFINITY : fabs(found - r->expected[i]);
        cli_error_add(&sum, isnan(found) ? INFINITY : found, r->expected[i]);
        if (distance > worst_distance) {
            worst = i;
            worst_distance = distance;
            worst_found = found;
        }
    }
    double error = cli_relative_error(&sum);
    r->error = fmax(r->error, error);
    r->failed = !(error <= tolerance);
    if (r->failed)
        snprintf(r->message, sizeof r->message,
                 "%s: the error is %.2g, above %.2g; value %u of %u is %.9g, not %.9g", what, error,
                 tolerance, (unsigned)worst, (unsigned)count, worst_found, r->expected[worst]);
}
