/* Written by scripts/make_lists.py. */
#include "ops/dialect.h"

extern const ghal_rule ghal_hip_matvec_rule;

/* clang-format off */
static const ghal_rule *const rules[] = {
    &ghal_hip_matvec_rule,
    NULL,
};
/* clang-format on */
