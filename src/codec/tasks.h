/* What gpuhal_dequantize and gpuhal_quantize share. */
#ifndef GHAL_FORMATS_TASKS_H
#define GHAL_FORMATS_TASKS_H

#include <gpuhal/backend.h>

#include "platform/error.h"
#include "platform/numbers.h"
#include "platform/pool.h"

/* Whole blocks of any type, and enough work to be worth handing to another thread. */
enum { GHAL_TASK_WEIGHTS = 1 << 16 };

static inline void ghal_run_tasks(gpuhal_context *context, uint64_t count, ghal_task task,
                                  void *user) {
    if (context && count > 1) {
        gpuhal_parallel_for(context, count, task, user);
        return;
    }
    for (uint64_t i = 0; i < count; i++)
        task(user, i, 0);
}

static inline gpuhal_status ghal_check_spans(const void *input, uint64_t input_size,
                                             const void *output, uint64_t output_size) {
    GHAL_REQUIRE(input || input_size == 0, "the input is NULL");
    GHAL_REQUIRE(output || output_size == 0, "the output is NULL");
    uintptr_t from = (uintptr_t)input, to = (uintptr_t)output;
    GHAL_REQUIRE(ghal_fits(from, input_size, UINTPTR_MAX) &&
                     ghal_fits(to, output_size, UINTPTR_MAX),
                 "the count runs past the end of memory");
    GHAL_REQUIRE(input_size == 0 || from + input_size <= to || to + output_size <= from,
                 "the input and the output overlap");
    return GPUHAL_OK;
}

#endif
