/* Making queues, and running commands on them. */
#include "backends/vulkan/queue.h"

#include "platform/error.h"

/* A submission costs far more than a command, so commands gather while the device has work. */
static gpuhal_status run_locked(vulkan_queue *queue, const gpuhal_command *command) {
    if (command->kind == GPUHAL_COMMAND_DISPATCH)
        GHAL_TRY(ghal_vulkan_need_compute(queue));
    bool pageable = command->host && !command->pinned;
    GHAL_TRY(pageable ? ghal_vulkan_add_pageable(queue, command)
                      : ghal_vulkan_batch_add(queue, command));
    uint64_t reached;
    GHAL_TRY(VULKAN_CALL(queue->device, vkGetSemaphoreCounterValue, queue->timeline, &reached));
    return queue->shared || reached == queue->submitted ? ghal_vulkan_flush(queue) : GPUHAL_OK;
}

static gpuhal_status run(void *state, const gpuhal_command *command) {
    vulkan_queue *queue = state;
    pthread_mutex_lock(&queue->lock);
    gpuhal_status status = run_locked(queue, command);
    pthread_mutex_unlock(&queue->lock);
    return status;
}

static gpuhal_status finish(void *state) {
    vulkan_queue *queue = state;
    pthread_mutex_lock(&queue->lock);
    gpuhal_status flushed = ghal_vulkan_flush(queue);
    vulkan_point end = {queue->timeline, queue->submitted};
    pthread_mutex_unlock(&queue->lock);
    GHAL_TRY(ghal_vulkan_await(queue->device, end, GPUHAL_FOREVER));
    return flushed;
}

static uint64_t native(void *state) {
    vulkan_queue *queue = state;
    pthread_mutex_lock(&queue->lock);
    bool ready =
        ghal_vulkan_need_compute(queue) == GPUHAL_OK && ghal_vulkan_flush(queue) == GPUHAL_OK;
    queue->shared |= ready;
    VkQueue handle = ready ? queue->lane->handle : NULL;
    pthread_mutex_unlock(&queue->lock);
    return (uintptr_t)handle;
}

static void make_spare(void *state) {
    vulkan_queue *queue = state;
    vulkan_device *device = queue->device;
    pthread_mutex_lock(&queue->lock);
    ghal_vulkan_drop_bounce(queue);
    queue->open = NULL;
    ghal_vulkan_take_lane(queue, VK_QUEUE_FAMILY_IGNORED, NULL);
    pthread_mutex_unlock(&queue->lock);
    pthread_mutex_lock(&device->lock);
    queue->next_spare = device->spare_queues;
    device->spare_queues = queue;
    pthread_mutex_unlock(&device->lock);
}

static gpuhal_status reuse_or_make(vulkan_device *device, vulkan_queue **made) {
    pthread_mutex_lock(&device->lock);
    vulkan_queue *queue = device->spare_queues;
    if (queue)
        device->spare_queues = queue->next_spare;
    pthread_mutex_unlock(&device->lock);
    if (!queue) {
        queue = gpuhal_host_allocate(device->context, sizeof *queue);
        if (!queue)
            return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
        VkSemaphoreTypeCreateInfo type = {VULKAN_TYPE(SEMAPHORE_TYPE_CREATE_INFO),
                                          .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
        VkSemaphoreCreateInfo info = {VULKAN_TYPE(SEMAPHORE_CREATE_INFO), .pNext = &type};
        gpuhal_status status =
            VULKAN_CALL(device, vkCreateSemaphore, &info, NULL, &queue->timeline);
        if (status != GPUHAL_OK) {
            gpuhal_host_free(device->context, queue);
            return status;
        }
        queue->device = device;
        pthread_mutex_init(&queue->lock, NULL);
    }
    *made = queue;
    return GPUHAL_OK;
}

gpuhal_status ghal_vulkan_create_queue(void *state, const gpuhal_queue_desc *desc, void **made) {
    vulkan_device *device = state;
    const vulkan_physical *physical = &device->physical;
    bool borrows = desc->flags & GPUHAL_QUEUE_BORROW;
    GHAL_REQUIRE(!borrows || desc->native, "Vulkan has no default queue to borrow");
    vulkan_queue *queue;
    GHAL_TRY(reuse_or_make(device, &queue));
    bool copies =
        !borrows && (desc->flags & GPUHAL_QUEUE_TRANSFER) && physical->transfer.queue_count;
    queue->shared = borrows;
    ghal_vulkan_take_lane(queue, copies ? physical->transfer.index : physical->compute.index,
                          (VkQueue)(uintptr_t)desc->native);
    if (!queue->lane) {
        make_spare(queue);
        return GHAL_FAIL(GPUHAL_ERROR_INVALID_ARGUMENT,
                         "the VkQueue is not one of the device's compute queues");
    }
    *made = queue;
    return GPUHAL_OK;
}

void ghal_vulkan_destroy_spare_queues(vulkan_device *device) {
    while (device->spare_queues) {
        vulkan_queue *queue = device->spare_queues;
        device->spare_queues = queue->next_spare;
        for (size_t i = 0; i < VULKAN_MAX_BATCHES; i++)
            ghal_vulkan_recording_destroy(&queue->batches[i].recording);
        VULKAN_DO(device, vkDestroySemaphore, queue->timeline, NULL);
        pthread_mutex_destroy(&queue->lock);
        gpuhal_host_free(device->context, queue);
    }
}

const gpuhal_queue_vtable ghal_vulkan_queue_vtable = {
    .struct_size = sizeof(gpuhal_queue_vtable),
    .destroy = make_spare,
    .native = native,
    .run = run,
    .record = ghal_vulkan_record_event,
    .wait = ghal_vulkan_wait_for_event,
    .finish = finish,
    .run_list = ghal_vulkan_run_list,
};
