/* Each layer's cache and working memory. */
#include "allocator/plan.h"

#include "allocator/cache.h"
#include "platform/amounts.h"
#include "platform/memory.h"

#include <math.h>

enum { DEFAULT_BATCH = 512, F32_SIZE = 4 };
/* A GPU multiplies up to so many tokens in splits of so many columns, and then adds those up. */
enum { FEW_TOKENS = 32, SPLIT_COLUMNS = 2048 };
/* For experts it packs each slot's input, with room for 8 tokens, up to these limits. */
enum { PACKED_COLUMN_SIZE = 33, MOST_PACKED_COLUMNS = 4096, MOST_PACKED_SLOTS = 256 };

static uint64_t to_bytes(double size) {
    return size < (double)GHAL_LARGEST_COST ? (uint64_t)size : GHAL_LARGEST_COST;
}

static gpuhal_status estimate_layer(const ghal_keys *keys, const ghal_cache_request *request,
                                    uint32_t layer, double few_logits,
                                    ghal_layer_estimate *estimate) {
    double cache = 0;
    GHAL_TRY(ghal_cache_size(keys, request, layer, &cache));
    double width = ghal_key_at(keys, GHAL_KEY_WIDTH, layer, 0);
    double heads = ghal_key_at(keys, GHAL_KEY_HEADS, layer, 0);
    double kv_heads = ghal_key_at(keys, GHAL_KEY_KV_HEADS, layer, heads);
    double head_pair = ghal_head_size(keys, layer, false) + ghal_head_size(keys, layer, true);
    /* A recurrent layer has its input, its gate, their convolution and its output instead. */
    double mixer =
        fmax((heads + kv_heads) * head_pair, 4 * ghal_key_at(keys, GHAL_KEY_SSM_INNER, layer, 0));
    double hidden = ghal_key_at(keys, GHAL_KEY_HIDDEN, layer, 4 * width);
    double used = ghal_key_at(keys, GHAL_KEY_EXPERTS_USED, layer, 0);
    double expert_hidden = ghal_key_at(keys, GHAL_KEY_EXPERT_HIDDEN, layer, hidden);
    hidden = fmax(hidden, used * expert_hidden);

    double column = (double)F32_SIZE * request->batch_size;
    double activations = (width + mixer + hidden) * column;
    /* The ops keep a product's prepared input and its gate, the experts' packed input, or the
     * output's splits, in a buffer that grows by halves. */
    double packed = fmin(used * fmin(request->batch_size, FEW_TOKENS), MOST_PACKED_SLOTS) *
                    fmin(fmax(width, expert_hidden), MOST_PACKED_COLUMNS) * PACKED_COLUMN_SIZE;
    double splits = layer + 1 == request->layer_count ? ceil(width / SPLIT_COLUMNS) : 0;
    double op_scratch =
        1.5 * fmax(fmax((width + hidden) * column, packed), splits > 1 ? splits * few_logits : 0);
    double masks = cache > 0 ? ghal_masks_size(keys, request, layer) * request->batch_size : 0;
    ghal_cache_request halves = *request;
    halves.key_type = halves.value_type = gpuhal_type_get_info(GPUHAL_TYPE_F16);
    double converted = 0; /* attention reads an F16 copy of any other cache */
    if (request->key_type != halves.key_type || request->value_type != halves.value_type)
        GHAL_TRY(ghal_cache_size(keys, &halves, layer, &converted));
    *estimate = (ghal_layer_estimate){{to_bytes(cache), to_bytes(activations + op_scratch)},
                                      to_bytes(activations + masks + converted)};
    return GPUHAL_OK;
}

static double logits_size(const gpuhal_plan *plan, uint32_t most_tokens) {
    const gpuhal_gguf_tensor *tensor =
        gpuhal_gguf_find_tensor(plan->load.file, "token_embd.weight");
    const uint32_t tokens =
        plan->flags & GPUHAL_PLAN_LLAMA_CPP ? plan->info.batch_size : plan->info.sequence_count;
    return tensor ? (double)tensor->shape[1] * F32_SIZE * (double)ghal_min(tokens, most_tokens) : 0;
}

