/* gpuhal-bench attention: the last tokens of a context, over as many caches as fill the rotation.
 */
#include "check.h"
#include "data.h"
#include "run.h"

typedef struct attention_options {
    session_options session;
    cli_list contexts, tokens, head_sizes;
    uint32_t heads, kv_heads, capacity, page_size;
    int order, type;
} attention_options;

enum { HEAD_MAJOR = 1, SAMPLE_ROWS = 16, MAX_LAYERS = 512 };

typedef struct problem {
    uint64_t context, tokens, head_size, heads, kv_heads, capacity;
    bool head_major;
    uint64_t page_size; /* zero for none */
    const gpuhal_type_info *type;
    uint64_t cache_count; /* of the keys, which the values follow */
    float *cache;         /* as the device has it, widened */
    float *queries;
    gpuhal_attention_desc desc;
} problem;

static const table_column table_columns[] = {
    {"context", "context", 7, "%.0f"},
    {"tokens", "tokens", 6, "%.0f"},
    {"heads", "heads", 5, "%.0f"},
    {"kv_heads", "kv", 3, "%.0f"},
    {"head_size", "size", 4, "%.0f"},
    {"microseconds", "us", 9, "%.2f"},
    {"gb_per_second", "GB/s", 7, "%.1f"},
    {"percent_of_ceiling", "ceiling", 7, "%.0f%%"},
    {"tflop_per_second", "TFLOP/s", 7, "%.3g"},
    {"error", "error", 7, "%.1e"},
    {"kernel", "kernel"},
    {0},
};

/* In elements. */
static uint64_t cache_index(const problem *p, uint64_t kv_head, uint64_t position) {
    uint64_t row =
        p->head_major ? kv_head * p->capacity + position : position * p->kv_heads + kv_head;
    return row * p->head_size;
}

static uint64_t bytes_of(const problem *p, uint64_t elements) {
    return elements / p->type->block_weights * p->type->block_bytes;
}

static uint64_t pages_of(const problem *p) {
    return p->page_size ? p->capacity / p->page_size : 1;
}

static gpuhal_view cache_view(const problem *p, gpuhal_buffer *buffer, uint64_t index) {
    gpuhal_view view =
        gpuhal_view_4d(buffer, bytes_of(p, index * p->cache_count), p->type->type, p->head_size,
                       p->kv_heads, p->capacity / pages_of(p), pages_of(p));
    view.strides[1] = bytes_of(p, cache_index(p, 1, 0));
    view.strides[2] = bytes_of(p, cache_index(p, 0, 1));
    view.strides[3] = bytes_of(p, p->cache_count / pages_of(p));
    return view;
}

/* Any codes make a block. Its scale, a half, gives them a deviation of about 1. */
static void make_blocks(session *s, const problem *p, uint16_t *words, uint64_t size) {
    const uint16_t scale = p->type->type == GPUHAL_TYPE_Q8_0 ? 0x2300 : 0x3300;
    for (uint64_t i = 0; i < size / sizeof *words; i++)
        words[i] = i * sizeof *words % p->type->block_bytes ? (uint16_t)session_random(s) : scale;
}

/* The pages lie in reverse order. */
static gpuhal_status make_caches(session *s, problem *p, uint64_t layers, gpuhal_buffer **buffer) {
    const uint64_t count = 2 * p->cache_count, size = bytes_of(p, count), pages = pages_of(p);
    uint16_t *words = session_allocate(s, size, 1);
    int32_t *ids = session_allocate(s, pages, sizeof *ids);
    p->cache = session_random_floats(s, count);
    if (!words || !ids || !p->cache)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    if (p->type->block_weights > 1)
        make_blocks(s, p, words, size);
    else
        CLI_TRY(bench_convert(GPUHAL_TYPE_F32, p->cache, GPUHAL_TYPE_F16, words, count));
    const uint64_t each = p->cache_count / pages;
    for (uint64_t i = 0; i < 2 * pages; i++) {
        ids[i % pages] = (int32_t)(pages - 1 - i % pages);
        const uint64_t stored = (i / pages * pages + (uint64_t)ids[i % pages]) * each;
        CLI_TRY(bench_convert(p->type->type, (uint8_t *)words + bytes_of(p, stored),
                              GPUHAL_TYPE_F32, p->cache + i * each, each));
    }
    if (p->page_size) {
        p->desc.pages = gpuhal_view_1d(NULL, 0, GPUHAL_TYPE_I32, pages);
        CLI_TRY(session_upload(s, ids, pages * sizeof *ids, 1, &p->desc.pages.buffer));
    }
    return session_upload(s, words, size, layers, buffer);
}

