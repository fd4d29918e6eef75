/* takes_matmul and run_matmul, the integer matvec's rule. First define MATVEC_CODE(kernel) as the
 * name of its descriptor, and TILES_FROM as a ghal_tile_threshold. */
#include "ops/matmul.h"

#include "backends/common/ops/signature.h"
#include "codec/unpackers.h"
#include "platform/numbers.h"

GHAL_DECLARE_SIGNATURE(quantise_input, 0)

extern const gpuhal_portable_desc MATVEC_CODE(integer_matvec), MATVEC_CODE(quantise_input);

static const ghal_kernel *matvec_for(gpuhal_type type) {
    static const ghal_kernel kernel = {"integer_matvec", .threads = PORTABLE_THREADS,
                                       .portable = &MATVEC_CODE(integer_matvec)};
    return ghal_has_unpacker(type) ? &kernel : NULL;
}

static uint32_t quantised_floats(uint32_t columns) {
    return PIECE_AT((uint32_t)ghal_round_up(columns / PIECE_COLUMNS, ROW_THREADS));
}

static gpuhal_status quantise_input(const ghal_op *op, const ghal_tensor *input,
                                    const ghal_tensor *quantised) {
    static const ghal_kernel kernel = {"quantise_input", .threads = PORTABLE_THREADS,
                                       .portable = &MATVEC_CODE(quantise_input)};
    quantise_input_launch launch = {
        op, .args = {.pieces = input->shape[0] / PIECE_COLUMNS, .rows = input->shape[1]}};
    GHAL_BIND_TENSOR(&launch, input, input, READ);
    GHAL_BIND_TENSOR(&launch, output, quantised, WRITE);
    uint64_t spans = ghal_divide_up(input->shape[0] / RUN_COLUMNS, PORTABLE_THREADS);
    return GHAL_LAUNCH_LINE(&launch, &kernel, spans * ghal_tensor_rows(input));
}

static bool takes_matmul(const ghal_op *op, const ghal_matmul *matmul) {
    (void)op;
    return !matmul->precise;
}

static gpuhal_status run_matmul(const ghal_op *op, const ghal_matmul *matmul) {
    static const ghal_integer_route route = {matvec_for, MATVEC_ROWS, TILES_FROM, quantised_floats,
                                             quantise_input};
    return ghal_stepwise_matmul(op, matmul, &route);
}
