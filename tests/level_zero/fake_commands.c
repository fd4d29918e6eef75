/* The fake's immediate command lists and events. */
#include "level_zero/fake.h"

#include <string.h>
#include <time.h>

typedef struct list {
    cl_command_queue queue;
    bool needs_barrier;
    atomic_bool in_call;
} list;

typedef struct pool {
    uint32_t count;
    atomic_int events;
} pool;

typedef struct event {
    pool *pool;
    cl_event mark; /* from when a command is to signal it until it is reset */
    atomic_bool fired;
    atomic_int waiters;
} event;

/* Everything but a kernel is one of these, run in its turn by a thread of the CPU driver's. */
typedef struct task {
    enum { COPY, FILL, TIMESTAMP, SIGNAL, PASS } kind;
    void *target;
    const void *source;
    size_t size;
    uint32_t pattern;
} task;

static uint64_t nanoseconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void perform(void *argument) {
    const task *t = argument;
    if (t->kind == COPY) {
        memcpy(t->target, t->source, t->size);
    } else if (t->kind == FILL) {
        for (size_t at = 0; at < t->size; at += sizeof t->pattern)
            memcpy((char *)t->target + at, &t->pattern, sizeof t->pattern);
    } else if (t->kind == TIMESTAMP) {
        fake.tick += fake.tick_step;
        uint64_t tick = fake.tick_step
                            ? fake.tick
                            : (uint64_t)((double)nanoseconds_now() * 1e-9 * FAKE_TICKS_A_SECOND);
        *(uint64_t *)t->target = tick % (UINT64_C(1) << FAKE_TIMER_BITS);
    } else if (t->kind == SIGNAL) {
        ((event *)t->target)->fired = true;
    } else {
        ((event *)t->target)->waiters--;
    }
}

static void enqueue(const list *l, task t, const cl_event *after, cl_event *done) {
    EXPECT(clEnqueueNativeKernel(l->queue, perform, &t, sizeof t, 0, NULL, NULL, after != NULL,
                                 after, done) == CL_SUCCESS);
}

static list *begin(ze_command_list_handle_t handle, uint32_t count, ze_event_handle_t *waits) {
    list *l = (list *)handle;
    EXPECT(!atomic_exchange(&l->in_call, true));
    for (uint32_t i = 0; i < count; i++) {
        event *awaited = (event *)waits[i];
        EXPECT(awaited->mark);
        awaited->waiters++;
        enqueue(l, (task){PASS, awaited}, &awaited->mark, NULL);
    }
    return l;
}

static list *begin_command(ze_command_list_handle_t handle, uint32_t count,
                           ze_event_handle_t *waits) {
    list *l = begin(handle, count, waits);
    EXPECT(!l->needs_barrier);
    l->needs_barrier = true;
    return l;
}

