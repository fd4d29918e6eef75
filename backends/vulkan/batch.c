/* A queue's batches, its lane, and submitting the one to the other. */
#include "backends/vulkan/queue.h"

#include "backends/common/timing.h"
#include "platform/error.h"

#include <sched.h>

/* Waking from the driver's wait can take a tenth of a millisecond, which is felt in each token. So
 * a short wait stays awake, unless the processor shares its power with the GPU. */
static gpuhal_status poll_briefly(const vulkan_device *device, vulkan_point point) {
    enum { LONGEST_POLL = 10 * 1000 * 1000 }; /* nanoseconds */
    if (device->physical.properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU)
        return GPUHAL_OK;
    for (const uint64_t deadline = ghal_deadline(LONGEST_POLL);; sched_yield()) {
        uint64_t reached;
        GHAL_TRY(VULKAN_CALL(device, vkGetSemaphoreCounterValue, point.semaphore, &reached));
        if (reached >= point.value || ghal_now() >= deadline)
            return GPUHAL_OK;
    }
}

gpuhal_status ghal_vulkan_await(const vulkan_device *device, vulkan_point point, uint64_t timeout) {
    if (timeout == GPUHAL_FOREVER)
        GHAL_TRY(poll_briefly(device, point));
    VkSemaphoreWaitInfo info = {VULKAN_TYPE(SEMAPHORE_WAIT_INFO), .semaphoreCount = 1,
                                .pSemaphores = &point.semaphore, .pValues = &point.value};
    VkResult result = VULKAN_DO(device, vkWaitSemaphores, &info, ghal_driver_timeout(timeout));
    return result == VK_TIMEOUT ? GPUHAL_NOT_READY : ghal_vulkan_check(result, "vkWaitSemaphores");
}

void ghal_vulkan_take_lane(vulkan_queue *queue, uint32_t family, VkQueue wanted) {
    vulkan_device *device = queue->device;
    vulkan_lane *best = NULL;
    pthread_mutex_lock(&device->lock);
    for (vulkan_lane *lane = device->lanes; lane < device->lanes + device->lane_count; lane++)
        if (lane->family == family && (!wanted || lane->handle == wanted) &&
            (!best || lane->users < best->users))
            best = lane;
    if (queue->lane)
        queue->lane->users--;
    if (best)
        best->users++;
    pthread_mutex_unlock(&device->lock);
    queue->lane = best;
}

/* The first batch that has run, or else the oldest, once it has. */
static gpuhal_status find_free_batch(vulkan_queue *queue, vulkan_batch **found) {
    uint64_t reached;
    GHAL_TRY(VULKAN_CALL(queue->device, vkGetSemaphoreCounterValue, queue->timeline, &reached));
    vulkan_batch *batch = queue->batches;
    for (size_t i = 1; i < VULKAN_MAX_BATCHES && batch->free_at > reached; i++)
        if (queue->batches[i].free_at < batch->free_at)
            batch = &queue->batches[i];
    *found = batch;
    return ghal_vulkan_await(queue->device, (vulkan_point){queue->timeline, batch->free_at},
                             GPUHAL_FOREVER);
}

