#include "conformance/op_device.h"
#include "conformance/op_reference.h"

#include <math.h>

static void check_hadamard(fixture *f, uint64_t size, uint64_t rows, bool in_place) {
    begin_case("%d rows of %d", (int)rows, (int)size);
    tensor *input = tensor_random(f, GPUHAL_TYPE_F32, SHAPE(size, rows), STRIDED, 1);
    tensor *output =
        in_place ? input : tensor_create(f, GPUHAL_TYPE_F32, SHAPE(size, rows), PADDED);
    const double *values = reference_values(input, 0, input->count);
    for (uint64_t i = 0; i < input->count; i++)
        for (uint64_t j = 0; j < size; j++)
            output->expected[i] += values[i - i % size + j] / sqrt((double)size) *
                                   (__builtin_parityll(i & j) ? -1 : 1);
    assert_ok(
        gpuhal_op_hadamard(f->queue, GPUHAL_DESC(gpuhal_hadamard_desc, input->view, output->view)));
    tensor_check(output, PRECISE_BOUND);
}

static void small_cases_are_transformed(fixture *f) {
    check_hadamard(f, 64, 9, false);
    check_hadamard(f, 2, 3, true);
}

static void every_size_is_transformed(fixture *f) {
    for (uint64_t size = 1; size <= GPUHAL_MAX_HADAMARD_SIZE; size *= 2)
        check_hadamard(f, size, 1100 / size + 1, size % 3 == 1);
}

SWEEP(op_hadamard, TEST(small_cases_are_transformed), TEST(every_size_is_transformed))
