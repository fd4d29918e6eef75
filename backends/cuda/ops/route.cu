/* Routing with no bias or groups. A warp takes a token, and keeps its logits in registers. */
#include "backends/cuda/ops/basics.cuh"

#include "kernels/ops/functions.h"
#include "kernels/ops/logits.h"
#include "kernels/ops/top_k/candidates.h"

template <u32 EACH_LANE>
FORMAT_FUNCTION void route_token(route_buffers(BUFFER_PARAMETER) const route_args &args) {
    const u32 lane = threadIdx.x % 32, token = blockIdx.x * ROUTE_WARPS + threadIdx.x / 32;
    release_next_kernel();
    await_previous_kernel();
    if (token >= args.groups)
        return;
    const float *row = (const float *)logits + args.logits_at + token * args.logits_s1;
    float values[EACH_LANE];
    u32 keys[EACH_LANE]; /* zero once taken */
    UNROLL
    for (u32 i = 0; i < EACH_LANE; i++) {
        const bool is_there = lane * EACH_LANE + i < args.experts;
        values[i] = is_there ? least_if_nan(row[lane * EACH_LANE + i]) : 0;
        keys[i] = is_there ? sort_key(__float_as_uint(values[i])) : 0;
    }
    u32 own = 0; /* the expert of the slot that has this lane's number */
#pragma unroll 1
    for (u32 slot = 0; slot < args.slots; slot++) {
        u32 best = 0, place = 0;
        UNROLL
        for (u32 i = 0; i < EACH_LANE; i++) {
            place = keys[i] > best ? i : place;
            best = max(best, keys[i]);
        }
        const u32 winner = __ffs(__ballot_sync(WHOLE_WARP, best == warp_largest(best))) - 1;
        const u32 expert = __shfl_sync(WHOLE_WARP, lane * EACH_LANE + place, winner);
        own = lane == slot ? expert : own;
        UNROLL
        for (u32 i = 0; i < EACH_LANE; i++)
            keys[i] = lane == winner && i == place ? 0 : keys[i];
    }

    const float logit = least_if_nan(row[own]), largest = __shfl_sync(WHOLE_WARP, logit, 0);
    const float score = HAS(WITH_SIGMOID) ? logistic(logit) : weight_below(logit, largest, 1);
    float total = HAS(WITH_UNIT_SUM) && lane < args.slots ? score : 0;
    UNROLL
    for (u32 i = 0; i < EACH_LANE; i++)
        if (!HAS(WITH_UNIT_SUM | WITH_SIGMOID) && lane * EACH_LANE + i < args.experts)
            total += weight_below(values[i], largest, 1);
    total = warp_reduce(total, add_values());
    if (lane < args.slots) {
        write_u32(ids, args.ids_at + token * args.ids_s1 + lane, own);
        write_f32(weights, args.weights_at + token * args.weights_s1 + lane,
                  score / (total != 0 ? total : 1) * args.scale);
    }
}

#define ROUTE_KERNEL(experts)                                                           \
    extern "C" __global__ void __launch_bounds__(ROUTE_WARPS * 32)                      \
        route_##experts(route_buffers(BUFFER_PARAMETER) SCALARS_PARAMETER(route)) {     \
        route_token<(experts) / 32>(route_buffers(BUFFER_ARGUMENT) scalars_of(passed)); \
    }
ROUTE_KERNEL(32)
ROUTE_KERNEL(128)
ROUTE_KERNEL(512)
