#include "backends/cuda/ops/rules.h"

extern const ghal_blob ghal_cuda_route_code;

#define KERNEL(experts) \
    { "route_" #experts, NULL, &ghal_cuda_route_code, ROUTE_WARPS * 32 }
static const ghal_kernel kernels[] = {KERNEL(32), KERNEL(128), KERNEL(512)};

static bool takes(const ghal_op *op, const route_launch *route) {
    const route_args *args = &route->args;
    (void)op;
    return !(args->options & WITH_BIAS) && args->group_size == args->experts &&
           args->experts <= ROUTE_MOST_EXPERTS && args->slots <= 32;
}

static gpuhal_status run(const ghal_op *op, const route_launch *route) {
    route_launch launch = *route;
    (void)op;
    return GHAL_LAUNCH_GRID(&launch,
                            &kernels[(launch.args.experts > 32) + (launch.args.experts > 128)],
                            (uint32_t)ghal_divide_up(launch.args.groups, ROUTE_WARPS), 1, 1);
}

GHAL_DEFINE_RULE(cuda_route, route, takes, run)
