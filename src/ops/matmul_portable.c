/* A matmul as a kernel for each step: the norm, the quantised activations and the gate's product
 * go through scratch memory. */
#include "ops/matmul.h"

#include "ops/norm.h"
#include "ops/parts.h"
#include "platform/error.h"
#include "platform/numbers.h"

static const ghal_tensor absent;

typedef struct inputs {
    const ghal_integer_route *route;
    const ghal_tensor *floats;
    ghal_tensor quantised;
    bool tiled;
    ghal_tensor ids;    /* or, for tiles, the groups */
    ghal_tensor splits; /* the largest product's */
} inputs;

static const ghal_kernel *integer_kernel(const ghal_integer_route *route,
                                         const gpuhal_weight_info *weight) {
    return route && weight ? route->kernel_for(weight->type) : NULL;
}

static ghal_product_kernel choose_kernel(const ghal_op *op, const ghal_matmul *matmul,
                                         const inputs *from, const gpuhal_weight_info *weight) {
    if (from->tiled)
        return ghal_tile_kernel(op, matmul);
    uint64_t passes = matmul->ids.buffer ? (uint64_t)matmul->slots * matmul->tokens
                                         : ghal_divide_up(matmul->tokens, MATMUL_TOKENS);
    const ghal_kernel *tuned = from->route ? from->route->kernel_for(weight->type) : NULL;
    return tuned ? (ghal_product_kernel){tuned, from->route->rows, passes}
                 : (ghal_product_kernel){&op->dialect->portable[GHAL_PORTABLE_matmul], 1, passes};
}

/* `from` holds the columns from `first` on. */
static gpuhal_status multiply_run(const ghal_op *op, const ghal_matmul *matmul, const inputs *from,
                                  uint32_t first, const ghal_product *product,
                                  const ghal_tensor *gate, const ghal_tensor *residual) {
    const gpuhal_weight_info *weight = product->weight;
    const ghal_product_kernel chosen = choose_kernel(op, matmul, from, weight);
    const ghal_tensor *input =
        integer_kernel(from->route, weight) ? &from->quantised : from->floats;
    const ghal_tensor *ids = &from->ids;
    const uint32_t splits = ids->buffer ? 1 : product->output.shape[1];
    matmul_launch launch = {
        op, .args = {.options = ghal_fusion_options(matmul, product, gate, residual) |
                                (ids->buffer ? WITH_IDS : 0),
                     .columns = from->floats->shape[0],
                     .rows = (uint32_t)weight->shape[1],
                     .tokens = matmul->tokens,
                     .slots = matmul->slots * splits,
                     .experts = (uint32_t)weight->shape[2]}};
    matmul_args *args = &launch.args;
    GHAL_BIND_TENSOR(&launch, input, input, READ);
    GHAL_BIND_ROWS(&launch, bias, &product->bias, READ);
    GHAL_BIND(&launch, gate, gate, READ);
    GHAL_BIND_TENSOR(&launch, residual, residual, READ);
    GHAL_BIND_ROWS(&launch, ids, ids, READ);
    GHAL_BIND_TENSOR(&launch, output, &product->output, WRITE);
    for (uint32_t i = 0; i < weight->segment_count; i++) {
        GHAL_BIND_SEGMENT(&launch, weight, &weight->segments[i]);
        args->source_at += (first >> args->block_shift) * args->block_bytes;
        args->group_rows = ids->buffer ? args->rows : args->row_count;
        uint64_t groups = chosen.passes * splits * ghal_divide_up(args->group_rows, chosen.rows);
        GHAL_TRY(GHAL_LAUNCH_LINE(&launch, chosen.kernel, groups));
    }
    return GPUHAL_OK;
}

static gpuhal_status multiply_in_splits(const ghal_op *op, const ghal_matmul *matmul,
                                        const inputs *from, uint32_t first,
                                        const ghal_product *product, const ghal_tensor *gate,
                                        const ghal_tensor *residual) {
    ghal_product parts = {product->weight,
                          from->tiled ? ghal_splits_of(op, matmul, product->weight) : absent};
    if (!parts.output.span)
        return multiply_run(op, matmul, from, first, product, gate, residual);
    parts.output.buffer = from->splits.buffer;
    parts.output.offset = from->splits.offset;
    GHAL_TRY(multiply_run(op, matmul, from, first, &parts, &absent, &absent));
    return ghal_sum_splits(op, matmul, &parts.output, product, gate, residual);
}

static ghal_tensor largest_splits(const ghal_op *op, const ghal_matmul *matmul) {
    ghal_tensor largest = absent;
    for (uint32_t i = 0; i < matmul->product_count; i++) {
        const ghal_tensor splits = ghal_splits_of(op, matmul, matmul->products[i].weight);
        largest = splits.span > largest.span ? splits : largest;
    }
    return largest;
}

