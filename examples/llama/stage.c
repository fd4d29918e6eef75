#include "stage.h"

static gpuhal_view integers(gpuhal_buffer *buffer, uint64_t first, uint64_t count) {
    return gpuhal_view_1d(buffer, first * ID_SIZE, GPUHAL_TYPE_I32, count);
}

gpuhal_status stage_copy_id(const stage *s, gpuhal_buffer *target, uint64_t target_index,
                            gpuhal_buffer *source, uint64_t source_index) {
    return gpuhal_queue_copy(s->queue, target, target_index * ID_SIZE, source,
                             source_index * ID_SIZE, ID_SIZE);
}

/* Runs the layers. The last stage leaves the likeliest next token in s->token. */
static gpuhal_status predict(const stage *s, gpuhal_queue *queue, gpuhal_view ids,
                             gpuhal_view positions) {
    const transformer *t = &s->transformer;
    CLI_TRY(transformer_forward(t, queue, ids, positions));
    if (!s->weights.extent.has_output)
        return GPUHAL_OK;
    return choice_make(t, queue, s->averager, s->token);
}

static gpuhal_status create_buffers(stage *s) {
    uint32_t capacity = s->transformer.capacity;
    uint64_t size = (uint64_t)capacity * ID_SIZE;
    CLI_TRY(create_zeroed(s->queue, choice_size(s->transformer.config), &s->token));
    CLI_TRY(create_zeroed(s->queue, ID_SIZE, &s->position));
    CLI_TRY(create_zeroed(s->queue, size, &s->prompt));
    CLI_TRY(create_zeroed(s->queue, size, &s->counting));
    CLI_TRY(gpuhal_buffer_create(
        s->device, GPUHAL_DESC(gpuhal_buffer_desc, .size = size, .flags = GPUHAL_BUFFER_STAGING),
        &s->staging));
    void *mapped;
    CLI_TRY(gpuhal_buffer_map(s->staging, &mapped));
    s->staged = mapped;
    for (uint32_t i = 0; i < capacity; i++)
        s->staged[i] = (int32_t)i;
    CLI_TRY(gpuhal_queue_copy(s->queue, s->counting, 0, s->staging, 0, size));
    return gpuhal_queue_finish(s->queue);
}

gpuhal_status stage_create(stage *s, const transformer *shape) {
    s->transformer = *shape;
    s->transformer.weights = &s->weights;
    s->device = gpuhal_model_device(s->weights.model);
    CLI_TRY(weights_bind(&s->weights, shape->config));
    CLI_TRY(gpuhal_queue_create(s->device, NULL, &s->queue));
    CLI_TRY(transformer_allocate(&s->transformer, s->queue));
    CLI_TRY(create_buffers(s));
    if (s->weights.extent.has_output)
        CLI_TRY(choice_create_averager(s->device, &s->averager));

    CLI_TRY(gpuhal_command_list_create(s->device, &s->step));
    CLI_TRY(predict(s, gpuhal_command_list_recorder(s->step), integers(s->token, 0, 1),
                    integers(s->position, 0, 1)));
    return gpuhal_command_list_seal(s->step);
}

void stage_release(stage *s) {
    gpuhal_queue_release(s->queue);
    gpuhal_command_list_release(s->step);
    gpuhal_buffer *buffers[] = {s->token, s->position, s->prompt, s->counting, s->staging};
    for (size_t i = 0; i < CLI_COUNT(buffers); i++)
        gpuhal_buffer_release(buffers[i]);
    gpuhal_weight_release(s->averager);
    transformer_release(&s->transformer);
    weights_release(&s->weights);
}

gpuhal_status stage_set_prompt(const stage *s, const int32_t *ids, uint32_t count) {
    memcpy(s->staged, ids, (size_t)count * ID_SIZE);
    return gpuhal_queue_copy(s->queue, s->prompt, 0, s->staging, 0, (uint64_t)count * ID_SIZE);
}

gpuhal_status stage_prefill(const stage *s, gpuhal_queue *queue, uint32_t first, uint32_t count) {
    return predict(s, queue, integers(s->prompt, first, count),
                   integers(s->counting, first, count));
}

/* A copy on the device, so it takes its turn in the queue and the host waits for nothing. */
gpuhal_status stage_seek(const stage *s, uint32_t position) {
    return stage_copy_id(s, s->position, 0, s->counting, position);
}

gpuhal_status stage_step(const stage *s, uint32_t position) {
    CLI_TRY(stage_seek(s, position));
    return gpuhal_queue_submit(s->queue, s->step);
}

gpuhal_status stage_fetch(const stage *s, void *target, gpuhal_buffer *source, uint64_t size) {
    CLI_TRY(gpuhal_queue_read(s->queue, target, source, 0, size));
    return gpuhal_queue_finish(s->queue);
}
