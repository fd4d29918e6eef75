#include "conformance/op_product.h"

#include "conformance/op_reference.h"
#include "support/random.h"

#include <string.h>

static float norm_epsilon(const product *p) {
    return p->no_epsilon ? 0 : 1e-5f;
}

typedef struct projection {
    const matrix *weight;
    tensor *output, *bias;
} projection;

typedef struct operands {
    const product *product;
    const matrix *gate;
    gpuhal_activation activation;
    tensor *input, *residual, *norm_weight, *ids;
    projection projections[3]; /* the main one, then `also` */
} operands;

static const gpuhal_weight_info *info_of(const matrix *m) {
    return gpuhal_weight_get_info(m->weight);
}

static shape token_shape(const product *p, uint64_t width, uint64_t slots) {
    return p->slots ? SHAPE(width, slots, p->tokens) : SHAPE(width, p->tokens);
}

static projection make_projection(fixture *f, const product *p, const matrix *weight) {
    const uint64_t *n = info_of(weight)->shape;
    projection made = {weight};
    made.output = tensor_create(f, GPUHAL_TYPE_F32, token_shape(p, n[1], p->slots), p->gaps);
    if (p->fusions & FUSE_BIAS)
        made.bias = tensor_random(f, GPUHAL_TYPE_F32, p->slots ? SHAPE(n[1], n[2]) : SHAPE(n[1]),
                                  p->gaps, 1);
    return made;
}

static tensor *make_ids(fixture *f, const product *p) {
    uint64_t count = p->slots * p->tokens;
    int32_t *ids = fixture_allocate(f, count * sizeof *ids);
    for (uint64_t i = 0; i < count; i++)
        ids[i] =
            p->ids ? p->ids[i] : (int32_t)random_below(&f->random, info_of(p->weight)->shape[2]);
    return tensor_of_ids(f, SHAPE(p->slots, p->tokens), p->gaps, ids);
}

static operands make_operands(fixture *f, const product *p) {
    const uint64_t *n = info_of(p->weight)->shape;
    operands o = {p};
    if (p->fusions & (FUSE_SILU_GATE | FUSE_GELU_GATE))
        o.gate = p->gate;
    o.activation = p->fusions & FUSE_GELU_GATE ? GPUHAL_ACTIVATION_GELU : GPUHAL_ACTIVATION_SILU;
    shape inputs = token_shape(p, n[0], p->input_per_slot ? p->slots : 1);
    o.input =
        tensor_random(f, GPUHAL_TYPE_F32, inputs, p->gaps, p->deviation != 0 ? p->deviation : 1);
    if (p->input) {
        for (uint64_t i = 0; i < o.input->count; i++)
            tensor_set(o.input, i, p->input[i]);
        tensor_upload(o.input);
    }
    if (p->zero_token) {
        memset(tensor_row(o.input, 0), 0, o.input->row_size);
        tensor_upload(o.input);
    }
    if (p->fusions & FUSE_NORM) {
        o.norm_weight = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(n[0]), p->gaps, 0.2f);
        for (uint64_t i = 0; i < n[0]; i++)
            tensor_set(o.norm_weight, i, 1 + tensor_get(o.norm_weight, i));
        tensor_upload(o.norm_weight);
    }
    o.projections[0] = make_projection(f, p, p->weight);
    for (int i = 0; i < 2; i++)
        if (p->also[i])
            o.projections[i + 1] = make_projection(f, p, p->also[i]);
    if (p->fusions & (FUSE_RESIDUAL | FUSE_RESIDUAL_IN_PLACE)) {
        o.residual = tensor_random(f, GPUHAL_TYPE_F32, token_shape(p, n[1], p->slots),
                                   p->gaps == PACKED ? PACKED : PADDED, 1);
        if (p->fusions & FUSE_RESIDUAL_IN_PLACE)
            o.projections[0].output = o.residual;
    }
    if (p->slots)
        o.ids = make_ids(f, p);
    return o;
}

