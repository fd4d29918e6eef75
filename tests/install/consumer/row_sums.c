/* row_sums FILE TENSOR DEVICE: runs row_sums.h on a loaded matrix. */
#include "check.h"

#include "row_sums.kernel.h"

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

    const uint64_t rows = gpuhal_weight_get_info(weight)->shape[1], size = rows * sizeof(float);
    gpuhal_kernel *kernel;
    gpuhal_buffer *output;
    check(gpuhal_buffer_create(device, GPUHAL_DESC(gpuhal_buffer_desc, .size = size), &output));
    check(gpuhal_kernel_create_portable(device, &row_sums_kernel, &kernel));
    check(row_sums_dispatch(queue, kernel, rows,
                            &(row_sums_args){.source = weight, .sums = {.buffer = output}}));
    float *sums = malloc(size);
    check(gpuhal_queue_read(queue, sums, output, 0, size));
    check(gpuhal_queue_finish(queue));
    for (uint64_t row = 0; row < rows; row++)
        printf("%g\n", sums[row]);
    free(sums);
}
