#include "backends/cpu/ops/rules.h"

#include "backends/cpu/ops/matmul.h"
#include "codec/interleaved.h"
#include "ops/rules.h"
#include "platform/error.h"

_Static_assert((int)GHAL_CPU_MAX_PRODUCTS == (int)GHAL_MAX_PRODUCTS, "one dispatch takes them all");

enum {
    PANELS_PER_THREAD = 4,
    BATCH_MULTIPLE = 4,
    MOST_BINDINGS = GHAL_CPU_WEIGHT + GHAL_MAX_PRODUCTS * GHAL_CPU_PRODUCT_BINDINGS
};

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
    return info->kind == GPUHAL_DEVICE_CPU && info->max_bindings >= MOST_BINDINGS &&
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
static ghal_cpu_matrix bind_matrix(ghal_launch *launch, const gpuhal_weight_info *weight,
                                   bool precise, ghal_cpu_inputs *inputs) {
    if (!weight) {
        ghal_bind_bytes(launch, NULL, 0, 0, GPUHAL_ACCESS_READ);
        return (ghal_cpu_matrix){0};
    }
    const gpuhal_segment *all = weight->segments;
    bool by_spans = !precise && inputs->columns >= GHAL_CPU_SPAN &&
                    ghal_cpu_loops_for(inputs->isa)->by_spans(weight->type);
    inputs->as_spans |= by_spans;
    inputs->as_floats |= !by_spans;
    uint32_t lead = ghal_bind_bytes(launch, all->buffer, all->offset,
                                    all->row_count * weight->row_size, GPUHAL_ACCESS_READ);
    return (ghal_cpu_matrix){.scale = weight->scale,
                             .type = (uint8_t)weight->type,
                             .lead = (uint8_t)lead,
                             .present = true,
                             .by_spans = by_spans,
                             .interleaved = weight->layout == GPUHAL_LAYOUT_OPTIMAL};
}

static uint8_t bind_tensor(ghal_launch *launch, const ghal_tensor *tensor, gpuhal_access access) {
    return (uint8_t)ghal_bind_bytes(launch, tensor->buffer, tensor->offset, tensor->span, access);
}

/* All but the prepared inputs, whose size depends on the rest. */
static void bind_operands(ghal_launch *launch, const ghal_matmul *matmul,
                          ghal_cpu_matmul_args *args) {
    launch->binding_count = GHAL_CPU_IDS;
    args->ids_lead = bind_tensor(launch, &matmul->ids, GPUHAL_ACCESS_READ);
    args->residual_lead = bind_tensor(launch, &matmul->residual, GPUHAL_ACCESS_READ);
    args->gate = bind_matrix(launch, matmul->gate, matmul->precise, &args->inputs);
    for (uint32_t i = 0; i < GHAL_MAX_PRODUCTS; i++) {
        const ghal_product *product = &matmul->products[i];
        ghal_cpu_target *target = &args->targets[i];
        args->weights[i] = bind_matrix(launch, product->weight, matmul->precise, &args->inputs);
        *target =
            (ghal_cpu_target){.rows = product->weight ? (uint32_t)product->weight->shape[1] : 0,
                              .strides = {product->output.strides[1], product->output.strides[2]},
                              .with_bias = product->bias.buffer};
        target->bias_lead = bind_tensor(launch, &product->bias, GPUHAL_ACCESS_READ);
        target->output_lead = bind_tensor(launch, &product->output, GPUHAL_ACCESS_WRITE);
    }
}

/* Wide panels read memory faster, and narrow ones spread more evenly over many threads. */
static uint8_t matvec_panel_rows(const ghal_cpu_matmul_args *args, uint64_t threads) {
    uint64_t rows = 0;
    for (uint32_t i = 0; i < GHAL_MAX_PRODUCTS; i++)
        rows += (uint64_t)args->targets[i].rows * args->pairs;
    uint8_t panel = GHAL_CPU_MATVEC_ROWS;
    while (panel > GHAL_INTERLEAVED_ROWS && rows < panel * threads * PANELS_PER_THREAD)
        panel /= 2;
    return panel;
}

