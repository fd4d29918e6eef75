/* Lays out the integer matvec: which products it takes, and how many workgroups each gets. */
#include "backends/vulkan/ops/rules.h"

#include "backends/vulkan/ops/integer_types.h"
#include "ops/matmul.h"
#include "platform/error.h"
#include "platform/identity.h"
#include "platform/numbers.h"

extern const ghal_blob ghal_spirv_tuned_matvec, ghal_spirv_tuned_matvec_mxfp4,
    ghal_spirv_tuned_matvec_units;

GHAL_DECLARE_SIGNATURE(matvec, 0)
_Static_assert(sizeof(matvec_args) <= GPUHAL_MAX_SCALAR_SIZE,
               "a signature with arrays cannot spill");

enum { THREADS_PER_UNIT = 1024, MOST_ROWS_PER_TEAM = 64 };
enum { TEAMS_FOR_ONE_BUSY = 4 }; /* at most, where few rows are spread over more units */

static const ghal_kernel sizes[VULKAN_SIZES] = VULKAN_EVERY_SIZE(matvec);
static const ghal_kernel mxfp4_sizes[VULKAN_SIZES] = VULKAN_EVERY_SIZE(matvec_mxfp4);
static const ghal_kernel unit_sizes[VULKAN_SIZES] = VULKAN_EVERY_SIZE(matvec_units);

static bool is_common(gpuhal_type type) {
#define IS_TYPE(NAME, name) type == GPUHAL_TYPE_##NAME ||
    return INTEGER_TYPES(IS_TYPE) false;
}

static const ghal_kernel *sizes_for(const ghal_matmul *matmul) {
    const gpuhal_type type = matmul->products[0].weight->type;
    return is_common(type) ? sizes : type == GPUHAL_TYPE_MXFP4 ? mxfp4_sizes : unit_sizes;
}

static bool takes_weight(const ghal_op *op, const gpuhal_weight_info *weight) {
    return ghal_has_unpacker(weight->type) && weight->scale == 1 &&
           ghal_vulkan_can_bind(op, weight);
}

static uint32_t pass_stride(const ghal_tensor *tensor) {
    return tensor->strides[tensor->shape[1] > 1 ? 1 : 2];
}

static bool has_even_passes(const ghal_tensor *tensor) {
    return tensor->shape[2] <= 1 ||
           tensor->strides[2] == (uint64_t)pass_stride(tensor) * tensor->shape[1];
}

static bool takes_product(const ghal_op *op, const ghal_matmul *matmul, uint32_t index) {
    const ghal_product *product = &matmul->products[index];
    const gpuhal_weight_info *gate = index ? NULL : matmul->gate;
    return takes_weight(op, product->weight) && has_even_passes(&product->output) &&
           product->weight->shape[2] == matmul->products[0].weight->shape[2] &&
           ghal_bias_is_packed(product) && (index || has_even_passes(&matmul->residual)) &&
           (!gate || (gate->type == product->weight->type && takes_weight(op, gate)));
}

static uint32_t most_columns(const gpuhal_device_info *info) {
    const uint32_t units = (info->max_shared_size - MATVEC_OTHER_SHARED_SIZE) / INPUT_UNIT_SIZE;
    return (uint32_t)ghal_min(units, MATVEC_MOST_UNITS) * INPUT_UNIT;
}

static bool takes_input(const gpuhal_device_info *info, const ghal_matmul *matmul) {
    return !matmul->precise && (info->features & GPUHAL_FEATURE_INTEGER_DOT) &&
           info->max_bindings >= GHAL_BINDING_COUNT(matvec) && matmul->columns % PIECE == 0 &&
           info->max_shared_size >= INPUT_UNIT_SIZE + MATVEC_OTHER_SHARED_SIZE &&
           (matmul->columns <= most_columns(info) || ghal_matmul_is_linear(matmul)) &&
           matmul->slots <= info->max_workgroup_count[1] &&
           matmul->tokens <= info->max_workgroup_count[2] && ghal_input_loads_wide(matmul);
}

static bool has_scale_for_each_run(gpuhal_type type) {
#define OR_HAS(NAME, name) || (type == GPUHAL_TYPE_##NAME && name##_SCALES(SCALES_RUNS) == 1)
    return false UNPACKED_TYPES(OR_HAS);
}

/* With a gate too, such a type takes more registers than some compilers give a thread. */
static bool is_paired(const gpuhal_device_info *info, const ghal_matmul *matmul) {
    const bool spills = matmul->gate && has_scale_for_each_run(matmul->gate->type) &&
                        info->vendor_id != GHAL_VENDOR_NVIDIA;
    return matmul->tokens > 1 && !spills && !matmul->ids.buffer &&
           matmul->columns <= most_columns(info) / 2;
}