static ze_result_t end(list *l, ze_event_handle_t signal) {
    event *e = (event *)signal;
    EXPECT(!e || !e->mark);
    if (e)
        enqueue(l, (task){SIGNAL, e}, NULL, &e->mark);
    clFlush(l->queue);
    l->in_call = false;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListCreateImmediate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                         const ze_command_queue_desc_t *altdesc,
                                         ze_command_list_handle_t *phCommandList) {
    EXPECT(hContext && hDevice && altdesc->stype == ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
    EXPECT(altdesc->ordinal == 1 && altdesc->index < 2);
    list *made = fake_new(sizeof *made);
    made->queue = clCreateCommandQueue(fake_host.context, fake_host.device, 0, NULL);
    *phCommandList = (ze_command_list_handle_t)made;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListDestroy(ze_command_list_handle_t hCommandList) {
    list *l = (list *)hCommandList;
    clFinish(l->queue);
    clReleaseCommandQueue(l->queue);
    return fake_delete(l);
}

/* A barrier that has events to wait for does not wait for earlier commands. */
ze_result_t zeCommandListAppendBarrier(ze_command_list_handle_t hCommandList,
                                       ze_event_handle_t hSignalEvent, uint32_t numWaitEvents,
                                       ze_event_handle_t *phWaitEvents) {
    list *l = begin(hCommandList, numWaitEvents, phWaitEvents);
    l->needs_barrier = l->needs_barrier && numWaitEvents;
    return end(l, hSignalEvent);
}

ze_result_t zeCommandListAppendMemoryCopy(ze_command_list_handle_t hCommandList, void *dstptr,
                                          const void *srcptr, size_t size,
                                          ze_event_handle_t hSignalEvent, uint32_t numWaitEvents,
                                          ze_event_handle_t *phWaitEvents) {
    list *l = begin_command(hCommandList, numWaitEvents, phWaitEvents);
    enqueue(l, (task){COPY, dstptr, srcptr, size}, NULL, NULL);
    return end(l, hSignalEvent);
}

ze_result_t zeCommandListAppendMemoryFill(ze_command_list_handle_t hCommandList, void *ptr,
                                          const void *pattern, size_t pattern_size, size_t size,
                                          ze_event_handle_t hSignalEvent, uint32_t numWaitEvents,
                                          ze_event_handle_t *phWaitEvents) {
    EXPECT(pattern_size == sizeof(uint32_t) && size % pattern_size == 0);
    list *l = begin_command(hCommandList, numWaitEvents, phWaitEvents);
    enqueue(l, (task){FILL, ptr, NULL, size, *(const uint32_t *)pattern}, NULL, NULL);
    return end(l, hSignalEvent);
}

ze_result_t zeCommandListAppendWriteGlobalTimestamp(ze_command_list_handle_t hCommandList,
                                                    uint64_t *dstptr,
                                                    ze_event_handle_t hSignalEvent,
                                                    uint32_t numWaitEvents,
                                                    ze_event_handle_t *phWaitEvents) {
    void *base;
    size_t size;
    EXPECT(zeMemGetAddressRange(NULL, dstptr, &base, &size) == ZE_RESULT_SUCCESS);
    list *l = begin_command(hCommandList, numWaitEvents, phWaitEvents);
    enqueue(l, (task){TIMESTAMP, dstptr}, NULL, NULL);
    return end(l, hSignalEvent);
}

ze_result_t zeCommandListAppendLaunchKernel(ze_command_list_handle_t hCommandList,
                                            ze_kernel_handle_t hKernel,
                                            const ze_group_count_t *pLaunchFuncArgs,
                                            ze_event_handle_t hSignalEvent, uint32_t numWaitEvents,
                                            ze_event_handle_t *phWaitEvents) {
    list *l = begin_command(hCommandList, numWaitEvents, phWaitEvents);
    if (!fake.skips_kernels)
        EXPECT(fake_launch(l->queue, hKernel, pLaunchFuncArgs) == CL_SUCCESS);
    return end(l, hSignalEvent);
}

ze_result_t zeEventPoolCreate(ze_context_handle_t hContext, const ze_event_pool_desc_t *desc,
                              uint32_t numDevices, ze_device_handle_t *phDevices,
                              ze_event_pool_handle_t *phEventPool) {
    EXPECT(hContext && numDevices && phDevices && desc->stype == ZE_STRUCTURE_TYPE_EVENT_POOL_DESC);
    EXPECT(desc->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE);
    if (fake.is_full)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    pool *made = fake_new(sizeof *made);
    made->count = desc->count;
    fake.pools++;
    *phEventPool = (ze_event_pool_handle_t)made;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventPoolDestroy(ze_event_pool_handle_t hEventPool) {
    EXPECT(!((pool *)hEventPool)->events);
    fake.pools--;
    return fake_delete(hEventPool);
}

ze_result_t zeEventCreate(ze_event_pool_handle_t hEventPool, const ze_event_desc_t *desc,
                          ze_event_handle_t *phEvent) {
    event *made = fake_new(sizeof *made);
    made->pool = (pool *)hEventPool;
    EXPECT(desc->stype == ZE_STRUCTURE_TYPE_EVENT_DESC && desc->index < made->pool->count);
    EXPECT(desc->signal & ZE_EVENT_SCOPE_FLAG_HOST);
    made->pool->events++;
    *phEvent = (ze_event_handle_t)made;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventHostReset(ze_event_handle_t hEvent) {
    event *e = (event *)hEvent;
    EXPECT(!e->waiters && (!e->mark || e->fired));
    if (e->mark)
        clReleaseEvent(e->mark);
    e->mark = NULL;
    e->fired = false;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventDestroy(ze_event_handle_t hEvent) {
    zeEventHostReset(hEvent);
    ((event *)hEvent)->pool->events--;
    return fake_delete(hEvent);
}

ze_result_t zeEventHostSynchronize(ze_event_handle_t hEvent, uint64_t timeout) {
    const event *e = (event *)hEvent;
    EXPECT(e->mark);
    if (timeout == UINT64_MAX || fake.is_lost)
        clWaitForEvents(1, &e->mark);
    for (uint64_t start = nanoseconds_now(); !e->fired && nanoseconds_now() - start < timeout;)
        nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
    if (fake.is_lost)
        return ZE_RESULT_ERROR_DEVICE_LOST;
    return e->fired ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
}
