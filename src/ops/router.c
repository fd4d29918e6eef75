/* The ops' entry points: each finds the device's dialect and runs the op under the queue's lock. */
#include "core/handles.h"
#include "ops/dialect.h"
#include "platform/descriptor.h"
#include "platform/float_mode.h"
#include "platform/numbers.h"

static const ghal_dialect *dialect_of(const gpuhal_device *device) {
    switch (device->info.dialect) {
    case GPUHAL_DIALECT_HOST:
        return &ghal_host_dialect;
#ifdef GHAL_WITH_VULKAN
    case GPUHAL_DIALECT_VULKAN:
        return &ghal_vulkan_dialect;
#endif
#ifdef GHAL_WITH_METAL
    case GPUHAL_DIALECT_METAL:
        return &ghal_metal_dialect;
#endif
#ifdef GHAL_WITH_CUDA
    case GPUHAL_DIALECT_CUDA:
        return &ghal_cuda_dialect;
#endif
#ifdef GHAL_WITH_HIP
    case GPUHAL_DIALECT_HIP:
        return ghal_hip_dialect_for(&device->info);
#endif
#ifdef GHAL_WITH_LEVEL_ZERO
    case GPUHAL_DIALECT_LEVEL_ZERO:
        return &ghal_level_zero_dialect;
#endif
#ifdef GHAL_WITH_OPENCL
    case GPUHAL_DIALECT_OPENCL:
        return &ghal_opencl_dialect;
#endif
#ifdef GHAL_WITH_WEBGPU
    case GPUHAL_DIALECT_WEBGPU:
        return &ghal_webgpu_dialect;
#endif
    default:
        return NULL;
    }
}

#define DEFINE_READER(NAME, name)                                                   \
    static gpuhal_status read_##name(const ghal_op *op, const void *desc) {         \
        gpuhal_##name##_desc copy;                                                  \
        GHAL_TRY(ghal_read_descriptor(&copy, sizeof copy, desc, "the descriptor")); \
        return ghal_op_##name(op, &copy);                                           \
    }
GHAL_OPS(DEFINE_READER)

#define OP_ENTRY(NAME, name) [GPUHAL_OP_##NAME] = {#name, read_##name},
static const struct {
    const char *name;
    gpuhal_status (*run)(const ghal_op *op, const void *desc);
} ops[] = {GHAL_OPS(OP_ENTRY)};

static gpuhal_status route(ghal_op op, gpuhal_op which, const void *desc) {
    op.info = &op.device->info;
    op.dialect = dialect_of(op.device);
    op.tuned = !op.device->context->portable_kernels_only;
    GHAL_REQUIRE(desc, "%s: desc is NULL", ops[which].name);
    GHAL_TRY(ghal_device_check(op.device));
    if (!op.dialect)
        return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED, "%s: this build has no kernels in %s's dialect",
                         ops[which].name, op.info->id);
    GHAL_DEFAULT_FLOAT_MODE();
    gpuhal_status status = ops[which].run(&op, desc);
    return status == GPUHAL_OK ? status
                               : GHAL_FAIL(status, "%s: %s", ops[which].name, gpuhal_last_error());
}

static gpuhal_status enqueue(gpuhal_queue *queue, gpuhal_op which, const void *desc) {
    GHAL_REQUIRE(queue, "%s: queue is NULL", ops[which].name);
    GHAL_TRY(ghal_context_check(queue->context));
    pthread_mutex_lock(&queue->op_lock);
    size_t recorded = queue->list ? queue->list->count : 0;
    queue->op = ops[which].name;
    gpuhal_status status = route((ghal_op){.device = queue->device, .queue = queue}, which, desc);
    queue->op = NULL;
    if (status != GPUHAL_OK && queue->list)
        ghal_list_truncate(queue->list, recorded);
    pthread_mutex_unlock(&queue->op_lock);
    return status;
}

#define DEFINE_ENTRY(NAME, name)                                                            \
    gpuhal_status gpuhal_op_##name(gpuhal_queue *queue, const gpuhal_##name##_desc *desc) { \
        return enqueue(queue, GPUHAL_OP_##NAME, desc);                                      \
    }
GHAL_OPS(DEFINE_ENTRY)

gpuhal_status gpuhal_op_explain(gpuhal_device *device, gpuhal_op op, const void *desc, char *text,
                                size_t size) {
    GHAL_REQUIRE_GIVEN(device);
    GHAL_REQUIRE(text && size, "%s: there is no room for the text", __func__);
    *text = '\0';
    GHAL_REQUIRE((size_t)op < GHAL_COUNT(ops), "op %u is unknown", (unsigned)op);
    return route((ghal_op){.device = device, .text = text, .text_size = size}, op, desc);
}

bool gpuhal_op_is_supported(const gpuhal_device *device, gpuhal_op op, gpuhal_type type) {
    const gpuhal_type_info *info = gpuhal_type_get_info(type);
    if (!device || !info || !dialect_of(device) || (size_t)op >= GHAL_COUNT(ops))
        return false;
    if (op == GPUHAL_OP_MATMUL || op == GPUHAL_OP_EMBED || op == GPUHAL_OP_CONVERT)
        return info->has_decoder;
    bool on_cache = op == GPUHAL_OP_KV_STORE || op == GPUHAL_OP_ATTENTION;
    return type == (on_cache ? GPUHAL_TYPE_F16 : GPUHAL_TYPE_F32);
}