static gpuhal_status cost_layers(gpuhal_plan *plan, const gpuhal_plan_desc *desc,
                                 const ghal_keys *keys, const ghal_cache_request *request) {
    const double few_logits = logits_size(plan, FEW_TOKENS);
    uint64_t total = 0;
    for (uint32_t layer = 0; layer < plan->info.layer_count; layer++) {
        gpuhal_layer_cost *cost = &plan->layers[layer].cost;
        GHAL_TRY(estimate_layer(keys, request, layer, few_logits, &plan->layers[layer]));
        gpuhal_fail(GPUHAL_OK, "it gave no reason");
        gpuhal_status status =
            desc->estimator ? desc->estimator(desc->user, layer, cost) : GPUHAL_OK;
        if (status != GPUHAL_OK)
            return GHAL_FAIL(status, "the estimator failed at layer %u: %s", layer,
                             gpuhal_last_error());
        total = ghal_add_capped(total, cost->kv_bytes);
        if (total >= GHAL_LARGEST_COST || cost->scratch_bytes >= GHAL_LARGEST_COST)
            return GHAL_FAIL(GPUHAL_ERROR_LIMIT,
                             "layer %u takes the cache or the scratch past 2^56 bytes", layer);
    }
    return GPUHAL_OK;
}

static gpuhal_status choose_type(const gpuhal_type_info *given, const gpuhal_type_info **type) {
    *type = gpuhal_type_get_info(given ? given->type : GPUHAL_TYPE_F16);
    GHAL_REQUIRE(*type, "a cache's type must come from gpuhal_type_get_info");
    GHAL_REQUIRE((*type)->has_decoder && !(*type)->tail_bytes, "a cache cannot be %s",
                 (*type)->name);
    return GPUHAL_OK;
}

static gpuhal_status read_request(gpuhal_plan *plan, const gpuhal_plan_desc *desc,
                                  const ghal_keys *keys, ghal_cache_request *request) {
    gpuhal_plan_info *info = &plan->info;
    uint64_t longest = ghal_min(to_bytes(ghal_key_at(keys, GHAL_KEY_CONTEXT, 0, 0)), UINT32_MAX);
    info->context_length = desc->context_length ? desc->context_length : (uint32_t)longest;
    info->batch_size = desc->batch_size ? desc->batch_size
                                        : (uint32_t)ghal_min(DEFAULT_BATCH, info->context_length);
    info->sequence_count = desc->sequence_count ? desc->sequence_count : 1;
    *request = (ghal_cache_request){info->layer_count, info->sequence_count, info->batch_size,
                                    ghal_divide_up(info->context_length, info->sequence_count),
                                    plan->flags & GPUHAL_PLAN_FULL_WINDOWS};
    if (plan->flags & GPUHAL_PLAN_LLAMA_CPP) { /* it rounds before and after sharing out */
        uint64_t share =
            ghal_round_up(info->context_length, GHAL_CACHE_STEP) / info->sequence_count;
        request->length = ghal_round_up(ghal_max(share, 1), GHAL_CACHE_STEP);
    }
    GHAL_TRY(choose_type(desc->key_type, &request->key_type));
    return choose_type(desc->value_type, &request->value_type);
}

static void measure_tensors(gpuhal_plan *plan) {
    plan->logits_bytes = to_bytes(logits_size(plan, UINT32_MAX));
    const gpuhal_gguf_tensor *tensor;
    const ghal_stage layers = {.layer_count = plan->info.layer_count};
    for (size_t i = 0; (tensor = gpuhal_gguf_tensor_at(plan->load.file, i)); i++)
        if (tensor->size != GPUHAL_UNKNOWN && ghal_stage_holds(&layers, plan->load.file, tensor))
            plan->largest_weight = ghal_max(plan->largest_weight, to_bytes((double)tensor->size));
}

gpuhal_status ghal_estimate_costs(gpuhal_plan *plan, const gpuhal_plan_desc *desc) {
    gpuhal_plan_info *info = &plan->info;
    const gpuhal_gguf *file = plan->load.file;
    const gpuhal_host_allocator *host = &plan->allocator->context->desc.host_allocator;
    GHAL_TRY(gpuhal_gguf_count_layers(file, &info->layer_count));
    plan->layers = ghal_allocate_zeroed(host, info->layer_count, sizeof *plan->layers);
    if (!plan->layers)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    info->unsure_keys = plan->unsure_keys = ghal_allocate_zeroed(
        host, gpuhal_gguf_get_info(file)->key_count, sizeof *plan->unsure_keys);
    if (!plan->unsure_keys)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    ghal_keys keys;
    info->unsure_key_count = ghal_keys_read(file, &keys, plan->unsure_keys);
    ghal_cache_request request;
    GHAL_TRY(read_request(plan, desc, &keys, &request));
    info->has_estimates =
        info->context_length && keys.values[GHAL_KEY_WIDTH] &&
        (keys.values[GHAL_KEY_HEADS] || keys.architecture.traits & GHAL_ALL_RECURRENT);
    if (!info->has_estimates)
        keys = (ghal_keys){0};
    measure_tensors(plan);
    return cost_layers(plan, desc, &keys, &request);
}
