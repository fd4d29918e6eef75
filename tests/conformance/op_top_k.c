/* Top-k and argmax. */
#include "conformance/op_device.h"
#include "conformance/op_tensor.h"

#include "support/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct candidate {
    double value;
    uint64_t index;
} candidate;

static double ranked(double value) {
    return isnan(value) ? -INFINITY : value;
}

static int compare_candidates(const void *left, const void *right) {
    const candidate *a = left;
    const candidate *b = right;
    if (a->value != b->value)
        return a->value > b->value ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

static void expect_order(const tensor *input, tensor *ids) {
    candidate *row = fixture_allocate(input->fixture, input->columns * sizeof *row);
    for (uint64_t token = 0; token < input->rows; token++) {
        for (uint64_t i = 0; i < input->columns; i++)
            row[i] = (candidate){ranked(tensor_get(input, token * input->columns + i)), i};
        qsort(row, input->columns, sizeof *row, compare_candidates);
        for (uint64_t i = 0; i < ids->columns; i++)
            ids->expected[token * ids->columns + i] = (double)row[i].index;
    }
}

static void check_selection(const tensor *input, uint64_t k, bool with_values) {
    fixture *f = input->fixture;
    tensor *ids = tensor_create(f, GPUHAL_TYPE_I32, SHAPE(k, input->rows), STRIDED);
    tensor *values =
        with_values ? tensor_create(f, GPUHAL_TYPE_F32, SHAPE(k, input->rows), PADDED) : NULL;
    expect_order(input, ids);
    assert_ok(gpuhal_op_top_k(f->queue, GPUHAL_DESC(gpuhal_top_k_desc, .input = input->view,
                                                    .ids = ids->view, .values = view_of(values))));
    tensor_check_exact(ids);

    tensor *best = tensor_create(f, GPUHAL_TYPE_I32, SHAPE(input->rows), STRIDED);
    for (uint64_t token = 0; token < input->rows; token++)
        best->expected[token] = ids->expected[token * k];
    assert_ok(gpuhal_op_argmax(
        f->queue, GPUHAL_DESC(gpuhal_argmax_desc, .input = input->view, .ids = best->view)));
    tensor_check_exact(best);

    if (!values)
        return;
    tensor_download(values);
    for (uint64_t i = 0; i < values->count; i++) {
        double chosen = tensor_get(input, i / k * input->columns + (uint64_t)ids->expected[i]);
        if (ranked(tensor_get(values, i)) != ranked(chosen))
            fail_case("value %d is %g, not %g", (int)i, tensor_get(values, i), chosen);
    }
}

static const struct {
    uint64_t columns, tokens, k;
} sizes[] = {{1, 2, 1},     {8, 33, 2},    {37, 6, 37},  {128, 7, 8},   {1025, 6, 40},
             {50021, 2, 3}, {300, 6, 300}, {4100, 6, 9}, {9001, 2, 257}};

static void the_largest_come_first(fixture *f) {
    for (size_t s = 0; s < GHAL_COUNT(sizes); s++) {
        begin_case("size %zu", s);
        check_selection(tensor_random(f, GPUHAL_TYPE_F32, SHAPE(sizes[s].columns, sizes[s].tokens),
                                      s % 2 ? PACKED : STRIDED, 5),
                        sizes[s].k, s % 3);
    }
}

/* Row n draws from the first few of these, so some rows hold nothing finite. */
static void ties_and_special_values_keep_their_order(fixture *f) {
    static const double pool[] = {NAN, -INFINITY, -3e38, -0.0, 0.0, 1, INFINITY};
    static const uint64_t reach[] = {7, 2, 1, 3, 5, 6};
    for (size_t s = 0; s < GHAL_COUNT(sizes); s++) {
        begin_case("size %zu", s);
        tensor *input =
            tensor_create(f, GPUHAL_TYPE_F32, SHAPE(sizes[s].columns, sizes[s].tokens), PACKED);
        for (uint64_t i = 0; i < input->count; i++)
            tensor_set(
                input, i,
                pool[random_below(&f->random, reach[i / input->columns % GHAL_COUNT(reach)])]);
        tensor_upload(input);
        check_selection(input, sizes[s].k, true);
    }
}

static void the_ends_of_a_vocabulary_can_win(fixture *f) {
    enum { COLUMNS = 128256 };
    tensor *input = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(COLUMNS, 2), PACKED, 1);
    tensor_set(input, COLUMNS - 1, 50);
    tensor_set(input, COLUMNS, 50);
    tensor_upload(input);
    check_selection(input, 2, true);
}

