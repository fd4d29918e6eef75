/* The kernels of one dialect: the portable ones, and rules that pick tuned ones instead. */
#ifndef GHAL_DIALECT_H
#define GHAL_DIALECT_H

#include <gpuhal/device.h>

#include "ops/checked.h"

/* What a rule returns, having launched nothing, for an op that it has no kernel for. */
#define GHAL_DECLINED GPUHAL_NOT_READY

typedef struct ghal_dialect {
    gpuhal_language language;
    uint32_t kernel_flags;
    bool specialises;      /* builds a kernel for each ghal_launch.variant */
    const ghal_blob *code; /* for kernels that name none of their own */
    ghal_kernel portable[GHAL_PORTABLE_COUNT];

    /* Each may be NULL. The first gives another of these, where the code depends on the device. */
    const struct ghal_dialect *(*for_device)(const gpuhal_device_info *info);
    gpuhal_status (*matmul)(const ghal_op *op, const ghal_matmul *matmul);
    gpuhal_status (*attention)(const ghal_op *op, const ghal_attention *attention);
} ghal_dialect;

/* `portable` for a GPU's dialect whose `code` holds them all. */
#define GHAL_PORTABLE_ENTRY(name, decodes) {"portable_" #name, .threads = PORTABLE_THREADS},
#define GHAL_PORTABLE_IN_ONE_MODULE \
    { PORTABLE_KERNELS(GHAL_PORTABLE_ENTRY) }

/* Returns from the calling function if the dialect's rule takes the op. */
#define GHAL_TRY_TUNED(op, rule, checked)                                                          \
    do {                                                                                           \
        gpuhal_status routed =                                                                     \
            (op)->tuned && (op)->dialect->rule ? (op)->dialect->rule(op, checked) : GHAL_DECLINED; \
        if (routed != GHAL_DECLINED)                                                               \
            return routed;                                                                         \
    } while (0)

#endif
