#include "conformance/op_device.h"

#include <string.h>

static bool is_emulated(const fixture *f) {
    return strstr(f->info->name, "Emulated") || strstr(f->info->name, "fake");
}

void require_speed(const fixture *f) {
    if (f->mock)
        skip_because("the CPU runs the same kernels on long rows");
    if (is_emulated(f))
        skip_because("long rows are too slow for an emulated GPU");
}

void require_gpu(const fixture *f) {
    if (f->info->dialect == GPUHAL_DIALECT_HOST || f->info->kind == GPUHAL_DEVICE_SOFTWARE)
        skip_because("model-sized shapes run on GPUs alone");
    if (is_emulated(f))
        skip_because("model-sized shapes are too slow for an emulated GPU");
}

typedef struct fake {
    fixture *fixture;
    fixture original;
} fake;

static void restore_fixture(void *object) {
    fake *s = object;
    fixture *f = s->fixture;
    gpuhal_device_release(f->device);
    f->queue = s->original.queue;
    f->device = s->original.device;
}

void use_small_bindings(fixture *f, uint64_t size) {
    if (!f->mock)
        skip_because("only the mock's binding limit can be lowered");
    fake *s = fixture_allocate(f, sizeof *s);
    *s = (fake){f, *f};
    gpuhal_context *context;
    assert_ok(gpuhal_context_create(
        GPUHAL_DESC(gpuhal_context_desc, .flags = GPUHAL_CONTEXT_NO_BUILTIN_BACKENDS), &context));
    const gpuhal_mock_device_desc *limits =
        GPUHAL_DESC(gpuhal_mock_device_desc, .max_binding_size = size);
    assert_ok(
        gpuhal_mock_register(context, GPUHAL_DESC(gpuhal_mock_desc, .devices = limits), NULL));
    gpuhal_device *device;
    assert_ok(gpuhal_device_open(context, "mock:0", &device));
    gpuhal_context_release(context);
    f->device = device;
    fixture_defer(f, restore_fixture, s);
    f->queue = fixture_queue(f);
}