static uint32_t token_groups(const gpuhal_device_info *info, const ghal_matmul *matmul) {
    return (uint32_t)ghal_divide_up(matmul->tokens, 1 + is_paired(info, matmul));
}

/* One workgroup a unit quantises the input once there. But that leaves a thread 64 registers, which
 * are too few for two large pieces or two tokens. */
static uint32_t wanted_threads(const gpuhal_device_info *info, const ghal_matmul *matmul) {
    if (info->vendor_id != GHAL_VENDOR_NVIDIA)
        return THREADS_PER_UNIT / 4;
    bool crowded = matmul->gate && matmul->gate->type != GPUHAL_TYPE_Q4_K &&
                   matmul->gate->type != GPUHAL_TYPE_Q4_0;
    return crowded || is_paired(info, matmul) ? THREADS_PER_UNIT / 2 : THREADS_PER_UNIT;
}

/* A smaller team wastes fewer threads at a row's end and has less to add up. But it takes more
 * turns, each of which waits for memory, and reads shorter runs, so it has to be clearly ahead. The
 * costs are in tenths of a turn of all the threads. */
static uint32_t halvings_of(const gpuhal_device_info *info, const ghal_matmul *matmul) {
    enum { SMALLEST_TEAM = 4, TURN_COST = 10, WAIT_COST = 8, ROW_COST = 2, LEAD = 20 };
    const uint32_t each = sizes_for(matmul) == unit_sizes ? UNIT : PIECE;
    const uint64_t threads = (uint64_t)ghal_vulkan_units(info) * THREADS_PER_UNIT;
    uint64_t rows = 0, to_beat = UINT64_MAX;
    for (uint32_t i = 0; i < matmul->product_count; i++)
        rows += matmul->products[i].weight->shape[1] * matmul->slots;
    uint32_t best = 0;
    for (uint32_t halvings = 0, team = info->subgroup_size;
         halvings <= MATVEC_MOST_HALVINGS && team >= SMALLEST_TEAM; halvings++, team /= 2) {
        const uint64_t turns = ghal_divide_up(matmul->columns / each, team);
        const uint64_t cost = rows * team * (turns * TURN_COST + ROW_COST) / threads +
                              ghal_divide_up(rows * team, threads) * turns * WAIT_COST;
        if (cost < to_beat) {
            best = halvings;
            to_beat = cost - cost / LEAD;
        }
    }
    return best;
}

static uint64_t bytes_read(const ghal_matmul *matmul, uint32_t index) {
    const gpuhal_weight_info *weight = matmul->products[index].weight;
    return weight->row_size * weight->shape[1] << (matmul->gate && index == 0);
}

/* Whole waves of workgroups, shared out by the bytes that each product reads. */
static void share_groups(const ghal_op *op, const ghal_matmul *matmul, uint32_t threads,
                         matvec_args *args) {
    uint64_t teams = threads / op->info->subgroup_size << halvings_of(op->info, matmul);
    uint64_t per_unit = THREADS_PER_UNIT / threads;
    uint64_t passes = ghal_max((uint64_t)matmul->slots * token_groups(op->info, matmul), 1);
    uint64_t wave = ghal_max(ghal_vulkan_units(op->info) * per_unit / passes, 1);
    uint64_t rows = 0;
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < matmul->product_count; i++) {
        args->rows[i] = matmul->products[i].output.shape[0];
        rows += args->rows[i];
        bytes += bytes_read(matmul, i);
    }
    uint64_t left = wave * ghal_divide_up(rows, wave * teams * MOST_ROWS_PER_TEAM);
    left = ghal_min(left, op->info->max_workgroup_count[0] - MATRICES);
    for (uint32_t i = 0; i < MATRICES; i++) {
        if (i < matmul->product_count) {
            uint64_t own = ghal_max(left * bytes_read(matmul, i) / ghal_max(bytes, 1), 1);
            own = ghal_min(own,
                           ghal_divide_up(args->rows[i], ghal_max(teams / TEAMS_FOR_ONE_BUSY, 1)));
            args->groups += (uint32_t)own;
            left -= ghal_min(own, left);
            bytes -= bytes_read(matmul, i);
        }
        if (i < GHAL_COUNT(args->end_group))
            args->end_group[i] = args->groups;
    }
}

static const ghal_kernel *kernel_for(const ghal_op *op, const ghal_matmul *matmul) {
    return ghal_vulkan_fit(op->info, sizes_for(matmul), wanted_threads(op->info, matmul));
}

