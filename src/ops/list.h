/* Written by scripts/make_lists.py. */
#ifndef GHAL_OPS_LIST_H
#define GHAL_OPS_LIST_H

/* clang-format off */
#define GHAL_OPS(X) \
    X(MATMUL, matmul) \
    X(EMBED, embed) \
    X(CONVERT, convert) \
    X(NORM, norm) \
    X(SOFTMAX, softmax) \
    X(ELEMENTWISE, elementwise) \
    X(TOP_K, top_k) \
    X(ARGMAX, argmax) \
    X(ROPE, rope) \
    X(KV_STORE, kv_store) \
    X(ATTENTION, attention) \
    X(GATHER, gather) \
    X(SCATTER, scatter) \
    X(BATCHED_MATMUL, batched_matmul) \
    X(MASK_SUMMARY, mask_summary) \
    X(REDUCE, reduce) \
    X(CAUSAL_CONV, causal_conv) \
    X(SSM_SCAN, ssm_scan) \
    X(DELTA_NET, delta_net) \
    X(ROUTE, route) \
    X(WEIGHTED_SUM, weighted_sum) \
    X(SAMPLE, sample) \
    X(HADAMARD, hadamard)
/* clang-format on */

/* X(op, what its rules take: its checked form, or else its kernel's launch) */
/* clang-format off */
#define GHAL_CHECKED_FORMS(X) \
    X(matmul, ghal_matmul) \
    X(embed, ghal_embed) \
    X(convert, convert_launch) \
    X(norm, ghal_norm) \
    X(softmax, ghal_softmax) \
    X(elementwise, elementwise_launch) \
    X(top_k, ghal_top_k) \
    X(argmax, ghal_argmax) \
    X(rope, rope_launch) \
    X(kv_store, kv_store_launch) \
    X(attention, ghal_attention) \
    X(gather, gather_launch) \
    X(scatter, ghal_scatter) \
    X(batched_matmul, batched_matmul_launch) \
    X(mask_summary, mask_summary_launch) \
    X(reduce, reduce_launch) \
    X(causal_conv, causal_conv_launch) \
    X(ssm_scan, ssm_scan_launch) \
    X(delta_net, delta_net_launch) \
    X(route, route_launch) \
    X(weighted_sum, weighted_sum_launch) \
    X(sample, sample_launch) \
    X(hadamard, hadamard_launch)
/* clang-format on */

#endif
