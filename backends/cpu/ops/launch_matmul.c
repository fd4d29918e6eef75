#include "ops/matmul.h"

#include "backends/cpu/ops/matmul.h"
#include "codec/interleaved.h"
#include "platform/error.h"

_Static_assert((int)GHAL_CPU_MAX_PRODUCTS == (int)GHAL_MAX_PRODUCTS, "one dispatch takes them all");

enum { PANELS_PER_THREAD = 4, BATCH_MULTIPLE = 4 };

static const ghal_kernel prepare_kernel = {"cpu_prepare", ghal_cpu_prepare, NULL, 1};

/* One function, under names that tell gpuhal_op_explain which loops it will use. */
static const ghal_kernel matmul_kernels[GHAL_ISA_COUNT] = {
    [GHAL_ISA_BASELINE] = {"cpu_matmul_baseline", ghal_cpu_matmul, NULL, 1},
    [GHAL_ISA_NEON] = {"cpu_matmul_neon", ghal_cpu_matmul, NULL, 1},
    [GHAL_ISA_DOTPROD] = {"cpu_matmul_dotprod", ghal_cpu_matmul, NULL, 1},
    [GHAL_ISA_AVX2] = {"cpu_matmul_avx2", ghal_cpu_matmul, NULL, 1},
    [GHAL_ISA_AVX512] = {"cpu_matmul_avx512", ghal_cpu_matmul, NULL, 1},
};

static bool device_suits(const gpuhal_device_info *info) {
    return info->kind == GPUHAL_DEVICE_CPU &&
           info->max_bindings >= GHAL_BINDING_COUNT(cpu_matmul) &&
           info->binding_alignment <= UINT8_MAX + 1 &&
           info->max_shared_size >= sizeof(ghal_cpu_matmul_memory);
}

static bool weight_suits(const gpuhal_weight_info *weight, uint64_t experts) {
    return weight->segment_count == 1 && weight->shape[2] == experts;
}

static bool operands_suit(const ghal_matmul *matmul, uint64_t experts) {
    for (uint32_t i = 0; i < matmul->product_count; i++) {
        const ghal_product *product = &matmul->products[i];
        if (!weight_suits(product->weight, experts) || !ghal_bias_is_packed(product))
            return false;
    }
    return !matmul->gate || weight_suits(matmul->gate, experts);
}

/* Binds a weight, which may be absent, and notes the form of input that it needs. */
static ghal_cpu_matrix bind_matrix(cpu_matmul_launch *launch, gpuhal_binding *binding,
                                   const gpuhal_weight_info *weight, bool precise) {
    ghal_cpu_inputs *inputs = &launch->args.inputs;
    if (!weight) {
        ghal_bind_bytes(launch->op, binding, NULL, 0, 0, GPUHAL_ACCESS_READ);
        return (ghal_cpu_matrix){0};
    }
    const gpuhal_segment *all = weight->segments;
    bool by_spans = !precise && inputs->columns >= GHAL_CPU_SPAN &&
                    ghal_cpu_loops_for(inputs->isa)->by_spans(weight->type);
    inputs->as_spans |= by_spans;
    inputs->as_floats |= !by_spans;
    uint32_t lead = ghal_bind_bytes(launch->op, binding, all->buffer, all->offset,
                                    all->row_count * weight->row_size, GPUHAL_ACCESS_READ);
    return (ghal_cpu_matrix){.scale = weight->scale,
                             .type = (uint8_t)weight->type,
                             .lead = (uint8_t)lead,
                             .present = true,
                             .by_spans = by_spans,
                             .interleaved = weight->layout == GPUHAL_LAYOUT_OPTIMAL};
}

static uint8_t bind_tensor(const ghal_op *op, gpuhal_binding *binding, const ghal_tensor *tensor,
                           gpuhal_access access) {
    return (uint8_t)ghal_bind_bytes(op, binding, tensor->buffer, tensor->offset, tensor->span,
                                    access);
}

/* All but the prepared inputs, whose size depends on the rest. */
static void bind_operands(cpu_matmul_launch *launch, const ghal_matmul *matmul) {
    const ghal_op *op = launch->op;
    cpu_matmul_args *args = &launch->args;
    args->ids_lead = bind_tensor(op, &launch->buffers.ids, &matmul->ids, GPUHAL_ACCESS_READ);
    args->residual_lead =
        bind_tensor(op, &launch->buffers.residual, &matmul->residual, GPUHAL_ACCESS_READ);
    args->gate = bind_matrix(launch, &launch->buffers.gate, matmul->gate, matmul->precise);
    for (uint32_t i = 0; i < GHAL_MAX_PRODUCTS; i++) {
        const ghal_product *product = &matmul->products[i];
        ghal_cpu_target *target = &args->targets[i];
        args->weights[i] = bind_matrix(launch, GHAL_NTH_BINDING(launch, weight, i), product->weight,
                                       matmul->precise);
        *target =
            (ghal_cpu_target){.rows = product->weight ? (uint32_t)product->weight->shape[1] : 0,
                              .strides = {product->output.strides[1], product->output.strides[2]},
                              .with_bias = product->bias.buffer};
        target->bias_lead =
            bind_tensor(op, GHAL_NTH_BINDING(launch, bias, i), &product->bias, GPUHAL_ACCESS_READ);
        target->output_lead = bind_tensor(op, GHAL_NTH_BINDING(launch, output, i), &product->output,
                                          GPUHAL_ACCESS_WRITE);
    }
}

