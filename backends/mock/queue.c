/* The mock's queues. Work is always queued first; unless the mock is manual, it is then run at
 * once. */
#include "backends/mock/queue.h"

#include "platform/clock.h"

#include <string.h>

/* A command, a list, a wait or a record, by which field is set. With none: work that failed. */
typedef struct item {
    struct item *next;
    uint64_t age; /* orders the work of all queues; zero for a wait or a record */
    const gpuhal_command *command;
    const ghal_host_list *list;
    position awaited;
    mock_event *recorded;
    ghal_host_command kept;
} item;

struct ghal_mock_queue {
    ghal_mock_device *device;
    mock_queue *next;
    uint32_t number;
    uint32_t references;
    item *oldest;
    item *newest;
    item *spare;
    uint64_t queued;
    uint64_t done;
    ghal_host_scratch *scratch;
    uint64_t failed_at; /* the count of the item that `failure` is about, or zero */
    ghal_failure failure;
};

static gpuhal_mock_entry entry_for(const mock_queue *queue, gpuhal_mock_call call) {
    return (gpuhal_mock_entry){
        .call = call, .device = queue->device->index, .queue = queue->number};
}

static gpuhal_status log_call(const mock_queue *queue, gpuhal_mock_call call) {
    return ghal_mock_call_locked(queue->device->mock, entry_for(queue, call), NULL);
}

static position hold_position(mock_queue *queue, uint64_t count) {
    queue->references++;
    return (position){queue, count};
}

void ghal_mock_release_queue(mock_queue *queue) {
    if (queue && --queue->references == 0)
        gpuhal_host_free(queue->device->mock->context, queue);
}

/* ---- Failures that wait for a wait ---- */

static void keep_failure(mock_queue *queue, uint64_t count, gpuhal_status status) {
    if (status == GPUHAL_OK || queue->failed_at)
        return;
    queue->failed_at = count;
    ghal_failure_keep(&queue->failure, status);
}

static gpuhal_status failure_up_to(position at) {
    bool failed = at.queue->failed_at && at.queue->failed_at <= at.count;
    return failed ? ghal_failure_raise(&at.queue->failure) : GPUHAL_OK;
}

static gpuhal_status report_failure(position at) {
    gpuhal_status status = failure_up_to(at);
    if (status != GPUHAL_OK)
        at.queue->failed_at = 0;
    return ghal_mock_note_loss(at.queue->device, status);
}

/* ---- Running ---- */

static void run_until(position target);

static gpuhal_status perform(const mock_queue *queue, const item *work) {
    gpuhal_context *context = queue->device->mock->context;
    if (work->awaited.queue) {
        run_until(work->awaited);
        gpuhal_status status = failure_up_to(work->awaited);
        ghal_mock_release_queue(work->awaited.queue);
        return status;
    }
    mock_event *event = work->recorded;
    if (event && event->recorded.queue == queue && event->recorded.count == queue->done + 1)
        event->time = ghal_now();
    if (queue->device->loss[0])
        return GPUHAL_OK;
    for (uint32_t i = 0; work->list && i < work->list->count; i++)
        GHAL_TRY(ghal_mock_execute(context, work->list->commands[i], work->list->scratch));
    return work->command ? ghal_mock_execute(context, work->command, queue->scratch) : GPUHAL_OK;
}

static void run_oldest(mock_queue *queue) {
    item *work = queue->oldest;
    gpuhal_status status = perform(queue, work);
    keep_failure(queue, ++queue->done, status);
    queue->device->mock->figures[GPUHAL_MOCK_PENDING] -= work->age != 0;
    queue->oldest = work->next;
    work->next = queue->spare;
    queue->spare = work;
}

static void run_until(position target) {
    while (target.queue->oldest && target.queue->done < target.count)
        run_oldest(target.queue);
}

/* A record, or a wait whose event has fired, takes no step. */
static bool is_free_to_pass(const item *work) {
    return work && !work->age &&
           (!work->awaited.queue || work->awaited.queue->done >= work->awaited.count);
}

