#include "backends/cpu/ops/matmul.h"

#include <math.h>
#include <string.h>

#define PREPARE_BINDING(name) GHAL_BINDING_NUMBER(cpu_prepare, name)
#define BINDING(name) GHAL_BINDING_NUMBER(cpu_matmul, name)
/* That of the job's product. */
#define OWN_BINDING(work, name) \
    ((const uint32_t[]){BINDING(name##0), BINDING(name##1), BINDING(name##2)}[(work)->product])

static void *bound(const gpuhal_host_call *call, uint32_t binding, uint32_t lead) {
    return (uint8_t *)call->bindings[binding] + lead;
}

void ghal_cpu_prepare(const gpuhal_host_call *call) {
    const cpu_prepare_args *args = call->scalars;
    const ghal_cpu_inputs *inputs = &args->inputs;
    const ghal_cpu_loops *loops = ghal_cpu_loops_for(inputs->isa);
    const size_t token = call->begin[0], slot = call->begin[1], columns = inputs->columns;
    const size_t index = token * call->global_size[1] + slot;
    const float *input = bound(call, PREPARE_BINDING(input), args->input_lead);
    input += slot * args->strides[0] + token * args->strides[1];

    const float *weights = NULL;
    float factor = 1;
    if (args->with_norm) {
        weights = bound(call, PREPARE_BINDING(norm_weight), args->norm_weight_lead);
        const float variance = loops->sum_squares(input, columns) / (float)columns + args->epsilon;
        factor = variance == 0 ? 0 : 1 / sqrtf(variance);
    }
    uint8_t *target = call->bindings[PREPARE_BINDING(prepared)];
    if (inputs->as_spans)
        loops->quantise_input(
            &(ghal_cpu_token){input, weights, factor, inputs->columns},
            (ghal_cpu_span *)target + index, inputs->count,
            (ghal_cpu_group *)(target + ghal_cpu_remainders_offset(inputs, index)));
    if (inputs->as_floats) {
        float *values = (float *)(target + ghal_cpu_floats_offset(inputs, index));
        for (size_t i = 0; i < columns; i++)
            values[i] = weights ? input[i] * factor * weights[i] : input[i];
        memset(values + columns, 0, -columns % GHAL_CPU_FLOAT_PADDING * sizeof *values);
    }
}

typedef struct pair {
    uint32_t slot, token;
} pair;

/* One panel of one product, and the pairs that it is about to multiply. */
typedef struct job {
    const gpuhal_host_call *call;
    const cpu_matmul_args *args;
    const ghal_cpu_loops *loops;
    ghal_cpu_matmul_memory *memory;
    uint32_t product, first_row, row_count;
    uint32_t expert; /* args->experts for ids outside the stack */
    uint32_t pair_count;
    pair pairs[GHAL_CPU_BATCH_TOKENS];
} job;

static size_t row_in_stack(const job *work) {
    return (size_t)work->expert * work->args->targets[work->product].rows + work->first_row;
}

static void multiply(const job *work, const ghal_cpu_matrix *matrix, uint32_t binding,
                     float (*sums)[GHAL_CPU_PANEL_ROWS]) {
    const cpu_matmul_args *args = work->args;
    if (work->expert == args->experts) {
        for (uint32_t i = 0; i < work->pair_count; i++)
            memset(ghal_cpu_sums_of(sums, i), 0, work->row_count * sizeof(float));
        return;
    }
    const uint8_t *prepared = work->call->bindings[BINDING(prepared)];
    const void *inputs[GHAL_CPU_BATCH_TOKENS];
    for (uint32_t i = 0; i < work->pair_count; i++) {
        const pair *each = &work->pairs[i];
        size_t index = args->inputs.per_slot ? each->token * args->slots + each->slot : each->token;
        inputs[i] = prepared + (matrix->by_spans ? index * sizeof(ghal_cpu_span)
                                                 : ghal_cpu_floats_offset(&args->inputs, index));
    }
    const gpuhal_type_info *type = gpuhal_type_get_info(matrix->type);
    const size_t row_size =
        (size_t)(args->inputs.columns / type->block_weights) * type->block_bytes;
    const ghal_cpu_product product = {
        .type = type->type,
        .columns = args->inputs.columns,
        .row_count = work->row_count,
        .token_count = work->pair_count,
        .rows = (const uint8_t *)bound(work->call, binding, matrix->lead) +
                row_in_stack(work) * row_size,
        .row_size = row_size,
        .inputs = inputs,
        .span_stride = args->inputs.count,
        .sums = sums,
        .workspace = work->memory->workspace,
        .interleaved = matrix->interleaved};
    (matrix->by_spans ? work->loops->by_spans(type->type) : work->loops->by_floats)(&product);
    for (uint32_t i = 0; matrix->scale != 1 && i < work->pair_count; i++)
        for (uint32_t row = 0; row < work->row_count; row++)
            ghal_cpu_sums_of(sums, i)[row] *= matrix->scale;
}

static float *panel_of(const job *work, float *tensor, const uint32_t strides[2], pair at) {
    return tensor + (size_t)at.slot * strides[0] + (size_t)at.token * strides[1] + work->first_row;
}

static void add_to(float *restrict values, const float *restrict more, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        values[i] += more[i];
}

static void finish_pair(const job *work, uint32_t index) {
    const cpu_matmul_args *args = work->args;
    const ghal_cpu_target *target = &args->targets[work->product];
    const uint32_t count = work->row_count;
    float *values = ghal_cpu_sums_of(work->memory->sums, index);
    if (target->with_bias && work->expert < args->experts) {
        const float *bias = bound(work->call, OWN_BINDING(work, bias), target->bias_lead);
        add_to(values, bias + row_in_stack(work), count);
    }
    if (work->product == 0 && args->gate.present)
        work->loops->apply_gate(values, ghal_cpu_sums_of(work->memory->gates, index), count,
                                args->gelu);
    if (work->product == 0 && args->with_residual) {
        float *residual = bound(work->call, BINDING(residual), args->residual_lead);
        add_to(values, panel_of(work, residual, args->residual_strides, work->pairs[index]), count);
    }
    float *output = bound(work->call, OWN_BINDING(work, output), target->output_lead);
    memcpy(panel_of(work, output, target->strides, work->pairs[index]), values,
           count * sizeof *values);
}

static void run_batch(job *work) {
    const cpu_matmul_args *args = work->args;
    if (work->product == 0 && args->gate.present)
        multiply(work, &args->gate, BINDING(gate), work->memory->gates);
    multiply(work, &args->weights[work->product], OWN_BINDING(work, weight), work->memory->sums);
    for (uint32_t i = 0; i < work->pair_count; i++)
        finish_pair(work, i);
    work->pair_count = 0;
}

static uint32_t expert_of(const job *work, pair at) {
    const cpu_matmul_args *args = work->args;
    if (!args->with_ids)
        return 0;
    const uint32_t *ids = bound(work->call, BINDING(ids), args->ids_lead);
    return (uint32_t)ghal_min(ids[(size_t)at.token * args->ids_stride + at.slot], args->experts);
}

/* Runs those of `count` pairs from `at` whose expert is the job's. */
static void run_pairs(job *work, pair at, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (expert_of(work, at) == work->expert)
            work->pairs[work->pair_count++] = at;
        if (work->pair_count == GHAL_CPU_BATCH_TOKENS)
            run_batch(work);
        at = at.slot + 1 < work->args->slots ? (pair){at.slot + 1, at.token}
                                             : (pair){0, at.token + 1};
    }
    if (work->pair_count)
        run_batch(work);
}

void ghal_cpu_matmul(const gpuhal_host_call *call) {
    const cpu_matmul_args *args = call->scalars;
    job work; /* not initialised as a whole, which would clear all its pairs */
    work.call = call;
    work.args = args;
    work.loops = ghal_cpu_loops_for(args->inputs.isa);
    work.memory = call->shared;
    work.pair_count = 0;
    work.first_row = call->begin[0] * args->panel_rows;
    for (work.product = 0; work.first_row >= args->targets[work.product].rows; work.product++)
        work.first_row -=
            (uint32_t)ghal_round_up(args->targets[work.product].rows, args->panel_rows);
    work.row_count =
        (uint32_t)ghal_min(args->panel_rows, args->targets[work.product].rows - work.first_row);

    const uint32_t first = call->begin[1] * args->batch_size;
    const pair start = {first % args->slots, first / args->slots};
    work.expert = args->batch_size ? expert_of(&work, start) : call->begin[1];
    run_pairs(&work, start,
              args->batch_size ? (uint32_t)ghal_min(args->batch_size, args->pairs - first)
                               : args->pairs);
}
