#include "model.h"

#include "ceiling.h"
#include "data.h"
#include "product.h"
#include "run.h"

#include <math.h>

typedef struct model_options {
    const gpuhal_load_desc *load;
    bool precise;
} model_options;

static const table_column table_columns[] = {
    {"step", "step", -6},
    {"tensors", "tensors", 7, "%.0f"},
    {"bytes", "bytes", 12, "%.0f"},
    {"seconds", "seconds", 9, "%.5f"},
    {"gb_per_second", "GB/s", 7, "%.1f"},
    {"percent_of_ceiling", "ceiling", 7, "%.0f%%"},
    {"error", "worst error", 11, "%.1e"},
    {0},
};

static bool is_matrix(const gpuhal_gguf_tensor *tensor) {
    const gpuhal_type_info *type = gpuhal_type_get_info(tensor->type);
    return type && type->has_decoder && tensor->rank >= 2 && tensor->shape[0] > 0 &&
           tensor->shape[1] > 0 && tensor->shape[2] > 0 && tensor->shape[3] == 1;
}

/* Of a stack of experts, the first is used. */
static gpuhal_status choose_expert(session *s, gpuhal_matmul_desc *desc) {
    const int32_t first = 0;
    gpuhal_buffer *ids;
    CLI_TRY(session_upload(s, &first, sizeof first, 1, &ids));
    desc->expert_ids = gpuhal_view_2d(ids, 0, GPUHAL_TYPE_I32, 1, 1);
    desc->input.rank = 3;
    desc->output.rank = 3;
    return GPUHAL_OK;
}

static gpuhal_status record_matvec(session *s, const gpuhal_weight *weight, bool precise,
                                   product *p) {
    CLI_TRY(product_prepare(s, weight, 1, precise, p));
    if (gpuhal_weight_get_info(weight)->shape[2] > 1)
        CLI_TRY(choose_expert(s, &p->desc));
    return gpuhal_op_matmul(gpuhal_command_list_recorder(s->list), &p->desc);
}

/* `products` has an entry for each tensor, with no weight where that is no matrix. */
static gpuhal_status report_matvecs(session *s, table *t, double ceiling, const gpuhal_gguf *file,
                                    const product *products) {
    double seconds;
    double count = 0;
    double bytes = 0;
    double worst = 0;
    CLI_TRY(session_time(s, &seconds));
    for (size_t i = 0; i < gpuhal_gguf_get_info(file)->tensor_count; i++) {
        if (!products[i].desc.weight)
            continue;
        double error = 0;
        gpuhal_status status = product_check(s, &products[i], &error);
        if (status != GPUHAL_OK)
            return gpuhal_fail(status, "%s: %s", gpuhal_gguf_tensor_at(file, i)->name.data,
                               gpuhal_last_error());
        const gpuhal_weight_info *info = gpuhal_weight_get_info(products[i].desc.weight);
        count++;
        bytes += (double)(info->row_size * info->shape[1]);
        worst = fmax(worst, error);
    }
    if (count == 0)
        return gpuhal_fail(GPUHAL_ERROR_NOT_FOUND, "the file has no matrix to multiply by");
    double rate = bytes / seconds;
    table_row(t, (table_cell[]){{.text = "matvec"},
                                {count},
                                {bytes},
                                {seconds},
                                {rate / 1e9},
                                {100 * rate / ceiling},
                                {worst}});
    return GPUHAL_OK;
}

static gpuhal_status measure_loaded(session *s, table *t, double ceiling, gpuhal_model *model,
                                    bool precise) {
    gpuhal_load_stats stats = {.struct_size = sizeof stats};
    CLI_TRY(gpuhal_model_get_stats(model, &stats));
    table_row(t, (table_cell[]){{.text = "load"},
                                {(double)stats.tensor_count},
                                {(double)stats.file_bytes},
                                {stats.seconds},
                                {(double)stats.file_bytes / stats.seconds / 1e9},
                                {NAN},
                                {NAN}});

    if (stats.weight_bytes < s->options.rotate)
        CLI_TRY(ceiling_evict_caches(s));
    const gpuhal_gguf *file = gpuhal_model_file(model);
    size_t count = gpuhal_gguf_get_info(file)->tensor_count;
    product *products = session_allocate(s, count, sizeof *products);
    if (!products)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    for (size_t i = 0; i < count; i++) {
        if (!is_matrix(gpuhal_gguf_tensor_at(file, i)))
            continue;
        gpuhal_weight *weight;
        CLI_TRY(gpuhal_model_weight_at(model, i, &weight));
        CLI_TRY(record_matvec(s, weight, precise, &products[i]));
    }
    return report_matvecs(s, t, ceiling, file, products);
}

static gpuhal_status measure_model(session *s, table *t, double ceiling, const void *user) {
    const model_options *o = user;
    gpuhal_model *model;
    CLI_TRY(gpuhal_model_load(s->device, o->load, &model));
    gpuhal_status status = measure_loaded(s, t, ceiling, model, o->precise);
    gpuhal_model_release(model);
    return status;
}

int bench_model(const session_options *options, const gpuhal_load_desc *load, bool precise) {
    return bench_run(options, table_columns, measure_model, &(model_options){load, precise});
}
