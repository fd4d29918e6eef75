/* What the mock's queues and events share. */
#ifndef GHAL_MOCK_QUEUE_H
#define GHAL_MOCK_QUEUE_H

#include "backends/mock/state.h"

typedef struct ghal_mock_queue mock_queue;

typedef struct position {
    mock_queue *queue; /* holds a reference */
    uint64_t count;
} position;

typedef struct mock_event {
    ghal_mock_device *device;
    position recorded;
    uint64_t time;
} mock_event;

static inline gpuhal_mock *lock(const ghal_mock_device *device) {
    pthread_mutex_lock(&device->mock->lock);
    return device->mock;
}

static inline gpuhal_status unlock(gpuhal_mock *mock, gpuhal_status status) {
    pthread_mutex_unlock(&mock->lock);
    return status;
}

/* These two need the lock. The first takes NULL. */
void ghal_mock_release_queue(mock_queue *queue);
/* Runs the queue up to there, unless `timeout` is zero. */
gpuhal_status ghal_mock_await(position target, uint64_t timeout);

#endif
