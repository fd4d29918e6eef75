/* The ops' entry points: each finds the device's dialect and runs the op under the queue's lock. */
#include "core/builtins.h"
#include "core/handles.h"
#include "ops/dialect.h"
#include "platform/descriptor.h"
#include "platform/float_mode.h"
#include "platform/numbers.h"

static const ghal_dialect *dialect_of(const gpuhal_device *device) {
    return ghal_builtin_for(device->info.dialect)->kernels;
}

#define OP_ENTRY(NAME, name) &ghal_##name##_op,
static const ghal_op_type *const ops[] = {GHAL_OPS(OP_ENTRY) GHAL_FUSED_OPS(OP_ENTRY)};
enum { PUBLIC_OPS = sizeof((const ghal_op_type *[]){GHAL_OPS(OP_ENTRY)}) / sizeof *ops };

const ghal_op_type *ghal_op_type_of(gpuhal_op op) {
    return ops[op];
}

gpuhal_status ghal_op_check_temporaries(const gpuhal_queue *queue, const ghal_op_type *type,
                                        const void *desc) {
    for (const ghal_operand *operand = type->operands; operand->name; operand++) {
        const gpuhal_view *view = (const void *)((const char *)desc + operand->offset);
        GHAL_REQUIRE(operand->use == GHAL_USE_WEIGHT || !view->buffer ||
                         !view->buffer->temporary_of || view->buffer->temporary_of == queue,
                     "%s is a temporary, used outside its graph", operand->name);
    }
    return GPUHAL_OK;
}

static gpuhal_status run(const ghal_op *op, const ghal_op_type *type, const void *desc) {
#define DESC_MEMBER(NAME, name) gpuhal_##name##_desc name;
    union {
        GHAL_OPS(DESC_MEMBER)
        GHAL_FUSED_OPS(DESC_MEMBER)
    } copy;
    GHAL_TRY(ghal_read_descriptor(&copy, type->desc_size, desc, "the descriptor"));
    if (op->queue)
        GHAL_TRY(ghal_op_check_temporaries(op->queue, type, &copy));
    return type->run(op, &copy);
}

static gpuhal_status route(ghal_op op, gpuhal_op which, const void *desc) {
    op.info = &op.device->info;
    op.dialect = dialect_of(op.device);
    op.tuned = !op.device->portable_kernels_only;
    GHAL_REQUIRE(desc, "%s: desc is NULL", ops[which]->name);
    GHAL_TRY(ghal_device_check(op.device));
    if (!op.dialect)
        return GHAL_FAIL(GPUHAL_ERROR_UNSUPPORTED, "%s: this build has no kernels in %s's dialect",
                         ops[which]->name, op.info->id);
    GHAL_DEFAULT_FLOAT_MODE();
    gpuhal_status status = run(&op, ops[which], desc);
    return status == GPUHAL_OK ? status
                               : GHAL_FAIL(status, "%s: %s", ops[which]->name, gpuhal_last_error());
}

gpuhal_status ghal_op_enqueue(gpuhal_queue *queue, gpuhal_op which, const void *desc) {
    GHAL_REQUIRE(queue, "%s: queue is NULL", ops[which]->name);
    GHAL_TRY(ghal_context_check(queue->context));
    if (queue->capture)
        return queue->capture->op(queue->capture, which, desc);
    pthread_mutex_lock(&queue->op_lock);
    size_t recorded = queue->list ? queue->list->count : 0;
    queue->op = ops[which]->name;
    gpuhal_status status = route((ghal_op){.device = queue->device, .queue = queue}, which, desc);
    queue->op = NULL;
    atomic_store_explicit(&queue->op_cost, 0, memory_order_relaxed);
    if (status != GPUHAL_OK && queue->list)
        ghal_list_truncate(queue->list, recorded);
    pthread_mutex_unlock(&queue->op_lock);
    return status;
}

void ghal_op_set_cost(const ghal_op *op, uint64_t multiply_adds) {
    if (op->queue)
        atomic_store_explicit(&op->queue->op_cost, multiply_adds, memory_order_relaxed);
}

#define DEFINE_ENTRY(NAME, name)                                                            \
    gpuhal_status gpuhal_op_##name(gpuhal_queue *queue, const gpuhal_##name##_desc *desc) { \
        return ghal_op_enqueue(queue, GPUHAL_OP_##NAME, desc);                              \
    }
GHAL_OPS(DEFINE_ENTRY)

gpuhal_status gpuhal_op_explain(gpuhal_device *device, gpuhal_op op, const void *desc, char *text,
                                size_t size) {
    GHAL_REQUIRE_GIVEN(device);
    GHAL_REQUIRE(text && size, "%s: there is no room for the text", __func__);
    *text = '\0';
    GHAL_REQUIRE((size_t)op < PUBLIC_OPS, "op %u is unknown", (unsigned)op);
    return route((ghal_op){.device = device, .text = text, .text_size = size}, op, desc);
}

gpuhal_status ghal_op_measure(gpuhal_device *device, gpuhal_op op, const void *desc,
                              ghal_op_needs *needs) {
    *needs = (ghal_op_needs){0};
    return route((ghal_op){.device = device, .text = (char[1]){""}, .text_size = 1, .needs = needs},
                 op, desc);
}

bool gpuhal_op_is_supported(const gpuhal_device *device, gpuhal_op op, gpuhal_type type) {
    const gpuhal_type_info *info = gpuhal_type_get_info(type);
    return device && info && dialect_of(device) && (size_t)op < PUBLIC_OPS &&
           ops[op]->supports(info);
}

bool ghal_is_f32(const gpuhal_type_info *type) {
    return type->type == GPUHAL_TYPE_F32;
}

bool ghal_is_f16(const gpuhal_type_info *type) {
    return type->type == GPUHAL_TYPE_F16;
}

bool ghal_is_float(const gpuhal_type_info *type) {
    return ghal_is_f32(type) || ghal_is_f16(type) || type->type == GPUHAL_TYPE_BF16;
}

bool ghal_has_decoder(const gpuhal_type_info *type) {
    return type->has_decoder;
}
