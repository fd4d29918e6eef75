#include "ops/dialect.h"

#include "ops/kv_cache.h"
#include "ops/operands.h"
#include "ops/rotation.h"
#include "platform/error.h"
#include "platform/numbers.h"

enum { MOST_GROUPS_IN_PARTS = 64 };

typedef struct checked_store {
    ghal_cache cache;
    ghal_tensor keys;
    ghal_tensor values;
    ghal_tensor queries;
    ghal_rotation rotation;
} checked_store;

static bool is_given(const gpuhal_rotation *rotation) {
    return rotation->style || rotation->dimensions || rotation->base != 0 ||
           rotation->position_scale != 0 || rotation->factors.buffer;
}

static gpuhal_status check_store(const ghal_op *op, const gpuhal_kv_store_desc *desc,
                                 checked_store *store) {
    GHAL_REQUIRE(!(desc->flags & ~(uint32_t)GPUHAL_KV_STORE_ROTATE), "unknown flags in 0x%x",
                 desc->flags);
    const gpuhal_device *device = op->device;
    GHAL_TRY(ghal_tensor_required(device, &desc->keys, "keys", GPUHAL_TYPE_F32, 3, &store->keys));
    GHAL_TRY(
        ghal_tensor_required(device, &desc->values, "values", GPUHAL_TYPE_F32, 3, &store->values));
    GHAL_TRY(ghal_tensor_optional(device, &desc->queries, "queries", GPUHAL_TYPE_F32, 3,
                                  &store->queries));
    const ghal_cache *cache = &store->cache;
    uint32_t tokens = store->keys.shape[2];
    GHAL_TRY(ghal_check_cache(op, &desc->cache, tokens, &store->cache));
    uint32_t head_size = cache->keys.shape[0];
    GHAL_TRY(ghal_check_head_size(op, head_size));
    GHAL_TRY(ghal_tensor_check_shape(&store->keys, head_size, cache->keys.shape[1], tokens));
    GHAL_TRY(ghal_tensor_check_like(&store->values, &store->keys));
    GHAL_TRY(ghal_tensor_check_shape(&store->queries, head_size, store->queries.shape[1], tokens));
    if (desc->flags & GPUHAL_KV_STORE_ROTATE) {
        GHAL_TRY(ghal_check_rotation(op, &desc->rotation, head_size, &store->rotation));
    } else {
        GHAL_REQUIRE(!store->queries.buffer, "queries are taken only with GPUHAL_KV_STORE_ROTATE");
        GHAL_REQUIRE(!is_given(&desc->rotation),
                     "a rotation is taken only with GPUHAL_KV_STORE_ROTATE");
    }

    const ghal_tensor *outputs[] = {&cache->keys, &cache->values, &store->queries};
    for (size_t i = 0; i < GHAL_COUNT(outputs); i++)
        GHAL_TRY(GHAL_CHECK_OUTPUT(outputs[i], 0, outputs[0], outputs[1], &store->keys,
                                   &store->values, &cache->positions, &cache->sequences,
                                   &store->rotation.factors));
    return GPUHAL_OK;
}

static gpuhal_status run_kv_store(const ghal_op *op, const gpuhal_kv_store_desc *desc) {
    checked_store store = {0};
    GHAL_TRY(check_store(op, desc, &store));
    if (!store.keys.span)
        return GPUHAL_OK;

    kv_store_launch launch = {op, .args = {.head_size = store.keys.shape[0],
                                           .kv_heads = store.keys.shape[1],
                                           .query_heads = store.queries.shape[1]}};
    kv_store_args *args = &launch.args;
    GHAL_BIND_TENSOR(&launch, keys, &store.keys, READ);
    GHAL_BIND_TENSOR(&launch, values, &store.values, READ);
    GHAL_BIND_ROTATION(&launch, &store.rotation);
    GHAL_BIND_TENSOR(&launch, queries, &store.queries, READ_WRITE);
    GHAL_BIND_CACHE(&launch, &store.cache, WRITE);
    GHAL_TRY_TUNED(op, kv_store, &launch);

    /* With few tokens a GPU has units to spare, and waits on memory once rather than for each job.
     */
    uint64_t groups = (uint64_t)args->kv_heads * store.keys.shape[2];
    uint64_t jobs = 2 + ghal_divide_up(args->query_heads, args->kv_heads);
    bool too_long = jobs * ghal_round_up(args->head_size, PORTABLE_THREADS) > LONGEST_RUN;
    if (op->dialect->portable[GHAL_PORTABLE_kv_store].threads == 1) {
        groups = store.keys.shape[2];
    } else if (groups <= MOST_GROUPS_IN_PARTS || too_long) {
        args->options |= WITH_PARTS;
        groups *= jobs;
    }
    return GHAL_LAUNCH_PORTABLE(&launch, kv_store, groups);
}

GHAL_DEFINE_OP(kv_store, ghal_is_f16, GHAL_USES(kv_store, UPDATE, cache.keys),
               GHAL_USES(kv_store, UPDATE, cache.values),
               GHAL_USES(kv_store, READ, cache.positions),
               GHAL_USES(kv_store, READ, cache.sequences), GHAL_USES(kv_store, READ, keys),
               GHAL_USES(kv_store, READ, values), GHAL_USES(kv_store, READ, rotation.factors),
               GHAL_USES(kv_store, UPDATE, queries))
