/* Choosing the next token on the device, with proof that the logits were finite. Argmax passes over
 * a NaN, and reading every logit back would slow each step. So the device also averages them in
 * blocks: a mean is finite only if its whole block is, and the few means travel with the id. */
#ifndef LLAMA_CHOICE_H
#define LLAMA_CHOICE_H

#include "transformer.h"

typedef struct choice {
    int32_t id;
    float means[]; /* of each LOGIT_BLOCK logits */
} choice;

static inline size_t choice_size(const config *c) {
    return sizeof(choice) + logit_blocks(c) * sizeof(float);
}

/* The one-row matrix that averages a block. */
gpuhal_status choice_create_averager(gpuhal_device *device, gpuhal_weight **averager);

/* Records the choice from t->logits, into the start of `target`. */
gpuhal_status choice_make(const transformer *t, gpuhal_queue *queue, const gpuhal_weight *averager,
                          gpuhal_buffer *target);

/* Fails if a logit was not finite. `tokens_read` is for the message. */
gpuhal_status choice_check(const choice *made, const config *c, size_t tokens_read);

#endif
