#include "backends/cuda/ops/rules.h"

extern const ghal_blob ghal_cuda_mask_summary_code;

static const ghal_kernel kernel = {"mask_summary", NULL, &ghal_cuda_mask_summary_code,
                                   SUMMARY_THREADS};

static bool takes(const ghal_op *op, const mask_summary_launch *summary) {
    const mask_summary_args *args = &summary->args;
    const uint64_t starts = args->mask_at | args->mask_s1;
    (void)op;
    return args->capacity % SUMMARY_PLACES == 0 && args->groups <= UINT32_MAX / SUMMARY_THREADS &&
           (summary->buffers.mask.offset | starts * sizeof(uint16_t)) % GHAL_WIDE_LOAD == 0;
}

static gpuhal_status run(const ghal_op *op, const mask_summary_launch *summary) {
    mask_summary_launch launch = *summary;
    (void)op;
    return GHAL_LAUNCH_GRID(&launch, &kernel, launch.args.groups, 1, 1);
}

GHAL_DEFINE_RULE(cuda_mask_summary, mask_summary, takes, run)
