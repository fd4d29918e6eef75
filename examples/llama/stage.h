/* A run of the model's layers on one device. A model that is not split is one stage. */
#ifndef LLAMA_STAGE_H
#define LLAMA_STAGE_H

#include "choice.h"

enum { ID_SIZE = sizeof(int32_t) };

typedef struct stage {
    weights weights;
    transformer transformer;
    gpuhal_device *device; /* borrowed from the weights */
    gpuhal_queue *queue;

    /* One token's pass, at `position`. The first stage reads `token`, and the last writes the next
     * there. Between stages, tokens travel in stage_hidden. */
    gpuhal_command_list *step;
    /* The passes over a batch of the prompt: a whole one, and the shorter last one if there is one.
     * They read `batch_ids` and `batch_positions`, which are I32 [max_batch]. */
    gpuhal_command_list *whole_batch, *last_batch;
    gpuhal_buffer *batch_ids, *batch_positions;

    gpuhal_weight *averager; /* the last stage's, for its choice */
    gpuhal_buffer *token;    /* a choice, which starts with the id */
    gpuhal_buffer *position; /* one I32 */
    gpuhal_buffer *prompt;   /* I32 [capacity] */
    gpuhal_buffer *counting; /* I32 [capacity]: 0, 1, 2... */
    gpuhal_buffer *staging;  /* I32 [capacity], mapped at `staged` */
    int32_t *staged;
} stage;

/* `s` starts zeroed but for its weights' model and extent, stays at its address, and is released
 * even if this fails. `shape` has the fields that a transformer's caller sets, but the weights.
 * It compiles its passes here, for prompts of just this length, which is max_batch or more. */
gpuhal_status stage_create(stage *s, const transformer *shape, uint32_t prompt_length);
void stage_release(stage *s);

/* F32 [width, max_batch]: what it takes from the stage before, and leaves for the one after. */
static inline gpuhal_buffer *stage_hidden(const stage *s) {
    return s->transformer.hidden;
}

static inline uint64_t stage_hidden_size(const stage *s, uint32_t tokens) {
    return (uint64_t)s->transformer.config->width * tokens * sizeof(float);
}

/* Queues the prompt's way to `prompt`. */
gpuhal_status stage_set_prompt(const stage *s, const int32_t *ids, uint32_t count);

/* Queues the move to a batch of the prompt: `count` tokens from `first`. */
gpuhal_status stage_seek_batch(const stage *s, uint32_t first, uint32_t count);
/* Queues that, and the pass over them. `count` is max_batch, or what is left of the prompt. */
gpuhal_status stage_prefill(const stage *s, uint32_t first, uint32_t count);

/* Queues the move to the position at which the next step runs. */
gpuhal_status stage_seek(const stage *s, uint32_t position);
/* Queues that, and the step. */
gpuhal_status stage_step(const stage *s, uint32_t position);

gpuhal_status stage_copy_id(const stage *s, gpuhal_buffer *target, uint64_t target_index,
                            gpuhal_buffer *source, uint64_t source_index);

/* Reads the start of a buffer, and waits for it. */
gpuhal_status stage_fetch(const stage *s, void *target, gpuhal_buffer *source, uint64_t size);

#endif
