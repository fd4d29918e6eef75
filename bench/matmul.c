/* gpuhal-bench matvec and matmul: one random matrix, in enough copies that no cache holds them. */
#include "common/loading.h"
#include "data.h"
#include "ggml_product.h"
#include "model.h"
#include "product.h"
#include "random_weights.h"
#include "run.h"
#include "types.h"

typedef struct matmul_options {
    const char *usage;
    session_options session;
    const char *type_names;
    const char *ggml;
    cli_list rows, columns, tokens;
    int layout;
    cli_mapping mapping;
    bool precise;
} matmul_options;

static const table_column table_columns[] = {
    {"type", "type", -7},
    {"rows", "rows", 6, "%.0f"},
    {"columns", "columns", 7, "%.0f"},
    {"tokens", "tokens", 6, "%.0f"},
    {"microseconds", "us", 9, "%.2f"},
    {"gb_per_second", "GB/s", 7, "%.1f"},
    {"percent_of_ceiling", "ceiling", 7, "%.0f%%"},
    {"tflop_per_second", "TFLOP/s", 7, "%.3g"},
    {"peer_microseconds", "ggml us", 9, "%.2f"},
    {"ratio", "ratio", 6, "%.2fx"},
    {"error", "error", 7, "%.1e"},
    {"rotated_bytes", NULL, 0, "%.0f"},
    {"kernel", "kernel"},
    {0},
};

typedef struct matmul_plan {
    const matmul_options *options;
    type_list types;
} matmul_plan;

static gpuhal_status measure(session *s, table *t, double ceiling, const gpuhal_weight_desc *desc,
                             uint64_t tokens, bool precise) {
    uint64_t size;
    CLI_TRY(session_reset(s));
    CLI_TRY(gpuhal_type_tensor_size(desc->type, desc->shape[0], desc->shape[1], &size));
    uint64_t copies = session_copies(s, size);
    gpuhal_weight **weights = session_allocate(s, copies, sizeof *weights);
    if (!weights)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    product p;
    CLI_TRY(random_weights(s, desc, copies, weights));
    CLI_TRY(product_prepare(s, weights[0], tokens, precise, &p));
    /* They share one output, so each depends on the one before, as in a model. */
    for (uint64_t i = 0; i < copies; i++) {
        p.desc.weight = weights[i];
        CLI_TRY(gpuhal_op_matmul(gpuhal_command_list_recorder(s->list), &p.desc));
    }

    char kernel[256];
    double seconds;
    double error;
    CLI_TRY(gpuhal_op_explain(s->device, GPUHAL_OP_MATMUL, &p.desc, kernel, sizeof kernel));
    CLI_TRY(session_time(s, &seconds));
    CLI_TRY(product_check(s, &p, &error));
    seconds /= (double)copies;
    double peer;
    CLI_TRY(ggml_product_time(s, desc, tokens, copies, &peer));
    double rate = (double)size / seconds;
    double operations = 2.0 * (double)desc->shape[0] * (double)desc->shape[1] * (double)tokens;
    table_row(t, (table_cell[]){{.text = gpuhal_type_get_info(desc->type)->name},
                                {(double)desc->shape[1]},
                                {(double)desc->shape[0]},
                                {(double)tokens},
                                {seconds * 1e6},
                                {rate / 1e9},
                                {100 * rate / ceiling},
                                {operations / seconds / 1e12},
                                {peer * 1e6},
                                {peer / seconds},
                                {error},
                                {(double)(size * copies)},
                                {.text = kernel}});
    return GPUHAL_OK;
}

/* A list of one value stands for every index. */
static uint64_t value_at(const cli_list *list, uint32_t index) {
    return list->values[list->count > 1 ? index : 0];
}

static gpuhal_status measure_all(session *s, table *t, double ceiling, const void *user) {
    const matmul_plan *plan = user;
    const matmul_options *o = plan->options;
    CLI_TRY(ggml_product_start(o->ggml, s->device));
    uint32_t shapes = o->rows.count > 1 ? o->rows.count : o->columns.count;
    for (size_t type = 0; type < plan->types.count; type++)
        for (uint32_t shape = 0; shape < shapes; shape++) {
            const gpuhal_weight_desc *desc =
                GPUHAL_DESC(gpuhal_weight_desc, .type = plan->types.items[type], .rank = 2,
                            .shape = {value_at(&o->columns, shape), value_at(&o->rows, shape)},
                            .layout = (gpuhal_layout)o->layout);
            for (uint32_t i = 0; i < o->tokens.count; i++)
                CLI_TRY(measure(s, t, ceiling, desc, o->tokens.values[i], o->precise));
        }
    return GPUHAL_OK;
}

static int run(const matmul_options *o) {
    matmul_plan plan = {o, types_parse(o->usage, o->type_names)};
    bench_require_counts(o->usage, "--rows", &o->rows);
    bench_require_counts(o->usage, "--columns", &o->columns);
    bench_require_counts(o->usage, "--tokens", &o->tokens);
    if (o->rows.count > 1 && o->columns.count > 1 && o->rows.count != o->columns.count)
        cli_usage_error(o->usage, "--rows and --columns pair up, so they need equal lengths");
    return bench_run(&o->session, table_columns, measure_all, &plan);
}

/* The two subcommands differ in their defaults, and in `own`, which may end early. */
static void parse(matmul_options *o, const cli_option own[3], int argc, char **argv) {
    o->session = (session_options)SESSION_DEFAULTS;
    o->rows = (cli_list){1, {14336}};
    o->columns = (cli_list){1, {4096}};
    const cli_option options[] = {
        {"--type", "TYPES", "weight types with commas, or all", .text = &o->type_names},
        {"--rows", "N", "default: 14336", .numbers = &o->rows},
        {"--columns", "N", "paired with --rows; default: 4096", .numbers = &o->columns},
        {"--precise", NULL, "keep the activations in f32", .flag = &o->precise},
        {"--layout", "file|optimal", "whether weights may be repacked", .choice = &o->layout},
        {"--ggml", "FILE", "a libggml to compare with, on its own backend", .text = &o->ggml},
        SESSION_ROTATE_OPTION(o->session),
        SESSION_OPTIONS(o->session),
        own[0],
        own[1],
        own[2],
        {0},
    };
    cli_parse(o->usage, options, argc, argv);
}

int bench_matvec(int argc, char **argv) {
    const char *model = NULL;
    matmul_options o = {"gpuhal-bench matvec", .type_names = "Q4_K,Q6_K", .tokens = {1, {1}}};
    parse(&o,
          (cli_option[3]){
              {"--model", "FILE", "use this GGUF file's matrices instead", .text = &model},
              CLI_MAPPING_OPTIONS(&o.mapping)},
          argc, argv);
    if (model)
        return bench_model(
            &o.session,
            GPUHAL_DESC(gpuhal_load_desc, .path = model, .layout = (gpuhal_layout)o.layout,
                        .flags = cli_mapping_flags(o.usage, o.mapping) | GPUHAL_LOAD_NO_SCALES),
            o.precise);
    return run(&o);
}

int bench_matmul(int argc, char **argv) {
    matmul_options o = {"gpuhal-bench matmul", .type_names = "Q4_K", .tokens = {2, {8, 512}}};
    parse(&o, (cli_option[3]){{"--tokens", "N", "default: 8,512", .numbers = &o.tokens}}, argc,
          argv);
    return run(&o);
}
