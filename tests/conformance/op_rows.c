/* The ops that map a tensor row by row: norms, softmax and the elementwise ones. */
#include "conformance/op_device.h"
#include "conformance/op_reference.h"
#include "kernels/ops/elementwise/signature.h"

#include <math.h>

static const struct {
    uint64_t columns, middle, outer;
    spacing gaps;
} shapes[] = {
    {1, 3, 2, PACKED},    {7, 1, 1, STRIDED},   {33, 3, 5, SWAPPED},   {128, 4, 3, PADDED},
    {577, 2, 3, STRIDED}, {4096, 2, 1, PACKED}, {20011, 1, 1, PACKED}, {5, 67, 3, STRIDED},
};

static tensor *random_input(fixture *f, size_t index, float deviation) {
    shape dimensions = SHAPE(shapes[index].columns, shapes[index].middle, shapes[index].outer);
    return tensor_random(f, GPUHAL_TYPE_F32, dimensions, shapes[index].gaps, deviation);
}

/* Spaced differently from the input, so that mixing up their strides shows. */
static tensor *output_for(tensor *input, bool in_place) {
    if (in_place)
        return input;
    const uint64_t *n = input->view.shape;
    return tensor_create(input->fixture, GPUHAL_TYPE_F32, SHAPE(n[0], n[1], n[2]),
                         input->view.strides[1] ? PACKED : STRIDED);
}

static void check_norm(gpuhal_norm_kind kind, tensor *input, tensor *output, const tensor *weight,
                       const tensor *bias) {
    const float epsilon = 1e-5f;
    for (uint64_t first = 0; first < input->count; first += input->columns) {
        double *row = reference_values(input, first, input->columns);
        reference_norm(kind, epsilon, row, input->columns);
        for (uint64_t i = 0; i < input->columns; i++)
            output->expected[first + i] =
                row[i] * (weight ? tensor_get(weight, i) : 1) + (bias ? tensor_get(bias, i) : 0);
    }
    assert_ok(gpuhal_op_norm(input->fixture->queue,
                             GPUHAL_DESC(gpuhal_norm_desc, .kind = kind, .epsilon = epsilon,
                                         .input = input->view, .output = output->view,
                                         .weight = view_of(weight), .bias = view_of(bias))));
    tensor_check(output, PRECISE_BOUND);
}

static void norms_match_in_every_form(fixture *f) {
    enum { LAYER = 1, WEIGHT = 2, BIAS = 4, IN_PLACE = 8, FORMS = 16 };
    for (size_t s = 0; s < GHAL_COUNT(shapes); s++)
        for (int form = 0; form < FORMS; form++) {
            begin_case("shape %zu, form %d", s, form);
            tensor *input = random_input(f, s, 2);
            shape row = SHAPE(input->columns);
            check_norm(form & LAYER ? GPUHAL_NORM_LAYER : GPUHAL_NORM_RMS, input,
                       output_for(input, form & IN_PLACE),
                       form & WEIGHT ? tensor_random(f, GPUHAL_TYPE_F32, row, STRIDED, 1) : NULL,
                       form & BIAS ? tensor_random(f, GPUHAL_TYPE_F32, row, PACKED, 1) : NULL);
        }
}

/* The last row is all zeros. A mean far from zero defeats a one-pass variance. */
static void norms_hold_at_extreme_magnitudes(fixture *f) {
    static const struct {
        float deviation, mean;
    } cases[] = {{1e12f, 0}, {1e-3f, 0}, {1e-12f, 0}, {1, 30}};
    for (size_t c = 0; c < GHAL_COUNT(cases); c++)
        for (int kind = GPUHAL_NORM_RMS; kind <= GPUHAL_NORM_LAYER; kind++) {
            begin_case("kind %d, deviation %g, mean %g", kind, cases[c].deviation, cases[c].mean);
            tensor *input =
                tensor_random(f, GPUHAL_TYPE_F32, SHAPE(301, 4), PACKED, cases[c].deviation);
            for (uint64_t i = 0; i < input->count; i++)
                tensor_set(input, i, i / 301 == 3 ? 0 : tensor_get(input, i) + cases[c].mean);
            tensor_upload(input);
            check_norm((gpuhal_norm_kind)kind, input, output_for(input, false), NULL, NULL);
        }
}

