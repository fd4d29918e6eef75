/* Chooses between the attention kernels for decoding and for prompts, and splits their positions.
 */
#include "backends/cuda/ops/rules.h"

#include "backends/cuda/ops/attention_interface.h"
#include "ops/attention.h"
#include "platform/error.h"

#include <string.h>

extern const ghal_blob ghal_cuda_attention_code;
extern const ghal_blob ghal_cuda_attention_merge_code;
extern const ghal_blob ghal_cuda_prefill_code;

GHAL_DECLARE_LAUNCH(attend)

enum {
    UNSPLIT_POSITIONS = 256, /* up to so many, one thread block is quicker than several */
    FEWEST_IN_A_SPLIT = 64,
    MOST_CLUSTER_ROUNDS = 4, /* past so many steps a warp, more blocks are worth a second kernel */
    MOST_HALVED_ROUNDS = 9,  /* the same, where the cluster has half as many */
    DOUBLING_ROUNDS = 12,    /* from so many, a second block on each multiprocessor pays */
    LONG_ROUNDS = 2,         /* past so many, the blocks must be spread evenly */
    STREAMED_POSITIONS = 8192, /* over all kv heads */
    FEWEST_PROMPT_ROUNDS =
        10, /* the steps that decoding takes while a prompt's kernel gets going */
};

typedef enum size_class { UP_TO_64, UP_TO_128, UP_TO_256, LATENT, SIZE_CLASSES } size_class;

static const uint32_t class_sizes[SIZE_CLASSES] = {64, 128, 256, GPUHAL_MAX_KEY_SIZE};

/* For Turing, and for later cards. */
#define DECODING(name, size)                                                                \
    {                                                                                       \
        {"attention_" name, NULL, &ghal_cuda_attention_code, DECODE_WARPS(size, 7) * 32}, { \
            "attention_" name, NULL, &ghal_cuda_attention_code, DECODE_WARPS(size, 8) * 32  \
        }                                                                                   \
    }

static const ghal_kernel decoding_kernels[2][SIZE_CLASSES][2] = {
    {DECODING("64", 64), DECODING("128", 128), DECODING("256", 256),
     DECODING("latent", GPUHAL_MAX_KEY_SIZE)},
    {DECODING("quantised_64", 64), DECODING("quantised_128", 128), DECODING("quantised_256", 256),
     DECODING("quantised_latent", GPUHAL_MAX_KEY_SIZE)},
};

/* Hopper's thread blocks join their splits in a cluster. Each size's largest comes first. */
#define CLUSTERED(size, splits)                                                 \
    {                                                                           \
        UP_TO_##size, splits, {                                                 \
            "attention_" #size "_by_" #splits, NULL, &ghal_cuda_attention_code, \
                DECODE_WARPS(size, 9) * 32                                      \
        }                                                                       \
    }

static const struct {
    size_class size;
    uint32_t splits;
    ghal_kernel kernel;
} clustered[] = {CLUSTERED(64, 4), CLUSTERED(128, 8), CLUSTERED(128, 4), CLUSTERED(128, 2),
                 CLUSTERED(256, 8)};

static const ghal_kernel prefill_kernels[] = {
    {"prefill_64", NULL, &ghal_cuda_prefill_code, PROMPT_THREADS},
    {"prefill_128", NULL, &ghal_cuda_prefill_code, PROMPT_THREADS},
    {"prefill_256", NULL, &ghal_cuda_prefill_code, PROMPT_THREADS},
};

static const ghal_kernel merge_kernel = {"attention_merge", NULL, &ghal_cuda_attention_merge_code,
                                         JOIN_WARPS * 32};

typedef struct plan {
    const ghal_kernel *kernel;
    uint32_t options, shared_size, band_rows, tiles, splits, early_rounds, release_span;
    uint32_t cluster; /* the splits that the kernel joins itself */
} plan;

static size_class class_of(const ghal_attention *attention) {
    const uint64_t size = ghal_max(attention->args.head_size, attention->output.shape[0]);
    return (size_class)((size > 64) + (size > 128) + (size > 256));
}

/* For each kv head. */
static uint32_t rows_of(const ghal_attention *attention) {
    return attention->args.heads_per_kv * attention->queries.shape[2];
}

static bool is_quantised(const ghal_attention *attention) {
    return !ghal_is_f16(attention->cache.keys.type) || !ghal_is_f16(attention->cache.values.type);
}

