/* One measurement after another on a device: a command list to time, and an owner for all that it
 * uses. */
#ifndef BENCH_SESSION_H
#define BENCH_SESSION_H

#include "options.h"

typedef struct owned owned;

typedef struct session {
    session_options options;
    gpuhal_device *device;
    gpuhal_queue *queue;
    gpuhal_event *start, *end;
    gpuhal_command_list *list;
    gpuhal_command_list *eviction; /* optional: run untimed before each timed submission */
    owned *owned;
    uint64_t random;
} session;

/* Close it even if this fails. */
gpuhal_status session_open(session *s, const session_options *options);
/* The same, taking over an open device. */
gpuhal_status session_adopt(session *s, const session_options *options, gpuhal_device *device);
void session_close(session *s);

/* Begins a measurement: releases what the last one made, and starts an empty list. */
gpuhal_status session_reset(session *s);

/* The session owns what these make. Host memory is zeroed; NULL leaves a message. */
void *session_allocate(session *s, uint64_t count, size_t size);
gpuhal_status session_buffer(session *s, uint64_t size, gpuhal_buffer **buffer);
gpuhal_status session_weight(session *s, const gpuhal_weight_desc *desc, gpuhal_weight **weight);
gpuhal_status session_kernel(session *s, const gpuhal_kernel_desc *desc, gpuhal_kernel **kernel);

/* Seals the list, and gives the median time of one submission by the device's events. */
gpuhal_status session_time(session *s, double *seconds);

#endif
