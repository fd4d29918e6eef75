#include "session.h"

#include <stdlib.h>

struct owned {
    owned *next;
    void *memory;
    gpuhal_buffer *buffer;
    gpuhal_weight *weight;
    gpuhal_kernel *kernel;
};

static void release_contents(const owned *item) {
    free(item->memory);
    gpuhal_buffer_release(item->buffer);
    gpuhal_weight_release(item->weight);
    gpuhal_kernel_release(item->kernel);
}

static gpuhal_status own(session *s, owned item) {
    owned *node = malloc(sizeof *node);
    if (!node) {
        release_contents(&item);
        return cli_out_of_memory();
    }
    *node = item;
    node->next = s->owned;
    s->owned = node;
    return GPUHAL_OK;
}

static void release_measurement(session *s) {
    gpuhal_command_list_release(s->list);
    gpuhal_command_list_release(s->eviction);
    s->list = NULL;
    s->eviction = NULL;
    while (s->owned) {
        owned *item = s->owned;
        s->owned = item->next;
        release_contents(item);
        free(item);
    }
}

gpuhal_status session_open(session *s, const session_options *options) {
    *s = (session){0};
    CLI_TRY(cli_open_device(options->device, options->threads, &s->device));
    return session_adopt(s, options, s->device);
}

gpuhal_status session_adopt(session *s, const session_options *options, gpuhal_device *device) {
    *s = (session){.options = *options, .device = device};
    if (s->options.repeats == 0)
        cli_usage_error("gpuhal-bench", "--repeats must be at least 1");
    const gpuhal_event_desc *timing = GPUHAL_DESC(gpuhal_event_desc, .flags = GPUHAL_EVENT_TIMING);
    CLI_TRY(gpuhal_queue_create(s->device, NULL, &s->queue));
    CLI_TRY(gpuhal_event_create(s->device, timing, &s->start));
    return gpuhal_event_create(s->device, timing, &s->end);
}

void session_close(session *s) {
    gpuhal_queue_release(s->queue);
    release_measurement(s);
    gpuhal_event_release(s->start);
    gpuhal_event_release(s->end);
    gpuhal_device_release(s->device);
}

gpuhal_status session_reset(session *s) {
    release_measurement(s);
    CLI_TRY(gpuhal_queue_finish(s->queue));
    return gpuhal_command_list_create(s->device, &s->list);
}

void *session_allocate(session *s, uint64_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory) {
        cli_out_of_memory();
        return NULL;
    }
    return own(s, (owned){.memory = memory}) == GPUHAL_OK ? memory : NULL;
}

gpuhal_status session_buffer(session *s, uint64_t size, gpuhal_buffer **buffer) {
    CLI_TRY(gpuhal_buffer_create(s->device, GPUHAL_DESC(gpuhal_buffer_desc, .size = size), buffer));
    return own(s, (owned){.buffer = *buffer});
}

gpuhal_status session_weight(session *s, const gpuhal_weight_desc *desc, gpuhal_weight **weight) {
    CLI_TRY(gpuhal_weight_create(s->device, desc, weight));
    return own(s, (owned){.weight = *weight});
}

gpuhal_status session_kernel(session *s, const gpuhal_kernel_desc *desc, gpuhal_kernel **kernel) {
    CLI_TRY(gpuhal_kernel_create(s->device, desc, kernel));
    return own(s, (owned){.kernel = *kernel});
}

static gpuhal_status time_once(session *s, double *seconds) {
    CLI_TRY(gpuhal_queue_record(s->queue, s->start));
    CLI_TRY(gpuhal_queue_submit(s->queue, s->list));
    CLI_TRY(gpuhal_queue_record(s->queue, s->end));
    return gpuhal_event_elapsed(s->start, s->end, seconds);
}

gpuhal_status session_time(session *s, double *seconds) {
    double *samples = session_allocate(s, s->options.repeats, sizeof *samples);
    if (!samples)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    /* A GPU that is busy when the start event is queued keeps the launch's latency out of the time.
     */
    bool keep_busy = gpuhal_device_get_info(s->device)->kind == GPUHAL_DEVICE_DISCRETE;
    CLI_TRY(gpuhal_command_list_seal(s->list));
    CLI_TRY(time_once(s, seconds));
    for (uint32_t i = 0; i < s->options.repeats; i++) {
        if (s->eviction || keep_busy)
            CLI_TRY(gpuhal_queue_submit(s->queue, s->eviction ? s->eviction : s->list));
        CLI_TRY(time_once(s, &samples[i]));
    }
    *seconds = cli_median(samples, s->options.repeats);
    return GPUHAL_OK;
}
