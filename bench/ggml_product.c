#include "ggml_product.h"

#include "data.h"
#include "ggml.h"
#include "random_weights.h"

#include <math.h>
#include <string.h>

enum { NODE_BYTES = 2048, WARM_UPS = 3, RUNS_AT_ONCE = 4 };

typedef struct init_params {
    size_t size;
    void *memory;
    bool no_alloc;
} init_params;

/* clang-format off */
#define FUNCTIONS(X) \
    X(void, backend_load_all_from_path, const char *) \
    X(void *, backend_init_by_type, int, const char *) \
    X(void *, backend_get_device, void *) \
    X(void *, backend_dev_backend_reg, void *) \
    X(void *, backend_reg_get_proc_address, void *, const char *) \
    X(void *, init, init_params) \
    X(void, free, void *) \
    X(void *, new_tensor_2d, void *, int, int64_t, int64_t) \
    X(void *, mul_mat, void *, void *, void *) \
    X(void *, new_graph_custom, void *, size_t, bool) \
    X(void, build_forward_expand, void *, void *) \
    X(bool, backend_supports_op, void *, void *) \
    X(void *, backend_alloc_ctx_tensors, void *, void *) \
    X(void, backend_buffer_free, void *) \
    X(void, backend_tensor_set, void *, const void *, size_t, size_t) \
    X(int, backend_graph_compute_async, void *, void *) \
    X(void, backend_synchronize, void *)
/* clang-format on */

static struct {
#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__); // NOLINT(*-parentheses)
    FUNCTIONS(DECLARE)
} ggml;
static void *library, *backend;

/* Its CPU backend would take four, whatever the machine has. */
static void set_threads(uint32_t count) {
    void (*set)(void *, int);
    *(void **)&set = ggml.backend_reg_get_proc_address(
        ggml.backend_dev_backend_reg(ggml.backend_get_device(backend)),
        "ggml_backend_set_n_threads");
    if (set)
        set(backend, (int)count);
}

gpuhal_status ggml_product_start(const char *path, gpuhal_device *device) {
    if (!path || backend)
        return GPUHAL_OK;
    CLI_TRY(ggml_library_open(path, &library));
#define FIND(result, name, ...)                                 \
    if (!ggml_library_find(library, "ggml_" #name, &ggml.name)) \
        return gpuhal_fail(GPUHAL_ERROR_NOT_FOUND, "%s has no ggml_" #name, path);
    FUNCTIONS(FIND)
    char folder[4096];
    const char *slash = strrchr(path, '/');
    snprintf(folder, sizeof folder, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
    ggml.backend_load_all_from_path(folder);
    backend =
        ggml.backend_init_by_type(gpuhal_device_get_info(device)->kind != GPUHAL_DEVICE_CPU, NULL);
    if (!backend)
        return gpuhal_fail(GPUHAL_ERROR_NOT_FOUND, "%s has no backend for the device", path);
    set_threads(gpuhal_context_thread_count(gpuhal_device_context(device)));
    return GPUHAL_OK;
}

static gpuhal_status time_graph(session *s, void *graph, double *seconds) {
    double *samples = session_allocate(s, WARM_UPS + s->options.repeats, sizeof *samples);
    if (!samples)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    for (uint32_t i = 0; i < WARM_UPS + s->options.repeats; i++) {
        const double start = cli_now();
        for (int run = 0; run < RUNS_AT_ONCE; run++)
            if (ggml.backend_graph_compute_async(backend, graph))
                return gpuhal_fail(GPUHAL_ERROR_BACKEND, "ggml's product failed");
        ggml.backend_synchronize(backend);
        samples[i] = (cli_now() - start) / RUNS_AT_ONCE;
    }
    *seconds = cli_median(samples + WARM_UPS, s->options.repeats);
    return GPUHAL_OK;
}

static gpuhal_status time_products(session *s, void *context, const gpuhal_weight_desc *desc,
                                   uint64_t tokens, uint64_t copies, double *seconds) {
    const int64_t columns = (int64_t)desc->shape[0];
    uint64_t size;
    uint8_t *bytes;
    CLI_TRY(random_matrix(s, desc, &bytes, &size));
    const float *values = session_random_floats(s, desc->shape[0] * tokens);
    void **matrices = session_allocate(s, copies, sizeof *matrices);
    if (!values || !matrices)
        return GPUHAL_ERROR_OUT_OF_HOST_MEMORY;
    void *graph = ggml.new_graph_custom(context, copies + 1, false);
    void *input = ggml.new_tensor_2d(context, GPUHAL_TYPE_F32, columns, (int64_t)tokens);
    for (uint64_t i = 0; i < copies; i++) {
        matrices[i] =
            ggml.new_tensor_2d(context, (int)desc->type, columns, (int64_t)desc->shape[1]);
        void *product = ggml.mul_mat(context, matrices[i], input);
        if (!ggml.backend_supports_op(backend, product))
            return GPUHAL_OK;
        ggml.build_forward_expand(graph, product);
    }
    void *buffer = ggml.backend_alloc_ctx_tensors(context, backend);
    if (!buffer)
        return gpuhal_fail(GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY, "ggml has no room for its products");
    ggml.backend_tensor_set(input, values, 0, desc->shape[0] * tokens * sizeof *values);
    for (uint64_t i = 0; i < copies; i++)
        ggml.backend_tensor_set(matrices[i], bytes, 0, size);
    const gpuhal_status status = time_graph(s, graph, seconds);
    ggml.backend_buffer_free(buffer);
    *seconds /= (double)copies;
    return status;
}

/* It aborts on a type that it lacks. */
static bool has_type(gpuhal_type type) {
    return type == GPUHAL_TYPE_F32 || type == GPUHAL_TYPE_F16 || type == GPUHAL_TYPE_BF16 ||
           ggml_library_decoder(library, type);
}

gpuhal_status ggml_product_time(session *s, const gpuhal_weight_desc *desc, uint64_t tokens,
                                uint64_t copies, double *seconds) {
    *seconds = NAN;
    if (!backend || !has_type(desc->type))
        return GPUHAL_OK;
    void *context = ggml.init((init_params){(copies + 4) * NODE_BYTES, NULL, true});
    const gpuhal_status status = time_products(s, context, desc, tokens, copies, seconds);
    ggml.free(context);
    return status;
}