static gpuhal_status run_part(const ghal_op *op, const ghal_matmul *matmul) {
    const ghal_kernel *kernel = kernel_for(op, matmul);
    const bool paired = is_paired(op->info, matmul);
    const gpuhal_type type = matmul->products[0].weight->type;
    matvec_launch launch = {
        op,
        .variant = (is_common(type) ? 0 : (uint32_t)type << MATVEC_TYPE_SHIFT) |
                   (matmul->gate ? MATVEC_GATED : 0) | (paired ? MATVEC_PAIRED : 0) |
                   (matmul->norm_weight.buffer ? MATVEC_NORMED : 0) |
                   halvings_of(op->info, matmul) << MATVEC_HALVINGS_SHIFT |
                   (op->info->vendor_id == GHAL_VENDOR_NVIDIA ? MATVEC_KEEPS_SUBNORMALS : 0) |
                   ((matmul->columns << paired) - 1) / INPUT_UNIT << MATVEC_UNITS_SHIFT,
        .args = {.options = ghal_matmul_options(matmul) |
                            (matmul->tokens % 2 ? WITH_ODD_TOKEN : 0) |
                            (matmul->residual.buffer ? WITH_RESIDUAL : 0),
                 .columns = matmul->columns,
                 .row_columns = (uint32_t)matmul->products[0].weight->shape[0],
                 .experts = (uint32_t)matmul->products[0].weight->shape[2],
                 .epsilon = matmul->norm_epsilon,
                 .residual_stride = pass_stride(&matmul->residual)}};
    matvec_args *args = &launch.args;
    share_groups(op, matmul, kernel->threads, args);
    GHAL_BIND_TENSOR(&launch, input, &matmul->input, READ);
    GHAL_BIND(&launch, norm_weight, &matmul->norm_weight, READ);
    GHAL_BIND(&launch, residual, &matmul->residual, READ);
    GHAL_BIND_ROWS(&launch, ids, &matmul->ids, READ);
    args->gate_at = ghal_vulkan_bind_weight(op, &launch.buffers.gate, matmul->gate);
    for (uint32_t i = 0; i < MATRICES; i++) {
        const ghal_product *product = &matmul->products[i];
        if (product->weight)
            launch.variant |= (is_common(type) ? (uint32_t)product->weight->type : 1) << 4 * i;
        args->options |= product->bias.buffer ? WITH_BIAS_OF(i) : 0;
        args->source_at[i] =
            ghal_vulkan_bind_weight(op, GHAL_NTH_BINDING(&launch, source, i), product->weight);
        args->bias_at[i] =
            ghal_bind(op, GHAL_NTH_BINDING(&launch, bias, i), &product->bias, GPUHAL_ACCESS_READ);
        args->output_at[i] = ghal_bind(op, GHAL_NTH_BINDING(&launch, output, i), &product->output,
                                       GPUHAL_ACCESS_WRITE);
        args->output_stride[i] = pass_stride(&product->output);
    }
    args->source_at[0] += (uint32_t)ghal_part_offset(matmul, matmul->products[0].weight);
    return GHAL_LAUNCH_GRID(&launch, kernel, args->groups, matmul->slots,
                            token_groups(op->info, matmul));
}

/* The first that a kernel takes, and those that can share its dispatch. */
static bool is_in_first_dispatch(const ghal_op *op, const ghal_matmul *matmul, uint32_t index) {
    if (!takes_product(op, matmul, index))
        return false;
    uint32_t first = 0;
    while (first < index && !takes_product(op, matmul, first))
        first++;
    const gpuhal_type type = matmul->products[first].weight->type;
    const gpuhal_type own = matmul->products[index].weight->type;
    return own == type || (is_common(own) && is_common(type));
}

/* Those products, or the others, as a matmul of their own. */
static ghal_matmul select_products(const ghal_op *op, const ghal_matmul *matmul, bool taken) {
    ghal_matmul part = *matmul;
    part.product_count = 0;
    for (uint32_t i = 0; i < matmul->product_count; i++) {
        part.products[i] = (ghal_product){0};
        if (is_in_first_dispatch(op, matmul, i) == taken) {
            part.products[part.product_count++] = matmul->products[i];
        } else if (i == 0) {
            part.gate = NULL;
            part.residual = (ghal_tensor){0};
        }
    }
    return part;
}

static bool takes(const ghal_op *op, const ghal_matmul *matmul) {
    if (!takes_input(op->info, matmul) || ghal_takes_tiles(op, matmul, GHAL_BEATS_INTEGERS))
        return false;
    ghal_matmul taken = select_products(op, matmul, true);
    return taken.product_count && kernel_for(op, &taken);
}

static gpuhal_status run(const ghal_op *op, const ghal_matmul *matmul) {
    ghal_matmul taken = select_products(op, matmul, true);
    GHAL_TRY(ghal_matmul_in_parts(op, &taken, most_columns(op->info), run_part));
    if (taken.product_count == matmul->product_count)
        return GPUHAL_OK;
    ghal_matmul rest = select_products(op, matmul, false);
    return ghal_route_matmul(op, &rest);
}

GHAL_DEFINE_RULE(vulkan_matvec, matmul, takes, run)