static gpuhal_status make_tokens(session *s, problem *p) {
    uint64_t count = p->head_size * p->heads * p->tokens;
    int32_t *positions = session_allocate(s, p->tokens, sizeof *positions);
    p->queries = session_random_floats(s, count);
    if (!positions || !p->queries)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    for (uint64_t token = 0; token < p->tokens; token++)
        positions[token] = (int32_t)(p->context - p->tokens + token);
    gpuhal_attention_desc *desc = &p->desc;
    desc->struct_size = sizeof *desc;
    desc->cache.positions = gpuhal_view_1d(NULL, 0, GPUHAL_TYPE_I32, p->tokens);
    desc->queries = gpuhal_view_3d(NULL, 0, GPUHAL_TYPE_F32, p->head_size, p->heads, p->tokens);
    desc->output = desc->queries;
    CLI_TRY(session_upload(s, positions, p->tokens * sizeof *positions, 1,
                           &desc->cache.positions.buffer));
    CLI_TRY(session_upload(s, p->queries, count * sizeof(float), 1, &desc->queries.buffer));
    return session_output(s, count, &desc->output.buffer);
}

static void compare_head(const problem *p, uint64_t row, const float *output, cli_error_sum *sum) {
    uint64_t size = p->head_size;
    uint64_t kv_head = row % p->heads * p->kv_heads / p->heads;
    const float *keys = p->cache + cache_index(p, kv_head, 0);
    uint64_t seen = p->context - p->tokens + row / p->heads + 1;
    double expected[GPUHAL_MAX_HEAD_SIZE];
    cli_reference_attention(p->queries + row * size, keys, keys + p->cache_count, size,
                            cache_index(p, 0, 1), seen, expected);
    for (uint64_t i = 0; i < size; i++)
        cli_error_add(sum, output[row * size + i], expected[i]);
}

static gpuhal_status check(session *s, const problem *p, double *error) {
    const float *output = session_download(s, p->desc.output.buffer);
    if (!output)
        return GPUHAL_ERROR_BACKEND;
    cli_error_sum sum = {0};
    for (uint64_t i = 0; i < SAMPLE_ROWS; i++)
        compare_head(p, check_spread(i, SAMPLE_ROWS, p->heads * p->tokens), output, &sum);
    return check_error(&sum, CLI_ATTENTION_BOUND, error);
}

static void report(table *t, double ceiling, const problem *p, double seconds, double error,
                   const char *kernel) {
    double bytes = 2 * (double)bytes_of(p, p->head_size * p->kv_heads * p->context);
    double pairs = (double)p->tokens * ((double)p->context - (double)(p->tokens - 1) / 2);
    double operations = 4 * pairs * (double)(p->head_size * p->heads);
    table_row(t, (table_cell[]){{(double)p->context},
                                {(double)p->tokens},
                                {(double)p->heads},
                                {(double)p->kv_heads},
                                {(double)p->head_size},
                                {seconds * 1e6},
                                {bytes / seconds / 1e9},
                                {100 * bytes / seconds / ceiling},
                                {operations / seconds / 1e12},
                                {error},
                                {.text = kernel}});
}

