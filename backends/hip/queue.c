#include "backends/hip/objects.h"

#include "backends/common/cuda_hip/queue.h"
#include "platform/error.h"

static gpuhal_status launch(const cuda_hip_queue *queue, const gpuhal_command *command) {
    GHAL_TRY(ghal_hip_check_shared_size(command));
    const cuda_hip_kernel *kernel = command->kernel;
    const uint32_t *groups = command->group_count;
    const uint32_t *threads = kernel->local_size;
    cuda_hip_arguments arguments;
    return HIP_CALL(queue->device->driver, hipModuleLaunchKernel, kernel->function, groups[0],
                    groups[1], groups[2], threads[0], threads[1], threads[2], command->shared_size,
                    queue->stream, ghal_hip_arguments(&arguments, command), NULL);
}