static uint64_t blocks_of(const ghal_attention *attention, const plan *made) {
    return (uint64_t)made->tiles * attention->cache.keys.shape[1] * made->splits;
}

static bool fills_device(const ghal_op *op, const ghal_attention *attention, const plan *made) {
    return blocks_of(attention, made) > ghal_compute_units(op->info) * 3ull / 4;
}

/* Into as many as `blocks` thread blocks allow, if each then has `fewest` positions. */
static void split(const ghal_attention *attention, uint64_t blocks, uint32_t fewest, plan *made) {
    const uint64_t most = ghal_min(ghal_most_visible(attention) / fewest, MOST_SPLITS);
    made->splits = 1;
    made->splits = (uint32_t)ghal_max(ghal_min(blocks / blocks_of(attention, made), most), 1);
}

/* The most steps that a decoding warp takes. */
static uint64_t rounds_of(const ghal_attention *attention, const plan *made) {
    return ghal_divide_up(ghal_most_visible(attention),
                          (uint64_t)made->splits * made->kernel->threads / 32 * DECODE_STEP);
}

/* A cluster stays within one part of the GPU, so large ones cannot fill it. */
static void prefer_cluster(const ghal_op *op, const ghal_attention *attention, plan *made) {
    for (size_t i = 0; i < GHAL_COUNT(clustered); i++) {
        plan other = *made;
        other.kernel = &clustered[i].kernel;
        other.splits = other.cluster = clustered[i].splits;
        other.shared_size += DECODE_SLOT(class_sizes[clustered[i].size]);
        const uint32_t most_rounds =
            2 * other.splits >= made->splits ? MOST_HALVED_ROUNDS : MOST_CLUSTER_ROUNDS;
        if (clustered[i].size == class_of(attention) && other.splits <= made->splits &&
            (other.splits == 2 || !fills_device(op, attention, &other)) &&
            (other.splits == made->splits || rounds_of(attention, &other) <= most_rounds)) {
            *made = other;
            return;
        }
    }
}

/* Tokens that may be of different sequences share no thread block. */
static plan plan_decoding(const ghal_op *op, const ghal_attention *attention) {
    const size_class size = class_of(attention);
    const uint32_t rows = rows_of(attention), units = ghal_compute_units(op->info);
    plan made = {&decoding_kernels[is_quantised(attention)][size][op->info->compute_major >= 8],
                 .band_rows =
                     attention->cache.sequences.buffer ? attention->args.heads_per_kv : rows,
                 .splits = 1, .cluster = 1};
    const uint32_t slots = made.kernel->threads / 32 * (size == LATENT ? 1 : 2) + 1;
    made.shared_size = slots * DECODE_SLOT(class_sizes[size]);
    made.tiles = rows / made.band_rows * (uint32_t)ghal_divide_up(made.band_rows, DECODE_ROWS);
    if (ghal_most_visible(attention) > UNSPLIT_POSITIONS)
        split(attention, units, FEWEST_IN_A_SPLIT, &made);
    if ((is_quantised(attention) || size == LATENT) &&
        rounds_of(attention, &made) >= DOUBLING_ROUNDS &&
        2 * (made.shared_size + RESERVED_SHARED) <= op->info->max_shared_size)
        split(attention, 2ull * units, FEWEST_IN_A_SPLIT, &made);
    if (op->info->compute_major == 9 && !is_quantised(attention))
        prefer_cluster(op, attention, &made);
    const uint64_t blocks = blocks_of(attention, &made), each = ghal_divide_up(blocks, units);
    const bool is_long =
        rounds_of(attention, &made) + fills_device(op, attention, &made) > LONG_ROUNDS;
    made.early_rounds = each > 2 ? 0 : is_long ? 1 : LONG_ROUNDS;
    if (made.early_rounds && is_long) /* two and a half rounds */
        made.release_span = made.splits * made.kernel->threads / 32 * DECODE_STEP * 5 / 2;
    if (made.band_rows <= DECODE_ROWS &&
        ghal_most_visible(attention) * blocks / made.splits >= STREAMED_POSITIONS)
        made.options = STREAMS_CACHE;
    /* Blocks that start early go wherever there is room, so they ask for enough to leave none. */
    if (op->info->compute_major >= 9 && each <= 2 && is_long)
        made.shared_size =
            (uint32_t)ghal_max(made.shared_size, op->info->max_shared_size / (each + 1) + 512);
    return made;
}

