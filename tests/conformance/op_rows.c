/* The ops that map a tensor row by row: the norms and softmax. */
#include "conformance/op_device.h"
#include "conformance/op_reference.h"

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
    enum { WEIGHT = 1, BIAS = 2, IN_PLACE = 4, KIND = 8, FORMS = 3 * KIND };
    for (size_t s = 0; s < GHAL_COUNT(shapes); s++)
        for (int form = 0; form < FORMS; form++) {
            begin_case("shape %zu, form %d", s, form);
            tensor *input = random_input(f, s, 2);
            shape row = SHAPE(input->columns);
            check_norm((gpuhal_norm_kind)(form / KIND), input, output_for(input, form & IN_PLACE),
                       form & WEIGHT ? tensor_random(f, GPUHAL_TYPE_F32, row, STRIDED, 1) : NULL,
                       form & BIAS ? tensor_random(f, GPUHAL_TYPE_F32, row, PACKED, 1) : NULL);
        }
}

/* GPUs load four floats at once where every operand allows it. */
static void wide_rms_norms_match_at_any_alignment(fixture *f) {
    enum { INPUT, OUTPUT, WEIGHT, ALIGNED, IN_PLACE, UNWEIGHTED, FORMS };
    for (int i = 0; i < 2 * FORMS; i++) {
        begin_case("case %d", i);
        const int form = i % FORMS;
        const shape rows = i < FORMS ? SHAPE(1028, 3) : SHAPE(8192, 1);
        tensor *input =
            tensor_random(f, GPUHAL_TYPE_F32, rows, form == INPUT ? STRIDED : PADDED, 2);
        tensor *output = tensor_create(f, GPUHAL_TYPE_F32, rows, form == OUTPUT ? STRIDED : PACKED);
        const tensor *weight = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(rows.n[0]),
                                             form == WEIGHT ? STRIDED : PADDED, 1);
        check_norm(GPUHAL_NORM_RMS, input, form == IN_PLACE ? input : output,
                   form == UNWEIGHTED ? NULL : weight, NULL);
    }
}

/* The last row is all zeros. A mean far from zero defeats a one-pass variance. */
static void norms_hold_at_extreme_magnitudes(fixture *f) {
    static const struct {
        float deviation, mean;
    } cases[] = {{1e12f, 0}, {1e-3f, 0}, {1e-12f, 0}, {1, 30}};
    for (size_t n = 0; n < 2 * GHAL_COUNT(cases); n++)
        for (int kind = GPUHAL_NORM_RMS; kind <= GPUHAL_NORM_L2; kind++) {
            const size_t c = n / 2, columns = n % 2 ? 516 : 301;
            begin_case("kind %d, deviation %g, mean %g", kind, cases[c].deviation, cases[c].mean);
            tensor *input =
                tensor_random(f, GPUHAL_TYPE_F32, SHAPE(columns, 4), PACKED, cases[c].deviation);
            for (uint64_t i = 0; i < input->count; i++)
                tensor_set(input, i, i / columns == 3 ? 0 : tensor_get(input, i) + cases[c].mean);
            tensor_upload(input);
            check_norm((gpuhal_norm_kind)kind, input, output_for(input, n % 2), NULL, NULL);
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

/* More rows than a GPU has workgroups on its second and third axes. */
static void many_short_rows_all_run(fixture *f) {
    tensor *input = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(2, 66000, 1), PACKED, 1);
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

static void small_cases_of_rank_4_match(fixture *f) {
    tensor *input = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(19, 2, 3, 2), SWAPPED, 2);
    tensor *output = tensor_create(f, GPUHAL_TYPE_F32, SHAPE(19, 2, 3, 2), STRIDED);
    check_norm(GPUHAL_NORM_LAYER, input, output, NULL, NULL);
    check_softmax(input, output, 0);
}

SWEEP(op_rows, TEST(small_cases_of_rank_4_match), TEST(norms_match_in_every_form),
      TEST(wide_rms_norms_match_at_any_alignment), TEST(norms_hold_at_extreme_magnitudes),
      TEST(softmax_matches), TEST(softmax_takes_masks_and_large_scores),
      TEST(many_short_rows_all_run), TEST(rows_in_parts_match), TEST(rows_of_millions_match))
