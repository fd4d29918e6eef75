#include "ops/dialect.h"

#include "ops/top_k_radix.h"
#include "platform/error.h"
#include "platform/numbers.h"

/* A pass for each place needs the fewest launches, so it takes a small k and short rows. It
 * searches a long row in parts. */
enum { SMALL_K = 8, SMALL_WORK = 1 << 14, MOST_COLUMNS_IN_PASSES = 1 << 22, PART_COLUMNS = 512 };

static const ghal_tensor absent;

static gpuhal_status select_best(const ghal_op *op, uint32_t parts, const ghal_tensor *input,
                                 const ghal_tensor *labels, const ghal_tensor *ids,
                                 const ghal_tensor *values) {
    ghal_launch launch = {.op = op};
    top_k_args args = {.options =
                           (labels->buffer ? WITH_IDS : 0) | (values->buffer ? WITH_VALUES : 0),
                       .columns = input->shape[0],
                       .parts = parts,
                       .k = ids->shape[0] / parts,
                       .input_s1 = input->strides[1],
                       .ids_s1 = ids->strides[1],
                       .values_s1 = values->strides[1]};
    args.input_at = ghal_bind(&launch, input, GPUHAL_ACCESS_READ);
    args.labels_at = ghal_bind(&launch, labels, GPUHAL_ACCESS_READ);
    args.ids_at = ghal_bind(&launch, ids, GPUHAL_ACCESS_WRITE);
    args.values_at = ghal_bind(&launch, values, GPUHAL_ACCESS_WRITE);
    return GHAL_LAUNCH_PORTABLE(&launch, top_k, (uint64_t)parts * input->shape[1], args);
}

static gpuhal_status top_k(const ghal_op *op, const ghal_tensor *input, const ghal_tensor *ids,
                           const ghal_tensor *values) {
    uint32_t k = ids->shape[0];
    uint32_t tokens = input->shape[1];
    GHAL_REQUIRE(k && k <= input->shape[0], "k is %u, but input has %u columns", k,
                 input->shape[0]);
    GHAL_TRY(GHAL_CHECK_OUTPUT(ids, 0, input, values));
    GHAL_TRY(GHAL_CHECK_OUTPUT(values, 0, input));
    uint64_t columns = input->shape[0];
    if (k > SMALL_K ? k * columns > SMALL_WORK : columns > MOST_COLUMNS_IN_PASSES)
        return ghal_top_k_by_radix(op, input, ids, values);
    uint32_t parts = input->shape[0] / PART_COLUMNS;
    if (parts < 8 || !tokens)
        return select_best(op, 1, input, &absent, ids, values);

    ghal_tensor candidates = ghal_tensor_packed(NULL, 0, parts * k, tokens, 1);
    ghal_tensor labels = candidates;
    labels.offset = ghal_round_up(candidates.span, 256);
    GHAL_TRY(ghal_op_scratch(op, labels.offset + labels.span, &candidates.buffer));
    labels.buffer = candidates.buffer;
    GHAL_TRY(select_best(op, parts, input, &absent, &labels, &candidates));
    return select_best(op, 1, &candidates, &labels, ids, values);
}

static gpuhal_status run_top_k(const ghal_op *op, const gpuhal_top_k_desc *desc) {
    ghal_tensor input;
    ghal_tensor ids;
    ghal_tensor values;
    GHAL_TRY(ghal_tensor_required(op->device, &desc->input, "input", GPUHAL_TYPE_F32, 2, &input));
    GHAL_TRY(ghal_tensor_required(op->device, &desc->ids, "ids", GPUHAL_TYPE_I32, 2, &ids));
    GHAL_TRY(
        ghal_tensor_optional(op->device, &desc->values, "values", GPUHAL_TYPE_F32, 2, &values));
    GHAL_TRY(ghal_tensor_check_shape(&ids, ids.shape[0], input.shape[1], 1));
    GHAL_TRY(ghal_tensor_check_like(&values, &ids));
    return top_k(op, &input, &ids, &values);
}

static gpuhal_status run_argmax(const ghal_op *op, const gpuhal_argmax_desc *desc) {
    ghal_tensor input;
    ghal_tensor ids;
    GHAL_TRY(ghal_tensor_required(op->device, &desc->input, "input", GPUHAL_TYPE_F32, 2, &input));
    GHAL_TRY(ghal_tensor_required(op->device, &desc->ids, "ids", GPUHAL_TYPE_I32, 1, &ids));
    GHAL_TRY(ghal_tensor_check_shape(&ids, input.shape[1], 1, 1));
    ids = ghal_tensor_packed(ids.buffer, ids.offset, 1, input.shape[1], 1);
    ids.name = "ids";
    return top_k(op, &input, &ids, &absent);
}

GHAL_DEFINE_OP(top_k, ghal_is_f32, GHAL_USES(top_k, READ, input), GHAL_USES(top_k, WRITE, ids),
               GHAL_USES(top_k, WRITE, values))

GHAL_DEFINE_OP(argmax, ghal_is_f32, GHAL_USES(argmax, READ, input), GHAL_USES(argmax, WRITE, ids))
