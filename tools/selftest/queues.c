/* Checks of moving data, and of the order of work. */
#include "selftest/checks.h"

#include <string.h>

enum { COUNT = 10001, SIZE = COUNT * sizeof(float), PART = 1000, PART_SIZE = PART * sizeof(float) };

/* In through staging memory, then a copy on the device and a fill, each at an offset. */
void check_transfers(rig *r) {
    const float *values = r->inputs[0];
    const float *staged = r->inputs[1];
    const uint32_t one_as_float = 0x3f800000;
    gpuhal_view target = rig_floats(r, r->inputs[0], COUNT, 0, 0);
    gpuhal_view other = rig_floats(r, r->inputs[1], PART, 0, 0);
    gpuhal_buffer *staging = rig_buffer(r, PART_SIZE, GPUHAL_BUFFER_STAGING);
    void *mapped = NULL;
    RIG_DO(r, gpuhal_buffer_map(staging, &mapped));
    if (mapped)
        memcpy(mapped, staged, PART_SIZE);
    RIG_DO(r, gpuhal_queue_copy(r->queue, target.buffer, PART_SIZE, staging, 0, PART_SIZE));
    RIG_DO(r,
           gpuhal_queue_copy(r->queue, target.buffer, 3 * PART_SIZE, other.buffer, 0, PART_SIZE));
    RIG_DO(r, gpuhal_queue_fill(r->queue, target.buffer, 5 * PART_SIZE, one_as_float, PART_SIZE));
    for (int i = 0; i < COUNT; i++) {
        int part = i / PART;
        r->expected[i] = part == 1 || part == 3 ? staged[i % PART] : part == 5 ? 1 : values[i];
    }
    rig_compare(r, "the buffer", target, 0);
}

/* A second queue writes what the first then copies. */
void check_events(rig *r) {
    gpuhal_view source = rig_floats(r, r->inputs[0], COUNT, 0, 0);
    gpuhal_view between = rig_tensor(r, GPUHAL_TYPE_F32, NULL, COUNT, 0, 0);
    gpuhal_view target = rig_tensor(r, GPUHAL_TYPE_F32, NULL, COUNT, 0, 0);
    gpuhal_queue *second = NULL;
    gpuhal_event *event = NULL;
    RIG_DO(r, gpuhal_queue_create(r->device, NULL, &second));
    RIG_DO(r, gpuhal_event_create(r->device, NULL, &event));
    RIG_DO(r, gpuhal_queue_copy(second, between.buffer, 0, source.buffer, 0, SIZE));
    RIG_DO(r, gpuhal_queue_record(second, event));
    RIG_DO(r, gpuhal_queue_wait(r->queue, event));
    RIG_DO(r, gpuhal_queue_copy(r->queue, target.buffer, 0, between.buffer, 0, SIZE));
    for (int i = 0; i < COUNT; i++)
        r->expected[i] = r->inputs[0][i];
    rig_compare(r, "the copy after the event", target, 0);
    RIG_DO(r, gpuhal_event_wait(event, GPUHAL_FOREVER));
    gpuhal_event_release(event);
    gpuhal_queue_release(second);
}

/* Each submission doubles the values, by way of a copy. */
void check_command_list(rig *r) {
    enum { SUBMISSIONS = 3 };
    gpuhal_view values = rig_floats(r, r->inputs[0], COUNT, 0, 0);
    gpuhal_view copy = rig_tensor(r, GPUHAL_TYPE_F32, NULL, COUNT, 0, 0);
    gpuhal_command_list *list = NULL;
    RIG_DO(r, gpuhal_command_list_create(r->device, &list));
    RIG_DO(r, gpuhal_queue_copy(gpuhal_command_list_recorder(list), copy.buffer, 0, values.buffer,
                                0, SIZE));
    RIG_DO(r, gpuhal_op_elementwise(
                  gpuhal_command_list_recorder(list),
                  GPUHAL_DESC(gpuhal_elementwise_desc, .a = values, .b = copy, .output = values)));
    RIG_DO(r, gpuhal_command_list_seal(list));
    for (int i = 0; i < SUBMISSIONS; i++)
        RIG_DO(r, gpuhal_queue_submit(r->queue, list));
    for (int i = 0; i < COUNT; i++)
        r->expected[i] = r->inputs[0][i] * (1 << SUBMISSIONS);
    rig_compare(r, "the list's sums", values, 0);
    gpuhal_command_list_release(list);
}