static bool has_large_tiles(const ghal_op *op) {
    return op->info->compute_major == 9 && op->info->max_shared_size > 220 << 10;
}

/* Joining the splits of many rows costs as much as several tiles. */
static plan plan_prompt(const ghal_op *op, const ghal_attention *attention) {
    const uint32_t size = class_sizes[class_of(attention)];
    const bool is_large = has_large_tiles(op);
    const uint32_t rows =
        (PROMPT_KEY_STAGES(is_large) + PROMPT_VALUE_STAGES) * PROMPT_TILE(size, is_large) +
        PROMPT_SHARED_HALVES(size) * PROMPT_ROWS;
    plan made = {&prefill_kernels[class_of(attention)], .shared_size = rows * size * 2,
                 .tiles = (uint32_t)ghal_divide_up(rows_of(attention), PROMPT_ROWS), .splits = 1,
                 .cluster = 1};
    split(attention, ghal_compute_units(op->info), made.tiles > 1 ? 1024 : 256, &made);
    return made;
}

static bool prefill_takes(const ghal_op *op, const ghal_attention *attention) {
    return op->info->compute_major >= 8 && !is_quantised(attention) && attention->args.alibi == 0 &&
           class_of(attention) <= (has_large_tiles(op) ? UP_TO_256 : UP_TO_128) &&
           attention->args.head_size == attention->output.shape[0] &&
           ghal_tensor_aligned(&attention->output, 8) &&
           plan_prompt(op, attention).shared_size + PROMPT_STATIC_SHARED(has_large_tiles(op)) <=
               op->info->max_shared_size;
}

static plan choose(const ghal_op *op, const ghal_attention *attention) {
    const ghal_cache *cache = &attention->cache;
    const plan decoding = plan_decoding(op, attention);
    const uint32_t rows =
        rows_of(attention) / (cache->sequences.buffer ? cache->sequence_count : 1);
    const uint64_t rounds = rounds_of(attention, &decoding) * blocks_of(attention, &decoding) /
                            ghal_compute_units(op->info);
    const bool is_prompt =
        rows >= PROMPT_ROWS || (rows > 2 * DECODE_ROWS && rounds >= FEWEST_PROMPT_ROUNDS);
    return is_prompt && prefill_takes(op, attention) ? plan_prompt(op, attention) : decoding;
}

/* The kernels copy whole 16-byte units. */
static bool copies_whole(const ghal_tensor *rows) {
    if (rows->type->block_weights > 1)
        return ghal_round_up(rows->offset + rows->span, GHAL_WIDE_LOAD) <=
               gpuhal_buffer_size(rows->buffer);
    return ghal_is_f16(rows->type) && rows->shape[0] % 8 == 0 &&
           ghal_tensor_aligned(rows, GHAL_WIDE_LOAD);
}

static bool values_start_keys(const ghal_cache *cache) {
    const ghal_tensor *keys = &cache->keys, *values = &cache->values;
    return keys->buffer == values->buffer && keys->offset == values->offset &&
           keys->type == values->type && values->shape[0] <= keys->shape[0] &&
           !memcmp(keys->strides, values->strides, sizeof keys->strides);
}

static bool takes(const ghal_op *op, const ghal_attention *attention) {
    const ghal_cache *cache = &attention->cache;
    return op->info->binding_alignment <= sizeof(uint16_t) &&
           op->info->max_bindings >= GHAL_BINDING_COUNT(attend) &&
           ghal_tensor_aligned(&attention->queries, GHAL_WIDE_LOAD) && copies_whole(&cache->keys) &&
           copies_whole(&cache->values) &&
           (class_of(attention) != LATENT || values_start_keys(cache)) &&
           plan_decoding(op, attention).shared_size <= op->info->max_shared_size &&
           cache->keys.shape[1] <= MAX_GRID && rows_of(attention) <= UINT32_MAX / PROMPT_THREADS;
}

