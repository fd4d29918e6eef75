#include "core/mirror.h"

#include "platform/memory.h"

#include <string.h>

void ghal_list_truncate(gpuhal_command_list *list, size_t count) {
    while (list->count > count) {
        ghal_recorded *recorded = (ghal_recorded *)list->commands[--list->count];
        gpuhal_kernel_release(recorded->kernel);
        for (uint32_t i = 0; i < recorded->buffer_count; i++)
            gpuhal_buffer_release(recorded->buffers[i]);
        gpuhal_host_free(list->recorder.context, recorded);
    }
}

static void destroy_list(ghal_object *object) {
    gpuhal_command_list *list = (gpuhal_command_list *)object;
    if (list->impl)
        object->device->backend->device.destroy_list(list->impl);
    ghal_list_truncate(list, 0);
    gpuhal_host_free(list->recorder.context, list->commands);
    ghal_queue_deinit(&list->recorder);
}

gpuhal_status gpuhal_command_list_create(gpuhal_device *device, gpuhal_command_list **list) {
    GHAL_REQUIRE_GIVEN(list);
    *list = NULL;
    GHAL_REQUIRE_GIVEN(device);
    GHAL_TRY(ghal_device_check(device));
    gpuhal_command_list *made = ghal_object_create(device, sizeof *made, destroy_list);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    ghal_queue_init(&made->recorder, device);
    made->recorder.list = made;
    *list = made;
    return GPUHAL_OK;
}

void gpuhal_command_list_release(gpuhal_command_list *list) {
    ghal_object_release((ghal_object *)list);
}

gpuhal_queue *gpuhal_command_list_recorder(gpuhal_command_list *list) {
    return list ? &list->recorder : NULL;
}

uint32_t gpuhal_command_list_count(const gpuhal_command_list *list) {
    return list ? (uint32_t)list->count : 0;
}

uint64_t gpuhal_command_list_native(const gpuhal_command_list *list) {
    if (!ghal_object_is_live((const ghal_object *)list) || !list->impl ||
        !list->object.device->backend->device.list_native)
        return 0;
    return list->object.device->backend->device.list_native(list->impl);
}

gpuhal_status ghal_list_append(gpuhal_command_list *list, const gpuhal_command *command,
                               gpuhal_kernel *kernel, gpuhal_buffer *const *buffers,
                               uint32_t buffer_count) {
    GHAL_REQUIRE(!list->sealed, "the command list is sealed");
    gpuhal_context *context = list->recorder.context;
    gpuhal_command **commands = ghal_grow(&context->desc.host_allocator, list->commands,
                                          &list->capacity, list->count + 1, sizeof *commands);
    if (!commands)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    list->commands = commands;
    size_t ranges_size = command->range_count * sizeof(gpuhal_range);
    ghal_recorded *recorded = gpuhal_host_allocate(
        context, sizeof *recorded + ranges_size + sizeof(gpuhal_range) + command->scalar_size);
    if (!recorded)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;

    recorded->command = *command;
    recorded->command.ranges = memcpy(recorded->ranges, command->ranges, ranges_size);
    if (command->scalar_size)
        recorded->command.scalars = memcpy(&recorded->ranges[command->range_count + 1],
                                           command->scalars, command->scalar_size);
    recorded->op = list->recorder.op;
    recorded->kernel = kernel;
    if (kernel)
        ghal_object_retain(&kernel->object);
    for (; recorded->buffer_count < buffer_count; recorded->buffer_count++)
        recorded->buffers[recorded->buffer_count] =
            gpuhal_buffer_retain(buffers[recorded->buffer_count]);
    for (uint32_t i = 0; i < buffer_count; i++)
        list->uses_mirrors |= buffers[i]->mirror != NULL;
    commands[list->count++] = &recorded->command;
    return GPUHAL_OK;
}

gpuhal_status gpuhal_command_list_seal(gpuhal_command_list *list) {
    GHAL_REQUIRE_GIVEN(list);
    GHAL_REQUIRE(!list->sealed, "the command list is sealed already");
    gpuhal_device *device = list->object.device;
    GHAL_TRY(ghal_device_check(device));
    GHAL_TRY(ghal_spill_list(list));
    if (list->count && !list->stays_unbaked && device->backend->device.bake_list) {
        void *baked = NULL;
        ghal_thread_guard thread_guard;
        ghal_driver_enter(device->backend, &thread_guard);
        gpuhal_status status = device->backend->device.bake_list(
            device->impl, (const gpuhal_command *const *)list->commands, (uint32_t)list->count,
            &baked);
        ghal_driver_leave(device->backend, &thread_guard);
        GHAL_TRY(ghal_device_note(device, status));
        list->impl = baked;
    }
    list->sealed = true;
    return GPUHAL_OK;
}

gpuhal_status ghal_list_check_runnable(const gpuhal_queue *queue, const gpuhal_command_list *list,
                                       const char *caller) {
    GHAL_REQUIRE(queue && list, "%s: %s is NULL", caller, queue ? "list" : "queue");
    GHAL_REQUIRE(list->object.device == queue->device, "the command list is on another device (%s)",
                 list->object.device->info.id);
    GHAL_REQUIRE(list->sealed, "the command list is not sealed");
    return ghal_queue_check_live(queue, caller);
}

gpuhal_status gpuhal_queue_submit(gpuhal_queue *queue, gpuhal_command_list *list) {
    GHAL_DEFAULT_FLOAT_MODE();
    GHAL_TRY(ghal_list_check_runnable(queue, list, __func__));
    if (list->uses_mirrors)
        GHAL_TRY(ghal_mirrors_begin_list(queue, list));
    gpuhal_status status = GPUHAL_OK;
    ghal_queue_lock(queue, GHAL_WORK_LIST);
    if (list->impl)
        status = queue->vtable->run_list(queue->impl, list->impl);
    else
        for (size_t i = 0; i < list->count && status == GPUHAL_OK; i++)
            status = queue->vtable->run(queue->impl, list->commands[i]);
    ghal_queue_unlock(queue);
    ghal_device_note(queue->device, status);
    return list->uses_mirrors ? ghal_mirrors_end_list(queue, list, status) : status;
}