static void check_softmax(tensor *input, tensor *output, float scale) {
    for (uint64_t i = 0; i < input->count; i++)
        output->expected[i] = tensor_get(input, i) * (scale != 0 ? scale : 1);
    for (uint64_t first = 0; first < input->count; first += input->columns)
        reference_softmax(output->expected + first, input->columns);
    assert_ok(gpuhal_op_softmax(input->fixture->queue,
                                GPUHAL_DESC(gpuhal_softmax_desc, .scale = scale,
                                            .input = input->view, .output = output->view)));
    tensor_check(output, PRECISE_BOUND);
}

static void softmax_matches(fixture *f) {
    for (size_t s = 0; s < GHAL_COUNT(shapes); s++)
        for (int in_place = 0; in_place < 2; in_place++) {
            begin_case("shape %zu, in place %d", s, in_place);
            tensor *input = random_input(f, s, 3);
            check_softmax(input, output_for(input, in_place), in_place ? 0.37f : 0);
        }
}

static void softmax_takes_masks_and_large_scores(fixture *f) {
    enum { COLUMNS = 1031 };
    tensor *input = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(COLUMNS, 6), STRIDED, 3);
    for (uint64_t i = 0; i < COLUMNS; i++) {
        double x = tensor_get(input, i);
        const double rows[] = {
            -INFINITY,                       /* all masked */
            i < COLUMNS - 1 ? -INFINITY : x, /* all but the last */
            i % 3 ? -INFINITY : x,
            x + 30000,
            x - 30000,
            x * 1e30,
        };
        for (uint64_t row = 0; row < GHAL_COUNT(rows); row++)
            tensor_set(input, row * COLUMNS + i, rows[row]);
    }
    tensor_upload(input);
    check_softmax(input, output_for(input, false), 0.7f);
}

/* Each function that the kernel lists has to have one of these. */
#define REFERENCE_ADD (a + b)
#define REFERENCE_MULTIPLY (a * b)
#define REFERENCE_SCALE (a * scale)
#define REFERENCE_SILU (reference_activation(GPUHAL_ACTIVATION_SILU, a) * b)
#define REFERENCE_GELU (reference_activation(GPUHAL_ACTIVATION_GELU, a) * b)

static double elementwise_value(gpuhal_elementwise_kind kind, double a, double b, double scale) {
#define REFERENCE_CASE(NAME, ...)   \
    case GPUHAL_ELEMENTWISE_##NAME: \
        return REFERENCE_##NAME;
    switch (kind) { ELEMENTWISE_FUNCTIONS(REFERENCE_CASE) }
    return NAN;
}

/* The element of `b` that pairs with element `index` of `a`. */
static double broadcast_value(const tensor *a, const tensor *b, uint64_t index) {
    uint64_t found = 0;
    uint64_t step = 1;
    for (int axis = 0; axis < 3; axis++) {
        found += index % a->view.shape[axis] % b->view.shape[axis] * step;
        step *= b->view.shape[axis];
        index /= a->view.shape[axis];
    }
    return tensor_get(b, found);
}

static void check_elementwise(int kind, const tensor *a, const tensor *b, tensor *output) {
    gpuhal_elementwise_desc desc = {
        .struct_size = sizeof desc,
        .kind = (gpuhal_elementwise_kind)kind,
        .scale = kind == GPUHAL_ELEMENTWISE_SCALE ? -1.7f : 0,
        .a = a->view,
        .b = view_of(b),
        .output = output->view,
    };
    for (uint64_t i = 0; i < a->count; i++)
        output->expected[i] = elementwise_value(desc.kind, tensor_get(a, i),
                                                b ? broadcast_value(a, b, i) : 1, desc.scale);
    assert_ok(gpuhal_op_elementwise(a->fixture->queue, &desc));
    tensor_check(output, PRECISE_BOUND);
}

#define UNARY_SECOND(id)
#define UNARY_OPTIONAL(id) id,
#define UNARY_SCALE(id) id,
#define IF_UNARY(NAME, id, second, result) UNARY_##second(id)
static const int unary_kinds[] = {ELEMENTWISE_FUNCTIONS(IF_UNARY)};

#define BINARY_SECOND(id) id,
#define BINARY_OPTIONAL(id) id,
#define BINARY_SCALE(id)
#define IF_BINARY(NAME, id, second, result) BINARY_##second(id)
static const int binary_kinds[] = {ELEMENTWISE_FUNCTIONS(IF_BINARY)};

