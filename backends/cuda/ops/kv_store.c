#include "backends/cuda/ops/rules.h"

extern const ghal_blob ghal_cuda_kv_store_code;

static const ghal_kernel kernel = {"kv_store", NULL, &ghal_cuda_kv_store_code, STORE_THREADS};

/* The threads that share a pair's queries. */
static uint32_t bundles_of(const kv_store_args *args) {
    const uint64_t each = ghal_divide_up(args->query_heads, args->kv_heads);
    return (uint32_t)ghal_max(ghal_divide_up(each, STORE_QUERIES), 1);
}

static bool takes(const ghal_op *op, const kv_store_launch *store) {
    const kv_store_args *args = &store->args;
    (void)op;
    return args->groups <= MAX_GRID && args->head_size % 2 == 0 && bundles_of(args) <= MAX_GRID;
}

static gpuhal_status run(const ghal_op *op, const kv_store_launch *store) {
    kv_store_launch launch = *store;
    const kv_store_args *args = &launch.args;
    const uint64_t pairs = (uint64_t)args->kv_heads * args->head_size / 2;
    (void)op;
    return GHAL_LAUNCH_GRID(&launch, &kernel, (uint32_t)ghal_divide_up(pairs, STORE_THREADS),
                            args->groups, bundles_of(args));
}

GHAL_DEFINE_RULE(cuda_kv_store, kv_store, takes, run)
