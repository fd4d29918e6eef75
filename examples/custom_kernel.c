/* Mixes a kernel of our own with one of the library's ops in a command list. The op picks the best
 * score and the kernel lowers it, as a repetition penalty does; the list is then replayed.
 *     example-custom-kernel [DEVICE] */
#include "check.h"

enum { SCORES = 4, PICKS = 6 };

typedef struct scalars {
    uint32_t count;
    float penalty;
} scalars;

/* On the CPU a kernel is a function, called once for each workgroup. */
static void penalise_on_host(const gpuhal_host_call *call) {
    float *scores = call->bindings[0];
    const int32_t *picked = call->bindings[1];
    const scalars *s = call->scalars;
    for (uint32_t i = call->begin[0]; i < call->end[0]; i++)
        if (i == (uint32_t)*picked)
            scores[i] -= s->penalty;
}

static const char penalise_in_cuda[] =
    "struct scalars { unsigned count; float penalty; };\n"
    "extern \"C\" __global__ void penalise(float *scores, const int *picked, scalars s) {\n"
    "    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;\n"
    "    if (i < s.count && i == (unsigned)*picked)\n"
    "        scores[i] -= s.penalty;\n"
    "}\n";

static const char penalise_in_opencl[] =
    "struct scalars { uint count; float penalty; };\n"
    "kernel void penalise(global float *scores, global const uint *picked, struct scalars s) {\n"
    "    uint i = get_global_id(0);\n"
    "    if (i < s.count && i == *picked)\n"
    "        scores[i] -= s.penalty;\n"
    "}\n";
#ifdef WITH_SPIRV
static const uint32_t penalise_in_spirv[] = /* penalise.comp, from glslc -mfmt=c */
#include "penalise.inc"
    ;
#endif

static const char penalise_in_wgsl[] =
    "struct Scalars { count: u32, penalty: f32 }\n"
    "var<push_constant> s: Scalars;\n"
    "@group(0) @binding(0) var<storage, read_write> scores: array<f32>;\n"
    "@group(0) @binding(1) var<storage, read> picked: u32;\n"
    "@compute @workgroup_size(LOCAL_SIZE_X)\n"
    "fn penalise(@builtin(global_invocation_id) id: vec3u) {\n"
    "    if (id.x < s.count && id.x == picked) { scores[id.x] -= s.penalty; }\n"
    "}\n";

static const char penalise_in_metal[] =
    "#include <metal_stdlib>\n"
    "struct scalars { uint count; float penalty; };\n"
    "kernel void penalise(device float *scores, const device uint *picked, constant scalars &s,\n"
    "                     uint i [[thread_position_in_grid]]) {\n"
    "    if (i < s.count && i == *picked)\n"
    "        scores[i] -= s.penalty;\n"
    "}\n";

static gpuhal_kernel *create_kernel(gpuhal_device *device) {
    gpuhal_kernel_desc *desc = GPUHAL_DESC(gpuhal_kernel_desc, .entry = "penalise",
                                           .binding_count = 2, .scalar_size = sizeof(scalars));
    gpuhal_dialect dialect = gpuhal_device_get_info(device)->dialect;
    if (dialect == GPUHAL_DIALECT_CUDA || dialect == GPUHAL_DIALECT_HIP) {
        desc->language = GPUHAL_LANGUAGE_CUDA_C;
        desc->code = penalise_in_cuda;
    } else if (dialect == GPUHAL_DIALECT_OPENCL) {
        desc->language = GPUHAL_LANGUAGE_OPENCL_C;
        desc->code = penalise_in_opencl;
#ifdef WITH_SPIRV
    } else if (dialect == GPUHAL_DIALECT_VULKAN) {
        desc->language = GPUHAL_LANGUAGE_SPIRV;
        desc->code = penalise_in_spirv;
        desc->code_size = sizeof penalise_in_spirv;
#endif
    } else if (dialect == GPUHAL_DIALECT_WEBGPU) {
        desc->language = GPUHAL_LANGUAGE_WGSL;
        desc->code = penalise_in_wgsl;
    } else if (dialect == GPUHAL_DIALECT_METAL) {
        desc->language = GPUHAL_LANGUAGE_METAL;
        desc->code = penalise_in_metal;
    } else if (dialect == GPUHAL_DIALECT_HOST) {
        desc->language = GPUHAL_LANGUAGE_HOST;
        desc->function = penalise_on_host;
    } else {
        fputs("this example has no kernel in the device's language\n", stderr);
        _Exit(1);
    }
    gpuhal_kernel *kernel;
    check(gpuhal_kernel_create(device, desc, &kernel));
    return kernel;
}

static gpuhal_command_list *record(gpuhal_device *device, gpuhal_buffer *scores,
                                   gpuhal_buffer *picked) {
    gpuhal_command_list *list;
    check(gpuhal_command_list_create(device, &list));
    gpuhal_queue *recorder = gpuhal_command_list_recorder(list);
    check(gpuhal_op_argmax(recorder,
                           GPUHAL_DESC(gpuhal_argmax_desc,
                                       .input = gpuhal_view_1d(scores, 0, GPUHAL_TYPE_F32, SCORES),
                                       .ids = gpuhal_view_1d(picked, 0, GPUHAL_TYPE_I32, 1))));

    gpuhal_kernel *kernel = create_kernel(device);
    gpuhal_binding bindings[] = {{scores}, {picked, .access = GPUHAL_ACCESS_READ}};
    scalars values = {.count = SCORES, .penalty = 5};
    check(gpuhal_queue_dispatch(recorder, GPUHAL_DESC(gpuhal_dispatch_desc, .kernel = kernel,
                                                      .global_size = {SCORES}, .bindings = bindings,
                                                      .binding_count = 2, .scalars = &values,
                                                      .scalar_size = sizeof values)));
    gpuhal_kernel_release(kernel); /* the list keeps it */
    check(gpuhal_command_list_seal(list));
    return list;
}

static void pick_and_print(gpuhal_device *device) {
    const float start[SCORES] = {1.5f, 7, 3, 11};
    gpuhal_queue *queue;
    gpuhal_buffer *scores, *picked;
    check(gpuhal_queue_create(device, NULL, &queue));
    check(gpuhal_buffer_create(device, GPUHAL_DESC(gpuhal_buffer_desc, .size = sizeof start),
                               &scores));
    check(gpuhal_buffer_create(device, GPUHAL_DESC(gpuhal_buffer_desc, .size = sizeof(int32_t)),
                               &picked));
    gpuhal_command_list *list = record(device, scores, picked);

    int32_t picks[PICKS];
    check(gpuhal_queue_write(queue, scores, 0, start, sizeof start));
    for (int i = 0; i < PICKS; i++) {
        check(gpuhal_queue_submit(queue, list));
        check(gpuhal_queue_read(queue, &picks[i], picked, 0, sizeof *picks));
    }
    check(gpuhal_queue_finish(queue)); /* the only wait */
    for (int i = 0; i < PICKS; i++)
        printf("%d\n", picks[i]);

    gpuhal_command_list_release(list);
    gpuhal_buffer_release(scores);
    gpuhal_buffer_release(picked);
    gpuhal_queue_release(queue);
}

int main(int argc, char **argv) {
    gpuhal_context *context;
    gpuhal_device *device;
    check(gpuhal_context_create(NULL, &context));
    check(gpuhal_device_open(context, argc > 1 ? argv[1] : NULL, &device));
    pick_and_print(device);
    gpuhal_device_release(device);
    gpuhal_context_release(context);
}