static gpuhal_matmul_desc describe(const operands *o) {
    gpuhal_matmul_desc desc = {
        .struct_size = sizeof desc,
        .flags = o->product->precise ? GPUHAL_MATMUL_PRECISE : 0,
        .weight = o->projections[0].weight->weight,
        .input = o->input->view,
        .output = view_of(o->projections[0].output),
        .bias = view_of(o->projections[0].bias),
        .residual = view_of(o->residual),
        .norm_weight = view_of(o->norm_weight),
        .norm_epsilon = o->norm_weight ? norm_epsilon(o->product) : 0,
        .activation = o->activation,
        .gate = o->gate ? o->gate->weight : NULL,
        .expert_ids = view_of(o->ids),
    };
    for (int i = 0; i < 2; i++) {
        const projection *extra = &o->projections[i + 1];
        if (extra->weight)
            desc.also[i] = (gpuhal_projection){extra->weight->weight, extra->output->view,
                                               view_of(extra->bias)};
    }
    return desc;
}

/* Four sums, since one would leave the time to the adder's latency. */
static double row_product(const float *row, const double *x, uint64_t count) {
    double sums[4] = {0};
    uint64_t i = 0;
    for (; i + 4 <= count; i += 4)
        for (int lane = 0; lane < 4; lane++)
            sums[lane] += row[i + lane] * x[i + lane];
    for (; i < count; i++)
        sums[0] += row[i] * x[i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

static void multiply(const matrix *m, uint64_t expert, const double *x, double *result) {
    uint64_t rows = info_of(m)->shape[1];
    const double scale = m->expert_scales ? m->expert_scales[expert] : 1;
    for (uint64_t row = 0; row < rows; row++)
        result[row] = row < m->period
                          ? scale * row_product(matrix_row(m, expert * rows + row), x, m->columns)
                          : result[row - m->period];
}

/* `column` counts the output's columns: tokens, or the slots of tokens. */
static void expect_projection(const projection *p, uint64_t column, uint64_t expert,
                              const double *x) {
    uint64_t rows = p->output->columns;
    double *result = p->output->expected + column * rows;
    multiply(p->weight, expert, x, result);
    for (uint64_t row = 0; p->bias && row < rows; row++)
        result[row] += tensor_get(p->bias, expert * rows + row);
}

static void expect_column(const operands *o, uint64_t column) {
    const product *p = o->product;
    const tensor *output = o->projections[0].output;
    int64_t expert = o->ids ? (int64_t)tensor_get(o->ids, column) : 0;
    if (expert < 0 || expert >= (int64_t)info_of(p->weight)->shape[2])
        return;
    uint64_t width = o->input->columns;
    uint64_t source = p->slots && !p->input_per_slot ? column / p->slots : column;
    double *x = reference_values(o->input, source * width, width);
    if (o->norm_weight) {
        reference_norm(GPUHAL_NORM_RMS, norm_epsilon(p), x, width);
        for (uint64_t i = 0; i < width; i++)
            x[i] *= tensor_get(o->norm_weight, i);
    }
    for (int i = 0; i < 3; i++)
        if (o->projections[i].weight)
            expect_projection(&o->projections[i], column, expert, x);
    if (!o->gate)
        return;
    double *gates = fixture_allocate(output->fixture, output->columns * sizeof *gates);
    multiply(o->gate, expert, x, gates);
    for (uint64_t row = 0; row < output->columns; row++)
        output->expected[column * output->columns + row] *=
            reference_activation(o->activation, gates[row]);
}

const tensor *check_product(fixture *f, const product *p) {
    const gpuhal_weight_info *info = info_of(p->weight);
    begin_case("%s, %d rows of %d, %d tokens, %d slots, fusions %#x, spacing %d%s",
               gpuhal_type_get_info(info->type)->name, (int)info->shape[1], (int)info->shape[0],
               (int)p->tokens, (int)p->slots, p->fusions, (int)p->gaps,
               p->precise ? ", precise" : "");
    operands o = make_operands(f, p);
    gpuhal_matmul_desc desc = describe(&o);
    note_kernels(f, GPUHAL_OP_MATMUL, &desc);
    assert_ok(gpuhal_op_matmul(f->queue, &desc));

    tensor *output = o.projections[0].output;
    for (uint64_t column = 0; column < output->rows; column++)
        expect_column(&o, column);
    for (uint64_t i = 0; o.residual && i < output->count; i++)
        output->expected[i] += tensor_get(o.residual, i);
    for (int i = 0; i < 3; i++)
        if (o.projections[i].weight)
            tensor_check(o.projections[i].output, p->bound != 0 ? p->bound
                                                  : p->precise  ? PRECISE_BOUND
                                                                : MATMUL_BOUND);
    return output;
}

void check_product_both_ways(fixture *f, product p) {
    p.precise = false;
    check_product(f, &p);
    p.precise = true;
    check_product(f, &p);
}
