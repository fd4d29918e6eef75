/* gpuhal-bench graph: the host's time to record and compile a llama's layers, as ggml writes them.
 * Their sizes hardly matter to it, so they are small and share their weights. */
#include "data.h"
#include "random_weights.h"
#include "table.h"

enum { WIDTH = 512, HEAD_SIZE = 128, HEADS = WIDTH / HEAD_SIZE, CAPACITY = 512 };
enum { RECORD, PLAN, COMPILE, RELEASE, PHASES };

static const table_column table_columns[] = {
    {"layers", "layers", 6, "%.0f"},
    {"tokens", "tokens", 6, "%.0f"},
    {"commands", "commands", 8, "%.0f"},
    {"record_ms", "record ms", 9, "%.3f"},
    {"plan_ms", "fuse and pack ms", 16, "%.3f"},
    {"list_ms", "make the list ms", 16, "%.3f"},
    {"release_ms", "release ms", 10, "%.3f"},
    {"total_ms", "total ms", 9, "%.3f"},
    {0},
};

typedef struct subject {
    session session;
    gpuhal_workspace *workspace;
    gpuhal_graph *graph;
    gpuhal_weight *weight;
    gpuhal_view hidden, norm_weight;
    gpuhal_kv_cache cache;
} subject;

/* Records an op whose output is a new temporary, `*result`. */
#define STEP(result, shaped, name, ...)                                                        \
    do {                                                                                       \
        gpuhal_view made;                                                                      \
        CLI_TRY(gpuhal_graph_temporary(u->graph, GPUHAL_TYPE_F32, 2, u->hidden.shape, &made)); \
        CLI_TRY(gpuhal_op_##name(                                                              \
            gpuhal_graph_recorder(u->graph),                                                   \
            GPUHAL_DESC(gpuhal_##name##_desc, .output = shaped(made), __VA_ARGS__)));          \
        *(result) = made;                                                                      \
    } while (0)

static gpuhal_view rows(gpuhal_view view) {
    return view;
}

static gpuhal_view heads(gpuhal_view view) {
    return gpuhal_view_3d(view.buffer, 0, view.type, HEAD_SIZE, HEADS, view.shape[1]);
}

static gpuhal_status normalise(const subject *u, gpuhal_view input, gpuhal_view *x) {
    STEP(x, rows, norm, .input = input);
    STEP(x, rows, elementwise, .kind = GPUHAL_ELEMENTWISE_MULTIPLY, .a = *x, .b = u->norm_weight);
    return GPUHAL_OK;
}

static gpuhal_status record_layer(const subject *u, gpuhal_view *hidden) {
    gpuhal_view x, q, k, v, gate;
    CLI_TRY(normalise(u, *hidden, &x));
    STEP(&q, rows, matmul, .weight = u->weight, .input = x);
    STEP(&q, heads, rope, .input = heads(q), .positions = u->cache.positions);
    STEP(&k, rows, matmul, .weight = u->weight, .input = x);
    STEP(&k, heads, rope, .input = heads(k), .positions = u->cache.positions);
    STEP(&v, rows, matmul, .weight = u->weight, .input = x);
    CLI_TRY(gpuhal_op_kv_store(gpuhal_graph_recorder(u->graph),
                               GPUHAL_DESC(gpuhal_kv_store_desc, .cache = u->cache,
                                           .keys = heads(k), .values = heads(v))));
    STEP(&x, heads, attention, .cache = u->cache, .queries = heads(q));
    STEP(&x, rows, matmul, .weight = u->weight, .input = x);
    STEP(hidden, rows, elementwise, .kind = GPUHAL_ELEMENTWISE_ADD, .a = x, .b = *hidden);
    CLI_TRY(normalise(u, *hidden, &x));
    STEP(&gate, rows, matmul, .weight = u->weight, .input = x);
    STEP(&x, rows, matmul, .weight = u->weight, .input = x);
    STEP(&x, rows, elementwise, .kind = GPUHAL_ELEMENTWISE_SILU, .a = gate, .b = x);
    STEP(&x, rows, matmul, .weight = u->weight, .input = x);
    STEP(hidden, rows, elementwise, .kind = GPUHAL_ELEMENTWISE_ADD, .a = x, .b = *hidden);
    return GPUHAL_OK;
}

static gpuhal_status prepare(subject *u, uint32_t tokens) {
    session *s = &u->session;
    gpuhal_buffer *hidden, *norm_weight, *cache, *positions;
    const uint64_t cache_size = sizeof(uint16_t) * WIDTH * CAPACITY;
    CLI_TRY(session_reset(s));
    CLI_TRY(random_weights(s,
                           GPUHAL_DESC(gpuhal_weight_desc, .type = GPUHAL_TYPE_Q4_K, .rank = 2,
                                       .shape = {WIDTH, WIDTH}, .layout = GPUHAL_LAYOUT_OPTIMAL),
                           1, &u->weight));
    CLI_TRY(session_buffer(s, sizeof(float) * WIDTH * tokens, &hidden));
    CLI_TRY(session_buffer(s, sizeof(float) * WIDTH, &norm_weight));
    CLI_TRY(session_buffer(s, 2 * cache_size, &cache));
    CLI_TRY(session_buffer(s, sizeof(int32_t) * tokens, &positions));
    u->hidden = gpuhal_view_2d(hidden, 0, GPUHAL_TYPE_F32, WIDTH, tokens);
    u->norm_weight = gpuhal_view_1d(norm_weight, 0, GPUHAL_TYPE_F32, WIDTH);
    u->cache = (gpuhal_kv_cache){
        gpuhal_view_3d(cache, 0, GPUHAL_TYPE_F16, HEAD_SIZE, HEADS, CAPACITY),
        gpuhal_view_3d(cache, cache_size, GPUHAL_TYPE_F16, HEAD_SIZE, HEADS, CAPACITY),
        gpuhal_view_1d(positions, 0, GPUHAL_TYPE_I32, tokens)};
    return GPUHAL_OK;
}

/* `times` gets when each phase starts, and when the last ends. */
static gpuhal_status compile_once(subject *u, uint32_t layers, double times[PHASES + 1],
                                  uint32_t *commands) {
    gpuhal_command_list *list;
    gpuhal_view hidden = u->hidden;
    times[RECORD] = cli_now();
    CLI_TRY(gpuhal_graph_create(u->session.device, NULL, &u->graph));
    for (uint32_t i = 0; i < layers; i++)
        CLI_TRY(record_layer(u, &hidden));
    times[PLAN] = cli_now();
    CLI_TRY(gpuhal_graph_measure(u->graph, &(uint64_t){0}));
    times[COMPILE] = cli_now();
    CLI_TRY(gpuhal_graph_compile(u->graph, u->workspace, &list));
    times[RELEASE] = cli_now();
    gpuhal_graph_release(u->graph);
    u->graph = NULL;
    times[PHASES] = cli_now();
    *commands = gpuhal_command_list_count(list);
    gpuhal_command_list_release(list);
    return GPUHAL_OK;
}

/* The first round is the warm-up, which makes the kernels. */
static gpuhal_status measure(subject *u, table *t, uint32_t layers, uint32_t tokens) {
    CLI_TRY(prepare(u, tokens));
    const uint64_t rounds = u->session.options.repeats + UINT64_C(1);
    double *spent = session_allocate(&u->session, (PHASES + 1) * rounds, sizeof(double));
    if (!spent)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    uint32_t commands = 0;
    for (uint64_t round = 0; round < rounds; round++) {
        double times[PHASES + 1];
        CLI_TRY(compile_once(u, layers, times, &commands));
        for (int phase = 0; phase < PHASES; phase++)
            spent[phase * rounds + round] = times[phase + 1] - times[phase];
        spent[PHASES * rounds + round] = times[PHASES] - times[RECORD];
    }
    table_cell cells[3 + PHASES + 1] = {{layers}, {tokens}, {commands}};
    for (int phase = 0; phase <= PHASES; phase++)
        cells[3 + phase].number =
            1e3 * cli_median(spent + phase * rounds + 1, u->session.options.repeats);
    table_row(t, cells);
    return GPUHAL_OK;
}

static gpuhal_status measure_all(subject *u, const session_options *options) {
    static const uint32_t cases[][2] = {{32, CAPACITY}, {32, 1}, {320, 1}};
    CLI_TRY(session_open(&u->session, options));
    CLI_TRY(gpuhal_workspace_create(u->session.device, &u->workspace));
    table t = {table_columns, options->json};
    table_begin(&t, u->session.device, 0);
    gpuhal_status status = GPUHAL_OK;
    for (size_t i = 0; i < CLI_COUNT(cases) && status == GPUHAL_OK; i++)
        status = measure(u, &t, cases[i][0], cases[i][1]);
    table_end(&t, status);
    return status;
}

int bench_graph(int argc, char **argv) {
    session_options options = SESSION_DEFAULTS;
    cli_parse("gpuhal-bench graph", (cli_option[]){SESSION_OPTIONS(options), {0}}, argc, argv);
    subject u = {0};
    int exit_status = cli_report(measure_all(&u, &options));
    gpuhal_graph_release(u.graph);
    gpuhal_workspace_release(u.workspace);
    session_close(&u.session);
    return exit_status;
}
