#include "ops/parts.h"

#include "ops/dialect.h"
#include "platform/error.h"
#include "platform/numbers.h"

uint32_t ghal_parts_of(const ghal_tensor *input) {
    return (uint32_t)ghal_divide_up(input->shape[0], LONGEST_RUN);
}

ghal_tensor ghal_summaries_of(const ghal_tensor *input) {
    uint32_t parts = ghal_parts_of(input);
    return ghal_tensor_packed(NULL, 0, parts > 1 ? parts * SUMMARY_FLOATS : 0, input->shape[1],
                              input->shape[2]);
}

gpuhal_status ghal_launch_parts(ghal_launch *launch, ghal_portable which, const ghal_tensor *input,
                                uint32_t *options, void *scalars, uint32_t scalar_size) {
    const ghal_kernel *kernel = &launch->op->dialect->portable[which];
    uint64_t groups = ghal_tensor_rows(input) * ghal_parts_of(input);
    if (ghal_parts_of(input) > 1) {
        *options |= WITH_SUMMARY_OUT;
        GHAL_TRY(ghal_launch_line(launch, kernel, groups, scalars, scalar_size));
        *options ^= WITH_SUMMARY_OUT | WITH_SUMMARIES;
    }
    return ghal_launch_line(launch, kernel, groups, scalars, scalar_size);
}
