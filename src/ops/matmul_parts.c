/* A matmul whose input is too wide for a kernel's shared memory, as several narrower ones. */
#include "ops/matmul.h"

#include "platform/error.h"

gpuhal_status ghal_matmul_in_parts(const ghal_op *op, const ghal_matmul *matmul, uint32_t most,
                                   gpuhal_status (*run)(const ghal_op *, const ghal_matmul *)) {
    if (matmul->columns <= most)
        return run(op, matmul);
    const uint64_t parts = ghal_divide_up(matmul->columns, most - most % GHAL_PART_UNIT);
    const uint64_t each = ghal_round_up(ghal_divide_up(matmul->columns, parts), GHAL_PART_UNIT);
    ghal_matmul part = *matmul;
    for (; part.first_column < matmul->columns; part.first_column += part.columns) {
        part.columns = (uint32_t)ghal_min(each, matmul->columns - part.first_column);
        const uint64_t size = (uint64_t)part.columns * sizeof(float);
        part.input.shape[0] = part.columns;
        GHAL_TRY(run(op, &part));
        part.input.offset += size;
        part.input.span -= size;
        part.products[0].bias = (ghal_tensor){0};
        part.residual = part.products[0].output;
    }
    return GPUHAL_OK;
}