static void pass_free_items(gpuhal_mock *mock) {
    for (bool moved = true; moved;) {
        moved = false;
        for (mock_queue *queue = mock->queues; queue; queue = queue->next)
            for (; is_free_to_pass(queue->oldest); moved = true)
                run_oldest(queue);
    }
}

static mock_queue *queue_with_oldest_work(gpuhal_mock *mock) {
    mock_queue *found = NULL;
    pass_free_items(mock);
    for (mock_queue *queue = mock->queues; queue; queue = queue->next)
        if (queue->oldest && queue->oldest->age &&
            (!found || queue->oldest->age < found->oldest->age))
            found = queue;
    return found;
}

uint64_t gpuhal_mock_step(gpuhal_mock *mock, uint64_t count) {
    if (!ghal_mock_is_live(mock))
        return 0;
    uint64_t steps = 0;
    pthread_mutex_lock(&mock->lock);
    for (mock_queue *queue; (queue = queue_with_oldest_work(mock)) && steps < count; steps++)
        run_oldest(queue);
    pthread_mutex_unlock(&mock->lock);
    return steps;
}

/* ---- Queueing ---- */

/* Leaves a blank item in queue->spare. */
static gpuhal_status prepare_item(mock_queue *queue) {
    if (!queue->spare)
        queue->spare = gpuhal_host_allocate(queue->device->mock->context, sizeof(item));
    if (!queue->spare)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    *queue->spare = (item){.next = queue->spare->next};
    return GPUHAL_OK;
}

static gpuhal_status queue_prepared_item(mock_queue *queue) {
    item *work = queue->spare;
    queue->spare = work->next;
    work->next = NULL;
    *(queue->oldest ? &queue->newest->next : &queue->oldest) = work;
    queue->newest = work;
    queue->queued++;
    if (!queue->device->mock->manual)
        run_oldest(queue);
    return GPUHAL_OK;
}

static gpuhal_status queue_work(mock_queue *queue, gpuhal_mock_entry entry,
                                const gpuhal_command *command, const ghal_host_list *list) {
    gpuhal_mock *mock = queue->device->mock;
    GHAL_TRY(prepare_item(queue));
    if (command)
        GHAL_TRY(ghal_host_scratch_reserve(mock->context, &queue->scratch, command->shared_size));
    bool at_wait = false;
    gpuhal_status status = ghal_mock_call_locked(mock, entry, &at_wait);
    item *work = queue->spare;
    if (at_wait) {
        keep_failure(queue, queue->queued + 1, status);
    } else if (status != GPUHAL_OK) {
        return status;
    } else if (command) {
        ghal_host_command_keep(&work->kept, command);
        work->command = &work->kept.command;
    } else {
        work->list = list;
    }
    work->age = ++mock->work_queued;
    mock->figures[GPUHAL_MOCK_PENDING]++;
    return queue_prepared_item(queue);
}

static gpuhal_status run(void *object, const gpuhal_command *command) {
    static const gpuhal_mock_call calls[] = {
        [GPUHAL_COMMAND_DISPATCH] = GPUHAL_MOCK_DISPATCH,
        [GPUHAL_COMMAND_COPY] = GPUHAL_MOCK_COPY,
        [GPUHAL_COMMAND_FILL] = GPUHAL_MOCK_FILL,
        [GPUHAL_COMMAND_WRITE] = GPUHAL_MOCK_WRITE,
        [GPUHAL_COMMAND_READ] = GPUHAL_MOCK_READ,
    };
    mock_queue *queue = object;
    gpuhal_mock_entry entry = entry_for(queue, calls[command->kind]);
    if (command->kind == GPUHAL_COMMAND_DISPATCH) {
        const uint32_t *groups = command->group_count;
        entry.size = (uint64_t)groups[0] * groups[1] * groups[2];
        memcpy(entry.kernel, ((ghal_mock_kernel *)command->kernel)->entry, sizeof entry.kernel);
    } else {
        entry.size = command->ranges[0].size;
    }
    gpuhal_mock *mock = lock(queue->device);
    return unlock(mock, queue_work(queue, entry, command, NULL));
}

