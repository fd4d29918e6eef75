/* The kernels of one dialect: the portable ones, and rules that pick tuned ones instead. */
#ifndef GHAL_DIALECT_H
#define GHAL_DIALECT_H

#include <gpuhal/device.h>

#include "ops/launch.h"
#include "ops/op.h"

/* A row of a dialect's table of tuned kernels. Its op's pair of functions take that op once it has
 * been checked, and only if it has work to do. `test` says whether the kernel suits it, and has no
 * effect; `launch` then does all of the op. */
#define GHAL_RULE_FUNCTIONS(name, form)                                         \
    struct {                                                                    \
        bool (*test)(const ghal_op *op, const struct form *checked);            \
        gpuhal_status (*launch)(const ghal_op *op, const struct form *checked); \
    } name##_pair;
#define GHAL_DECLARE_FORM(name, form) struct form;
GHAL_CHECKED_FORMS(GHAL_DECLARE_FORM)

typedef struct ghal_rule {
    const ghal_op_type *op;
    union {
        GHAL_CHECKED_FORMS(GHAL_RULE_FUNCTIONS)
    };
} ghal_rule;

/* Defines a row. scripts/make_lists.py gathers those of a backend's ops folder in its table.h. */
#define GHAL_DEFINE_RULE(rule, op, test, launch) \
    const ghal_rule ghal_##rule##_rule = {&ghal_##op##_op, .op##_pair = {test, launch}};

typedef struct ghal_dialect {
    gpuhal_language language;
    uint32_t kernel_flags;
    bool specialises;      /* builds a kernel for each ghal_launch.variant */
    const ghal_blob *code; /* for kernels that name none of their own */
    ghal_kernel portable[GHAL_PORTABLE_COUNT];

    const ghal_rule *const *rules; /* ended by NULL, or NULL for none */

    /* May be NULL. Gives another of these, where the code depends on the device. */
    const struct ghal_dialect *(*for_device)(const gpuhal_device_info *info);
} ghal_dialect;

/* `portable` for a GPU's dialect whose `code` holds them all. */
#define GHAL_PORTABLE_ENTRY(name, decodes) {"portable_" #name, .threads = PORTABLE_THREADS},
#define GHAL_PORTABLE_IN_ONE_MODULE \
    { PORTABLE_KERNELS(GHAL_PORTABLE_ENTRY) }

/* Returns from the calling function through the first of the dialect's rules that takes the op. */
#define GHAL_TRY_TUNED(running, name, checked)                                              \
    for (const ghal_rule *const *row = (running)->tuned ? (running)->dialect->rules : NULL; \
         row && *row; row++)                                                                \
        if ((*row)->op == &ghal_##name##_op && (*row)->name##_pair.test(running, checked))  \
    return (*row)->name##_pair.launch(running, checked)

#endif
