/* Written by scripts/make_lists.py. */
#include "ops/dialect.h"

extern const ghal_rule ghal_cuda_attention_rule;
extern const ghal_rule ghal_cuda_few_tokens_rule;
extern const ghal_rule ghal_cuda_kv_store_rule;
extern const ghal_rule ghal_cuda_mask_summary_rule;
extern const ghal_rule ghal_cuda_matmul_rule;
extern const ghal_rule ghal_cuda_matvec_rule;
extern const ghal_rule ghal_cuda_norm_rule;
extern const ghal_rule ghal_cuda_ssm_scan_rule;
extern const ghal_rule ghal_cuda_delta_net_rule;
extern const ghal_rule ghal_cuda_route_rule;

/* clang-format off */
static const ghal_rule *const rules[] = {
    &ghal_cuda_attention_rule,
    &ghal_cuda_few_tokens_rule,
    &ghal_cuda_kv_store_rule,
    &ghal_cuda_mask_summary_rule,
    &ghal_cuda_matmul_rule,
    &ghal_cuda_matvec_rule,
    &ghal_cuda_norm_rule,
    &ghal_cuda_ssm_scan_rule,
    &ghal_cuda_delta_net_rule,
    &ghal_cuda_route_rule,
    NULL,
};
/* clang-format on */