/* Sets the batch and panel sizes, and returns the number of batches. */
static uint64_t cut_into_batches(ghal_cpu_matmul_args *args, uint32_t threads) {
    args->panel_rows = GHAL_CPU_PANEL_ROWS;
    if (args->with_ids && args->pairs > args->experts)
        return (uint64_t)args->experts + 1;
    if (args->with_ids || args->pairs == 1) {
        args->panel_rows = matvec_panel_rows(args, threads);
        args->batch_size = 1;
    } else {
        uint64_t fewest = ghal_divide_up(args->pairs, GHAL_CPU_BATCH_TOKENS);
        args->batch_size =
            (uint8_t)ghal_round_up(ghal_divide_up(args->pairs, fewest), BATCH_MULTIPLE);
    }
    return ghal_divide_up(args->pairs, args->batch_size);
}

static gpuhal_status prepare(const ghal_op *op, const ghal_matmul *matmul,
                             const ghal_cpu_inputs *inputs, gpuhal_binding *prepared) {
    *prepared = (gpuhal_binding){
        .size = ghal_cpu_floats_offset(inputs, inputs->as_floats ? inputs->count : 0),
        .access = GPUHAL_ACCESS_READ};
    GHAL_TRY(ghal_op_scratch(op, prepared->size, &prepared->buffer));
    const ghal_tensor *input = &matmul->input;
    ghal_launch launch = {.op = op};
    ghal_cpu_prepare_args args = {.inputs = *inputs,
                                  .strides = {input->strides[1], input->strides[2]},
                                  .epsilon = matmul->norm_epsilon,
                                  .with_norm = matmul->norm_weight.buffer};
    args.input_lead = bind_tensor(&launch, input, GPUHAL_ACCESS_READ);
    args.norm_weight_lead = bind_tensor(&launch, &matmul->norm_weight, GPUHAL_ACCESS_READ);
    ghal_bind_bytes(&launch, prepared->buffer, 0, prepared->size, GPUHAL_ACCESS_WRITE);
    return ghal_launch_grid(&launch, &prepare_kernel, matmul->tokens, input->shape[1], 1, &args,
                            sizeof args);
}

gpuhal_status ghal_tuned_cpu_matmul(const ghal_op *op, const ghal_matmul *matmul) {
    const uint64_t experts = matmul->products[0].weight->shape[2];
    if (!device_suits(op->info) || !operands_suit(matmul, experts))
        return GHAL_DECLINED;
    const uint32_t input_slots = matmul->input.shape[1];
    ghal_cpu_matmul_args args = {
        .inputs = {.columns = matmul->columns,
                   .count = matmul->tokens * input_slots,
                   .isa = (uint8_t)ghal_isa_best(),
                   .per_slot = input_slots > 1},
        .residual_strides = {matmul->residual.strides[1], matmul->residual.strides[2]},
        .pairs = matmul->tokens * matmul->slots,
        .slots = matmul->slots,
        .experts = (uint32_t)experts,
        .ids_stride = matmul->ids.strides[1],
        .with_residual = matmul->residual.buffer,
        .with_ids = matmul->ids.buffer,
        .gelu = matmul->gelu};
    ghal_launch launch = {.op = op, .shared_size = sizeof(ghal_cpu_matmul_memory)};
    bind_operands(&launch, matmul, &args);

    const uint64_t batches = cut_into_batches(&args, op->info->compute_units);
    uint64_t panels = 0;
    for (uint32_t i = 0; i < matmul->product_count; i++)
        panels += ghal_divide_up(args.targets[i].rows, args.panel_rows);
    const uint32_t *most = op->info->max_workgroup_count;
    if (panels > UINT32_MAX / args.panel_rows || ghal_max(panels, matmul->tokens) > most[0] ||
        ghal_max(batches, input_slots) > most[1])
        return GHAL_DECLINED;

    GHAL_TRY(prepare(op, matmul, &args.inputs, &launch.bindings[GHAL_CPU_PREPARED]));
    return ghal_launch_grid(&launch, &matmul_kernels[args.inputs.isa], (uint32_t)panels,
                            (uint32_t)batches, 1, &args, sizeof args);
}
