#include "ops/fusing.h"

#include "ops/kv_cache.h"
#include "ops/operands.h"
#include "ops/rotation.h"

/* Past so many workgroups, heads share one and its angles. */
enum { ENOUGH_GROUPS = 2048, MOST_HEADS_PER_GROUP = 16 };

typedef struct heads {
    ghal_tensor input, norm_weight, cells, output;
} heads;

static heads heads_of(const ghal_op *op, const ghal_stored_heads *given) {
    return (heads){ghal_operand_of(op, &given->input), ghal_operand_of(op, &given->norm_weight),
                   ghal_operand_of(op, &given->cells), ghal_operand_of(op, &given->output)};
}

static bool takes_heads(const heads *some, uint32_t run) {
    const ghal_tensor *input = &some->input;
    return ghal_is_f32(input->type) && input->strides[0] == 1 &&
           input->shape[0] % ghal_max(run, 1) == 0 && input->shape[1] <= UINT16_MAX &&
           input->shape[3] == 1 && ghal_is_packed(&some->output) &&
           ghal_is_cacheable(some->output.type) &&
           input->shape[0] % some->output.type->block_weights == 0 &&
           (!some->cells.buffer || some->cells.shape[0] == input->shape[2]);
}

static bool takes(const ghal_op *op, const gpuhal_head_store_desc *desc, const heads *q,
                  const heads *k, const heads *v) {
    const uint32_t size = k->input.shape[0];
    return op->info->max_bindings >= GHAL_BINDING_COUNT(head_store) && size <= STORED_HEAD_SIZE &&
           size % 2 == 0 && takes_heads(k, desc->keys.run) && takes_heads(v, desc->values.run) &&
           k->cells.type == v->cells.type && k->output.shape[1] == v->output.shape[1] &&
           k->output.shape[1] <= INT32_MAX && v->output.shape[0] == k->output.shape[0] &&
           v->input.shape[2] == k->input.shape[2] &&
           (!q->input.buffer ||
            (takes_heads(q, desc->queries.run) && desc->queries.run == desc->keys.run &&
             q->input.shape[0] == size && ghal_is_f32(q->output.type))) &&
           (!q->norm_weight.buffer || !k->norm_weight.buffer ||
            desc->queries.epsilon == desc->keys.epsilon);
}

/* Zero if each binding starts at its data. */
static uint32_t bind_heads(head_store_launch *launch, const heads *q, const heads *k,
                           const heads *v) {
#define BIND(name, tensor, access)                                                       \
    ghal_bind_bytes(launch->op, &launch->buffers.name, (tensor).buffer, (tensor).offset, \
                    (tensor).span, GPUHAL_ACCESS_##access)
    return BIND(queries, q->input, READ) | BIND(keys, k->input, READ) |
           BIND(values, v->input, READ) | BIND(query_norm, q->norm_weight, READ) |
           BIND(key_norm, k->norm_weight, READ) | BIND(key_cells, k->cells, READ) |
           BIND(value_cells, v->cells, READ) | BIND(turned, q->output, WRITE) |
           BIND(key_table, k->output, WRITE) | BIND(value_table, v->output, WRITE);
}

static gpuhal_status run_head_store(const ghal_op *op, const gpuhal_head_store_desc *desc) {
    const heads q = heads_of(op, &desc->queries);
    const heads k = heads_of(op, &desc->keys);
    const heads v = heads_of(op, &desc->values);
    GHAL_REQUIRE_FUSABLE(takes(op, desc, &q, &k, &v));
    gpuhal_rope_desc turning = desc->rope;
    turning.input = turning.output = desc->keys.input;
    rope_launch rope;
    GHAL_TRY(ghal_bind_rope(op, &turning, &rope));
    const ghal_tensor positions = ghal_operand_of(op, &turning.positions);
    const ghal_tensor factors = ghal_operand_of(op, &turning.rotation.factors);
    const ghal_tensor *outputs[] = {&k.output, &v.output, &q.output};
    for (size_t i = 0; i < GHAL_COUNT(outputs); i++)
        GHAL_TRY(GHAL_CHECK_OUTPUT(outputs[i], 0, outputs[0], outputs[1], &q.input, &k.input,
                                   &v.input, &q.norm_weight, &k.norm_weight, &k.cells, &v.cells,
                                   &positions, &factors));

    const uint32_t tokens = k.input.shape[2];
    const uint64_t jobs = q.input.shape[1] + 2 * k.input.shape[1];
    const uint64_t together = ghal_has_threads(op) ? jobs * tokens / ENOUGH_GROUPS + 1 : jobs;
    head_store_launch launch = {
        op, .buffers = {.positions = rope.buffers.positions, .factors = rope.buffers.factors},
        .args = {.options = rope.args.options | ghal_id_options(&k.cells) |
                            (k.norm_weight.buffer ? WITH_KEY_NORM : 0) |
                            (q.norm_weight.buffer ? WITH_QUERY_NORM : 0) |
                            (uint32_t)k.output.type->type << KEY_TYPE_SHIFT |
                            (uint32_t)v.output.type->type << VALUE_TYPE_SHIFT,
                 .head_size = k.input.shape[0],
                 .head_counts = k.input.shape[1] | q.input.shape[1] << 16,
                 .heads_per_group = (uint32_t)ghal_min(together, MOST_HEADS_PER_GROUP),
                 .transforms = desc->keys.run | desc->values.run << 16,
                 .capacity = k.output.shape[1],
                 .queries_s1 = q.input.strides[1],
                 .queries_s2 = q.input.strides[2],
                 .keys_s1 = k.input.strides[1],
                 .keys_s2 = k.input.strides[2],
                 .values_s2 = v.input.strides[2],
                 .epsilon = k.norm_weight.buffer ? desc->keys.epsilon : desc->queries.epsilon}};
#define COPY_ANGLE(name) launch.args.name = rope.args.name;
    ANGLES(COPY_ANGLE, COPY_ANGLE)
    GHAL_REQUIRE_FUSABLE(!bind_heads(&launch, &q, &k, &v));
    return GHAL_LAUNCH_PORTABLE(&launch, head_store,
                                ghal_divide_up(jobs, launch.args.heads_per_group) * tokens);
}

// NOLINTBEGIN(bugprone-macro-parentheses): `which` is a field
#define USES_HEADS(which, use)                                                                \
    GHAL_USES(head_store, READ, which.input), GHAL_USES(head_store, READ, which.norm_weight), \
        GHAL_USES(head_store, READ, which.cells), GHAL_USES(head_store, use, which.output)
// NOLINTEND(bugprone-macro-parentheses)
GHAL_DEFINE_OP(head_store, ghal_is_cacheable, USES_HEADS(queries, WRITE), USES_HEADS(keys, UPDATE),
               USES_HEADS(values, UPDATE), GHAL_USES(head_store, READ, rope.positions),
               GHAL_USES(head_store, READ, rope.rotation.factors))
