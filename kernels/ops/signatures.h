/* Written by scripts/make_lists.py. */
#ifndef GPUHAL_OPS_SIGNATURES_H
#define GPUHAL_OPS_SIGNATURES_H

#include "fields.h"

#include "attention/signature.h"
#include "batched_matmul/signature.h"
#include "convert/signature.h"
#include "elementwise/signature.h"
#include "embed/signature.h"
#include "experts/signature.h"
#include "fused/signature.h"
#include "gather/signature.h"
#include "hadamard/signature.h"
#include "kv_store/signature.h"
#include "matmul/signature.h"
#include "norm/signature.h"
#include "recurrent/signature.h"
#include "reduce/signature.h"
#include "rope/signature.h"
#include "sample/signature.h"
#include "scatter/signature.h"
#include "softmax/signature.h"
#include "top_k/signature.h"

/* X(kernel, whether it decodes weights) */
/* clang-format off */
#define PORTABLE_KERNELS(X) \
    X(attention, 0) \
    X(attention_tiled, 0) \
    X(attention_merge, 0) \
    X(attention_repair, 0) \
    X(mask_summary, 0) \
    X(batched_matmul, 1) \
    X(convert, 1) \
    X(elementwise, 0) \
    X(embed, 1) \
    X(route, 0) \
    X(weighted_sum, 0) \
    X(head_store, 0) \
    X(conv_step, 0) \
    X(delta_step, 0) \
    X(gated_norm, 0) \
    X(gather, 1) \
    X(hadamard, 0) \
    X(kv_store, 0) \
    X(kv_store_rows, 0) \
    X(matmul, 1) \
    X(matmul_wide, 1) \
    X(matmul_narrow, 1) \
    X(group_tokens, 0) \
    X(sum_splits, 0) \
    X(expert_scale, 0) \
    X(norm, 0) \
    X(causal_conv, 0) \
    X(ssm_scan, 0) \
    X(delta_net, 0) \
    X(reduce, 0) \
    X(rope, 0) \
    X(rope_blocks, 0) \
    X(sample, 0) \
    X(scatter, 0) \
    X(softmax, 0) \
    X(top_k, 0) \
    X(top_k_select, 0) \
    X(top_k_merge, 0)
/* clang-format on */

#endif
