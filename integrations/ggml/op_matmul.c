/* Products. One by an unchanging matrix takes the tuned kernels, and fuses. */
#include "ops.h"
#include "repacking.h"

/* The library's limits: on a weight's columns, and on a software device on any other matrix's. */
enum { MOST_COLUMNS = 1 << 28, MOST_SOFTWARE_COLUMNS = 1 << 18 };
enum { WEIGHT_ALIGNMENT = 16 };

bool is_plain_matrix(const tensor *node) {
    const tensor *matrix = node->src[0];
    return (matrix->ne[2] == 1 || node->op == GGML_OP_MUL_MAT_ID) && matrix->ne[3] == 1 &&
           host.is_contiguous(matrix) && matrix->view_offs % WEIGHT_ALIGNMENT == 0;
}

static bool takes(const gpuhal_device_info *device, const tensor *node) {
    const tensor *matrix = node->src[0];
    const tensor *input = node->src[1];
    const int64_t most =
        device->kind == GPUHAL_DEVICE_SOFTWARE ? MOST_SOFTWARE_COLUMNS : MOST_COLUMNS;
    return node->type == GGML_TYPE_F32 && host.is_contiguous(node) && is_float(input) &&
           type_of(matrix)->has_decoder && matrix->ne[0] <= most && copy_fits(device, input, 4) &&
           (has_rows(matrix) || copy_fits(device, matrix, type_of(matrix)->block_bytes));
}

gpuhal_status create_matrix(const tensor *node, gpuhal_weight **weight) {
    const tensor *t = node->src[0];
    return gpuhal_weight_create(
        gpuhal_buffer_device(memory_of(t)),
        GPUHAL_DESC(gpuhal_weight_desc, .type = (gpuhal_type)t->type,
                    .rank = node->op == GGML_OP_MUL_MAT_ID ? 3 : 2,
                    .shape = {(uint64_t)t->ne[0], (uint64_t)t->ne[1], (uint64_t)t->ne[2]},
                    .buffer = memory_of(t), .offset = offset_of(t)),
        weight);
}

static gpuhal_status multiply_by_weight(lowering *l, const tensor *node, gpuhal_view input,
                                        gpuhal_view ids, gpuhal_view output) {
    const uint64_t tokens = input.shape[1] * input.shape[2] * input.shape[3];
    if (!ids.buffer && tokens != input.shape[1]) {
        if (!is_packed(&input))
            TRY(repack(l, GPUHAL_TYPE_F32, &input));
        input = packed_view(input, (uint64_t[]){input.shape[0], tokens, 1, 1});
        output = packed_view(output, (uint64_t[]){output.shape[0], tokens, 1, 1});
    }
    gpuhal_weight *weight = gpuhal_weight_retain(repacked_matrix(node));
    if (!weight)
        TRY(create_matrix(node, &weight));
    const gpuhal_status status =
        RECORD(l, matmul, .weight = weight, .input = input, .output = output, .expert_ids = ids);
    gpuhal_weight_release(weight);
    return status;
}

/* llama.cpp turns the heads of a quantised cache so, and says that it does. */
static bool is_hadamard(const tensor *node) {
#if HOST_HAS_HADAMARD
    const int64_t size = node->ne[0];
    return node->op_params[1] == GGML_HINT_SRC0_IS_HADAMARD && size == node->src[1]->ne[0] &&
           size <= GPUHAL_MAX_HADAMARD_SIZE && !(size & (size - 1)) &&
           host.is_contiguous(node->src[1]);
#else
    (void)node;
    return false;
#endif
}

static gpuhal_status lower(lowering *l, const tensor *node, gpuhal_view output) {
    gpuhal_view matrix = view_of(l, node->src[0]);
    gpuhal_view input = view_of(l, node->src[1]);
    TRY(as_rows(l, GPUHAL_TYPE_F32, &input));
    if (is_hadamard(node)) {
        const uint64_t shape[] = {input.shape[0], (uint64_t)(count_of(node) / node->ne[0]), 1, 1};
        return RECORD(l, hadamard, .input = packed_view(input, shape),
                      .output = packed_view(output, shape));
    }
    if (is_plain_matrix(node) && is_unchanging(l, node))
        return multiply_by_weight(l, node, input, (gpuhal_view){0}, output);
    TRY(as_rows(l, matrix.type, &matrix));
    return RECORD(l, batched_matmul, .matrices = matrix, .input = input, .output = output);
}

/* Its parameters are hints. One asks for sums in f32, which the library's always are. */
const op op_matmul = {takes, lower, 2, 0, 2, 4};

static bool takes_experts(const gpuhal_device_info *device, const tensor *node) {
    const tensor *ids = node->src[2];
    const int64_t slots = node->src[1]->ne[1];
    return takes(device, node) && is_plain_matrix(node) &&
           root_of(node->src[0])->op == GGML_OP_NONE && has_rows(ids) &&
           (slots == 1 || slots == ids->ne[0]);
}

static gpuhal_status lower_experts(lowering *l, const tensor *node, gpuhal_view output) {
    if (!is_unchanging(l, node))
        return gpuhal_fail(GPUHAL_ERROR_UNSUPPORTED, "the graph writes to its own experts");
    gpuhal_view input = view_of(l, node->src[1]);
    TRY(as_rows(l, GPUHAL_TYPE_F32, &input));
    return multiply_by_weight(l, node, input, view_of(l, node->src[2]), output);
}

const op op_expert_matmul = {takes_experts, lower_experts, 3, 0, 3, 4};

static bool takes_bias(const gpuhal_device_info *device, const tensor *node) {
    const tensor *biases = node->src[1];
    return is_float(node) && is_float(node->src[0]) && is_float(biases) && has_rows(biases) &&
           biases->ne[2] * biases->ne[3] * node->ne[3] == 1 && has_rows(node->src[2]) &&
           copy_fits(device, node, 4);
}

static gpuhal_status lower_bias(lowering *l, const tensor *node, gpuhal_view output) {
    gpuhal_view chosen;
    TRY(temporary(l, GPUHAL_TYPE_F32, output.shape, &chosen));
    TRY(RECORD(l, gather, .table = view_of(l, node->src[1]), .ids = view_of(l, node->src[2]),
               .output = chosen));
    return RECORD(l, elementwise, .kind = GPUHAL_ELEMENTWISE_ADD, .a = view_of(l, node->src[0]),
                  .b = chosen, .output = output);
}

const op op_expert_bias = {takes_bias, lower_bias, 3, 1, 3, 0};
