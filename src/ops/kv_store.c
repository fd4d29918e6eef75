#include "ops/dialect.h"

#include "ops/kv_cache.h"
#include "ops/operands.h"
#include "ops/rotation.h"
#include "platform/error.h"
#include "platform/numbers.h"

enum { MOST_GROUPS_IN_PARTS = 256 };

typedef struct checked_store {
    ghal_cache cache;
    ghal_tensor keys;
    ghal_tensor values;
    ghal_tensor queries;
    ghal_rotation rotation;
    ghal_tensor cells;
    ghal_tensor value_cells;
} checked_store;

static bool is_given(const gpuhal_rotation *rotation) {
    return rotation->style || rotation->dimensions || rotation->base != 0 ||
           rotation->position_scale != 0 || rotation->factors.buffer;
}

static gpuhal_status check_cells(const ghal_op *op, const gpuhal_kv_store_desc *desc,
                                 checked_store *store) {
    const gpuhal_view *values = desc->value_cells.buffer ? &desc->value_cells : &desc->cells;
    GHAL_REQUIRE(values->buffer == desc->cells.buffer && values->type == desc->cells.type,
                 "value_cells needs cells, of its type and in its buffer");
    GHAL_TRY(ghal_check_ids(op, &desc->cells, "cells", 1, &store->cells));
    GHAL_TRY(ghal_check_ids(op, values, "value_cells", 1, &store->value_cells));
    GHAL_REQUIRE(!values->buffer || (!store->cache.sequences.buffer && !store->cache.paging &&
                                     store->cache.sequence_count == 1),
                 "cells are for a cache of one sequence, with no cache.sequences or pages");
    const uint64_t apart =
        ghal_max(values->offset, desc->cells.offset) - ghal_min(values->offset, desc->cells.offset);
    if (apart > INT32_MAX)
        return GHAL_FAIL(GPUHAL_ERROR_LIMIT, "cells and value_cells are over 2 GiB apart");
    GHAL_TRY(ghal_tensor_check_shape(&store->cells, store->keys.shape[2], 1, 1));
    return ghal_tensor_check_like(&store->value_cells, &store->cells);
}

static void bind_cells(kv_store_launch *launch, const ghal_tensor *keys,
                       const ghal_tensor *values) {
    const uint64_t first = ghal_min(keys->offset, values->offset);
    const uint64_t end = ghal_max(keys->offset, values->offset) + keys->span;
    gpuhal_binding *both = &launch->buffers.sequences;
    ghal_bind_bytes(launch->op, both, keys->buffer, first, end - first, GPUHAL_ACCESS_READ);
    launch->args.options |= WITH_CELLS | ghal_id_options(keys);
    launch->args.sequences_at = (uint32_t)(keys->offset - both->offset) / keys->type->block_bytes;
    launch->args.VALUE_CELLS_AT =
        (uint32_t)(values->offset - both->offset) / keys->type->block_bytes;
}

static gpuhal_status check_store(const ghal_op *op, const gpuhal_kv_store_desc *desc,
                                 checked_store *store) {
    GHAL_REQUIRE(!(desc->flags & ~(uint32_t)GPUHAL_KV_STORE_ROTATE), "unknown flags in 0x%x",
                 desc->flags);
    const gpuhal_device *device = op->device;
    GHAL_TRY(ghal_tensor_required(device, &desc->keys, "keys", GPUHAL_TYPE_F32, 3, &store->keys));
    GHAL_TRY(
        ghal_tensor_optional(device, &desc->values, "values", GPUHAL_TYPE_F32, 3, &store->values));
    GHAL_REQUIRE(!desc->values.buffer == !desc->cache.values.buffer, "%s has no buffer",
                 desc->values.buffer ? "cache.values" : "values");
    GHAL_TRY(ghal_tensor_optional(device, &desc->queries, "queries", GPUHAL_TYPE_F32, 3,
                                  &store->queries));
    const ghal_cache *cache = &store->cache;
    uint32_t tokens = store->keys.shape[2];
    GHAL_TRY(ghal_check_cache(op, &desc->cache, &desc->pages, tokens, &store->cache));
    GHAL_REQUIRE(cache->positions.buffer, "cache.positions has no buffer");
    GHAL_TRY(check_cells(op, desc, store));
    uint32_t head_size = cache->keys.shape[0];
    GHAL_TRY(ghal_check_head_size(op, head_size));
    GHAL_TRY(ghal_tensor_check_shape(&store->keys, head_size, cache->keys.shape[1], tokens));
    GHAL_TRY(ghal_tensor_check_shape(&store->values, cache->values.shape[0], cache->keys.shape[1],
                                     tokens));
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
                                   &cache->pages, &store->rotation.factors, &store->cells,
                                   &store->value_cells));
    return GPUHAL_OK;
}

