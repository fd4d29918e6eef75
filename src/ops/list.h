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
    X(ATTENTION, attention)
/* clang-format on */

#endif