static void unary_ops_match(fixture *f) {
    static const float deviations[] = {2, 300, 1e15f};
    for (size_t k = 0; k < GHAL_COUNT(unary_kinds); k++)
        for (size_t s = 0; s < GHAL_COUNT(shapes); s++)
            for (size_t d = 0; d < GHAL_COUNT(deviations); d++) {
                begin_case("kind %d, shape %zu, deviation %g", unary_kinds[k], s, deviations[d]);
                tensor *a = random_input(f, s, deviations[d]);
                check_elementwise(unary_kinds[k], a, NULL, output_for(a, (s + d) % 2));
            }
}

static void binary_ops_match_into_either_input(fixture *f) {
    for (size_t k = 0; k < GHAL_COUNT(binary_kinds); k++)
        for (size_t s = 0; s < GHAL_COUNT(shapes); s++)
            for (int target = 0; target < 3; target++) {
                begin_case("kind %d, shape %zu, target %d", binary_kinds[k], s, target);
                tensor *a = random_input(f, s, 2);
                tensor *b = random_input(f, s, 2);
                check_elementwise(binary_kinds[k], a, b, target == 2 ? b : output_for(a, target));
            }
}

static void binary_ops_broadcast_on_every_axis(fixture *f) {
    for (size_t k = 0; k < GHAL_COUNT(binary_kinds); k++)
        for (int kept = 0; kept < 8; kept++) {
            begin_case("kind %d, mask of axes kept %d", binary_kinds[k], kept);
            tensor *a = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(37, 3, 5), SWAPPED, 2);
            shape narrow = SHAPE(kept & 1 ? 37 : 1, kept & 2 ? 3 : 1, kept & 4 ? 5 : 1);
            narrow.rank = kept < 2 ? 1 : 3;
            tensor *b = tensor_random(f, GPUHAL_TYPE_F32, narrow, STRIDED, 2);
            check_elementwise(binary_kinds[k], a, b, output_for(a, k % 2));
        }
}

/* More rows than a GPU has workgroups on its second and third axes. */
static void many_short_rows_all_run(fixture *f) {
    tensor *input = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(2, 66000, 1), PACKED, 1);
    check_elementwise(GPUHAL_ELEMENTWISE_SCALE, input, NULL, output_for(input, false));
    check_softmax(input, output_for(input, false), 0);
    check_norm(GPUHAL_NORM_RMS, input, input, NULL, NULL);
}

/* Their means and spreads change along the row, and the first row ends masked. */
static void rows_in_parts_match(fixture *f) {
    enum { COLUMNS = 262144 + 20011 };
    require_speed(f);
    tensor *input = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(COLUMNS, 1, 2), STRIDED, 1);
    for (uint64_t i = 0; i < input->count; i++)
        tensor_set(input, i, 30 + tensor_get(input, i) + 4.0 * (double)i / COLUMNS);
    tensor_upload(input);
    const tensor *weight = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(COLUMNS), PACKED, 1);
    check_norm(GPUHAL_NORM_RMS, input, output_for(input, false), weight, NULL);
    check_norm(GPUHAL_NORM_LAYER, input, input, NULL, weight);
    for (uint64_t i = 250000; i < COLUMNS; i++)
        tensor_set(input, i, -INFINITY);
    tensor_upload(input);
    check_softmax(input, input, 0.7f);
}

/* As in a group norm over an image. Three passes by one workgroup are more than lavapipe runs. */
static void rows_of_millions_match(fixture *f) {
    require_speed(f);
    if (f->info->dialect == GPUHAL_DIALECT_HOST)
        skip_because("the host's loops have no limit");
    tensor *input = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(3000000, 1, 1), PACKED, 1);
    check_norm(GPUHAL_NORM_LAYER, input, input, NULL, NULL);
    check_softmax(input, input, 0);
}

static void small_cases_match_for_every_kind(fixture *f) {
    tensor *a = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(131, 2, 1), STRIDED, 2);
    tensor *b = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(131), PACKED, 2);
    for (size_t k = 0; k < GHAL_COUNT(binary_kinds); k++)
        check_elementwise(binary_kinds[k], a, b, output_for(a, false));
    check_elementwise(GPUHAL_ELEMENTWISE_SCALE, a, NULL, output_for(a, false));
}

SWEEP(op_rows, TEST(small_cases_match_for_every_kind), TEST(norms_match_in_every_form),
      TEST(norms_hold_at_extreme_magnitudes), TEST(softmax_matches),
      TEST(softmax_takes_masks_and_large_scores), TEST(unary_ops_match),
      TEST(binary_ops_match_into_either_input), TEST(binary_ops_broadcast_on_every_axis),
      TEST(many_short_rows_all_run), TEST(rows_in_parts_match), TEST(rows_of_millions_match))
