/* A whole engine in little: it opens a file, plans, loads and decodes, with a status at each step.
 * No step asserts, so any thread may make a journey. */
#ifndef TEST_JOURNEY_H
#define TEST_JOURNEY_H

#include "support/metered_allocator.h"
#include "support/sample_model.h"

#include <gpuhal/mock.h>

enum { JOURNEY_VOCABULARY = 48, JOURNEY_MAX_STAGES = 3 };

typedef struct journey_route {
    const char *path;
    const char *device;
    bool split;           /* leave the first layer to the CPU */
    gpuhal_load_desc how; /* the load's options; the file is filled in */
    gpuhal_host_allocator host_allocator;
} journey_route;

enum { HIDDEN, QUERIES, KEYS, VALUES, WIDE, CACHE, IDS, LOGITS, STAGING, JOURNEY_BUFFERS };

/* What runs one part of the plan. */
typedef struct journey_stage {
    gpuhal_device *device;
    gpuhal_queue *queue;
    gpuhal_event *event;
    gpuhal_graph *graph;
    gpuhal_workspace *workspace;
    gpuhal_command_list *step;
    gpuhal_buffer *buffers[JOURNEY_BUFFERS];
} journey_stage;

/* Starts zeroed. */
typedef struct journey {
    gpuhal_gguf *file;
    gpuhal_allocator *allocator;
    gpuhal_plan *plan;
    uint32_t stage_count;
    gpuhal_model *models[JOURNEY_MAX_STAGES];
    journey_stage stages[JOURNEY_MAX_STAGES];
    float logits[JOURNEY_VOCABULARY]; /* after the last token */
} journey;

/* For a group of tests: the state is a sample_model of two layers, saved with journey_header. */
int journey_set_up(void **state);
int journey_tear_down(void **state);
gguf_writer journey_header(void);

/* With three threads, and a mock if `mock` is given. Release it even if this fails. */
gpuhal_status journey_context(meter *host, const char *ledger, gpuhal_context **context,
                              gpuhal_mock **mock);

/* In this order, and journey_end after any of them, whether or not it failed. */
gpuhal_status journey_plan(journey *j, gpuhal_context *context, const journey_route *route);
gpuhal_status journey_load(journey *j);
gpuhal_status journey_decode(journey *j);
/* Releases each handle, and `context` if it is given, in an order drawn from `random`. */
void journey_end(journey *j, gpuhal_context *context, uint64_t *random);

/* All four. The message of a failure is still there afterwards. */
gpuhal_status journey_make(gpuhal_context *context, const journey_route *route, uint64_t *random,
                           float logits[JOURNEY_VOCABULARY]);

/* Whether they are the same but for the order of sums. Zeros and NaNs agree with nothing. */
bool logits_agree(const float *expected, const float *found);

#endif
