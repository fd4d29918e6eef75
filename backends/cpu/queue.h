/* The CPU's queues and events. Its device object is the context itself. */
#ifndef GHAL_CPU_QUEUE_H
#define GHAL_CPU_QUEUE_H

#include "backends/common/host/host.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct cpu_queue cpu_queue;

typedef struct position {
    cpu_queue *queue; /* holds a reference */
    uint64_t count;
} position;

typedef struct cpu_event {
    gpuhal_context *context;
    atomic_uint references; /* the handle, and each stamp still queued */
    bool timing;
    pthread_mutex_t mutex; /* orders a stamp against a later recording */
    position recorded;
    uint64_t time;
} cpu_event;

/* Takes NULL. */
void ghal_cpu_release_queue(cpu_queue *queue);
/* Whether the queue got there within `timeout`. */
bool ghal_cpu_await(position awaited, uint64_t timeout);
/* Notes the time, unless the event has been recorded again since, and drops a reference to it. */
void ghal_cpu_stamp(cpu_event *event, const cpu_queue *queue, uint64_t count);

extern const gpuhal_queue_vtable ghal_cpu_queue_vtable;
extern const gpuhal_event_vtable ghal_cpu_event_vtable;

gpuhal_status ghal_cpu_create_queue(void *context, const gpuhal_queue_desc *desc, void **queue);
gpuhal_status ghal_cpu_create_event(void *context, const gpuhal_event_desc *desc, void **event);

#endif
