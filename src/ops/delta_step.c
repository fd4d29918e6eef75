#include "ops/fusing.h"

#include <math.h>
#include <string.h>

enum { ROWS_PER_GROUP = PORTABLE_THREADS / STEP_LANES };

static gpuhal_status run_delta_step(const ghal_op *op, const gpuhal_delta_step_desc *desc) {
    const ghal_tensor values = ghal_operand_of(op, &desc->values);
    const ghal_tensor queries = ghal_operand_of(op, &desc->queries);
    const ghal_tensor keys = ghal_operand_of(op, &desc->keys);
    const ghal_tensor gates = ghal_operand_of(op, &desc->gates);
    const ghal_tensor rates = ghal_operand_of(op, &desc->rates);
    const ghal_tensor betas = ghal_operand_of(op, &desc->betas);
    const ghal_tensor output = ghal_operand_of(op, &desc->output);
    const uint32_t size = keys.shape[0];
    const uint32_t *shape = values.shape;
    const uint64_t rows = (uint64_t)shape[0] * shape[1];
    ghal_states states;
    GHAL_TRY(ghal_check_states(op, &desc->states, &states));
    GHAL_REQUIRE_FUSABLE(
        ghal_has_threads(op) && op->info->max_bindings >= GHAL_BINDING_COUNT(delta_step) &&
        shape[2] == 1 && size <= STEP_STATE_SIZE && size % STEP_LANES == 0 &&
        rows % ROWS_PER_GROUP == 0 && !memcmp(queries.strides, keys.strides, sizeof keys.strides) &&
        ghal_is_packed_f32(&gates) && ghal_is_packed_f32(&rates) && ghal_is_packed_f32(&betas) &&
        gates.span == betas.span);
    GHAL_TRY(GHAL_CHECK_OUTPUT(&output, 0, &values, &queries, &keys, &gates, &rates, &betas,
                               &states.ids, &states.first));
    GHAL_TRY(GHAL_CHECK_OUTPUT(&states.last, 0, &values, &queries, &keys, &gates, &rates, &betas,
                               &output));

    delta_step_launch launch = {
        op, .args = {.options = (desc->has_unit_keys ? WITH_UNIT_KEYS : 0) |
                                (rates.buffer ? WITH_SOFTPLUS : 0) |
                                (desc->has_logistic ? WITH_LOGISTIC : 0),
                     .size = size,
                     .head_size = shape[0],
                     .heads = shape[1],
                     .key_heads = keys.shape[1],
                     .values_s3 = values.strides[3],
                     .keys_s3 = keys.strides[3],
                     .output_s3 = output.strides[3],
                     .scale = desc->scale != 0 ? desc->scale : 1 / sqrtf((float)size),
                     .epsilon = desc->epsilon}};
    GHAL_BIND_ROWS(&launch, values, &values, READ);
    GHAL_BIND(&launch, queries, &queries, READ);
    GHAL_BIND_ROWS(&launch, keys, &keys, READ);
    GHAL_BIND(&launch, gates, &gates, READ);
    GHAL_BIND(&launch, rates, &rates, READ);
    GHAL_BIND(&launch, betas, &betas, READ);
    GHAL_BIND_STATES(&launch, &states);
    GHAL_BIND(&launch, output, &output, WRITE);
    return GHAL_LAUNCH_PORTABLE(&launch, delta_step, rows / ROWS_PER_GROUP * shape[3]);
}

GHAL_DEFINE_OP(delta_step, ghal_is_f32, GHAL_USES_STATES(delta_step),
               GHAL_USES(delta_step, READ, values), GHAL_USES(delta_step, READ, queries),
               GHAL_USES(delta_step, READ, keys), GHAL_USES(delta_step, READ, gates),
               GHAL_USES(delta_step, READ, rates), GHAL_USES(delta_step, READ, betas),
               GHAL_USES(delta_step, WRITE, output))