static gpuhal_status measure(session *s, table *t, double ceiling, problem *p) {
    p->cache_count = p->head_size * p->kv_heads * p->capacity;
    uint64_t layers = session_copies(s, bytes_of(p, 2 * p->cache_count));
    layers = layers < MAX_LAYERS ? layers : MAX_LAYERS;
    gpuhal_buffer *caches;
    CLI_TRY(session_reset(s));
    CLI_TRY(make_caches(s, p, layers, &caches));
    CLI_TRY(make_tokens(s, p));
    for (uint64_t layer = 0; layer < layers; layer++) {
        p->desc.cache.keys = cache_view(p, caches, 2 * layer);
        p->desc.cache.values = cache_view(p, caches, 2 * layer + 1);
        CLI_TRY(gpuhal_op_attention(gpuhal_command_list_recorder(s->list), &p->desc));
    }
    char kernel[256];
    double seconds;
    double error;
    CLI_TRY(gpuhal_op_explain(s->device, GPUHAL_OP_ATTENTION, &p->desc, kernel, sizeof kernel));
    CLI_TRY(session_time(s, &seconds));
    CLI_TRY(check(s, p, &error));
    report(t, ceiling, p, seconds / (double)layers, error, kernel);
    return GPUHAL_OK;
}

static gpuhal_status measure_all(session *s, table *t, double ceiling, const void *user) {
    static const gpuhal_type types[] = {GPUHAL_TYPE_F16, GPUHAL_TYPE_Q8_0, GPUHAL_TYPE_Q4_0};
    const attention_options *o = user;
    for (uint32_t size = 0; size < o->head_sizes.count; size++)
        for (uint32_t tokens = 0; tokens < o->tokens.count; tokens++)
            for (uint32_t context = 0; context < o->contexts.count; context++) {
                problem p = {o->contexts.values[context], o->tokens.values[tokens],
                             o->head_sizes.values[size], o->heads, o->kv_heads};
                p.capacity = o->capacity > p.context ? o->capacity : p.context;
                p.head_major = o->order == HEAD_MAJOR;
                p.type = gpuhal_type_get_info(types[o->type]);
                p.page_size = o->page_size;
                p.capacity += p.page_size ? -p.capacity % p.page_size : 0;
                if (p.tokens <= p.context)
                    CLI_TRY(measure(s, t, ceiling, &p));
            }
    return GPUHAL_OK;
}

int bench_attention(int argc, char **argv) {
    static const char usage[] = "gpuhal-bench attention";
    attention_options o = {SESSION_DEFAULTS, {3, {128, 512, 8192}}, {1, {1}}, {1, {128}}, 32, 8};
    const cli_option options[] = {
        {"--context", "N", "positions filled; default: 128,512,8192", .numbers = &o.contexts},
        {"--tokens", "N", "1 decodes, more prefill where the context holds them; default: 1",
         .numbers = &o.tokens},
        {"--head-size", "N", "default: 128", .numbers = &o.head_sizes},
        {"--heads", "N", "default: 32", .number = &o.heads},
        {"--kv-heads", "N", "default: 8", .number = &o.kv_heads},
        {"--capacity", "N", "positions in the cache, if more than are filled",
         .number = &o.capacity},
        {"--order", "position|head", "the cache's outer axis", .choice = &o.order},
        {"--cache", "f16|q8_0|q4_0", "the cache's type", .choice = &o.type},
        {"--page", "N", "positions in a page; default: no pages", .number = &o.page_size},
        SESSION_ROTATE_OPTION(o.session),
        SESSION_OPTIONS(o.session),
        {0},
    };
    cli_parse(usage, options, argc, argv);
    bench_require_counts(usage, "--context", &o.contexts);
    bench_require_counts(usage, "--tokens", &o.tokens);
    bench_require_counts(usage, "--head-size", &o.head_sizes);
    bench_require_counts(usage, "--heads", &(cli_list){1, {o.heads}});
    bench_require_counts(usage, "--kv-heads", &(cli_list){1, {o.kv_heads}});
    if (o.page_size & (o.page_size - 1) || (o.page_size && o.order == HEAD_MAJOR))
        cli_usage_error(usage, "--page takes a power of two, and no --order head");
    for (uint32_t i = 0; o.type && i < o.head_sizes.count; i++)
        if (o.head_sizes.values[i] % 32)
            cli_usage_error(usage, "a quantised cache's --head-size is a multiple of 32");
    return bench_run(&o.session, table_columns, measure_all, &o);
}
