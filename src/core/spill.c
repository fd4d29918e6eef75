#include "core/handles.h"

#include "platform/numbers.h"

#include <string.h>

enum { SLOT_ALIGNMENT = 256, FIRST_CAPACITY = 16 << 10, LARGEST_CAPACITY = 1 << 20 };

/* A kernel may read the slot as constants, which some GPUs align more strictly than storage. */
static uint64_t slot_size(const gpuhal_device *device, const gpuhal_command *command) {
    return ghal_round_up(command->scalar_size,
                         ghal_max(device->info.binding_alignment, SLOT_ALIGNMENT));
}

static void bind_slot(gpuhal_command *command, gpuhal_range *ranges, const gpuhal_buffer *slots,
                      uint64_t offset) {
    ranges[command->range_count++] =
        (gpuhal_range){slots->impl, offset, command->scalar_size, GPUHAL_ACCESS_READ};
    command->scalar_size = 0;
    command->scalars = NULL;
}

/* So a host function finds its scalars in the usual place, however many they are. */
static void call_with_scalars(const gpuhal_host_call *given) {
    const gpuhal_kernel *kernel = given->user;
    gpuhal_host_call call = *given;
    call.scalars = given->bindings[kernel->binding_count];
    call.user = kernel->user;
    kernel->function(&call);
}

void ghal_spill_adapt_kernel(gpuhal_kernel_desc *desc, gpuhal_kernel *kernel) {
    desc->binding_count++;
    desc->scalar_size = 0;
    if (desc->language != GPUHAL_LANGUAGE_HOST)
        return;
    kernel->function = desc->function;
    kernel->user = desc->user;
    desc->function = call_with_scalars;
    desc->user = kernel;
}

void ghal_spill_init(ghal_spill *spill) {
    pthread_mutex_init(&spill->lock, NULL);
}

/* Released buffers last until the work that reads them has ended. */
static void drop_buffers(ghal_spill *spill) {
    gpuhal_buffer_release(spill->staging);
    gpuhal_buffer_release(spill->slots);
    spill->staging = spill->slots = NULL;
    spill->used = 0;
}

void ghal_spill_deinit(ghal_spill *spill) {
    drop_buffers(spill);
    pthread_mutex_destroy(&spill->lock);
}

/* It never waits for a slot, since the queue may be held up by work that is yet to be queued. */
static gpuhal_status reserve(gpuhal_queue *queue, uint64_t size) {
    ghal_spill *spill = &queue->spill;
    if (queue->finished >= spill->last_serial)
        spill->used = 0;
    uint64_t capacity = gpuhal_buffer_size(spill->slots);
    if (ghal_fits(spill->used, size, capacity))
        return GPUHAL_OK;
    drop_buffers(spill);
    capacity = ghal_min(ghal_max(2 * capacity, FIRST_CAPACITY), LARGEST_CAPACITY);
    gpuhal_buffer_desc desc = {.struct_size = sizeof desc,
                               .size = ghal_max(capacity, size),
                               .flags = GPUHAL_BUFFER_STAGING};
    GHAL_TRY(gpuhal_buffer_create(queue->device, &desc, &spill->staging));
    desc.flags = 0;
    return gpuhal_buffer_create(queue->device, &desc, &spill->slots);
}

gpuhal_status ghal_spill_dispatch(gpuhal_queue *queue, gpuhal_command *command,
                                  gpuhal_range *ranges, gpuhal_buffer **buffers) {
    ghal_spill *spill = &queue->spill;
    uint64_t size = slot_size(queue->device, command);
    GHAL_TRY(reserve(queue, size));
    uint64_t offset = spill->used;
    spill->used += size;
    memcpy((char *)spill->staging->mapped + offset, command->scalars, command->scalar_size);
    GHAL_TRY(gpuhal_queue_copy(queue, spill->slots, offset, spill->staging, offset,
                               command->scalar_size));
    buffers[command->range_count] = spill->slots;
    bind_slot(command, ranges, spill->slots, offset);
    return GPUHAL_OK;
}

static gpuhal_status upload(gpuhal_device *device, gpuhal_buffer *slots, const void *bytes) {
    gpuhal_queue *queue;
    GHAL_TRY(gpuhal_queue_create(device, NULL, &queue));
    gpuhal_status status = gpuhal_queue_write(queue, slots, 0, bytes, slots->size);
    if (status == GPUHAL_OK)
        status = gpuhal_queue_finish(queue);
    gpuhal_queue_release(queue);
    return status;
}

static gpuhal_status fill_slots(const gpuhal_command_list *list, gpuhal_buffer *slots) {
    gpuhal_device *device = list->object.device;
    char *bytes = gpuhal_host_allocate(device->context, slots->size);
    if (!bytes)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    char *slot = bytes;
    for (size_t i = 0; i < list->count; i++) {
        const gpuhal_command *command = list->commands[i];
        if (ghal_spills(command->scalar_size)) {
            memcpy(slot, command->scalars, command->scalar_size);
            slot += slot_size(device, command);
        }
    }
    gpuhal_status status = upload(device, slots, bytes);
    gpuhal_host_free(device->context, bytes);
    return status;
}

gpuhal_status ghal_spill_list(gpuhal_command_list *list) {
    gpuhal_device *device = list->object.device;
    uint64_t size = 0;
    for (size_t i = 0; i < list->count; i++)
        if (ghal_spills(list->commands[i]->scalar_size))
            size += slot_size(device, list->commands[i]);
    if (!size)
        return GPUHAL_OK;
    gpuhal_buffer *slots;
    GHAL_TRY(gpuhal_buffer_create(device, GPUHAL_DESC(gpuhal_buffer_desc, .size = size), &slots));
    gpuhal_status status = fill_slots(list, slots);
    uint64_t offset = 0;
    for (size_t i = 0; i < list->count && status == GPUHAL_OK; i++) {
        ghal_recorded *recorded = (ghal_recorded *)list->commands[i];
        if (!ghal_spills(recorded->command.scalar_size))
            continue;
        uint64_t next = offset + slot_size(device, &recorded->command);
        recorded->buffers[recorded->buffer_count++] = gpuhal_buffer_retain(slots);
        bind_slot(&recorded->command, recorded->ranges, slots, offset);
        offset = next;
    }
    gpuhal_buffer_release(slots);
    return status;
}
