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
    bool specialises; /* builds a kernel for each ghal_launch.variant */
    ghal_kernel portable[GHAL_PORTABLE_COUNT];

    const ghal_rule *const *rules; /* ended by NULL, or NULL for none */
} ghal_dialect;

/* For PORTABLE_KERNELS: declares what gpuhal_op_kernels built, and lists it for `portable`. Define
 * PORTABLE_CODE(name) as ghal_<the prefix given there>_##name##_kernel. */
#define GHAL_DECLARE_PORTABLE(name, decodes) extern const gpuhal_portable_desc PORTABLE_CODE(name);
#define GHAL_PORTABLE_ENTRY(name, group_threads, codebook)                        \
    {"portable_" #name, .threads = (group_threads), .takes_codebook = (codebook), \
     .portable = &PORTABLE_CODE(name)},
#define GHAL_PORTABLE_ON_GPU(name, decodes) GHAL_PORTABLE_ENTRY(name, PORTABLE_THREADS, false)

/* Returns from the calling function through the first of the dialect's rules that takes the op. */
#define GHAL_TRY_TUNED(running, name, checked)                                              \
    for (const ghal_rule *const *row = (running)->tuned ? (running)->dialect->rules : NULL; \
         row && *row; row++)                                                                \
        if ((*row)->op == &ghal_##name##_op && (*row)->name##_pair.test(running, checked))  \
    return (*row)->name##_pair.launch(running, checked)

#endif