/* In a tile one thread adds up a whole run, whose rounding errors grow with its length. */
enum { LONGEST_TILED_RUN = 16384 };

static uint32_t longest_run(const ghal_op *op, bool tiled) {
    return tiled ? LONGEST_TILED_RUN : ghal_cuts_loops_short(op) ? LONGEST_RUN : INT32_MAX;
}

/* The gate multiplies the whole sum, so each later run of columns adds to the output as a residual.
 */
static gpuhal_status multiply(const ghal_op *op, const ghal_matmul *matmul, const inputs *from,
                              const ghal_product *product, const ghal_tensor *gate,
                              const ghal_tensor *residual) {
    const ghal_product unbiased = {product->weight, product->output};
    const uint32_t longest = longest_run(op, from->tiled);
    for (uint32_t first = 0; first < matmul->columns; first += longest) {
        ghal_tensor floats = ghal_tensor_slice(from->floats, 0, first, longest);
        inputs run = *from;
        run.floats = &floats;
        GHAL_TRY(multiply_in_splits(op, matmul, &run, first, first ? &unbiased : product, gate,
                                    first ? &product->output : residual));
    }
    return GPUHAL_OK;
}

static bool quantises_input(const ghal_matmul *matmul, const ghal_integer_route *route) {
    bool any = integer_kernel(route, matmul->gate);
    for (uint32_t i = 0; i < matmul->product_count; i++)
        any = any || integer_kernel(route, matmul->products[i].weight);
    return any;
}

gpuhal_status ghal_stepwise_matmul(const ghal_op *op, const ghal_matmul *matmul,
                                   const ghal_integer_route *route) {
    bool tiled = ghal_takes_tiles(op, matmul,
                                  route && quantises_input(matmul, route) ? route->tiles_from
                                                                          : GHAL_BEATS_PORTABLE);
    if (tiled || matmul->columns > longest_run(op, false))
        route = NULL;
    const uint32_t *in = matmul->input.shape;
    const uint32_t *out = matmul->products[0].output.shape;
    ghal_tensor normed = ghal_tensor_packed(NULL, 0, in[0], in[1], in[2]);
    uint64_t size = matmul->norm_weight.buffer ? ghal_round_up(normed.span, 256) : 0;
    inputs from = {route, size ? &normed : &matmul->input, .tiled = tiled, .ids = matmul->ids};
    ghal_tensor summaries = size ? ghal_summaries_of(&normed) : absent;
    summaries.offset = size;
    size += ghal_round_up(summaries.span, 256);
    bool quantises = route && quantises_input(matmul, route);
    if (quantises)
        from.quantised = ghal_tensor_packed(NULL, size, route->row_floats(in[0]), in[1], in[2]);
    size += ghal_round_up(from.quantised.span, 256);
    bool groups = tiled && matmul->ids.buffer;
    if (groups) {
        from.ids = ghal_groups_of(matmul);
        from.ids.offset = size;
        size += ghal_round_up(from.ids.span, 256);
    }
    if (tiled) {
        from.splits = largest_splits(op, matmul);
        from.splits.offset = size;
        size += ghal_round_up(from.splits.span, 256);
    }
    ghal_product gate = {.weight = matmul->gate};
    if (matmul->gate)
        gate.output = ghal_tensor_packed(NULL, size, out[0], out[1], out[2]);
    if (size + gate.output.span)
        GHAL_TRY(ghal_op_scratch(op, size + gate.output.span, &normed.buffer));

    summaries.buffer = from.splits.buffer = normed.buffer;
    if (matmul->norm_weight.buffer)
        GHAL_TRY(ghal_portable_norm(op,
                                    &(ghal_norm){.kind = GPUHAL_NORM_RMS,
                                                 .epsilon = matmul->norm_epsilon,
                                                 .input = matmul->input,
                                                 .output = normed,
                                                 .weight = matmul->norm_weight},
                                    &summaries));
    if (quantises) {
        from.quantised.buffer = normed.buffer;
        GHAL_TRY(route->quantise(op, from.floats, &from.quantised));
    }
    if (groups) {
        from.ids.buffer = normed.buffer;
        GHAL_TRY(ghal_group_tokens(op, matmul, &from.ids));
    }
    if (matmul->gate) {
        gate.output.buffer = normed.buffer;
        GHAL_TRY(multiply(op, matmul, &from, &gate, &absent, &absent));
    }
    for (uint32_t i = 0; i < matmul->product_count; i++)
        GHAL_TRY(multiply(op, matmul, &from, &matmul->products[i], i ? &absent : &gate.output,
                          i ? &absent : &matmul->residual));
    return GPUHAL_OK;
}

gpuhal_status ghal_portable_matmul(const ghal_op *op, const ghal_matmul *matmul) {
    return ghal_stepwise_matmul(op, matmul, NULL);
}
