#include "backends/common/host/host.h"

#include "platform/numbers.h"
#include "platform/ranges.h"

#include <string.h>

enum { TRANSFER_PIECE = 512 << 10 };

typedef struct dispatch_job {
    gpuhal_host_function function;
    gpuhal_host_call call; /* the part that is the same for every workgroup */
    size_t shared_stride;
    uint32_t local_size[3];
    uint32_t group_count[3];
} dispatch_job;

static void run_workgroup(void *user, uint64_t index, uint32_t thread) {
    const dispatch_job *job = user;
    gpuhal_host_call call = job->call;
    uint64_t group[3] = {index, 0, 0};
    if (index >= job->group_count[0]) {
        uint64_t row = index / job->group_count[0];
        group[0] = index % job->group_count[0];
        group[1] = row % job->group_count[1];
        group[2] = row / job->group_count[1];
    }
    for (int axis = 0; axis < 3; axis++) {
        uint64_t begin = group[axis] * job->local_size[axis];
        call.begin[axis] = (uint32_t)begin;
        call.end[axis] = (uint32_t)ghal_min(begin + job->local_size[axis], call.global_size[axis]);
    }
    if (call.shared)
        call.shared = (unsigned char *)call.shared + thread * job->shared_stride;
    job->function(&call);
}

static void dispatch(gpuhal_context *context, const gpuhal_command *command,
                     const ghal_host_scratch *scratch) {
    const ghal_host_kernel *kernel = command->kernel;
    void *bindings[GPUHAL_MAX_BINDINGS];
    uint64_t sizes[GPUHAL_MAX_BINDINGS];
    for (uint32_t i = 0; i < command->range_count; i++) {
        bindings[i] = ghal_host_address(&command->ranges[i]);
        sizes[i] = command->ranges[i].size;
    }
    dispatch_job job = {.function = kernel->function,
                        .call = {.bindings = bindings,
                                 .binding_sizes = sizes,
                                 .scalars = command->scalars,
                                 .constants = kernel->constants,
                                 .user = kernel->user}};
    if (command->shared_size) {
        job.call.shared = (void *)scratch->memory;
        job.shared_stride = scratch->stride;
    }
    memcpy(job.call.global_size, command->global_size, sizeof job.call.global_size);
    memcpy(job.local_size, kernel->local_size, sizeof job.local_size);
    memcpy(job.group_count, command->group_count, sizeof job.group_count);
    uint64_t groups = (uint64_t)job.group_count[0] * job.group_count[1] * job.group_count[2];
    gpuhal_parallel_for(context, groups, run_workgroup, &job);
}

typedef struct transfer_job {
    unsigned char *target;
    const unsigned char *source; /* NULL for a fill */
    uint64_t size;
    uint32_t pattern;
} transfer_job;

static void fill(unsigned char *target, uint32_t pattern, size_t size) {
    if (pattern == (pattern & 0xff) * 0x01010101u) {
        memset(target, (int)(pattern & 0xff), size);
        return;
    }
    for (size_t i = 0; i < size; i += sizeof pattern)
        memcpy(target + i, &pattern, sizeof pattern);
}

static void transfer_piece(void *user, uint64_t index, uint32_t thread) {
    (void)thread;
    const transfer_job *job = user;
    uint64_t offset = index * TRANSFER_PIECE;
    size_t size = (size_t)ghal_min(TRANSFER_PIECE, job->size - offset);
    if (job->source)
        memmove(job->target + offset, job->source + offset, size);
    else
        fill(job->target + offset, job->pattern, size);
}

static void transfer(gpuhal_context *context, const gpuhal_command *command) {
    const gpuhal_range *ranges = command->ranges;
    ghal_transfer_ends ends = ghal_ends_of(command, ghal_host_address(ranges),
                                           ghal_host_address(&ranges[command->range_count - 1]));
    transfer_job job = {ends.target, ends.source, ranges->size, command->pattern};
    gpuhal_parallel_for(context, ghal_divide_up(job.size, TRANSFER_PIECE), transfer_piece, &job);
}

void ghal_host_execute(gpuhal_context *context, const gpuhal_command *command,
                       const ghal_host_scratch *scratch) {
    if (command->kind == GPUHAL_COMMAND_DISPATCH)
        dispatch(context, command, scratch);
    else
        transfer(context, command);
}
