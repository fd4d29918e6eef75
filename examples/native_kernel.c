/* A kernel in a device's own language, for what a portable one cannot say. It scales a vector.
 *     example-native-kernel [DEVICE] */
#include "check.h"

typedef struct scalars {
    uint32_t count;
    float factor;
} scalars;

/* On the CPU a kernel is a function, called once for each workgroup. */
static void scale_on_host(const gpuhal_host_call *call) {
    float *values = call->bindings[0];
    for (uint32_t i = call->begin[0]; i < call->end[0]; i++)
        values[i] *= ((const scalars *)call->scalars)->factor;
}

static const char scale_in_cuda[] =
    "struct scalars { unsigned count; float factor; };\n"
    "extern \"C\" __global__ void scale(float *values, scalars s) {\n"
    "    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;\n"
    "    if (i < s.count) values[i] *= s.factor;\n"
    "}\n";

static const char scale_in_opencl[] =
    "struct scalars { uint count; float factor; };\n"
    "kernel void scale(global float *values, struct scalars s) {\n"
    "    if (get_global_id(0) < s.count) values[get_global_id(0)] *= s.factor;\n"
    "}\n";

static gpuhal_status create_kernel(gpuhal_device *device, gpuhal_kernel **kernel) {
    gpuhal_kernel_desc *desc = GPUHAL_DESC(gpuhal_kernel_desc, .entry = "scale", .binding_count = 1,
                                           .scalar_size = sizeof(scalars));
    gpuhal_dialect dialect = gpuhal_device_get_info(device)->dialect;
    if (dialect == GPUHAL_DIALECT_HOST) {
        desc->function = scale_on_host;
    } else if (dialect == GPUHAL_DIALECT_CUDA || dialect == GPUHAL_DIALECT_HIP) {
        desc->language = GPUHAL_LANGUAGE_CUDA_C;
        desc->code = scale_in_cuda;
    } else if (dialect == GPUHAL_DIALECT_OPENCL) {
        desc->language = GPUHAL_LANGUAGE_OPENCL_C;
        desc->code = scale_in_opencl;
    } else {
        return gpuhal_fail(GPUHAL_ERROR_UNSUPPORTED, "there is no kernel in the device's language");
    }
    return gpuhal_kernel_create(device, desc, kernel);
}

int main(int argc, char **argv) {
    enum { COUNT = 4 };
    float values[COUNT] = {1, 2, 3, 4};
    static gpuhal_context *context; /* these last until exit */
    static gpuhal_device *device;
    static gpuhal_queue *queue;
    static gpuhal_buffer *buffer;
    static gpuhal_kernel *kernel;
    check(gpuhal_context_create(NULL, &context));
    check(gpuhal_device_open(context, argc > 1 ? argv[1] : NULL, &device));
    check(gpuhal_queue_create(device, NULL, &queue));
    check(gpuhal_buffer_create(device, GPUHAL_DESC(gpuhal_buffer_desc, .size = sizeof values),
                               &buffer));
    check(create_kernel(device, &kernel));

    check(gpuhal_queue_write(queue, buffer, 0, values, sizeof values));
    check(gpuhal_queue_dispatch(
        queue, GPUHAL_DESC(gpuhal_dispatch_desc, .kernel = kernel, .global_size = {COUNT},
                           .binding_count = 1, .bindings = &(gpuhal_binding){buffer},
                           .scalar_size = sizeof(scalars), .scalars = &(scalars){COUNT, 2.5f})));
    check(gpuhal_queue_read(queue, values, buffer, 0, sizeof values));
    check(gpuhal_queue_finish(queue));
    for (int i = 0; i < COUNT; i++)
        printf("%g\n", values[i]);
}
