/* HIP's graph nodes. */
#include "backends/hip/objects.h"

#include "backends/common/cuda_hip/graph.h"
#include "platform/ranges.h"

#define ADD_NODE(builder, function, node, ...)                            \
    HIP_CALL((builder)->device->driver, function, node, (builder)->graph, \
             (builder)->last ? &(builder)->last : NULL, (builder)->last != NULL, __VA_ARGS__)

static dim3 dim3_of(const uint32_t size[3]) {
    return (dim3){size[0], size[1], size[2]};
}

static gpuhal_status add_kernel(const graph_builder *builder, const gpuhal_command *command,
                                hipGraphNode_t *node) {
    GHAL_TRY(ghal_hip_check_shared_size(command));
    const cuda_hip_kernel *kernel = command->kernel;
    cuda_hip_arguments arguments;
    hipKernelNodeParams params = {.func = kernel->function,
                                  .gridDim = dim3_of(command->group_count),
                                  .blockDim = dim3_of(kernel->local_size),
                                  .sharedMemBytes = command->shared_size,
                                  .kernelParams = ghal_hip_arguments(&arguments, command)};
    return ADD_NODE(builder, hipGraphAddKernelNode, node, &params);
}

static gpuhal_status add_fill(const graph_builder *builder, const gpuhal_command *command,
                              hipGraphNode_t *node) {
    fill_parameters params = parameters_of_fill(command);
    return ADD_NODE(builder, hipGraphAddMemsetNode, node, &params);
}

static gpuhal_status add_copy(const graph_builder *builder, const gpuhal_command *command,
                              hipGraphNode_t *node) {
    const gpuhal_range *ranges = command->ranges;
    ghal_transfer_ends ends = ghal_ends_of(command, cuda_hip_address_of(ranges),
                                           cuda_hip_address_of(&ranges[command->range_count - 1]));
    hipMemcpyKind kind = command->kind == GPUHAL_COMMAND_WRITE  ? hipMemcpyHostToDevice
                         : command->kind == GPUHAL_COMMAND_READ ? hipMemcpyDeviceToHost
                                                                : hipMemcpyDeviceToDevice;
    return ADD_NODE(builder, hipGraphAddMemcpyNode1D, node, ends.target, ends.source,
                    (size_t)ranges->size, kind);
}