static void any_k_of_a_vocabulary_comes_in_order(fixture *f) {
    enum { COLUMNS = 151936 };
    static const uint64_t ks[] = {65, 1000, 32768, 32769, COLUMNS};
    require_speed(f);
    const tensor *input = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(COLUMNS, 1), PACKED, 3);
    for (size_t i = 0; i < GHAL_COUNT(ks); i++) {
        begin_case("k %d", (int)ks[i]);
        check_selection(input, ks[i], i % 2 == 0);
    }
}

/* These rows' candidates are more than the op keeps in scratch memory at once. Each row starts a
 * column further into a falling ramp that has one peak. */
static void many_rows_are_selected_in_batches(fixture *f) {
    enum { COLUMNS = 65536, TOKENS = 65, K = COLUMNS / 2, PEAK = 100 };
    require_speed(f);
    tensor *ramp = tensor_create(f, GPUHAL_TYPE_F32, SHAPE(COLUMNS + TOKENS), PACKED);
    for (uint64_t i = 0; i < ramp->count; i++)
        tensor_set(ramp, i, i == PEAK ? 1 : -(double)i);
    tensor_upload(ramp);
    gpuhal_view input =
        gpuhal_view_2d(ramp->view.buffer, ramp->view.offset, GPUHAL_TYPE_F32, COLUMNS, TOKENS);
    input.strides[1] = sizeof(float);
    tensor *ids = tensor_create(f, GPUHAL_TYPE_I32, SHAPE(K, TOKENS), STRIDED);
    for (uint64_t i = 0; i < ids->count; i++) {
        uint64_t peak = PEAK - i / K;
        uint64_t place = i % K;
        ids->expected[i] = (double)(place ? place - (place <= peak) : peak);
    }
    assert_ok(gpuhal_op_top_k(f->queue,
                              GPUHAL_DESC(gpuhal_top_k_desc, .input = input, .ids = ids->view)));
    tensor_check_exact(ids);
}

/* Two rounds shrink the row to k, and a merge sort takes log k steps. */
static void a_large_k_takes_few_passes(fixture *f) {
    enum { COLUMNS = 151936, K = 1000, SELECTIONS = 2, MERGES = 10 };
    const gpuhal_top_k_desc desc = {sizeof desc,
                                    tensor_create(f, GPUHAL_TYPE_F32, SHAPE(COLUMNS), PACKED)->view,
                                    tensor_create(f, GPUHAL_TYPE_I32, SHAPE(K), PACKED)->view};
    char kernels[1024];
    assert_ok(gpuhal_op_explain(f->device, GPUHAL_OP_TOP_K, &desc, kernels, sizeof kernels));
    const char *next = kernels;
    for (int i = 0; i < SELECTIONS + MERGES; i++) {
        const char *name = i < SELECTIONS ? "portable_top_k_select" : "portable_top_k_merge";
        if (strncmp(next, name, strlen(name)) != 0)
            fail_case("kernel %d of %s is not %s", i, kernels, name);
        next += strlen(name) + (next[strlen(name)] == '+');
    }
    assert_string_equal(next, "");
}

static void small_cases_match_whole_and_in_parts(fixture *f) {
    check_selection(tensor_random(f, GPUHAL_TYPE_F32, SHAPE(37, 2), STRIDED, 5), 3, true);
    check_selection(tensor_random(f, GPUHAL_TYPE_F32, SHAPE(4099, 1), PACKED, 5), 2, true);
    check_selection(tensor_random(f, GPUHAL_TYPE_F32, SHAPE(1031, 1), STRIDED, 5), 17, true);
}

SWEEP(op_top_k, TEST(small_cases_match_whole_and_in_parts), TEST(the_largest_come_first),
      TEST(ties_and_special_values_keep_their_order), TEST(the_ends_of_a_vocabulary_can_win),
      TEST(any_k_of_a_vocabulary_comes_in_order), TEST(many_rows_are_selected_in_batches),
      TEST(a_large_k_takes_few_passes))
