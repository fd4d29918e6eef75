/* What the ops of fused.h share. */
#ifndef GHAL_FUSING_H
#define GHAL_FUSING_H

#include "ops/dialect.h"
#include "platform/error.h"

#define GHAL_REQUIRE_FUSABLE(condition) GHAL_REQUIRE(condition, "its kernel does not take it")

static inline ghal_tensor ghal_operand_of(const ghal_op *op, const gpuhal_view *view) {
    ghal_tensor tensor = {0};
    ghal_tensor_any_strides(op->device, view, "an operand", &tensor);
    return tensor;
}

/* True too of an absent one. */
static inline bool ghal_is_packed_f32(const ghal_tensor *tensor) {
    return !tensor->buffer || (ghal_is_f32(tensor->type) && ghal_is_packed(tensor));
}

typedef struct ghal_states {
    ghal_tensor ids, first, last;
} ghal_states;

/* A thread reads a part of a state and then writes it, so the last states may be the first, or for
 * one sequence any of their rows. */
static inline gpuhal_status ghal_check_states(const ghal_op *op, const ghal_state_rows *given,
                                              ghal_states *states) {
    *states = (ghal_states){ghal_operand_of(op, &given->ids), ghal_operand_of(op, &given->first),
                            ghal_operand_of(op, &given->last)};
    const ghal_tensor *first = &states->first;
    const ghal_tensor *last = &states->last;
    GHAL_REQUIRE_FUSABLE(ghal_is_f32(first->type) && ghal_is_f32(last->type));
    const uint64_t stride = ghal_max(ghal_tensor_byte_stride(first, 1), first->row_size);
    if (last->shape[1] == 1 && last->buffer == first->buffer && last->offset >= first->offset &&
        (last->offset - first->offset) % stride == 0 &&
        !ghal_tensor_check_output(first, 0, (const ghal_tensor *const[]){NULL}))
        return GHAL_CHECK_OUTPUT(last, 0, &states->ids);
    return GHAL_CHECK_OUTPUT(last, 1, first, &states->ids);
}

#define GHAL_BIND_STATES(launch, given)                           \
    (GHAL_BIND(launch, ids, &(given)->ids, READ),                 \
     GHAL_BIND_ROWS(launch, states, &(given)->first, READ),       \
     GHAL_BIND_ROWS(launch, final_states, &(given)->last, WRITE), \
     (launch)->args.state_count = (given)->first.shape[1],        \
     (launch)->args.options |= (given)->ids.buffer ? WITH_IDS : 0)

#define GHAL_USES_STATES(name)                                              \
    GHAL_USES(name, READ, states.ids), GHAL_USES(name, READ, states.first), \
        GHAL_USES(name, WRITE, states.last)

#endif
