#include "session.h"

#include <gpuhal/codec.h>

#include <math.h>
#include <stdlib.h>

/* Keeps a list of tiny matrices within reason. */
enum { MAX_COPIES = 8192 };
enum { MAX_COUNT = 1 << 20 };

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

bool session_choose_code(const session *s, const gpu_code *code, gpuhal_kernel_desc *desc) {
    switch (gpuhal_device_get_info(s->device)->dialect) {
    case GPUHAL_DIALECT_NONE: /* the idle backend */
    case GPUHAL_DIALECT_HOST:
        return true;
    case GPUHAL_DIALECT_CUDA:
        desc->language = GPUHAL_LANGUAGE_PTX;
        desc->code = code->ptx;
        break;
    case GPUHAL_DIALECT_HIP:
        desc->language = GPUHAL_LANGUAGE_HIP;
        desc->code = code->hip;
        break;
    case GPUHAL_DIALECT_OPENCL:
        desc->language = GPUHAL_LANGUAGE_OPENCL_C;
        desc->code = code->opencl;
        break;
    case GPUHAL_DIALECT_VULKAN:
        desc->language = GPUHAL_LANGUAGE_SPIRV;
        desc->code = code->spirv;
        desc->code_size = code->spirv_size;
        break;
    default:
        break;
    }
    desc->function = NULL;
    return desc->code != NULL;
}

gpuhal_status session_kernel(session *s, const gpuhal_kernel_desc *desc, gpuhal_kernel **kernel) {
    CLI_TRY(gpuhal_kernel_create(s->device, desc, kernel));
    return own(s, (owned){.kernel = *kernel});
}

gpuhal_status session_upload(session *s, const void *data, uint64_t size, uint64_t copies,
                             gpuhal_buffer **buffer) {
    CLI_TRY(session_buffer(s, size * copies, buffer));
    CLI_TRY(gpuhal_queue_write(s->queue, *buffer, 0, data, size));
    for (uint64_t done = 1; done < copies; done *= 2) {
        uint64_t more = copies - done < done ? copies - done : done;
        CLI_TRY(gpuhal_queue_copy(s->queue, *buffer, done * size, *buffer, 0, more * size));
    }
    return gpuhal_queue_finish(s->queue);
}

gpuhal_status session_output(session *s, uint64_t count, gpuhal_buffer **buffer) {
    CLI_TRY(session_buffer(s, count * sizeof(float), buffer));
    return gpuhal_queue_fill(s->queue, *buffer, 0, UINT32_MAX, count * sizeof(float));
}

void *session_download(session *s, gpuhal_buffer *buffer) {
    uint64_t size = gpuhal_buffer_size(buffer);
    void *copy = session_allocate(s, size, 1);
    if (!copy || gpuhal_queue_read(s->queue, copy, buffer, 0, size) != GPUHAL_OK ||
        gpuhal_queue_finish(s->queue) != GPUHAL_OK)
        return NULL;
    return copy;
}

/* The high half of Knuth's 64-bit linear congruential generator. */
uint64_t session_random(session *s) {
    s->random = s->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return s->random >> 32;
}

float *session_random_floats(session *s, uint64_t count) {
    float *values = session_allocate(s, count, sizeof *values);
    for (uint64_t i = 0; values && i < count; i++) {
        uint64_t bits = session_random(s);
        values[i] = ((float)(bits & 0xffff) - (float)(bits >> 16)) / 26755.0f;
    }
    return values;
}

uint64_t session_copies(const session *s, uint64_t size) {
    uint64_t copies = s->options.rotate / size + (s->options.rotate % size != 0);
    if (copies > MAX_COPIES)
        return MAX_COPIES;
    return copies ? copies : 1;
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

void bench_require_counts(const char *usage, const char *option, const cli_list *list) {
    for (uint32_t i = 0; i < list->count; i++)
        if (list->values[i] == 0 || list->values[i] > MAX_COUNT)
            cli_usage_error(usage, "%s takes numbers from 1 to %d", option, MAX_COUNT);
}

gpuhal_status bench_convert(gpuhal_type type, const void *input, gpuhal_type output_type,
                            void *output, uint64_t count) {
    return gpuhal_dequantize(NULL, GPUHAL_DESC(gpuhal_dequantize_desc, .type = type,
                                               .output_type = output_type, .count = count,
                                               .input = input, .output = output));
}

void error_add(error_sum *sum, double found, double expected) {
    sum->errors += (found - expected) * (found - expected);
    sum->squares += expected * expected;
}

gpuhal_status error_check(const error_sum *sum, double bound, double *error) {
    *error = sum->errors == 0 ? 0 : sqrt(sum->errors / sum->squares);
    if (*error <= bound)
        return GPUHAL_OK;
    return gpuhal_fail(GPUHAL_ERROR_BACKEND,
                       "the result's relative error against the host is %.3g, over %.3g", *error,
                       bound);
}