static gpuhal_status run_list(void *object, void *baked) {
    mock_queue *queue = object;
    const ghal_host_list *list = ((ghal_mock_list *)baked)->host;
    gpuhal_mock_entry entry = entry_for(queue, GPUHAL_MOCK_RUN_LIST);
    entry.size = list->count;
    gpuhal_mock *mock = lock(queue->device);
    return unlock(mock, queue_work(queue, entry, NULL, list));
}

static gpuhal_status queue_ordering(mock_queue *queue, gpuhal_mock_call call, mock_event *event) {
    GHAL_TRY(prepare_item(queue));
    GHAL_TRY(log_call(queue, call));
    if (call == GPUHAL_MOCK_RECORD) {
        mock_queue *previous = event->recorded.queue;
        event->recorded = hold_position(queue, queue->queued + 1);
        queue->spare->recorded = event;
        queue_prepared_item(queue);
        ghal_mock_release_queue(previous);
        return GPUHAL_OK;
    }
    queue->spare->awaited = hold_position(event->recorded.queue, event->recorded.count);
    return queue_prepared_item(queue);
}

static gpuhal_status record(void *queue, void *event) {
    gpuhal_mock *mock = lock(((mock_queue *)queue)->device);
    return unlock(mock, queue_ordering(queue, GPUHAL_MOCK_RECORD, event));
}

static gpuhal_status wait_on_queue(void *queue, void *event) {
    gpuhal_mock *mock = lock(((mock_queue *)queue)->device);
    return unlock(mock, queue_ordering(queue, GPUHAL_MOCK_QUEUE_WAIT, event));
}

static gpuhal_status finish(void *object) {
    mock_queue *queue = object;
    gpuhal_mock *mock = lock(queue->device);
    position end = {queue, queue->queued};
    run_until(end);
    gpuhal_status status = log_call(queue, GPUHAL_MOCK_FINISH);
    return unlock(mock, status == GPUHAL_OK ? report_failure(end) : status);
}

gpuhal_status ghal_mock_await(position target, uint64_t timeout) {
    GHAL_TRY(log_call(target.queue, GPUHAL_MOCK_EVENT_WAIT));
    if (timeout)
        run_until(target);
    else
        pass_free_items(target.queue->device->mock);
    return target.queue->done < target.count ? GPUHAL_NOT_READY : report_failure(target);
}

static void destroy_queue(void *object) {
    mock_queue *queue = object;
    gpuhal_mock *mock = lock(queue->device);
    run_until((position){queue, queue->queued});
    mock_queue **link = &mock->queues;
    while (*link != queue)
        link = &(*link)->next;
    *link = queue->next;
    for (item *work = queue->spare, *next; work; work = next) {
        next = work->next;
        gpuhal_host_free(mock->context, work);
    }
    ghal_host_scratch_free(mock->context, queue->scratch);
    ghal_mock_release_queue(queue);
    unlock(mock, GPUHAL_OK);
    ghal_mock_count_live(mock, GPUHAL_MOCK_LIVE_QUEUES, -1);
}

gpuhal_status ghal_mock_create_queue(void *object, const gpuhal_queue_desc *desc, void **queue) {
    ghal_mock_device *device = object;
    GHAL_TRY(ghal_mock_call(device, GPUHAL_MOCK_CREATE_QUEUE, 0));
    if (desc->flags & GPUHAL_QUEUE_BORROW)
        return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED, "the mock has no native queue to borrow");
    mock_queue *made = gpuhal_host_allocate(device->mock->context, sizeof *made);
    if (!made)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    ghal_mock_count_live(device->mock, GPUHAL_MOCK_LIVE_QUEUES, 1);
    gpuhal_mock *mock = lock(device);
    made->device = device;
    made->references = 1;
    made->number = ++mock->queues_made;
    made->next = mock->queues;
    *queue = mock->queues = made;
    return unlock(mock, GPUHAL_OK);
}

const gpuhal_queue_vtable ghal_mock_queue_vtable = {
    .struct_size = sizeof(gpuhal_queue_vtable),
    .destroy = destroy_queue,
    .run = run,
    .record = record,
    .wait = wait_on_queue,
    .finish = finish,
    .run_list = run_list,
};