static attend_launch bind(const ghal_op *op, const ghal_attention *attention) {
    const ghal_cache *cache = &attention->cache;
    const ghal_tensor keys = ghal_in_cached_units(&cache->keys);
    const ghal_tensor values = ghal_in_cached_units(&cache->values);
    const ghal_tensor *mask = cache->paging ? &cache->pages : &attention->mask;
    const gpuhal_access read = GPUHAL_ACCESS_READ, write = GPUHAL_ACCESS_WRITE;
    const attention_args *given = &attention->args;
    return (attend_launch){
        op,
        .buffers = {.queries = ghal_cuda_binding(&attention->queries, read),
                    .keys = ghal_cuda_binding(&keys, read),
                    .values = ghal_cuda_binding(&values, read),
                    .positions = ghal_cuda_binding(&cache->positions, read),
                    .sequences = ghal_cuda_binding(&cache->sequences, read),
                    .bounds = ghal_cuda_binding(&attention->bounds, read),
                    .mask = ghal_cuda_binding(mask, read),
                    .sinks = ghal_cuda_binding(&attention->sinks, read),
                    .log_sums = ghal_cuda_binding(&attention->log_sums, write),
                    .output = ghal_cuda_binding(&attention->output, write)},
        .args = {.options = (given->options & (WITH_FUTURE | WITH_LENGTHS | WITH_MASK)) |
                            (attention->sinks.buffer ? WITH_SINKS : 0) |
                            (attention->log_sums.buffer ? WITH_LOG_SUMS : 0) |
                            (cache->sequences.buffer ? WITH_SEQUENCES : 0) |
                            (cache->positions.buffer ? 0 : WITHOUT_POSITIONS) |
                            ghal_cache_type_options(cache),
                 .key_size = keys.shape[0],
                 .value_size = values.shape[0],
                 .key_bytes = (uint32_t)keys.row_size,
                 .value_bytes = (uint32_t)values.row_size,
                 .heads_per_kv = given->heads_per_kv,
                 .rows = rows_of(attention),
                 .window = given->window,
                 .capacity = cache->capacity,
                 .sequence_count = cache->sequence_count,
                 .paging = cache->paging,
                 .keys_s1 = keys.strides[1],
                 .keys_s2 = keys.strides[2],
                 .keys_s3 = keys.strides[3],
                 .values_s1 = values.strides[1],
                 .values_s2 = values.strides[2],
                 .values_s3 = values.strides[3],
                 .bounds_s1 = attention->bounds.strides[1],
                 .mask_s1 = mask->strides[1],
                 .queries_s1 = attention->queries.strides[1],
                 .queries_s2 = attention->queries.strides[2],
                 .output_s1 = attention->output.strides[1],
                 .output_s2 = attention->output.strides[2],
                 .log_sums_s1 = attention->log_sums.strides[1],
                 .scale = given->scale,
                 .soft_cap = given->soft_cap,
                 .alibi = given->alibi}};
}

static gpuhal_status run(const ghal_op *op, const ghal_attention *attention) {
    const plan chosen = choose(op, attention);
    const uint32_t *shape = attention->output.shape, kv_heads = attention->cache.keys.shape[1];
    attend_launch merge = bind(op, attention), launch = merge;
    launch.shared_size = chosen.shared_size;
    launch.args.options |= chosen.options;
    launch.args.band_rows = chosen.band_rows;
    launch.args.early_rounds = chosen.early_rounds;
    launch.args.release_span = chosen.release_span;
    if (chosen.splits == chosen.cluster)
        return GHAL_LAUNCH_GRID(&launch, chosen.kernel, chosen.tiles, kv_heads, chosen.splits);
    const uint32_t width = (shape[0] + 2) * chosen.splits;
    ghal_tensor parts = ghal_tensor_packed(NULL, 0, width, shape[1], shape[2]);
    GHAL_TRY(ghal_op_scratch(op, parts.span, &parts.buffer));
    launch.buffers.output = ghal_cuda_binding(&parts, GPUHAL_ACCESS_WRITE);
    merge.buffers.queries = ghal_cuda_binding(&parts, GPUHAL_ACCESS_READ);
    merge.args.queries_s1 = launch.args.output_s1 = width;
    merge.args.queries_s2 = launch.args.output_s2 = width * shape[1];
    GHAL_TRY(GHAL_LAUNCH_GRID(&launch, chosen.kernel, chosen.tiles, kv_heads, chosen.splits));
    const uint64_t runs = merge.args.rows * ghal_divide_up(shape[0], JOIN_RUN);
    return GHAL_LAUNCH_GRID(&merge, &merge_kernel, (uint32_t)ghal_divide_up(runs, JOIN_WARPS),
                            kv_heads, 1);
}

GHAL_DEFINE_RULE(cuda_attention, attention, takes, run)
