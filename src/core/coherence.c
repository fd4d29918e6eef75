/* Bringing a mirror's replica up to date before a command, and noting what the command changes. */
#include "core/mirror.h"

#include "platform/numbers.h"

/* One range of one command, in a mirror's buffer. */
typedef struct mirror_use {
    gpuhal_queue *queue;
    uint64_t serial; /* the queue's, once the command is on it */
    ghal_mirror *mirror;
    ghal_replica *replica;
    uint32_t holder;
    uint64_t start;
    uint64_t end;
    bool writes;
    bool overwrites; /* every byte, for certain */
} mirror_use;

/* A replica's uses form one chain through its queues, so one event stands for them all. */
static gpuhal_status join_chain(const mirror_use *use) {
    const ghal_replica *replica = use->replica;
    return replica->used_on && replica->used_on != use->queue
               ? gpuhal_queue_wait(use->queue, replica->used)
               : GPUHAL_OK;
}

static gpuhal_status extend_chain(const mirror_use *use, uint64_t serial) {
    ghal_replica *replica = use->replica;
    if (replica->used_on == use->queue && replica->used_serial >= serial)
        return GPUHAL_OK;
    GHAL_TRY(join_chain(use));
    GHAL_TRY(gpuhal_queue_record(use->queue, replica->used));
    ghal_queue_reference(use->queue);
    ghal_queue_unreference(replica->used_on);
    replica->used_on = use->queue;
    replica->used_serial = serial;
    return GPUHAL_OK;
}

static gpuhal_status await_replica(ghal_replica *replica) {
    if (replica->used_on)
        GHAL_TRY(gpuhal_event_wait(replica->used, GPUHAL_FOREVER));
    replica->may_be_reading = replica->may_be_writing = false;
    return GPUHAL_OK;
}

static gpuhal_status await_conflicts(const mirror_use *use) {
    ghal_mirror *mirror = use->mirror;
    bool alone = use->writes || mirror->exclusive;
    for (ghal_replica *other = mirror->replicas; other < mirror->replicas + mirror->replica_count;
         other++)
        if (other != use->replica && (other->may_be_writing || (alone && other->may_be_reading)))
            GHAL_TRY(await_replica(other));
    return GPUHAL_OK;
}

static gpuhal_status set_holders(ghal_mirror *mirror, uint64_t start, ghal_run run) {
    return ghal_holders_set(&mirror->holders, &mirror->context->desc.host_allocator, start, run.end,
                            run.holders);
}

/* A device that is not lost, if any holds it. */
static ghal_replica *choose_source(ghal_mirror *mirror, uint32_t holders) {
    while ((holders & (holders - 1)) &&
           mirror->replicas[__builtin_ctz(holders)].storage->object.device->lost)
        holders &= holders - 1;
    return &mirror->replicas[__builtin_ctz(holders)];
}

static gpuhal_status fetch(const mirror_use *use, uint64_t start, ghal_run run) {
    ghal_replica *source = choose_source(use->mirror, run.holders);
    GHAL_TRY(await_replica(source));
    GHAL_TRY(ghal_staged_copy(
        &use->replica->staging_ring, (ghal_endpoint){use->queue, use->replica->storage, start},
        (ghal_endpoint){source->reader, source->storage, start}, run.end - start));
    GHAL_TRY(extend_chain(use, use->queue->submitted));
    use->replica->bytes_copied += run.end - start;
    return set_holders(use->mirror, start, (ghal_run){run.end, run.holders | use->holder});
}

static gpuhal_status begin_use(const mirror_use *use) {
    GHAL_TRY(join_chain(use));
    if (use->mirror->shared)
        return await_conflicts(use);
    for (uint64_t at = use->start; at < use->end && !use->overwrites;) {
        ghal_run run = ghal_holders_at(&use->mirror->holders, at);
        run.end = ghal_min(run.end, use->end);
        if (!(run.holders & use->holder))
            GHAL_TRY(fetch(use, at, run));
        at = run.end;
    }
    return use->writes ? set_holders(use->mirror, use->start, (ghal_run){use->end, use->holder})
                       : GPUHAL_OK;
}

static gpuhal_status end_use(const mirror_use *use) {
    use->replica->may_be_reading = true;
    use->replica->may_be_writing |= use->writes;
    gpuhal_status status = extend_chain(use, use->serial);
    if (status != GPUHAL_OK) /* no event stands for the command, so it must be over */
        ghal_queue_defer_failure(use->queue, ghal_queue_drain(use->queue));
    return status;
}

