/* A queue's memory for what passes between one op's kernels. */
#include "core/handles.h"
#include "ops/launch.h"
#include "ops/op.h"
#include "platform/numbers.h"

#include <inttypes.h>

enum { SMALLEST_SCRATCH = 1 << 16 };

gpuhal_status ghal_op_scratch(const ghal_op *op, uint64_t size, gpuhal_buffer **buffer) {
    static const gpuhal_buffer fake;
    gpuhal_queue *queue = op->queue;
    if (size / sizeof(float) > INT32_MAX)
        return GHAL_FAIL(GPUHAL_ERROR_LIMIT, "%" PRIu64 " bytes of scratch are too many for one op",
                         size);
    if (op->needs)
        op->needs->scratch = ghal_max(op->needs->scratch, size);
    if (queue && size > gpuhal_buffer_size(queue->scratch)) {
        /* Half as much again, so that growing by steps does not allocate at each. */
        uint64_t grown = ghal_max(gpuhal_buffer_size(queue->scratch) * 3 / 2, SMALLEST_SCRATCH);
        grown = ghal_max(size, ghal_min(grown, op->info->max_binding_size));
        gpuhal_buffer_release(queue->scratch);
        GHAL_TRY(gpuhal_buffer_create(op->device, GPUHAL_DESC(gpuhal_buffer_desc, .size = grown),
                                      &queue->scratch));
    }
    *buffer = queue ? queue->scratch : (gpuhal_buffer *)&fake;
    return GPUHAL_OK;
}