/* Wide panels read memory faster, and narrow ones spread more evenly over many threads. */
static uint8_t matvec_panel_rows(const ghal_matmul *matmul, uint64_t threads) {
    uint64_t rows = 0;
    for (uint32_t i = 0; i < matmul->product_count; i++)
        rows +=
            ghal_tensor_rows(&matmul->products[i].output) * matmul->products[i].weight->shape[1];
    uint8_t panel = GHAL_CPU_MATVEC_ROWS;
    while (panel > GHAL_INTERLEAVED_ROWS && rows < panel * threads * PANELS_PER_THREAD)
        panel /= 2;
    return panel;
}

typedef struct grid {
    uint8_t panel_rows, batch_size;
    uint64_t panels, batches;
} grid;

static grid grid_for(const ghal_op *op, const ghal_matmul *matmul) {
    const uint64_t pairs = (uint64_t)matmul->tokens * matmul->slots;
    const uint64_t experts = matmul->products[0].weight->shape[2];
    grid cut = {.panel_rows = GHAL_CPU_PANEL_ROWS};
    if (matmul->ids.buffer ? pairs <= experts : pairs == 1) {
        cut.panel_rows = matvec_panel_rows(matmul, op->info->compute_units);
        cut.batch_size = 1;
    } else if (!matmul->ids.buffer) {
        uint64_t fewest = ghal_divide_up(pairs, GHAL_CPU_BATCH_TOKENS);
        cut.batch_size = (uint8_t)ghal_round_up(ghal_divide_up(pairs, fewest), BATCH_MULTIPLE);
    }
    cut.batches = cut.batch_size ? ghal_divide_up(pairs, cut.batch_size) : experts + 1;
    for (uint32_t i = 0; i < matmul->product_count; i++)
        cut.panels += ghal_divide_up(matmul->products[i].weight->shape[1], cut.panel_rows);
    return cut;
}

static gpuhal_status prepare(const ghal_op *op, const ghal_matmul *matmul,
                             const ghal_cpu_inputs *inputs, gpuhal_binding *prepared) {
    *prepared = (gpuhal_binding){
        .size = ghal_cpu_floats_offset(inputs, inputs->as_floats ? inputs->count : 0),
        .access = GPUHAL_ACCESS_READ};
    GHAL_TRY(ghal_op_scratch(op, prepared->size, &prepared->buffer));
    const ghal_tensor *input = &matmul->input;
    cpu_prepare_launch launch = {op, .args = {.inputs = *inputs,
                                              .strides = {input->strides[1], input->strides[2]},
                                              .epsilon = matmul->norm_epsilon,
                                              .with_norm = matmul->norm_weight.buffer}};
    launch.args.input_lead = bind_tensor(op, &launch.buffers.input, input, GPUHAL_ACCESS_READ);
    launch.args.norm_weight_lead =
        bind_tensor(op, &launch.buffers.norm_weight, &matmul->norm_weight, GPUHAL_ACCESS_READ);
    ghal_bind_bytes(op, &launch.buffers.prepared, prepared->buffer, 0, prepared->size,
                    GPUHAL_ACCESS_WRITE);
    return GHAL_LAUNCH_GRID(&launch, &prepare_kernel, matmul->tokens, input->shape[1], 1);
}

static bool takes(const ghal_op *op, const ghal_matmul *matmul) {
    if (!device_suits(op->info) || !operands_suit(matmul, matmul->products[0].weight->shape[2]))
        return false;
    const grid cut = grid_for(op, matmul);
    const uint32_t *most = op->info->max_workgroup_count;
    return cut.panels <= UINT32_MAX / cut.panel_rows &&
           ghal_max(cut.panels, matmul->tokens) <= most[0] &&
           ghal_max(cut.batches, matmul->input.shape[1]) <= most[1];
}

static gpuhal_status run(const ghal_op *op, const ghal_matmul *matmul) {
    const uint32_t input_slots = matmul->input.shape[1];
    const grid cut = grid_for(op, matmul);
    cpu_matmul_launch launch = {
        op, .shared_size = sizeof(ghal_cpu_matmul_memory),
        .args = {.inputs = {.columns = matmul->columns,
                            .count = matmul->tokens * input_slots,
                            .isa = (uint8_t)ghal_isa_best(),
                            .per_slot = input_slots > 1},
                 .residual_strides = {matmul->residual.strides[1], matmul->residual.strides[2]},
                 .pairs = matmul->tokens * matmul->slots,
                 .slots = matmul->slots,
                 .experts = (uint32_t)matmul->products[0].weight->shape[2],
                 .ids_stride = matmul->ids.strides[1],
                 .with_residual = matmul->residual.buffer,
                 .with_ids = matmul->ids.buffer,
                 .gelu = matmul->gelu,
                 .panel_rows = cut.panel_rows,
                 .batch_size = cut.batch_size}};
    bind_operands(&launch, matmul);
    GHAL_TRY(prepare(op, matmul, &launch.args.inputs, &launch.buffers.prepared));
    return GHAL_LAUNCH_GRID(&launch, &matmul_kernels[launch.args.inputs.isa], (uint32_t)cut.panels,
                            (uint32_t)cut.batches, 1);
}

GHAL_DEFINE_RULE(cpu_matmul, matmul, takes, run)