/* Begins the uses if `serial` is zero. Otherwise ends them, all of them even after a failure. */
static gpuhal_status visit_uses(gpuhal_queue *queue, uint64_t serial, const gpuhal_command *command,
                                gpuhal_buffer *const *buffers, uint32_t buffer_count) {
    gpuhal_status status = GPUHAL_OK;
    /* A transfer with a staging buffer has two buffers for its one range. */
    bool staged = buffer_count > command->range_count;
    for (uint32_t i = 0; i < buffer_count && (serial || status == GPUHAL_OK); i++) {
        ghal_mirror *mirror = buffers[i]->mirror;
        if (!mirror)
            continue;
        const gpuhal_range *range = &command->ranges[staged ? 0 : i];
        bool writes = range->access != GPUHAL_ACCESS_READ;
        mirror_use use = {.queue = queue,
                          .serial = serial,
                          .mirror = mirror,
                          .replica = &mirror->replicas[buffers[i]->replica],
                          .holder = 1u << buffers[i]->replica,
                          .start = range->offset,
                          .end = range->offset + range->size,
                          .writes = writes,
                          .overwrites = writes && command->kind != GPUHAL_COMMAND_DISPATCH};
        pthread_mutex_lock(&mirror->lock);
        gpuhal_status visited = serial ? end_use(&use) : begin_use(&use);
        pthread_mutex_unlock(&mirror->lock);
        status = status == GPUHAL_OK ? visited : status;
    }
    return status;
}

/* Lowers `next` to the first turn past `last` that the buffers need. */
static pthread_mutex_t *next_turn(gpuhal_buffer *const *buffers, uint32_t count,
                                  const pthread_mutex_t *last, pthread_mutex_t *next) {
    for (uint32_t i = 0; i < count; i++) {
        const ghal_mirror *mirror = buffers[i]->mirror;
        pthread_mutex_t *turn = mirror && mirror->exclusive ? &mirror->context->mirror_turn : NULL;
        if ((uintptr_t)turn > (uintptr_t)last && (!next || (uintptr_t)turn < (uintptr_t)next))
            next = turn;
    }
    return next;
}

/* A use is noted only once it is queued, so for an exclusive mirror no other may begin meanwhile.
 * The turns go in the order of their addresses, and a list needs few, since they are contexts'. */
static void each_turn(gpuhal_buffer *const *buffers, uint32_t count,
                      const gpuhal_command_list *list, int (*act)(pthread_mutex_t *)) {
    for (pthread_mutex_t *last = NULL, *next;; act(last = next)) {
        next = next_turn(buffers, count, last, NULL);
        for (size_t i = 0; list && i < list->count; i++) {
            const ghal_recorded *recorded = (const ghal_recorded *)list->commands[i];
            next = next_turn(recorded->buffers, recorded->buffer_count, last, next);
        }
        if (!next)
            return;
    }
}

gpuhal_status ghal_mirrors_run(gpuhal_queue *queue, const gpuhal_command *command,
                               gpuhal_buffer *const *buffers, uint32_t buffer_count) {
    each_turn(buffers, buffer_count, NULL, pthread_mutex_lock);
    gpuhal_status status = visit_uses(queue, 0, command, buffers, buffer_count);
    if (status == GPUHAL_OK)
        status = ghal_queue_run(queue, command);
    if (status == GPUHAL_OK)
        status = visit_uses(queue, queue->submitted, command, buffers, buffer_count);
    each_turn(buffers, buffer_count, NULL, pthread_mutex_unlock);
    return status;
}

gpuhal_status ghal_mirrors_begin_list(gpuhal_queue *queue, const gpuhal_command_list *list) {
    gpuhal_status status = GPUHAL_OK;
    each_turn(NULL, 0, list, pthread_mutex_lock);
    for (size_t i = 0; i < list->count && status == GPUHAL_OK; i++) {
        const ghal_recorded *recorded = (const ghal_recorded *)list->commands[i];
        status =
            visit_uses(queue, 0, &recorded->command, recorded->buffers, recorded->buffer_count);
    }
    if (status != GPUHAL_OK)
        each_turn(NULL, 0, list, pthread_mutex_unlock);
    return status;
}

gpuhal_status ghal_mirrors_end_list(gpuhal_queue *queue, const gpuhal_command_list *list,
                                    gpuhal_status status) {
    ghal_failure first;
    first.status = GPUHAL_OK;
    if (status != GPUHAL_OK)
        ghal_failure_keep(&first, status);
    uint64_t serial = queue->submitted;
    for (size_t i = 0; serial && i < list->count; i++) {
        const ghal_recorded *recorded = (const ghal_recorded *)list->commands[i];
        status = visit_uses(queue, serial, &recorded->command, recorded->buffers,
                            recorded->buffer_count);
        if (status != GPUHAL_OK && first.status == GPUHAL_OK)
            ghal_failure_keep(&first, status);
    }
    each_turn(NULL, 0, list, pthread_mutex_unlock);
    return first.status == GPUHAL_OK ? GPUHAL_OK : ghal_failure_raise(&first);
}