static gpuhal_status begin_batch(vulkan_queue *queue) {
    vulkan_batch *batch;
    GHAL_TRY(find_free_batch(queue, &batch));
    vulkan_recording *recording = &batch->recording;
    uint32_t family = queue->lane->family;
    bool computes = family == queue->device->physical.compute.index;
    gpuhal_status status = GPUHAL_OK;
    if (!recording->device || recording->family != family) {
        ghal_vulkan_recording_destroy(recording);
        status = ghal_vulkan_recording_create(
            queue->device, family, VULKAN_BATCH_COMMANDS,
            computes ? VULKAN_BATCH_COMMANDS * GPUHAL_MAX_BINDINGS : 0, recording);
    }
    if (status == GPUHAL_OK)
        status =
            ghal_vulkan_recording_begin(recording, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
    if (status != GPUHAL_OK) {
        ghal_vulkan_recording_destroy(recording);
        return status;
    }
    if (queue->shared) /* the caller's own work may not end with one */
        ghal_vulkan_recording_fence(recording);
    queue->open = batch;
    queue->open_commands = 0;
    queue->open_cost = 0;
    queue->hazards.count = 0;
    queue->hazards.stages =
        VK_PIPELINE_STAGE_TRANSFER_BIT | (computes ? VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT : 0);
    return GPUHAL_OK;
}

gpuhal_status ghal_vulkan_batch_open(vulkan_queue *queue) {
    if (queue->open && queue->open_commands == VULKAN_BATCH_COMMANDS)
        GHAL_TRY(ghal_vulkan_flush(queue));
    if (!queue->open)
        GHAL_TRY(begin_batch(queue));
    queue->open_commands++;
    return GPUHAL_OK;
}

gpuhal_status ghal_vulkan_batch_add(vulkan_queue *queue, const gpuhal_command *command) {
    if (queue->open && vulkan_overfills(queue->device, queue->open_cost, command))
        GHAL_TRY(ghal_vulkan_flush(queue));
    GHAL_TRY(ghal_vulkan_batch_open(queue));
    queue->open_cost += command->cost;
    return ghal_vulkan_recording_add(&queue->open->recording, &queue->hazards, command);
}

gpuhal_status ghal_vulkan_submit(vulkan_queue *queue, const vulkan_point *after,
                                 VkCommandBuffer list) {
    vulkan_batch *batch = queue->open;
    queue->open = NULL;
    VkCommandBuffer commands[2];
    uint32_t count = 0;
    if (batch) {
        GHAL_TRY(ghal_vulkan_recording_end(&batch->recording));
        commands[count++] = batch->recording.commands;
    }
    if (list)
        commands[count++] = list;
    uint64_t value = queue->submitted + 1;
    const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    VkTimelineSemaphoreSubmitInfo values = {
        VULKAN_TYPE(TIMELINE_SEMAPHORE_SUBMIT_INFO), .waitSemaphoreValueCount = after != NULL,
        .pWaitSemaphoreValues = after ? &after->value : NULL, .signalSemaphoreValueCount = 1,
        .pSignalSemaphoreValues = &value};
    VkSubmitInfo info = {VULKAN_TYPE(SUBMIT_INFO),
                         .pNext = &values,
                         .waitSemaphoreCount = after != NULL,
                         .pWaitSemaphores = after ? &after->semaphore : NULL,
                         .pWaitDstStageMask = &stage,
                         .commandBufferCount = count,
                         .pCommandBuffers = commands,
                         .signalSemaphoreCount = 1,
                         .pSignalSemaphores = &queue->timeline};
    vulkan_device *device = queue->device;
    pthread_mutex_lock(&device->submit_lock);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every device has a compute lane */
    VkResult result = device->vk.vkQueueSubmit(queue->lane->handle, 1, &info, VK_NULL_HANDLE);
    pthread_mutex_unlock(&device->submit_lock);
    GHAL_TRY(ghal_vulkan_check(result, "vkQueueSubmit"));
    queue->submitted = value;
    if (batch)
        batch->free_at = value;
    return GPUHAL_OK;
}

gpuhal_status ghal_vulkan_flush(vulkan_queue *queue) {
    return queue->open || queue->shared ? ghal_vulkan_submit(queue, NULL, NULL) : GPUHAL_OK;
}

gpuhal_status ghal_vulkan_need_compute(vulkan_queue *queue) {
    uint32_t family = queue->device->physical.compute.index;
    if (queue->lane->family == family)
        return GPUHAL_OK;
    GHAL_TRY(ghal_vulkan_flush(queue));
    ghal_vulkan_take_lane(queue, family, NULL);
    return ghal_vulkan_submit(queue, &(vulkan_point){queue->timeline, queue->submitted}, NULL);
}