/* Whether one kernel stores both halves. */
static bool is_plain(const ghal_cache *cache) {
    return !cache->paging && cache->values.shape[0] == cache->keys.shape[0] &&
           ghal_is_float(cache->keys.type) && ghal_is_float(cache->values.type);
}

/* Stores the keys of `store`, as any type. */
static gpuhal_status store_rows(const ghal_op *op, const checked_store *store) {
    const ghal_tensor *target = &store->cache.keys;
    kv_store_rows_launch launch = {op, .args = {.type = target->type->type,
                                                .head_size = target->shape[0],
                                                .kv_heads = target->shape[1],
                                                .query_heads = store->queries.shape[1],
                                                .paging = store->cache.paging}};
    GHAL_BIND_TENSOR(&launch, input, &store->keys, READ);
    GHAL_BIND_ROTATION(&launch, &store->rotation);
    GHAL_BIND_TENSOR(&launch, queries, &store->queries, READ_WRITE);
    GHAL_BIND_CACHED(&launch, cache, target, WRITE);
    GHAL_BIND_PLACES(&launch, &store->cache);
    GHAL_BIND_ROWS(&launch, pages, &store->cache.pages, READ);
    if (store->cells.buffer) {
        GHAL_BIND(&launch, sequences, &store->cells, READ);
        launch.args.options |= WITH_CELLS | ghal_id_options(&store->cells);
    }
    return GHAL_LAUNCH_PORTABLE(&launch, kv_store_rows, ghal_tensor_rows(&store->keys));
}

static gpuhal_status store_halves(const ghal_op *op, const checked_store *store) {
    const uint64_t size = ghal_max(store->keys.shape[0], store->values.shape[0]);
    if (size > GPUHAL_MAX_KEY_SIZE)
        return GHAL_FAIL(GPUHAL_ERROR_LIMIT,
                         "a head size is %u; with pages or unlike halves the most is %d",
                         (unsigned)size, GPUHAL_MAX_KEY_SIZE);
    GHAL_TRY(store_rows(op, store));
    checked_store values = {store->cache, store->values, .cells = store->value_cells};
    values.cache.keys = store->cache.values;
    return store->values.buffer ? store_rows(op, &values) : GPUHAL_OK;
}

static gpuhal_status run_kv_store(const ghal_op *op, const gpuhal_kv_store_desc *desc) {
    checked_store store = {0};
    GHAL_TRY(check_store(op, desc, &store));
    if (!store.keys.span)
        return GPUHAL_OK;
    if (!is_plain(&store.cache))
        return store_halves(op, &store);

    kv_store_launch launch = {op, .args = {.groups = store.keys.shape[2],
                                           .head_size = store.keys.shape[0],
                                           .kv_heads = store.keys.shape[1],
                                           .query_heads = store.queries.shape[1]}};
    kv_store_args *args = &launch.args;
    GHAL_BIND_TENSOR(&launch, keys, &store.keys, READ);
    GHAL_BIND_TENSOR(&launch, values, &store.values, READ);
    GHAL_BIND_ROTATION(&launch, &store.rotation);
    GHAL_BIND_TENSOR(&launch, queries, &store.queries, READ_WRITE);
    GHAL_BIND_CACHE(&launch, &store.cache, WRITE);
    if (store.cells.buffer)
        bind_cells(&launch, &store.cells, &store.value_cells);
    GHAL_TRY_TUNED(op, kv_store, &launch); /* a rule finds the tokens in `groups` */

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

GHAL_DEFINE_OP(kv_store, ghal_is_cacheable, GHAL_USES(kv_store, UPDATE, cache.keys),
               GHAL_USES(kv_store, UPDATE, cache.values),
               GHAL_USES(kv_store, READ, cache.positions),
               GHAL_USES(kv_store, READ, cache.sequences), GHAL_USES(kv_store, READ, keys),
               GHAL_USES(kv_store, READ, values), GHAL_USES(kv_store, READ, rotation.factors),
               GHAL_USES(kv_store, UPDATE, queries), GHAL_USES(kv_store, READ, cells),
               GHAL_USES(kv_store, READ, value_cells), GHAL_USES(kv_store, READ, pages))
