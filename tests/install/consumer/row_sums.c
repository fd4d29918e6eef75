/* row_sums FILE TENSOR cpu: runs row_sums.h, through the host's prelude, on a loaded matrix. */
#include "check.h"

#include "kernels/dialects/host.h"
#include "kernels/dialects/signature.h"

#include "row_sums.h"

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    gpuhal_context *context;
    gpuhal_device *device;
    gpuhal_queue *queue;
    gpuhal_model *model;
    gpuhal_weight *weight;
    check(gpuhal_context_create(NULL, &context));
    check(gpuhal_device_open(context, argv[3], &device));
    check(gpuhal_queue_create(device, NULL, &queue));
    check(gpuhal_model_load(device, GPUHAL_DESC(gpuhal_load_desc, .path = argv[1]), &model));
    check(gpuhal_model_weight(model, argv[2], &weight));

    const gpuhal_weight_info *info = gpuhal_weight_get_info(weight);
    const gpuhal_type_info *type = gpuhal_type_get_info(info->type);
    const row_sums_args args = {.groups = (u32)info->shape[1],
                                .type = info->type,
                                .block_shift = (u32)__builtin_ctz(type->block_weights),
                                .block_bytes = type->block_bytes,
                                .row_bytes = (u32)info->row_size,
                                .columns = (u32)info->shape[0]};
    const uint64_t size = args.groups * sizeof(float);
    gpuhal_kernel *kernel;
    gpuhal_buffer *output;
    check(gpuhal_buffer_create(device, GPUHAL_DESC(gpuhal_buffer_desc, .size = size), &output));
    check(gpuhal_kernel_create(device,
                               GPUHAL_DESC(gpuhal_kernel_desc, .language = GPUHAL_LANGUAGE_HOST,
                                           .function = row_sums_entry, .binding_count = 2,
                                           .scalar_size = sizeof args, .local_size = {THREADS}),
                               &kernel));
    const gpuhal_binding bindings[] = {
        {info->segments[0].buffer, info->segments[0].offset, info->size, GPUHAL_ACCESS_READ},
        {output, 0, size, GPUHAL_ACCESS_WRITE}};
    check(gpuhal_queue_dispatch(queue, GPUHAL_DESC(gpuhal_dispatch_desc, .kernel = kernel,
                                                   .global_size = {args.groups * THREADS},
                                                   .binding_count = 2, .bindings = bindings,
                                                   .scalar_size = sizeof args, .scalars = &args)));
    float *sums = malloc(size);
    check(gpuhal_queue_read(queue, sums, output, 0, size));
    check(gpuhal_queue_finish(queue));
    for (u32 row = 0; row < args.groups; row++)
        printf("%g\n", sums[row]);
    free(sums);
}
